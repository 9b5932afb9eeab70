"""Irregular recordings through the command, the API and the server."""

import json
import subprocess

import pytest

import langid
from langid.errors import InputError
from langid.v1 import langid_pb2 as pb
from testbed.processes import BIN
from testbed.speech import prompt
from tests.support.loggers import Track, muxed, saved
from tests.unit.langid.test_recordings import UNCOMPRESSED, stale


@pytest.fixture(scope="module")
def faults(tmp_path_factory):
    """All in Russian, and only the last with a message."""
    russian, folder = prompt("ru", 8), tmp_path_factory.mktemp("faults")
    files = {
        "dialogic.vox": saved(russian, "RAW", "VOX_ADPCM"),
        "joined.mp3": muxed("mp3", "mp3", Track(russian[:8000], 44_100))
        + muxed("mp3", "mp3", Track(russian[8000:], 48_000)),
        "stale-header.wav": stale(UNCOMPRESSED[0], russian, 160),
        "two-tracks.mka": muxed("matroska", "flac", prompt("en", 4), russian),
        "z-cut-short.wav": saved(prompt("ru"))[:128_044],
    }
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return [folder / name for name in files]


def test_the_command_takes_folders_and_standard_input(faults, tmp_path):
    done = subprocess.run(
        [BIN / "langid", "identify", "--json", faults[0].parent, "-", tmp_path],
        input=faults[-1].read_bytes(),
        capture_output=True,
    )
    *lines, empty = map(json.loads, done.stdout.splitlines())
    assert [line["file"] for line in lines] == [*map(str, faults), "-"]
    assert {line["language"] for line in lines} == {"ru"}
    # A pipe has no size, and the decision comes before its end.
    assert ["cut off" in line.get("message", "") for line in lines] == [False] * 4 + [True, False]
    assert "no recordings" in empty["error"] and done.returncode == 1


def test_python_gives_the_message_and_refuses_a_folder(faults):
    result = langid.identify(faults[-1], model="fast")
    assert result.language == "ru" and "cut off" in result.message
    with pytest.raises(InputError, match="Is a directory"):
        langid.identify(faults[0].parent, model="fast")


def test_an_upload_is_read_as_the_file_is(faults, real_server):
    for path in faults[0], faults[-1]:
        request = pb.IdentifyRequest(audio=path.read_bytes(), file_name=path.name)
        result = real_server.stub.Identify(request).result
        assert result.language == "ru"
        assert ("cut off" in result.message) == (path == faults[-1])
