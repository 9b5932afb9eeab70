"""Recordings as call loggers leave them: with tracks, stale, cut off, joined, and in pipes."""

import io
import struct
from contextlib import suppress
from itertools import chain, repeat

import numpy as np
import pytest
import soundfile

from langid.audio.codecs import encode
from langid.audio.files import open_recording, read_recording
from langid.audio.recordings.folders import recordings_in
from langid.audio.stream import StreamDecoder
from langid.decision.recording import identify_recording
from langid.errors import InputError
from tests.support.helpers import settings_for
from tests.support.loggers import Track, heard, muxed, piped, place_of, saved
from tests.support.synthetic import read_speech

WAV_FORMS = [
    ("WAV", "PCM_16"), ("WAV", "ULAW"), ("WAV", "PCM_16", "BIG"), ("WAVEX", "PCM_24"),
    ("RF64", "PCM_16"),
]  # fmt: skip
UNCOMPRESSED = [
    *WAV_FORMS, ("W64", "PCM_16"), ("AIFF", "PCM_16"), ("AIFF", "ALAW"), ("AU", "ULAW"),
    ("CAF", "PCM_16"), ("NIST", "PCM_16"),
]  # fmt: skip
COMPRESSED = [
    ("mp3", "mp3"), ("adts", "aac"), ("ogg", "libopus"), ("ogg", "flac"), ("flac", "flac"),
    ("matroska", "flac"), ("webm", "libopus"), ("mp4", "aac"), ("asf", "wmav2"),
]  # fmt: skip
TAGS = b"LIST\xc8\0\0\0INFOICMT\xbc\0\0\0" + b"a" * 188 + b"bext\x5a\x02\0\0" + b"b" * 602


def speech(language="ru", seconds=2):
    """Exact in 16 bits, and with no silence at the start."""
    return read_speech(language)[8000 : 8000 + round(8000 * seconds)]


def decoded(data):
    return soundfile.read(io.BytesIO(data), dtype="float32")[0]


def stale(form, samples, stated_samples):
    """The header of a short file, and the audio of a long one."""
    whole, audio_bytes = saved(samples, *form), len(saved(samples, "RAW", form[1]))
    header_bytes = len(whole) - audio_bytes
    return saved(samples[:stated_samples], *form)[:header_bytes] + whole[header_bytes:]


def assert_holds(whole, part, at_seconds, within_seconds=0.01):
    seconds, likeness = place_of(part, whole)
    assert likeness > 0.9 and seconds == pytest.approx(at_seconds, abs=within_seconds)


@pytest.mark.parametrize("stated_samples", [0, 160, 16_000])
@pytest.mark.parametrize("form", WAV_FORMS, ids="-".join)
def test_a_stale_header_hides_no_audio(form, stated_samples):
    [samples], message = heard(stale(form, speech(), stated_samples))
    np.testing.assert_array_equal(samples, decoded(saved(speech(), *form)))
    assert not message


@pytest.mark.parametrize("tags", [TAGS, b"id3 \xd2\0\0\0ID3\3\0\0\0\1\x48" + b"c" * 200])
def test_tags_after_the_audio_are_not_heard(tags):
    data = bytearray(saved(speech()) + tags)
    data[4:8] = struct.pack("<I", len(data) - 8)
    [samples], _ = heard(bytes(data))
    np.testing.assert_array_equal(samples, speech())


def test_a_loggers_own_chunk_after_an_odd_length_is_not_heard():
    plain = saved(speech()[:-1], "WAV", "ULAW")
    data = bytearray(plain + b"nice\0\4\0\0" + bytes(range(256)) * 4)
    data[4:8] = struct.pack("<I", len(data) - 8)
    np.testing.assert_array_equal(heard(bytes(data))[0][0], decoded(plain)[:15_999])


@pytest.mark.parametrize("subtype", ["PCM_16", "ULAW", "ALAW"])
def test_concatenated_wav_files_lose_no_sample(subtype):
    first = saved(speech("en", 1), "WAV", subtype)
    second = saved(speech(), "WAV", subtype)
    [samples], message = heard(first + second)
    np.testing.assert_array_equal(samples[:8000], decoded(first))
    np.testing.assert_array_equal(samples[-16_000:], decoded(second))
    # The second header is decoded as a click of a few milliseconds.
    assert len(samples) < 24_064 and not message


@pytest.mark.parametrize("form", UNCOMPRESSED, ids="-".join)
def test_a_truncated_uncompressed_file_loses_no_sample(form):
    data = saved(speech(), *form)
    [samples], message = heard(data[:-3001])
    np.testing.assert_array_equal(samples, decoded(data)[: len(samples)])
    assert 12_990 < len(samples) < 16_000 and "cut off" in message


