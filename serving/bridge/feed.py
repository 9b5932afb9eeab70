"""A phone system's audio, in whatever form it comes, as one run of 16-bit samples at 8 kHz."""

import asyncio

from langid.audio.line import LINE_RATE_HZ, to_linear16
from langid.audio.stream import StreamDecoder
from serving.bridge.buffer import ReplayBuffer
from serving.bridge.events import Audio

_TICK_SECONDS = 0.5


class Feed:
    def __init__(self, channel_count: int) -> None:
        self.buffer, self.has_hung_up = ReplayBuffer(channel_count), False
        self._form = ("linear16", LINE_RATE_HZ, channel_count)
        self._decoder, self._changed = StreamDecoder(*self._form), asyncio.Event()
        self._quiet_ticks: int | None = None
        self._loop = asyncio.get_running_loop()
        self._timer = self._loop.call_later(_TICK_SECONDS, self._tick)

    def hear(self, audio: Audio) -> None:
        if self.has_hung_up:
            return
        # A channel's rate can change along the way.
        if (form := (audio.encoding, audio.rate_hz, self._decoder.channel_count)) != self._form:
            self._keep(last=True)
            self._form, self._decoder = form, StreamDecoder(*form)
        self._decoder.push(audio.data)
        self._quiet_ticks = 0
        if self._decoder.holds(1):
            self._keep()

    def hang_up(self) -> None:
        if not self.has_hung_up:
            self.has_hung_up = True
            self._timer.cancel()
            self._keep(last=True)

    def close(self) -> None:
        """Drops the audio, and any more that comes."""
        self.hang_up()
        self.buffer.clear()

    async def more_than(self, position_bytes: int) -> None:
        """Waits for audio past this position, or the hang-up."""
        while self.buffer.end_bytes <= position_bytes and not self.has_hung_up:
            self._changed.clear()
            await self._changed.wait()

    def _keep(self, last: bool = False) -> None:
        self.buffer.add(to_linear16(self._decoder.take(last).T))
        self._changed.set()

    def _tick(self) -> None:
        """With silence suppression the frames stop with the speech, and only a pause ends a turn.

        It counts ticks and not the clock, so that a stall of ours puts no pause into a word.
        """
        self._timer = self._loop.call_later(_TICK_SECONDS, self._tick)
        if self._quiet_ticks is not None:
            self._quiet_ticks += 1
            if self._quiet_ticks > 2:
                self._quiet_ticks = None
                self.buffer.add(bytes(self.buffer.second_bytes))
                self._changed.set()
