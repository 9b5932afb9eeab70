"""What users made with release 0.1.0. `released/v1` has its client and its proto, unchanged."""

import json
import shutil
import subprocess
import sys
import tomllib

import msgspec
import numpy as np
import pytest

import langid
from evaluation.report.files import REPORT_FILES, read_report
from evaluation.report.gate import check_gate, read_gate
from evaluation.report.page import render_page
from langid.data.manifest import read_manifest
from langid.decision.posterior import pooling_weight
from langid.decision.profile import Profile, read_profile
from langid.decision.settings import Settings
from langid.decision.tally import Tally
from langid.errors import InputError
from langid.loading import load_model
from langid.model.folder import read_folder, save_folder
from testbed.processes import Server, command
from testbed.speech import CORPUS, ROOT, mulaw, prompt
from tests.support.helpers import need

RELEASE = ROOT / "tests/released/v1"


@pytest.fixture(scope="module")
def stored():
    need((folder := CORPUS.parent / "released/v1").is_dir(), "the released files beside the corpus")
    return folder


def test_every_stored_file_has_a_test_here(stored):
    assert {path.name for path in stored.iterdir()} == {"model", "site.toml", "gate.toml", "report"}


def test_the_model_folder_opens_whole(stored, tmp_path):
    save_folder(read_folder(stored / "model"), tmp_path / "copy")
    for path in (stored / "model").iterdir():
        if path.name != "model.json":
            assert (tmp_path / "copy" / path.name).read_bytes() == path.read_bytes(), path.name
    old, new = (
        json.loads((f / "model.json").read_bytes()) for f in (stored / "model", tmp_path / "copy")
    )
    assert (old.pop("format_version"), new.pop("format_version")) == (1, 2)
    assert old.pop("schedule").items() < new.pop("turns").items()
    fits = ([spec["calibration"], *spec["held_out_calibrations"].values()] for spec in (old, new))
    for before, after in zip(*fits, strict=True):
        # Three votes weigh what they did, and snippets no longer overlap.
        weight = pooling_weight(3, after.pop("vote_correlation"))
        assert weight == pytest.approx(3 ** -before.pop("vote_discount"))
        assert after["threshold"] == before["early_threshold"]
        assert {
            key: after[key] for key in before.keys() & after.keys() - {"threshold"}
        }.items() <= before.items()
    for spec in (old, new):
        del spec["calibration"], spec["held_out_calibrations"]
    assert new == old | {
        "local_language": "en",
        "second_encoder": None,
        "check_encoder": None,
        "check_bars": {},
        "site_demand": {},
    }


def test_the_model_votes_as_it_did_in_the_release(stored):
    """`votes.json` has the release's probabilities for 2 s of each prompt."""
    model = load_model(str(stored / "model"))
    tally = Tally(model.spec, Settings(Profile()))
    for language, then in json.loads((RELEASE / "votes.json").read_bytes()).items():
        now = dict(tally.ranked([model.scorer(prompt(language, 2))], np.array([2])).ranking)
        assert {tag: now[tag] for tag in then} == pytest.approx(then, abs=0.05)


def test_the_model_and_the_profile_still_name_the_added_language(stored, corpus):
    site = {"model": stored / "model", "profile": stored / "site.toml"}
    clips = [clip for clip in read_manifest(corpus / "languages.csv") if clip.language == "ky"]
    firsts = [langid.identify(clip.path, **site).ranking[0].language for clip in clips]
    assert len(clips) == 8 and firsts.count("ky") >= 7
    with Server("--model", site["model"], "--profile", site["profile"]) as server:
        assert server.results(mulaw("fr"))[-1].language == "fr"


def test_the_profile_opens_whole(stored):
    profile = read_profile(str(stored / "site.toml"), read_folder(stored / "model").spec.languages)
    written = tomllib.loads((stored / "site.toml").read_text())
    assert msgspec.to_builtins(profile) == written | {"groups": {"hindustani": ("hi", "ur")}}


def test_the_gate_opens_whole(stored):
    result = check_gate(read_gate(stored / "gate.toml"), read_report(stored / "report")[0])
    limits = {check.name: check.limit for check in result.checks if check.value is not None}
    assert limits == tomllib.loads((stored / "gate.toml").read_text())


def test_a_new_report_may_take_the_place_of_the_releases(stored, tmp_path):
    REPORT_FILES.check_directory(copy := shutil.copytree(stored / "report", tmp_path / "copy"), [])
    with pytest.raises(InputError, match="is an input"):
        REPORT_FILES.check_directory(copy, [copy / "calls.csv"])


def test_the_report_opens_whole_and_compares_with_a_new_one(stored, corpus, tmp_path):
    report, calls = read_report(stored / "report")
    written = json.loads((stored / "report/report.json").read_bytes())
    assert json.loads(msgspec.json.encode(report)) == written
    assert len(calls) == report.clips and report.provenance.model in render_page(report)
    names = set(calls["path"].str.removeprefix("audio/"))
    clips = [clip for clip in read_manifest(corpus / "languages.csv") if clip.path.name in names]
    rows = [f"{clip.path},{clip.language}" for clip in clips[:4]]
    (tmp_path / "m.csv").write_text("\n".join(["path,language", *rows]))
    command("langid-eval", "report", tmp_path / "m.csv", "--out", tmp_path, "--conditions", "none")
    done = command("langid-eval", "compare", stored / "report", tmp_path, "--json")
    assert json.loads(done.stdout)["paired_clips"] == 4


@pytest.mark.parametrize("stubs", ["today's", "its own"])
def test_the_releases_client_works_with_todays_server(real_server, tmp_path, stubs):
    shutil.copy(RELEASE / "client.py", tmp_path)
    if stubs == "its own":
        (package := tmp_path / "langid/v1").mkdir(parents=True)
        (package.parent / "__init__.py").touch()
        shutil.copy(RELEASE / "langid.proto", package)
        flags = ["-I.", "--python_out=.", "--grpc_python_out=.", "langid/v1/langid.proto"]
        subprocess.check_call([sys.executable, "-m", "grpc_tools.protoc", *flags], cwd=tmp_path)
    client = [sys.executable, tmp_path / "client.py", real_server.address]
    answer = subprocess.check_output(client, input=mulaw("fr"), timeout=120)
    assert answer == b"OUTCOME_IDENTIFIED fr\n"
