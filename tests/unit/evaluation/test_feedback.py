"""`langid-eval feedback`: logs as sites keep them, the proposed profile, and a canary."""

import csv
import gzip
import json
from datetime import UTC, datetime, timedelta
from itertools import count

import pandas as pd
import pytest
from scipy.stats import binomtest

from evaluation.feedback.build import Plan, make_feedback
from evaluation.feedback.canary import objections
from evaluation.feedback.priors import as_toml, propose
from evaluation.feedback.words import in_words
from evaluation.statistics import independent_estimate
from langid.decision.profile import Profile, read_profile
from langid.errors import InputError
from langid.model.folder import find_folder, identity_of
from tests.support.helpers import judged, voting
from tests.support.synthetic import read_speech

MODEL, CANARY = identity_of(find_folder("default")), "site@0123456789ab"
_seconds = count()


def line(call_id, named, spoken=None, **more):
    """A call's line, or with `spoken` its confirmation. Each is later than the last."""
    time = datetime(2027, 1, 1, tzinfo=UTC) + timedelta(seconds=next(_seconds))
    fields = {"event": "call", "rpc": "StreamIdentify"}
    if spoken:
        verdict = "right" if named == spoken else "wrong" if named else "undecided"
        fields = {"event": "confirmation", "spoken_language": spoken, "verdict": verdict}
    result = {"outcome": "identified" if named else "undecided", "language": named}
    made = {"is_local": named == "en", "model": MODEL, "profile": "us"}
    whole = {"time": time.isoformat(), **fields, "call_id": call_id, **result, **made, **more}
    return json.dumps(whole) + "\n"


def calls(number, named, spoken=None, **more):
    lines = []
    for _ in range(number):
        call_id = f"call-{next(_seconds)}"
        lines.append(line(call_id, named, **more))
        if spoken:
            lines.append(line(call_id, named, spoken, **more))
    return lines


@pytest.fixture
def feedback(tmp_path):
    """Each argument is one log: its lines, or its bytes."""

    def run(*logs, **options):
        paths = [tmp_path / f"{number}.log" for number in range(len(logs))]
        for path, log in zip(paths, logs, strict=True):
            path.write_bytes(log if isinstance(log, bytes) else "".join(log).encode())
        return make_feedback(Plan(paths, tmp_path / "out", **options))

    return run


def counted(rate):
    return round(rate.value * rate.calls), rate.calls


SITE = [
    *calls(90, "en"), *calls(2, "es", "en"), *calls(3, "en", "vi"), *calls(20, "es", "es"),
    *calls(4, "pt", "es"), *calls(1, None, "ko"), *calls(5, None), *calls(7, "es"),
]  # fmt: skip


def test_rates_allow_for_local_calls_that_nobody_confirms(feedback):
    found = feedback(SITE)
    everyone, confirmed = found.site.all_calls, found.site.confirmed
    assert counted(everyone.wrong_interpreter) == counted(confirmed.wrong_interpreter) == (4, 28)
    assert counted(everyone.missed_interpreter) == (3, 28)
    assert counted(confirmed.local_sent_to_interpreter) == (2, 2)
    assert counted(everyone.local_sent_to_interpreter) == (2, 92)
    assert counted(everyone.undecided) == (6, 132)
    assert counted(found.site.languages["es"].wrong_interpreter) == (4, 24)
    assert found.site.mistakes[0].pair == ("es", "pt")
    assert [(row.confirmed, row.calls) for row in found.site.coverage] == [
        (3, 93),
        (26, 33),
        (1, 6),
    ]
    assert "30 of 132 calls (22.7%) are confirmed" in in_words(found)
    assert found.warnings == []


def _each(form):
    return lambda lines: "".join(map(form, lines)).encode()