def test_concatenated_mp3_files_keep_the_first_files_channel_count():
    mono = speech("en", 1.5)
    stereo = np.stack([speech("fr", 1), speech("ru", 1)])
    first = muxed("mp3", "mp3", Track(mono, 16_000))
    second = muxed("mp3", "mp3", Track(stereo, 48_000))
    [samples], message = heard(first + second)
    assert not message
    assert_holds(samples, mono[1000:-1000], 0.125, within_seconds=0.25)
    assert_holds(samples, stereo.mean(axis=0)[1000:-1000], 1.625, within_seconds=0.25)
    sides, message = heard(second + first)
    assert not message
    for side, expected in zip(sides, stereo, strict=True):
        assert_holds(side, expected[1000:-1000], 0.125, within_seconds=0.25)
        assert_holds(side, mono[1000:-1000], 1.125, within_seconds=0.25)


@pytest.mark.parametrize("options", [{"id3v2_version": "0"}, {"write_xing": "0"}])
def test_mp3_joined_without_tags_or_lengths(options):
    parts = [speech("en", 1), speech("fr", 1)]
    data = muxed("mp3", "mp3", Track(parts[0], 44_100), options=options) + b"TAG" + bytes(125)
    data += muxed("mp3", "mp3", Track(parts[1], 16_000), options=options)
    [samples], message = heard(data)
    assert not message
    for number, part in enumerate(parts):
        assert_holds(samples, part, number, within_seconds=0.25)


