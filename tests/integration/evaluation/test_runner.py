"""The report's trials: whose side is scored, and which answers may be used again."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import grpc
import pytest

from evaluation import runner
from evaluation.runner import CachedRunner, Trial
from evaluation.staging import StagedTrial
from evaluation.systems import Deployment, LocalModel, ModelInfo, TrialSettings
from langid.data.manifest import read_manifest
from langid.decision.profile import Profile
from langid.decision.result import Result
from langid.errors import LangidError
from langid.simulation.scenes import SCENES
from langid.v1 import langid_pb2 as pb
from langid.v1 import langid_pb2_grpc as stubs
from langid.v1.endpoint import Endpoint
from testbed.speech import silence, write

SETTINGS = {"deployed": TrialSettings("us"), "forced": TrialSettings("flat", (), 3)}


def clip_in(folder, channel="", language="es"):
    (folder / "m.csv").write_text(f"path,language,channel\na.wav,{language},{channel}\n")
    return read_manifest(folder / "m.csv")[0]


def judged(own_runner, folder, channel="", language="es"):
    return own_runner.run(Trial(clip_in(folder, channel, language), None, SETTINGS, "en"))


@dataclass(frozen=True)
class Counting(LocalModel):
    asked: list = field(default_factory=list)

    def identify(self, clip, audio, settings):
        self.asked.append(settings)
        return [Result("undecided", votes=own.channel or 0) for own in settings]


@pytest.fixture
def calls(tmp_path):
    write(tmp_path / "a.wav", silence(1), silence(1))
    return tmp_path


@pytest.mark.parametrize("channel", ["0", "3", "caller"])
def test_a_channel_that_the_clip_lacks_is_not_guessed_at(calls, channel):
    problem = judged(CachedRunner(Counting("")), calls, channel).problem
    assert f"has no channel {channel!r}" in problem


def test_a_mono_clips_channel_column_may_mean_something_else(tmp_path):
    write(tmp_path / "a.wav", silence(1))
    assert not judged(CachedRunner(Counting("")), tmp_path, "landline").problem


def is_asked(folder, fingerprint="one", profile=Profile(), channel="1"):  # noqa: B008
    system, tested = Counting(""), ModelInfo("model", [], None, fingerprint)
    done = judged(
        CachedRunner.resuming(system, tested, profile, folder / "store", 1), folder, channel
    )
    assert done.results["forced"].votes == float(channel)
    return bool(system.asked)


@pytest.mark.parametrize(
    "change",
    [{"fingerprint": "another"}, {"profile": Profile(local_language="fr")}, {"channel": "2.0"}],
)
def test_an_answer_is_reused_only_if_nothing_has_changed(calls, change):
    assert [is_asked(calls), is_asked(calls), is_asked(calls, **change)] == [True, False, True]


def test_a_changed_recording_is_judged_again(calls):
    is_asked(calls)
    write(calls / "a.wav", silence(1), silence(1) + 0.1)
    assert is_asked(calls)


def test_changed_code_judges_again(calls, monkeypatch):
    def is_asked_with(name, code):
        (package := calls / name).mkdir()
        (package / "tally.py").write_text(code)
        monkeypatch.setattr(runner, "PACKAGE", package)
        return is_asked(calls)

    runs = {"a": "bar = 0.9", "b": "bar = 0.9", "c": "bar = 0.8"}
    assert [is_asked_with(*run) for run in runs.items()] == [True, False, True]


def test_nothing_is_kept_from_a_system_without_a_fingerprint(calls):
    assert is_asked(calls, None) and is_asked(calls, None)


@pytest.mark.parametrize("content", [b"", b"{}", b"[]", b'{"results": {"depl'])
def test_a_damaged_answer_is_asked_for_again(calls, content):
    is_asked(calls)
    [entry] = (calls / "store").iterdir()
    entry.write_bytes(content)
    assert is_asked(calls) and not is_asked(calls)


def test_a_staged_call_depends_on_the_side_that_its_other_voices_are_taken_from(calls):
    clip = clip_in(calls, "1")
    trial = StagedTrial(clip, SCENES["echo"], SETTINGS["deployed"], {"hash": clip}, {})
    assert trial.key != replace(trial, local_voices={"hash": clip_in(calls, "2")}).key


class Replica(stubs.LanguageIdentifierServicer):
    model, fingerprint = "model@1", ""

    def ListLanguages(self, request, context):
        return pb.ListLanguagesResponse(model=self.model, fingerprint=self.fingerprint)

    def StreamIdentify(self, requests, context):
        list(requests)
        result = pb.Result(outcome="OUTCOME_UNDECIDED", is_final=True, end_reason=next(self.ends))
        yield pb.StreamIdentifyResponse(result=result)

    def Identify(self, request, context):
        return pb.IdentifyResponse(result=pb.Result(outcome="OUTCOME_UNDECIDED"))


@pytest.fixture
def replica():
    server, servicer = grpc.server(ThreadPoolExecutor(1)), Replica()
    stubs.add_LanguageIdentifierServicer_to_server(servicer, server)
    servicer.endpoint = Endpoint(f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}")
    server.start()
    yield servicer
    server.stop(0)


def test_a_server_is_known_by_its_own_fingerprint_and_not_by_its_model(replica):
    known = []
    for replica.fingerprint in ("", "a", "a", "b"):
        known.append(Deployment.at(replica.endpoint).model_info().fingerprint)
    assert known[0] is None and known[1] == known[2] != known[3]


def test_an_answer_that_a_drain_cut_short_is_asked_again(replica):
    replica.ends = iter([pb.END_REASON_STOPPING, pb.END_REASON_HUNG_UP])
    [result] = Deployment(replica.endpoint).stream(None, silence(1), TrialSettings("us"))
    assert result.end_reason == "hung_up"


@pytest.mark.parametrize("changed", ["model", "fingerprint"])
def test_a_server_that_changes_during_a_run_stops_it(replica, calls, changed):
    own_runner = CachedRunner(Deployment.at(replica.endpoint))
    assert judged(own_runner, calls, "1").results
    setattr(replica, changed, "new")
    with pytest.raises(LangidError, match="changed during the run"):
        judged(own_runner, calls, "1")


def test_a_clip_over_the_servers_message_limit_names_the_flag(server):
    deployment = Deployment.at(Endpoint(server.address))
    with pytest.raises(LangidError, match="--max-message-mib"):
        deployment.identify(None, silence(140)[None], [TrialSettings("us")])
    assert deployment.stream(None, silence(300), TrialSettings("us"))[-1].outcome == "no_speech"