_OTHER_LINES = (
    'grafana-1  | logger=settings msg="{loaded}"\n\n{"level": 3, "time": 17, "log": ["up"]}\n'
    + line("bridged", "fr", rpc="", protocol="twilio")
    + line("silent", None, outcome="no_speech")
    + '{"time": "2027-01-01T00:00:00Z", "event": "call", "rpc": "Identify", "error": "no"}\n'
)
FORMS = {
    "compose": _each(lambda text: f"\x1b[36mlangid-1  |\x1b[0m {text}{_OTHER_LINES}"),
    "kubectl": _each(lambda text: f"[pod/langid-7d/langid] 2027-01-01T00:00:00.1234Z {text}"),
    "docker": _each(lambda text: json.dumps({"log": text, "stream": "stderr"}) + "\n"),
    "gzip": lambda lines: b"".join(gzip.compress(text.encode()) for text in lines),
    "powershell": lambda lines: "".join(lines).replace("\n", "\r\n").encode("utf-16"),
    "copytruncate": lambda lines: bytes(200_000) + "".join(lines).encode(),
    "newest first": lambda lines: lines[::-1],
    "exported twice": lambda lines: lines + lines,
}


@pytest.mark.parametrize("form", FORMS)
def test_how_a_log_was_kept_changes_nothing(feedback, form):
    assert feedback(FORMS[form](SITE)) == feedback(SITE)


def test_what_cannot_be_read_is_named_and_the_rest_counts(feedback):
    cut_line = [*calls(3, "es", "es"), line("cut", "es", "es")[:-30]]
    cut_gzip = gzip.compress("".join(calls(4, "fr", "fr")).encode())[:-8]
    found = feedback(cut_line, cut_gzip, b"\xff\x00 not a log")
    assert found.confirmed == 7
    first, second, third = found.warnings
    assert "0.log" in first and "line 7" in first
    assert "1.log was read only in part" in second and "2.log has no line" in third


def test_a_call_counts_once_and_its_latest_confirmation_wins(feedback):
    earlier = [line("a", "es"), line("a", "es", "es"), line("a", "es", "es"), line("b", "fr")]
    later = [line("a", "es", "pt"), line("a", "es"), line("b", None, end_reason="stopping")]
    found = feedback(later, earlier)
    assert (found.calls, found.confirmed, found.replaced_confirmations) == (2, 1, 2)
    assert [row.pair for row in found.site.mistakes] == [("pt", "es")]
    assert counted(found.site.all_calls.undecided) == (0, 2)
    assert "an ID of its own" in found.warnings[0]


def test_calls_with_no_id_are_neither_merged_nor_doubled(feedback):
    log = [
        line("", "es"),
        line("", "es"),
        line("", "es"),
        line("", "es", "es"),
        line("", "es", "pt"),
    ]
    found = feedback(log, log)
    assert (found.calls, found.confirmed) == (3, 2)
    assert "no call_id" in found.warnings[0]


def test_logs_that_cannot_give_the_figures_are_refused(feedback):
    with pytest.raises(InputError, match="none of the 3 calls"):
        feedback(calls(3, "es"))
    with pytest.raises(InputError, match="Spanish as their local language"):
        feedback(calls(3, "es", "es", is_local=True))


def test_intervals_of_many_calls_are_clopper_and_pearsons():
    hits = pd.Series(range(200_000)) < 40
    rate = independent_estimate(hits).rate()
    assert (rate.low, rate.high) == pytest.approx(binomtest(40, 200_000).proportion_ci(), rel=0.03)
    assert rate.speakers == 200_000


def test_the_proposal_follows_the_calls_and_keeps_the_rest(feedback, model, tmp_path):
    present = tmp_path / "county.toml"
    present.write_text(
        'local_language = "English"\n[priors]\nen = 20\nes = 20\nko = 7.5\n[thresholds]\n'
        'identified = 0.95\n[groups]\n"desk \\"2\\"\\n\\u007f📞" = ["Hindi", "Urdu"]\n'
    )
    foreign = [
        *calls(200, "vi", "vi"), *calls(40, None, "ht"), *calls(9, "es", "mam"),
        *calls(2, None, "is"),
    ]  # fmt: skip

    def proposed(log):
        found = feedback(log, profile=str(present))
        return found, read_profile(str(tmp_path / "out/proposed-profile.toml"), languages)

    languages = model.spec.languages
    (found, profile), before = proposed(foreign), read_profile(str(present), languages)
    assert profile.priors["vi"] > profile.priors["es"] > profile.priors["ht"] > profile.priors["ko"]
    assert profile.priors.items() - before.priors.items() == {("vi", 34), ("ht", 15)}
    assert profile.priors.items() > before.priors.items()
    assert (profile.thresholds, profile.groups) == (before.thresholds, before.groups)
    assert found.unknown_languages == {"mam": 9} and "docs/adapting.md" in found.warnings[0]
    assert proposed([*foreign, *calls(900, "en", "en")])[1] == profile


