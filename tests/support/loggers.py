"""Builds recordings as call loggers leave them."""

import io
import os
import threading
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import soundfile
import soxr

from langid.audio.files import open_recording


class Track(NamedTuple):
    samples: np.ndarray
    """At 8 kHz, with shape (samples,) or (channels, samples)."""
    rate_hz: int = 8000
    start_seconds: float = 0


def muxed(muxer, codec, *tracks, options=None, frame_samples=1024):
    file = io.BytesIO()
    with av.open(file, "w", muxer, options=options) as container:
        tracks = [own if isinstance(own, Track) else Track(own) for own in tracks]
        layouts = ["stereo" if own.samples.ndim == 2 else "mono" for own in tracks]
        streams = [
            container.add_stream(codec, own.rate_hz, layout=layout)
            for own, layout in zip(tracks, layouts, strict=True)
        ]
        for stream in streams if codec == "wmav2" else ():
            stream.cctx.bit_rate = 64_000
        for own, layout, stream in zip(tracks, layouts, streams, strict=True):
            samples = np.atleast_2d(soxr.resample(own.samples.T, 8000, own.rate_hz).T)
            for at in range(0, samples.shape[1], frame_samples):
                piece = np.ascontiguousarray(samples[:, at : at + frame_samples])
                frame = av.AudioFrame.from_ndarray(piece, "fltp", layout)
                frame.sample_rate, frame.time_base = own.rate_hz, Fraction(1, own.rate_hz)
                frame.pts = at + round(own.start_seconds * own.rate_hz)
                container.mux(stream.encode(frame))
            container.mux(stream.encode(None))
    return file.getvalue()


def saved(samples, kind="WAV", subtype="PCM_16", endian="FILE"):
    file = io.BytesIO()
    soundfile.write(file, samples.T, 8000, subtype, endian, kind)
    return file.getvalue()


def heard(source, name=""):
    """All of the samples, and the recording's message."""
    with open_recording(source, name) as recording:
        return np.hstack(list(recording)), recording.message


@contextmanager
def piped(blocks):
    """The path of a pipe that these bytes are written to."""
    reader, writer = os.pipe()

    def write():
        with suppress(BrokenPipeError), os.fdopen(writer, "wb", 0) as file:
            for block in blocks:
                file.write(block)

    (thread := threading.Thread(target=write)).start()
    try:
        yield Path(f"/dev/fd/{reader}")
    finally:
        os.close(reader)
        thread.join()


def place_of(part, whole):
    """Where `part` is found, in seconds, and how alike they are there (1 is the same)."""
    size = 1 << (len(whole) + len(part)).bit_length()
    products = np.fft.irfft(np.fft.rfft(whole, size) * np.fft.rfft(part, size).conj())
    at = int(products[: len(whole)].argmax())
    found = whole[at : at + len(part)]
    return at / 8000, products[at] / np.linalg.norm(part) / np.linalg.norm(found)
