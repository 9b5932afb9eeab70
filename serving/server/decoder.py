"""Decodes uploads in a child process, whose memory and CPU time the kernel limits.

A small file can declare a huge index or frame. It then ends the child, and not the server.
"""

import pickle
import resource
import signal
import sys
import threading
from collections.abc import Generator
from subprocess import DEVNULL, PIPE, Popen
from typing import IO, Any

from langid.audio.files import open_recording
from langid.audio.line import Samples
from langid.errors import InputError

_MEMORY_BYTES = 256 * 2**20
_CPU_SECONDS = 60


class Decoder(threading.local):
    """Each thread has one child, which it starts on first use and replaces if it has ended."""

    def __init__(self, max_upload_bytes: int) -> None:
        self._memory_bytes = _MEMORY_BYTES + max_upload_bytes
        self._child: Popen[bytes] | None = None
        self.message = ""
        """`Recording.message` of this thread's latest upload."""

    def decode_upload(self, audio: bytes, file_name: str) -> Generator[Samples]:
        """Chunks as `open_recording` gives them. Close the generator before the next upload."""
        if self._child is None or self._child.poll() is not None:
            command = [sys.executable, "-P", "-m", __name__, str(self._memory_bytes)]
            self._child = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, process_group=0)
        assert self._child.stdin and self._child.stdout
        try:
            _send_message(self._child.stdin, (audio, file_name))
            while isinstance(reply := pickle.load(self._child.stdout), tuple):
                chunk, self.message = reply
                if chunk is None:
                    return
                needs_next = False
                try:
                    yield chunk
                    needs_next = True
                finally:
                    _send_message(self._child.stdin, needs_next)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError) as error:
            self._child.kill()
            self._child.wait()
            raise InputError(
                f"the file is corrupt, or decoding it needs over {self._memory_bytes // 2**20} MiB "
                f"or {_CPU_SECONDS} s of CPU"
            ) from error
        raise reply


def _send_message(pipe: IO[bytes], message: Any) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _decode_uploads(requests: IO[bytes], replies: IO[bytes]) -> None:
    """The child's loop. An EOFError ends it when the server exits."""
    while True:
        signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS)
        try:
            with open_recording(*pickle.load(requests)) as recording:
                for chunk in recording:
                    _send_message(replies, (chunk, recording.message))
                    if not pickle.load(requests):
                        break
                else:
                    _send_message(replies, (None, recording.message))
        except InputError as error:
            _send_message(replies, error)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv[1]),) * 2)
    # A core dump would store a caller's audio.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # systemd signals every process of a service, but uploads must finish during the drain.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    _decode_uploads(sys.stdin.buffer, sys.stdout.buffer)
