import socket

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from langid.audio.files import open_recording, read_recording
from langid.audio.line import to_linear16
from langid.audio.stream import StreamDecoder
from langid.decision.recording import identify_recording
from langid.errors import InputError
from langid.simulation.lines import LINES
from testbed.speech import write
from tests.support.helpers import settings_for
from tests.support.synthetic import read_speech


@pytest.mark.parametrize(
    ("content", "cause"), [(b"", "empty"), (b"not a recording\n" * 50, "not audio"), (None, "open")]
)
def test_a_bad_file_names_its_cause(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "call.wav").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_recording(tmp_path / "call.wav")


def test_a_title_that_is_not_utf8_does_no_harm(tmp_path):
    with soundfile.SoundFile(path := tmp_path / "call.wav", "w", 8000, 1) as file:
        file.title = "Appel recu"
        file.write(read_speech("fr", 1))
    clean = read_recording(path)
    path.write_bytes(path.read_bytes().replace(b"recu", "reçu".encode("cp1252")))
    np.testing.assert_array_equal(read_recording(path), clean)


def test_a_truncated_file_says_so(tmp_path):
    path = write(tmp_path / "call.wav", read_speech("fr", 2))
    path.write_bytes(path.read_bytes()[:5000])
    with open_recording(path) as chunks:
        assert sum(chunk.size for chunk in chunks) == (5000 - 44) // 2
        assert "cut off" in chunks.message


def test_an_upload_cannot_open_another_file_or_a_url(tmp_path, monkeypatch):
    write(tmp_path / "secret.wav", read_speech("fr", 3))
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as bait:
        url = f"http://127.0.0.1:{bait.getsockname()[1]}/a.ts"
        playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{}\n#EXT-X-ENDLIST\n"
        for text in (
            "ffconcat version 1.0\nfile secret.wav\n",
            *map(playlist.format, (url, "secret.wav")),
        ):
            with pytest.raises(InputError), open_recording(text.encode(), "a.m3u8") as chunks:
                list(chunks)
        bait.setblocking(False)
        with pytest.raises(BlockingIOError):
            bait.accept()


def test_a_ten_hour_file_is_read_only_as_far_as_needed(model, tmp_path):
    with (path := tmp_path / "call.sln").open("wb") as file:
        file.write(to_linear16(read_speech("fr")))
        file.truncate(36_000 * 16_000)
    taken = []
    with open_recording(path) as chunks:
        counted = (taken.append(chunk.size) or chunk for chunk in chunks)
        assert identify_recording(model, settings_for(model), counted).language == "fr"
    assert sum(taken) < 20 * 8000


@given(st.sampled_from([8000, 11_025, 16_000, 44_100, 48_000]), st.integers(13, 5000))
def test_a_stream_decodes_the_same_in_packets_of_any_size(rate_hz, size):
    data = np.random.default_rng(0).bytes(30_000)

    def decoded(size):
        decoder, parts = StreamDecoder("linear16", rate_hz), []
        for start in range(0, len(data), size):
            decoder.push(data[start : start + size])
            parts.append(decoder.take())
        return np.concatenate([*parts, decoder.take(last=True)])

    np.testing.assert_array_equal(decoded(size), decoded(len(data)))


@pytest.mark.parametrize("codec", ["mulaw", "alaw"])
def test_g711_agrees_with_ffmpeg(tmp_path, codec):
    path = tmp_path / {"mulaw": "all.ulaw", "alaw": "all.alaw"}[codec]
    path.write_bytes(bytes(range(256)))
    decoder = StreamDecoder(codec, 8000)
    decoder.push(path.read_bytes())
    np.testing.assert_array_equal(decoder.take(), read_recording(path)[0])


@pytest.mark.parametrize(
    ("line", "hertz", "seconds"), [("slow", 800, 2.5), ("fast", 1200, 2 / 1.2)]
)
def test_speed_shifts_pitch_with_tempo(line, hertz, seconds):
    tone = np.sin(2 * np.pi * 1000 * np.arange(16_000) / 8000).astype("f")
    heard = LINES[line](tone, np.random.default_rng(0))
    assert len(heard) / 8000 == pytest.approx(seconds, abs=0.01)
    assert np.abs(np.fft.rfft(heard)).argmax() / seconds == pytest.approx(hertz, abs=3)


def test_samples_that_are_not_numbers_are_refused(tmp_path):
    soundfile.write(tmp_path / "call.wav", np.full(800, np.nan), 8000, "FLOAT")
    with pytest.raises(InputError, match="not numbers"):
        read_recording(tmp_path / "call.wav")
