"""Puts every source's packets on one timeline, so that the two sides stay in step.

A packet goes where its timestamp says. If that is not close to now, its source has jumped or been
held up, and starts again from now. Positions are in samples from the session's first audio.
"""

import heapq
from collections.abc import Hashable

import numpy as np
from aiortp import RtpPacket
from aiortp.plc import PcmConcealer

from langid.audio.line import LINE_RATE_HZ, NO_SAMPLES, Samples, to_linear16, to_samples
from serving.bridge.siprec.codecs import SAMPLES_PER_BYTE, Decoder, audio_of

CHANNEL_COUNT = 2
TICK_SECONDS = 0.06
# The wait for a packet that is missing. Audio with nothing missing does not wait.
_JITTER_SAMPLES = to_samples(0.2)
# A gap is concealed by repeating this much of the audio before it, as it fades.
_REPEATED_SAMPLES = to_samples(0.02)
_FORGOTTEN_SAMPLES = to_samples(2)
# RFC 3550's MAX_MISORDER: a sequence number further back than this is a restart.
_MOST_MISORDER = 100
_MAX_SOURCES = 16
# In one tick. It bounds what a flood can cost.
_MOST_WAITING_SAMPLES = to_samples(30)


class _Source:
    """One SSRC of one stream."""

    def __init__(self, channel: int, position: int) -> None:
        self.channel, self.end = channel, position
        self.newest_end = position
        self._newest: tuple[RtpPacket, int] | None = None
        self._waiting: list[tuple[int, str, bytes]] = []
        self._decoder: Decoder | None = None
        self._concealer = PcmConcealer(LINE_RATE_HZ)
        self._played = [NO_SAMPLES]

    def add(self, packet: RtpPacket, codec: str, audio: bytes, now: int) -> int:
        """Returns the position of the newest packet."""
        position = None
        if self._newest:
            newest, newest_position = self._newest
            step = (packet.timestamp - newest.timestamp + 2**31) % 2**32 - 2**31
            position = newest_position + step
            behind = (newest.sequence_number - packet.sequence_number) % 2**16
            if step <= 0 and behind < _MOST_MISORDER:
                if position >= self.end:
                    heapq.heappush(self._waiting, (position, codec, audio))
                return newest_position
        earliest = max(self.end, self.newest_end)
        if position is None or not earliest <= position <= max(earliest, now + _JITTER_SAMPLES):
            position = max(earliest, now)
        self._newest = packet, position
        self.newest_end = position + len(audio) * SAMPLES_PER_BYTE[codec]
        heapq.heappush(self._waiting, (position, codec, audio))
        return position

    def play(self, due: int) -> None:
        """Up to `due` whatever is missing, and on from there while nothing is."""
        waiting = self._waiting
        while waiting and waiting[0][0] <= max(self.end, due):
            position, codec, audio = heapq.heappop(waiting)
            if position < self.end:
                continue
            # Most of the cost of decoding is the same whatever the length.
            while waiting and waiting[0][:2] == (
                position + len(audio) * SAMPLES_PER_BYTE[codec],
                codec,
            ):
                audio += heapq.heappop(waiting)[2]
            if not self._decoder or self._decoder.codec != codec:
                self._decoder = Decoder(codec)
            self._fill(position)
            samples = self._decoder.decode(audio)
            self._concealer.update(to_linear16(samples[-_REPEATED_SAMPLES:]))
            self._keep(samples)
        self._fill(due)

    def take(self, count: int) -> Samples:
        played = np.concatenate(self._played)
        self._played = [played[count:]]
        return played[:count]

    def _fill(self, position: int) -> None:
        if position > self.end:
            concealed = np.frombuffer(self._concealer.conceal(position - self.end), np.int16)
            self._keep(np.divide(concealed, 32_768, dtype=np.float32))

    def _keep(self, samples: Samples) -> None:
        self._played.append(samples)
        self.end += len(samples)


class Playout:
    """It reads no clock. Call `take` once a tick."""

    def __init__(self) -> None:
        self._sources: dict[Hashable, _Source] = {}
        self._taken = self._clock = 0
        self._clock_at: float | None = None

    def add(self, key: Hashable, channel: int, packet: RtpPacket, codec: str, at: float) -> None:
        """`key` tells sources apart. Those on one channel are mixed."""
        now, audio = self._now(at), audio_of(codec, packet.payload)
        if not audio or now - self._taken > _MOST_WAITING_SAMPLES:
            return
        if key not in self._sources:
            if len(self._sources) >= _MAX_SOURCES:
                return
            self._sources[key] = _Source(channel, self._taken)
        position = self._sources[key].add(packet, codec, audio, now)
        # A sender that is ahead of our clock sets it.
        self._clock, self._clock_at = max(now, position), at

    def take(self, at: float, is_last: bool = False) -> Samples:
        """Shape (samples, channels). Silence goes on while no packets come, as on a line."""
        if self._clock_at is not None:
            self._clock, self._clock_at = self._now(at), at
        sources = self._sources.values()
        due = max(self._clock - _JITTER_SAMPLES, self._taken)
        if is_last:
            due = max([due, *(source.newest_end for source in sources)])
        for source in sources:
            source.play(due)
        end = min((source.end for source in sources), default=due)
        samples = np.zeros((end - self._taken, CHANNEL_COUNT), np.float32)
        for key, source in list(self._sources.items()):
            samples[:, source.channel] += source.take(len(samples))
            if source.newest_end < end - _FORGOTTEN_SAMPLES:
                del self._sources[key]
        self._taken = end
        return samples

    def _now(self, at: float) -> int:
        """The clock stands still during a stall of ours, since the packets for it are waiting."""
        seconds = 0 if self._clock_at is None else min(at - self._clock_at, 2 * TICK_SECONDS)
        return self._clock + to_samples(seconds)