@pytest.mark.parametrize(
    ("form", "is_in_header"),
    [
        (("wav", "pcm_alaw"), True),
        (("mp3", "mp3"), True),
        (("ogg", "libopus"), True),
        (("ogg", "flac"), True),
        (("adts", "aac"), False),
        (("flac", "flac"), False),
        (("mp4", "aac"), False),
        (("asf", "wmav2"), False),
        (("matroska", "flac"), False),
        (("webm", "libopus"), False),
    ],
    ids=str,
)
def test_truncation_is_reported_and_early_if_the_header_shows_it(form, is_in_header):
    options = {"movflags": "frag_keyframe+empty_moov"} if form[0] == "mp4" else {}
    data = muxed(*form, Track(speech(seconds=6), 16_000), options=options)
    with open_recording(data[: len(data) * 2 // 3]) as recording:
        next(recording)
        assert "cut off" in recording.message or not is_in_header
    [samples], message = heard(data[: len(data) * 2 // 3])
    assert "cut off" in message and not heard(data)[1]
    assert_holds(samples, speech()[1000:], 0.125, within_seconds=0.15)


def test_a_truncated_mp4_with_no_index_is_an_error():
    with pytest.raises(InputError, match="truncated"):
        heard(muxed("mp4", "aac", speech())[:3000])


def test_a_truncated_wav_file_in_a_pipe_is_reported_at_its_end():
    with piped([saved(speech())[:-3000]]) as path:
        assert "cut off" in heard(path)[1]


def test_damage_in_the_middle_is_skipped_and_reported():
    data = bytearray(muxed("matroska", "flac", speech(seconds=6)))
    for at in [at for at in range(len(data)) if data.startswith(b"\xff\xf8", at)][10:20]:
        data[at] = 0
    [samples], message = heard(bytes(data))
    assert "damaged" in message
    np.testing.assert_allclose(samples[-8000:], speech(seconds=6)[-8000:], atol=1e-4)


@pytest.mark.parametrize(
    "form", [("matroska", "pcm_s16le"), ("mp4", "alac"), ("nut", "flac")], ids="-".join
)
def test_tracks_become_channels_and_keep_their_place_in_time(form):
    early, late = speech("en", 1), np.stack([speech("ru"), speech("fr")])
    data = muxed(*form, early, Track(late, 16_000, start_seconds=1.5))
    sides, message = heard(data)
    assert sides.shape == (3, pytest.approx(28_000, abs=100)) and not message
    for side, part, at_seconds in zip(sides, [early, *late], (0, 1.5, 1.5), strict=True):
        assert_holds(side, part, at_seconds)
    assert not sides[0, 8100:].any()


def test_an_ogg_files_tracks_are_not_taken_for_joined_files():
    sides, _ = heard(muxed("ogg", "flac", speech("en"), speech()))
    np.testing.assert_allclose(sides, [speech("en"), speech()], atol=1e-4)


def test_a_track_that_starts_years_late_is_not_waited_for():
    sides, _ = heard(muxed("matroska", "flac", speech("en"), Track(speech(), start_seconds=1e8)))
    assert_holds(sides[1], speech(), 600)


def test_uncompressed_quicktime_counts_samples_but_has_no_large_index():
    data = muxed("mov", "pcm_alaw", np.zeros(4_500_000, "f"), frame_samples=50_000)
    assert heard(data)[0].size == 4_500_000


def test_too_many_tracks_are_refused():
    with pytest.raises(InputError, match="9 channels"):
        heard(muxed("matroska", "pcm_s16le", *[speech(seconds=0.1)] * 9))


def test_vox_agrees_with_libsndfile():
    data = saved(speech(), "RAW", "VOX_ADPCM")
    with soundfile.SoundFile(io.BytesIO(data), "r", 8000, 1, "VOX_ADPCM", format="RAW") as file:
        expected = file.read(file.frames, "float32")
    np.testing.assert_allclose(heard(data, "CALL.VOX")[0][0], expected, atol=2e-3)


def test_a_header_outranks_a_headerless_extension():
    np.testing.assert_array_equal(heard(saved(speech(), "AIFF"), "call.vox")[0][0], speech())


@pytest.mark.parametrize("name", ["call.pcap", "call.ulaw", ""])
@pytest.mark.parametrize(
    "header",
    [b"\xd4\xc3\xb2\xa1\2\0\4\0", b"\xa1\xb2\x3c\x4d\0\2\0\4", b"\n\r\r\n\x1c\0\0\0M<+\x1a"],
    ids=["pcap", "pcap-ns", "pcapng"],
)
def test_a_packet_capture_is_named_in_a_file_and_in_a_stream(header, name):
    data = header + np.random.default_rng(0).bytes(5000)
    with pytest.raises(InputError, match=r"packet capture.*export"):
        heard(data, name)
    with pytest.raises(InputError, match="packet capture"):
        StreamDecoder("mulaw", 8000).push(data)


@pytest.mark.parametrize("codec", [b"-s26 pcm", b"-s27 ulaw"])
def test_an_undecodable_sphere_file_is_an_error(codec):
    coding = codec + b",embedded-shorten-v2.00"
    header = saved(np.zeros(8000), "NIST").replace(b"-s3 pcm", coding)[:1024]
    with pytest.raises(InputError, match=r"cannot decode|corrupt"):
        heard(header + b"ajkg\2" + np.random.default_rng(0).bytes(5000))


@pytest.mark.parametrize("form", [*COMPRESSED, ("wav", "pcm_s16le"), ("caf", "pcm_s16le")], ids=str)
def test_a_corrupt_file_raises_nothing_but_an_input_error(form):
    intact = np.frombuffer(muxed(*form, Track(speech(seconds=0.5), 16_000)), np.uint8)
    rng = np.random.default_rng(0)
    for _ in range(30):
        data = intact.copy()
        data[rng.integers(200, size=3)] = rng.integers(256, size=3)
        with suppress(InputError):
            assert np.isfinite(heard(data.tobytes())[0]).all()


@pytest.mark.parametrize("form", [*COMPRESSED, ("wav", "pcm_s16le")], ids="-".join)
def test_a_pipe_gives_what_the_file_gives(form):
    data = muxed(*form, Track(speech(), 16_000))
    with piped(data[at : at + 999] for at in range(0, len(data), 999)) as path:
        samples, message = heard(path)
    expected = heard(data)[0]
    if form[0] == "mp3":
        # Without the file's size, FFmpeg keeps the encoder's padding: less than one frame.
        assert 0 <= samples.shape[1] - expected.shape[1] < 288
        np.testing.assert_allclose(samples[:, :15_800], expected[:, :15_800], atol=1e-5)
    else:
        np.testing.assert_array_equal(samples, expected)
    assert not message


def test_an_endless_pipe_is_read_as_it_comes_unless_it_is_mp4():
    endless = chain([saved(speech()[:0])], repeat(encode(speech(), "alaw")))
    with piped(endless) as path:
        assert read_recording(path, max_seconds=60).size >= 480_000
    endless = chain([muxed("mp4", "alac", speech())], repeat(bytes(2**20)))
    with piped(endless) as path, pytest.raises(InputError, match="name the file"):
        heard(path)


def test_a_channel_that_never_comes_is_an_error(model):
    with open_recording(saved(speech())) as recording, pytest.raises(InputError, match="channel 2"):
        identify_recording(model, settings_for(model), recording, 2)


def test_a_folder_is_walked_in_order_without_its_sidecars(tmp_path):
    audio, text = saved(speech(seconds=0.1), "NIST"), b"call-taker: \xc3\x89loise\n"
    kept = {"a/1.wav": b"", "a/2": audio, "a/b/3.ulaw": b"~" * 99, "b.dat": b"\0\1", "c.mp3": text}
    passed_over = {".d/4.wav": audio, "a/._1.wav": audio, "a/1.XML": b"\0", "a/1.cdr": text}
    for name, data in (passed_over | kept).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data)
    (tmp_path / "a/circle").symlink_to(tmp_path)
    assert list(recordings_in(str(tmp_path))) == [str(tmp_path / name) for name in kept]
