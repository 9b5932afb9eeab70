"""One JSON object a line. Escaping keeps a client's text from forging a line."""

import json
import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from queue import Full, Queue

_MAX_WAITING_LINES = 10_000
_lines: Queue[str | None] = Queue(_MAX_WAITING_LINES)


def log(event: str, **details: object) -> None:
    time = datetime.now(UTC).isoformat(timespec="milliseconds")
    # A stalled log collector loses lines. It must not hold up calls.
    with suppress(Full):
        _lines.put_nowait(json.dumps({"time": time, "event": event, **details}))


class _LibraryLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        log("library", logger=record.name, message=self.format(record))


@contextmanager
def logging_to_stderr() -> Iterator[None]:
    def write() -> None:
        # Unbuffered: Python cannot exit while a blocked thread holds the lock of sys.stderr.
        with open(sys.stderr.fileno(), "wb", 0, closefd=False) as stderr:
            for line in iter(_lines.get, None):
                stderr.write(f"{line}\n".encode())

    logging.basicConfig(handlers=[_LibraryLines()], format="%(message)s")
    writer = threading.Thread(target=write, name="log", daemon=True)
    writer.start()
    try:
        yield
    finally:
        with suppress(Full):
            _lines.put_nowait(None)
        writer.join(1)
