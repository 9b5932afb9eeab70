"""The lines about calls in a server's log, as Docker, Kubernetes and logrotate leave it."""

import codecs
import gzip
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import datetime
from functools import partial
from io import BufferedReader, TextIOWrapper
from pathlib import Path
from typing import Annotated, Literal, cast

import msgspec
from msgspec import Meta, Struct

from langid.decision.result import Outcome

STDIN = Path("-")
_GZIP_MAGIC = b"\x1f\x8b"
_LONGEST_LINE = 1 << 16
_Tag = Annotated[str, Meta(pattern=r"^([a-z]{2,3}|x(-[a-z0-9]{1,8})+)\Z")]


class Line(Struct, frozen=True, gc=False):
    """A call's result, as logged when the call ended or when it was confirmed."""

    time: Annotated[datetime, Meta(tz=True)]
    outcome: Outcome
    call_id: str = ""
    model: str = ""
    profile: str = ""
    language: _Tag | None = None
    is_local: bool = False
    identified_after_seconds: float | None = None
    end_reason: str = ""
    spoken_language: _Tag | None = None
    verdict: Literal["right", "wrong", "undecided"] | None = None
    """Only a confirmation has this and `spoken_language`."""


class _Kind(Struct):
    """Of any program's line, so no type is required."""

    event: object = None
    rpc: object = None
    outcome: object = None
    log: object = None
    """Docker's own files wrap each line in this."""

    @property
    def is_wanted(self) -> bool:
        # The bridge logs each call again, with no `rpc`. A failed call has no outcome.
        is_result = self.event == "call" and bool(self.rpc and self.outcome)
        return is_result or self.event == "confirmation"


_decode_kind, _decode_line = msgspec.json.Decoder(_Kind).decode, msgspec.json.Decoder(Line).decode


def read_log(path: Path, warnings: list[str]) -> Iterator[Line]:
    """Adds to `warnings` whatever could not be read."""
    found, damaged, first_damage = 0, 0, ""
    for number, text in enumerate(_texts(path, warnings), 1):
        try:
            if line := _parse(text):
                found += 1
                yield line
        except (msgspec.DecodeError, RecursionError) as error:
            # Other programs' lines need not be JSON.
            if '"time"' in text or '"event"' in text:
                damaged, first_damage = damaged + 1, first_damage or f"line {number}: {error}"
    if damaged:
        warnings.append(f"{path}: {damaged:,} lines are cut or damaged, first {first_damage}.")
    if not found:
        warnings.append(f"{path} has no line of a server about a call.")


def _parse(text: str) -> Line | None:
    if (start := text.find("{")) < 0:
        return None
    body = text[start : text.rfind("}") + 1]
    kind = _decode_kind(body)
    if isinstance(kind.log, str) and not kind.event:
        return _parse(kind.log)
    return _decode_line(body) if kind.is_wanted else None


def _texts(path: Path, warnings: list[str]) -> Iterator[str]:
    with ExitStack() as stack:
        file: BufferedReader | gzip.GzipFile = stack.enter_context(
            cast(BufferedReader, sys.stdin.buffer) if path == STDIN else path.open("rb")
        )
        try:
            if file.peek(2).startswith(_GZIP_MAGIC):
                file = gzip.GzipFile(fileobj=file)
            # PowerShell redirects output as UTF-16.
            encoding = "utf-16" if file.peek(2).startswith(codecs.BOM_UTF16_LE) else "utf-8"
            reader = TextIOWrapper(file, encoding, errors="replace")
            yield from iter(partial(reader.readline, _LONGEST_LINE), "")
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            warnings.append(f"{path} was read only in part: {error}.")
