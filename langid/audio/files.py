"""Recordings, decoded in chunks so that a long one is read only as far as needed."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import tee
from pathlib import Path
from typing import Any

import av
import numpy as np

from langid.audio.line import LINE_RATE_HZ, Samples
from langid.audio.recordings.container import READ_ERRORS, AudioInput, open_file
from langid.audio.recordings.tracks import merge_tracks, resample_frames
from langid.errors import InputError

_TRUNCATED = "the recording is cut off; this is the result for what is left of it"
_CORRUPT = "some of the recording is damaged, and was skipped"
# Concatenating MP3 or ADTS files corrupts a packet or two.
_MAX_HARMLESS_ERRORS = 3


class Recording(Iterator[Samples]):
    """Chunks of shape (channels, samples) at 8 kHz. Each track adds its channels."""

    def __init__(self, audio_input: AudioInput, start_seconds: float) -> None:
        self.input = audio_input
        size_bytes = audio_input.size_bytes
        self._is_truncated = size_bytes is not None and audio_input.is_truncated(size_bytes)
        self._error_count = 0
        self._is_seeking = start_seconds > 0
        self._start_seconds = (audio_input.container.start_time or 0) / av.time_base + start_seconds
        self._chunks = self._decode_tracks()

    def __next__(self) -> Samples:
        return next(self._chunks)

    @property
    def message(self) -> str:
        """Reports truncation or corruption, from the header and the audio read so far."""
        if self._is_truncated:
            return _TRUNCATED
        return _CORRUPT if self._error_count > _MAX_HARMLESS_ERRORS else ""

    def _decode_tracks(self) -> Iterator[Samples]:
        tracks = self.input.container.streams.audio
        packets = tee(self._read_packets(), len(tracks))
        decoded = [*map(self._decode_track, tracks, packets, strict=True)]
        is_empty = True
        for samples in merge_tracks(decoded):
            is_empty = False
            yield samples
        if is_empty:
            raise InputError("not audio, or corrupt or truncated: no sample could be decoded")

    def _read_packets(self) -> Iterator[av.Packet[Any]]:
        container = self.input.container
        last_packet = None
        try:
            if self._is_seeking:
                container.seek(round(self._start_seconds * av.time_base))
            for packet in container.demux():
                last_packet = packet if packet.size else last_packet
                if packet.stream.type == "audio":
                    yield packet
        except READ_ERRORS:
            self._is_truncated = True
            self._error_count += 1
        self._is_truncated |= last_packet is not None and self.input.has_missing_tail(last_packet)

    def _decode_track(
        self, track: av.AudioStream, packets: Iterator[av.Packet[Any]]
    ) -> Iterator[Samples]:
        decoder = self.input.create_decoder(track)

        def decode_packets() -> Iterator[av.AudioFrame]:
            has_failed = False
            for packet in packets:
                if packet.stream is not track:
                    continue
                try:
                    yield from decoder.decode(packet)
                    is_corrupt = packet.is_corrupt
                except av.FFmpegError:
                    is_corrupt = True
                    self._error_count += 1
                # An empty packet holds side data, or flushes the decoder.
                has_failed = is_corrupt if packet.size else has_failed
            # WAV and MP3 files can end in a tag or in padding, which fails to decode too.
            self._is_truncated |= has_failed and self.input.format not in ("mp3", "wav")

        # Timestamps matter only for aligning several tracks.
        if len(self.input.container.streams.audio) == 1:
            return resample_frames(decode_packets(), 0, 0)
        return resample_frames(decode_packets(), float(track.time_base or 0), self._start_seconds)


@contextmanager
def open_recording(
    source: Path | bytes, name: str = "", start_seconds: float = 0
) -> Iterator[Recording]:
    """`source` is a file, a pipe or an upload. `name` gives an upload's extension."""
    suffix = (source if isinstance(source, Path) else Path(name)).suffix.lower()
    with open_file(source) as file, (audio_input := AudioInput(file, suffix)).container:
        yield Recording(audio_input, start_seconds)


def read_recording(path: Path, max_seconds: float = math.inf, start_seconds: float = 0) -> Samples:
    """Shape (channels, samples). Both limits are approximate."""
    chunks = []
    sample_count = 0
    with open_recording(path, start_seconds=start_seconds) as recording:
        for chunk in recording:
            chunks.append(chunk)
            sample_count += chunk.shape[1]
            if sample_count >= max_seconds * LINE_RATE_HZ:
                break
    return np.concatenate(chunks, axis=1)


def duration_seconds(path: Path) -> float:
    """From the header or the bit rate, without decoding. 0 if neither gives it."""
    with open_recording(path) as recording:
        return (recording.input.container.duration or 0) / av.time_base
