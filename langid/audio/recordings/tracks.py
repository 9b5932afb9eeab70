"""Resamples a file's decoded tracks, and aligns them as the channels of one recording."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby

import av
import numpy as np
import soxr

from langid.audio.line import LINE_RATE_HZ, Samples, to_samples
from langid.errors import InputError

_MAX_CHANNELS = 8
_RATES_HZ = range(4_000, 384_001)
_CHUNK_SECONDS = 0.25
# Timestamps are rounded, and jitter. A larger step is a pause that was not recorded.
_MIN_GAP_SECONDS = 0.06
_MAX_GAP_SECONDS = 600


def _check_channel_count(count: int) -> None:
    if count > _MAX_CHANNELS:
        raise InputError(f"the file has {count} channels; the limit is {_MAX_CHANNELS}")


def resample_frames(
    frames: Iterable[av.AudioFrame], tick_seconds: float, start_seconds: float
) -> Iterator[Samples]:
    """Chunks of shape (samples, channels) at 8 kHz, all in the first frame's channel layout.

    A late start, or a gap in the timestamps, becomes silence. `tick_seconds` is the time base.
    """
    layout = None
    expected_seconds = start_seconds
    skipped_seconds = 0.0

    def get_run(frame: av.AudioFrame) -> tuple[float, int, str, str]:
        nonlocal expected_seconds, skipped_seconds
        if frame.sample_rate not in _RATES_HZ:
            raise InputError(f"a sample rate of {frame.sample_rate} Hz is not usable")
        gap_seconds = (frame.pts or 0) * tick_seconds - expected_seconds
        if gap_seconds > _MIN_GAP_SECONDS:
            expected_seconds += gap_seconds
            skipped_seconds += min(gap_seconds, _MAX_GAP_SECONDS)
        expected_seconds += frame.samples / frame.sample_rate
        frame.pts = None
        return skipped_seconds, frame.sample_rate, frame.layout.name, frame.format.name

    silent_samples = 0
    for (total_gap_seconds, rate_hz, run_layout, _), run in groupby(frames, get_run):
        layout = layout or av.AudioLayout(run_layout)
        _check_channel_count(layout.nb_channels)
        while count := min(to_samples(total_gap_seconds) - silent_samples, LINE_RATE_HZ):
            silent_samples += count
            yield np.zeros((count, layout.nb_channels), np.float32)
        yield from filter(len, _resample_run(run, rate_hz, layout))


def _resample_run(
    frames: Iterable[av.AudioFrame], rate_hz: int, layout: av.AudioLayout
) -> Iterator[Samples]:
    channel_count = layout.nb_channels
    chunk_samples = round(_CHUNK_SECONDS * rate_hz)
    converter = av.AudioResampler("flt", layout, frame_size=chunk_samples, threads=1)
    resampler = soxr.ResampleStream(rate_hz, LINE_RATE_HZ, channel_count)
    for frame in chain(frames, [None]):
        for converted in converter.resample(frame):
            samples = np.asarray(converted.to_ndarray(), np.float32).reshape(-1, channel_count)
            if not (np.abs(samples) < 2**32).all():
                raise InputError("the file is damaged: it holds samples that are not numbers")
            yield samples if rate_hz == LINE_RATE_HZ else resampler.resample_chunk(samples)
    yield resampler.resample_chunk(np.zeros((0, channel_count), np.float32), last=True)


def merge_tracks(tracks: Sequence[Iterator[Samples]]) -> Iterator[Samples]:
    """Chunks of shape (channels, samples). A track that ends early continues as silence."""
    _check_channel_count(len(tracks))
    buffers = [next(track, np.zeros((0, 1), np.float32)) for track in tracks]
    _check_channel_count(sum(buffer.shape[1] for buffer in buffers))
    while count := min((len(buffer) for buffer in buffers if len(buffer)), default=0):
        channels = []
        for index, buffer in enumerate(buffers):
            # Resizing an empty array fills it with zeros.
            channels.append(np.resize(buffer, (count, buffer.shape[1])))
            remainder = buffer[count:]
            buffers[index] = remainder if len(remainder) else next(tracks[index], remainder)
        yield np.hstack(channels).T
