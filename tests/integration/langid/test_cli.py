"""The commands' flags and imports."""

import subprocess
import sys
import tomllib

import pytest

from testbed.processes import command
from testbed.speech import ROOT


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--candidates", "en,Frnch"], "French"),
        (["--model", "nowhere"], "nowhere"),
        (["--profile", "x"], "us, flat"),
    ],
)
def test_a_bad_flag_is_one_line(flags, cause):
    done = command("langid", "identify", "--model", "fast", *flags, "call.wav")
    assert done.returncode == 1 and cause in done.stderr and done.stderr.count("\n") == 1


def test_languages_tells_trained_from_pretrained_and_untested():
    lines = {line.split()[0]: line for line in command("langid", "languages").stdout.splitlines()}
    assert "pretrained only" in lines["ht"] and "untested" in lines["ht"]
    assert "pretrained" not in lines["yue"] and "recall" in lines["yue"]


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_serving_never_imports_torch():
    modules = "serving.server.lifecycle, serving.clients.load, serving.bridge.lifecycle"
    modules += ", langid.export.build"
    assert python(f"import sys, {modules}; print('torch' in sys.modules)").stdout == "False\n"


@pytest.mark.parametrize("name", ["langid", "langid-server", "langid-eval"])
def test_each_command_gives_the_release(name):
    release = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    done = command(name, "--version")
    assert (done.returncode, done.stdout) == (0, f"{name} {release}\n")


def test_a_missing_extra_is_named():
    code = "import sys; sys.modules['pandas'] = None; sys.argv[1:] = 'report m --out o'.split()"
    done = python(f"{code}; from evaluation.cli import main; main()")
    assert "dispatch-langid[eval]" in done.stderr and "Traceback" not in done.stderr
