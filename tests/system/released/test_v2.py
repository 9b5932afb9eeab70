"""Files stored with release 739d895. `released/v2` has its examples and its proto, unchanged."""

import json
import shutil
import sys
import tomllib

import msgspec
import numpy as np
import pytest

import langid
from evaluation.report.files import REPORT_FILES, read_report
from evaluation.report.gate import check_gate, read_gate
from evaluation.report.page import render_page
from langid.audio.line import to_linear16
from langid.data.manifest import read_manifest
from langid.decision.profile import Profile, read_profile
from langid.decision.settings import Settings
from langid.decision.tally import Tally
from langid.loading import load_model
from langid.model.folder import read_folder, save_folder
from testbed import sipp
from testbed.phones import SECRETS, Bridge, audio_frames
from testbed.processes import ANY_PORT, Process, command, eventually, free_port
from testbed.speech import CORPUS, ROOT, mulaw, prompt
from tests.support.deploy import output
from tests.support.helpers import need, program

RELEASE = ROOT / "tests/released/v2"
EXAMPLES = RELEASE / "examples"


@pytest.fixture(scope="module")
def stored():
    directory = CORPUS.parent / "released/v2"
    need(directory.is_dir(), "the released files beside the corpus")
    return directory


@pytest.fixture(scope="module")
def bridge(real_server, webhook):
    flags = "--siprec", ANY_PORT, "--confirm", ANY_PORT
    with Bridge(real_server.address, webhook.url, *flags) as running:
        yield running


def test_every_stored_file_has_a_test(stored):
    assert {path.name for path in stored.iterdir()} == {"model", "site.toml", "gate.toml", "report"}


def test_the_model_directory_round_trips(stored, tmp_path):
    save_folder(read_folder(stored / "model"), tmp_path / "copy")
    for path in (stored / "model").iterdir():
        assert (tmp_path / "copy" / path.name).read_bytes() == path.read_bytes(), path.name


def test_the_model_gives_the_released_probabilities(stored):
    """`votes.json` has the release's probabilities for 2 s of each prompt."""
    model = load_model(str(stored / "model"), is_lazy=True)
    tally = Tally(model.spec, Settings(Profile()))
    for language, expected in json.loads((RELEASE / "votes.json").read_bytes()).items():
        actual = dict(tally.ranked([model.scorer(prompt(language, 2))], np.array([2])).ranking)
        assert {tag: actual[tag] for tag in expected} == pytest.approx(expected, abs=0.05)


def test_the_model_and_the_profile_rank_the_added_language_first(stored, corpus):
    """The model was adapted on these clips, so this tests loading and not accuracy."""
    site = {"model": stored / "model", "profile": stored / "site.toml"}
    clips = [clip for clip in read_manifest(corpus / "train.csv") if clip.language == "eo"][:3]
    assert [langid.identify(clip.path, **site).ranking[0].language for clip in clips] == ["eo"] * 3


def test_the_profile_keeps_every_field(stored):
    profile = read_profile(str(stored / "site.toml"), read_folder(stored / "model").spec.languages)
    expected = tomllib.loads((stored / "site.toml").read_text())
    expected["thresholds"] = {"local": 0.97, "other_language": 0.8} | expected["thresholds"]
    assert msgspec.to_builtins(profile) == expected | {"groups": {"hindustani": ("hi", "ur")}}


def test_the_gate_keeps_every_limit(stored):
    result = check_gate(read_gate(stored / "gate.toml"), read_report(stored / "report")[0])
    limits = {check.name: check.limit for check in result.checks}
    assert limits == {"max_unusable_clips": 0} | tomllib.loads((stored / "gate.toml").read_text())


def test_the_report_round_trips_and_can_be_compared_and_replaced(stored):
    report, calls = read_report(stored / "report")
    expected = json.loads((stored / "report/report.json").read_bytes())
    assert json.loads(msgspec.json.encode(report)) == expected
    assert len(calls) == report.clips and report.provenance.model in render_page(report)
    process = command("langid-eval", "compare", stored / "report", stored / "report", "--json")
    assert json.loads(process.stdout)["paired_clips"] == report.clips
    REPORT_FILES.check_directory(stored / "report", [])


def test_every_released_example_has_a_test():
    names = {path.name for path in EXAMPLES.iterdir()} - {"__pycache__"}
    assert names == {"client.py", "confirm.py", "node", "route.py", "siprec.xml"}


@pytest.mark.parametrize("stubs", ["current", "released"])
def test_the_python_client(real_server, tmp_path, stubs):
    shutil.copy(EXAMPLES / "client.py", tmp_path)
    if stubs == "released":
        shutil.copytree(RELEASE / "proto", tmp_path, dirs_exist_ok=True)
        (tmp_path / "langid/__init__.py").touch()
        flags = ["-I.", "--python_out=.", "--grpc_python_out=.", "langid/v1/langid.proto"]
        output(sys.executable, "-m", "grpc_tools.protoc", *flags, cwd=tmp_path)
    answer = output(sys.executable, tmp_path / "client.py", real_server.address, input=mulaw("fr"))
    assert answer == "OUTCOME_IDENTIFIED fr\n"


def test_the_node_client(real_server, tmp_path):
    directory = shutil.copytree(RELEASE, tmp_path / "release") / "examples/node"
    output(program("npm"), "install", "--no-audit", "--no-fund", cwd=directory)
    client = program("node"), directory / "client.js", real_server.address
    assert output(*client, input=mulaw("ru")) == "OUTCOME_IDENTIFIED ru\n"


def test_the_router(real_server):
    port = free_port()
    with (
        Process(sys.executable, EXAMPLES / "route.py", port, env=SECRETS) as router,
        Bridge(real_server.address, f"http://127.0.0.1:{port}/") as bridge,
    ):
        connection, call_id = bridge.dial()
        with connection:
            connection.sendall(audio_frames(to_linear16(prompt("fr", 8))))
            assert eventually(lambda: f"{call_id} french\n" in router.lines)


def test_the_siprec_scenario_and_the_confirmation(real_server, bridge, webhook, tmp_path):
    program("sipp")
    (tmp_path / "call.ul").write_bytes(mulaw("ru", 8))
    scenario = EXAMPLES / "siprec.xml"
    sipp.run(tmp_path, [bridge.started["siprec"], "-sf", scenario, *sipp.FLAGS.split()])
    final = webhook.final(eventually(lambda: webhook.posts)[0]["call_id"])
    assert final["language"] == "ru"
    post = json.dumps({name: final[name] for name in final.keys() - {"id", "at"}}).encode()
    confirm = sys.executable, EXAMPLES / "confirm.py", f"http://{bridge.started['confirm']}/confirm"
    assert output(*confirm, "Russian", input=post, env=SECRETS) == "right\n"
