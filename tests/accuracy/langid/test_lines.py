"""The default model on telephone codecs and simulated lines."""

import av
import numpy as np
import pytest
import soxr

from langid.audio.codecs import encode
from langid.audio.files import read_recording
from langid.audio.line import to_linear16
from langid.simulation.lines import LINES
from testbed.speech import prompt
from tests.support.helpers import judged, program


@pytest.mark.parametrize("suffix", ["ulaw", "alaw", "sln", "gsm", "g722"])
def test_headerless_telephony_files(model, tmp_path, suffix):
    path, speech = tmp_path / f"call.{suffix}", prompt("fr", 12)
    if suffix == "g722":
        with av.open(path, "w", "g722") as file:
            stream = file.add_stream("g722", 16_000, layout="mono")
            wide = np.frombuffer(to_linear16(soxr.resample(speech, 8000, 16_000)), "<i2")
            frame = av.AudioFrame.from_ndarray(wide[None], "s16", "mono")
            frame.sample_rate = 16_000
            file.mux([*stream.encode(frame), *stream.encode(None)])
    else:
        codec = {"ulaw": "mulaw"}.get(suffix, suffix)
        path.write_bytes(to_linear16(speech) if suffix == "sln" else encode(speech, codec))
    [heard] = read_recording(path)
    assert len(heard) == pytest.approx(len(speech), abs=400)
    assert judged(model, heard).language == "fr"


@pytest.mark.parametrize("line", ["gsm", "amr", "loss10", "noise15"])
def test_a_simulated_line_changes_the_sound_but_not_the_language(model, line):
    program("sox")
    plain, heard = (LINES[n](prompt("fr"), np.random.default_rng(0)) for n in ("g711", line))
    assert np.std(heard[:80_000] - plain[:80_000]) > 0.1 * np.std(plain)
    assert judged(model, heard).language == "fr"
