"""The Python API with the shipped models."""

import json
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import langid
from langid.model.components import SHIPPED
from testbed.processes import command
from testbed.speech import ROOT, mulaw, prompt, prompt_file, write
from tests.integration.langid.test_api import played


@pytest.fixture(scope="module")
def identifier():
    return langid.load()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"candidates": "en,French", "profile": "flat", "channel": 2},
        {"speech_seconds": 7, "top": 9, "model": "fast", "channel": 1},
    ],
)
def test_identify_gives_what_the_command_prints(tmp_path, options):
    path = write(tmp_path / "call.wav", prompt("en"), prompt("fr"))
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    printed = json.loads(command("langid", "identify", "--json", *flags, path).stdout)
    assert {"file": str(path), **langid.identify(path, **options).as_json()} == printed


def test_threads_share_one_model(identifier):
    def final(tag):
        return played(identifier.start_call("mulaw"), mulaw(tag), 160)[-1]

    tags = ["fr", "ru", "it"]
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(final, tags * 2)) == [final(tag) for tag in tags] * 2


def test_a_model_folder_that_was_replaced_is_loaded_again(tmp_path):
    folder = shutil.copytree(SHIPPED / "default", tmp_path / "model")
    assert langid.identify(prompt_file("fr"), model=folder).language == "fr"
    spec = json.loads((folder / "model.json").read_bytes())
    spec["calibration"] |= {"threshold": 1}
    (folder / "model.json").write_text(json.dumps(spec))
    assert langid.identify(prompt_file("fr"), model=folder).outcome == "undecided"


def test_the_manuals_examples_run_as_written(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "call.ulaw").write_bytes(mulaw("fr"))
    code = "\n".join(
        re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed.startswith("identified de\n") and printed.endswith("identified fr\n")