@pytest.mark.parametrize("name", ["us", "flat"])
def test_the_proposal_loads_with_a_model_of_few_languages(name, tmp_path):
    languages, path = ["en", "es", "hi"], tmp_path / "proposed.toml"
    profile = propose(read_profile(name, languages), {"hi": 50, "fr": 50}, languages)
    path.write_text(as_toml(profile))
    assert read_profile(str(path), languages) == profile and profile.priors["hi"] > 8


@pytest.mark.parametrize(
    ("vote", "taken_for"), [({"ko": 0.7, "en": 0.3}, "en"), ({"ko": 0.7, "es": 0.3}, "es")]
)
def test_a_rare_caller_is_lost_to_raw_shares_but_not_to_the_proposal(
    model, tmp_path, vote, taken_for
):
    counts, languages = {"en": 90_000, "es": 900, "ko": 3}, model.spec.languages

    def named_with(profile):
        (tmp_path / "site.toml").write_text(as_toml(profile))
        return judged(
            voting(model, vote), read_speech("es", 6), profile=tmp_path / "site.toml"
        ).language

    assert named_with(Profile(local_language="en", priors=counts)) == taken_for
    assert named_with(propose(read_profile("us", languages), counts, languages)) in (None, "ko")


def test_only_its_own_files_are_replaced(feedback, tmp_path):
    feedback(SITE)
    proposal = tmp_path / "out/proposed-profile.toml"
    with pytest.raises(InputError, match="is an input"):
        feedback(SITE, profile=str(proposal))
    proposal.write_text('local_language = "en"\n')
    with pytest.raises(InputError, match="already exists"):
        feedback(SITE)
    assert proposal.read_text() == 'local_language = "en"\n'


def test_a_clients_text_stays_text(feedback, tmp_path):
    text = "=1+1<script>\x1b[2J\n"
    found = feedback([*SITE, line(text, "es", "es", model=text, profile=text)])
    assert "\x1b" not in in_words(found)
    page = (tmp_path / "out/feedback.html").read_text()
    assert "&lt;script&gt;" in page and "<script>" not in page
    with (tmp_path / "out/confirmed.csv").open(newline="") as file:
        last = list(csv.DictReader(file))[-1]
    assert last["call_id"] == last["model"] == f"'{text}"


def healthy(**more):
    return [*calls(600, "en", **more), *calls(200, "es", "es", **more)]


@pytest.mark.parametrize(
    ("named", "spoken", "row"),
    [
        ("pt", "es", "Wrong interpreter"),
        ("en", "es", "Missed interpreter"),
        ("es", "en", "Sent to an interpreter needlessly"),
        (None, "es", "Undecided, of callers who need an interpreter"),
    ],
)
def test_a_worse_canary_is_stopped(feedback, named, spoken, row):
    logs = healthy(), [*healthy(model=CANARY), *calls(30, named, spoken, model=CANARY)]
    reasons = objections(feedback(*logs, canary="site").comparison, 0.5)
    assert any(reason.startswith(f"B is worse: {row}, from 0.0%") for reason in reasons)
    assert objections(feedback(*logs, canary="default").comparison, 0.05) == []


def test_a_canary_passes_only_on_enough_calls(feedback):
    same = feedback(healthy(), healthy(profile="county"), canary="county").comparison
    assert (same.baseline, same.canary) == (f"{MODEL}/us", f"{MODEL}/county")
    assert objections(same, 0.02) == []
    assert "on 200 calls" in objections(same, 0.01)[0]
    unconfirmed = feedback(healthy(), calls(600, "en", model=CANARY), canary="site").comparison
    assert "no call to measure this on: Wrong interpreter" in objections(unconfirmed, 0.5)[0]


def test_a_canary_is_never_guessed(feedback):
    logs = [calls(2, "es", "es", model=f"{name}@0123456789ab") for name in "abc"]
    assert feedback(*logs).comparison is None
    assert feedback(*logs, baseline="c", canary="a").comparison.canary == "a@0123456789ab"
    for options in ({"canary": "a"}, {"canary": "d"}, {"canary": "a", "baseline": "a"}):
        with pytest.raises(InputError, match="'b@0123456789ab'"):
            feedback(*logs, **options)
