"""The `langid` command with the default model."""

import json
import subprocess

from langid.model.components import cache_folder
from testbed.processes import BIN, command
from testbed.speech import ROOT, prompt, prompt_file, write


def lines_of(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_one_line_a_file_in_order_and_a_bad_file_stops_nothing(tmp_path):
    files = [prompt_file("fr"), f"{tmp_path}/./missing.wav", prompt_file("ru")]
    done = command("langid", "identify", "--json", "--top", 500, *files)
    french, missing, russian = lines = lines_of(done)
    assert done.returncode == 1
    assert [line["file"] for line in lines] == list(map(str, files))
    assert (french["language"], russian["language"]) == ("fr", "ru")
    assert set(missing) == {"file", "error"}
    assert len(french["ranking"]) == len(lines_of(command("langid", "languages", "--json")))


def test_the_runtime_keeps_no_usage_records_to_send_home(tmp_path, model):
    # A bare environment, since this process has already switched them off for its children.
    env = {"HOME": tmp_path, "LANGID_CACHE": cache_folder()}
    subprocess.run([BIN / "langid", "identify", prompt_file("fr")], env=env, check=True)
    assert not list(tmp_path.iterdir())


def test_speech_seconds_hears_that_much_with_no_early_stop(tmp_path):
    short = write(tmp_path / "short.wav", prompt("fr", 2))
    done = command("langid", "identify", "--json", "--speech-seconds", 7, prompt_file("fr"), short)
    long_line, short_line = lines_of(done)
    assert long_line["speech_seconds"] == 7 and 1 < short_line["speech_seconds"] <= 2


def test_a_prepared_folder_needs_no_cache_and_no_network(tmp_path):
    assert command("langid", "prepare", "--out", tmp_path / "model").returncode == 0
    offline = {
        "LANGID_CACHE": str(tmp_path / "no"),
        "HF_HOME": str(tmp_path / "no"),
        "HF_HUB_OFFLINE": "1",
    }
    done = command(
        "langid", "identify", "--model", tmp_path / "model", prompt_file("fr"), env=offline
    )
    assert "identified French" in done.stdout
    assert "--model" in command("langid", "identify", prompt_file("fr"), env=offline).stderr


def test_the_readme_example_is_named():
    assert (
        "identified German" in command("langid", "identify", ROOT / "examples/synthetic.ogg").stdout
    )
