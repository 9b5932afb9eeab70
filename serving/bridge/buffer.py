"""One call's audio, kept in memory so that it can be sent again."""

from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from langid.audio.line import LINE_RATE_HZ

SECOND_BYTES = 2 * LINE_RATE_HZ
_RECENT_SECONDS = _EARLIER_SECONDS = 60


@dataclass(eq=False)
class _Second:
    start_bytes: int
    audio: bytearray = field(default_factory=bytearray)

    @cached_property
    def power(self) -> float:
        return float(np.frombuffer(self.audio, "<i2").var())


class ReplayBuffer:
    """The latest minute, and the loudest minute before it, so that a long hold costs no speech.

    Positions are in bytes of 16-bit audio from the call's start, whatever has been dropped.
    """

    def __init__(self, channel_count: int = 1) -> None:
        self._seconds: list[_Second] = []
        self.second_bytes, self.end_bytes = channel_count * SECOND_BYTES, 0

    def add(self, audio: bytes) -> None:
        view, seconds = memoryview(audio), self._seconds
        while view:
            if not seconds or len(seconds[-1].audio) == self.second_bytes:
                seconds.append(_Second(self.end_bytes))
            if len(seconds) > _RECENT_SECONDS + _EARLIER_SECONDS:
                seconds.remove(min(seconds[:-_RECENT_SECONDS], key=lambda second: second.power))
            part = view[: self.second_bytes - len(seconds[-1].audio)]
            seconds[-1].audio += part
            self.end_bytes += len(part)
            view = view[len(part) :]

    def read(self, from_bytes: int) -> tuple[int, bytes]:
        """Up to a second of the next audio that is kept, and where it starts."""
        index = bisect_right(
            self._seconds, from_bytes, key=lambda second: second.start_bytes + len(second.audio)
        )
        if index == len(self._seconds):
            return from_bytes, b""
        second = self._seconds[index]
        start_bytes = max(from_bytes, second.start_bytes)
        return start_bytes, bytes(second.audio[start_bytes - second.start_bytes :])

    def clear(self) -> None:
        self._seconds.clear()
