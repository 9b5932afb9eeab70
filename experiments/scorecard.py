"""The model card's table: the report's own measures, on the subsets that the card names."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from evaluation.report.calls import (
    MAJOR_LANGUAGES,
    call_table,
    named,
    trial_settings,
    usable_calls,
)
from evaluation.report.groups import group_figures
from evaluation.runner import DEPLOYED, CachedRunner, Trial
from evaluation.statistics import Rate, estimate, rate
from evaluation.systems import LocalModel, TrialSettings
from evaluation.tables import text_table
from langid.audio.line import Samples, to_samples, to_seconds
from langid.audio.segmenter import speech_in
from langid.data.corpus import read_clip
from langid.data.manifest import Clip, read_manifest
from langid.decision.profile import read_profile
from langid.errors import InputError
from langid.loading import open_vad
from langid.parallel import in_parallel
from langid.simulation.lines import LINES

WIDER_LANGUAGES = (
    *MAJOR_LANGUAGES, "yue", "tl", "pl", "it", "fa", "hi", "ur", "bn", "uk", "tr", "so", "am", "sw",
    "ro", "pa", "fi",
)  # fmt: skip
WEAK_LANGUAGES = ("hi", "ur", "bn", "sw", "am", "tl", "yue")
NEVER_MET = ("ff", "ig", "ny", "om", "wo", "xh", "zu")
_LEFT_OFF = ("it", "fi")
_ENOUGH_SPEECH_SECONDS, _LEAST_SPEECH_SECONDS = 6, 3
_OPENINGS_SECONDS = (2, 3, 4, 5)
_DEPLOYED = TrialSettings("us")
TEST_FOLD = "b"

Rows = dict[str, str]


def over_telephone(clip: Clip) -> Samples:
    return LINES["g711"](read_clip(clip), np.random.default_rng(0))


def fold_clips(manifest: Path, fold: str = TEST_FOLD) -> list[Clip]:
    """Fold a is for design."""
    return [clip for clip in read_manifest(manifest) if clip.columns.get("fold") == fold]


def scorecard(model: str, corpus: Path, fold: str = TEST_FOLD) -> str:
    system, accents = LocalModel.cross_fitted(model), read_manifest(corpus / "accents.csv")
    columns = []
    for manifest in ("languages.csv", "wild.csv"):
        clips = fold_clips(corpus / manifest, fold)
        calls = judged_calls(system, clips)
        rows = _whole_call_rows(calls) | rare_language_rows(calls) | _forced_choice_rows(calls)
        columns.append(rows | _switch_row(system, accents, clips))
    names = dict.fromkeys(name for column in columns for name in column)
    both = [[name, *(column.get(name, "") for column in columns)] for name in names]
    english = _accent_rows(judged_calls(system, accents))
    return "\n\n".join([
        text_table(["%, with 95% intervals", "FLEURS", "Wild"], [r for r in both if any(r[1:])]),
        text_table(["Speakers of English", ""], [*english.items()]),
    ])  # fmt: skip


def judged_calls(system: LocalModel, clips: Sequence[Clip]) -> pd.DataFrame:
    languages = system.model_info().languages
    scopes = {
        scope: tuple(tag for tag in tags if tag in languages)
        for scope, tags in (("listed", MAJOR_LANGUAGES), ("wider", WIDER_LANGUAGES))
    }
    settings = trial_settings(_DEPLOYED, scopes)
    profile = read_profile(_DEPLOYED.profile, languages)
    trials = [
        Trial(c, "g711", {name: settings[name] for name in _needed(c)}, profile.call_taker_language)
        for c in clips
    ]
    table = call_table(clips, list(CachedRunner(system).run_all(trials, "calls")), profile, scopes)
    if problem := next((own for own in table.itertuples() if own.error), None):
        raise InputError(f"{problem.row}: {problem.path}: {problem.error}")
    lengths = list(in_parallel(_speech_seconds, clips, "lengths"))
    return usable_calls(table).assign(clip_speech_seconds=lengths)


def _needed(clip: Clip) -> list[str]:
    if clip.columns.get("accent") and not clip.columns.get("fold"):
        return [DEPLOYED, named("wider", 3)]
    return [
        DEPLOYED,
        *(named("listed", seconds) for seconds in (1, 3) if clip.language in MAJOR_LANGUAGES),
        *[named("wider", 5)] * (clip.language in WIDER_LANGUAGES),
        *["listed"] * (clip.language in _LEFT_OFF),
    ]


def _speech_seconds(clip: Clip) -> float:
    return to_seconds(len(speech_in(over_telephone(clip), open_vad())))


def _switched(system: LocalModel, pair: tuple[Clip, Clip]) -> float:
    """The share of calls that end as the second clip's language, after an English opening."""
    (english, rest), clip = map(over_telephone, pair), pair[1]
    calls = (np.append(english[: to_samples(s)], rest[: to_samples(8)]) for s in _OPENINGS_SECONDS)
    finals = (system.identify(clip, call[None], [_DEPLOYED])[0] for call in calls)
    return float(np.mean([result.language == clip.language for result in finals]))


def _switch_row(system: LocalModel, english: Sequence[Clip], clips: Sequence[Clip]) -> Rows:
    foreign = [clip for clip in clips if clip.language in MAJOR_LANGUAGES[1:]]
    pairs = [(english[7 * index % len(english)], clip) for index, clip in enumerate(foreign)]
    shares = pd.Series(list(in_parallel(partial(_switched, system), pairs, "switches")))
    speakers = pd.Series([clip.speaker or clip.written_path for clip in foreign])
    cell = _interval(estimate(shares, speakers).rate()) if pairs else ""
    return {"2 to 5 s of English, then another of the 11: ends as that language": cell}


def _interval(own: Rate) -> str:
    return f"{100 * own.value:.1f} ({100 * own.low:.1f} to {100 * own.high:.1f}) of {own.calls}"


def _share(calls: pd.DataFrame, hits: pd.Series, balance: str | None = None) -> str:
    return _interval(rate(calls, hits, balance)) if len(calls) else ""


def _whole_call_rows(calls: pd.DataFrame) -> Rows:
    tags, seconds = calls["language"], calls["clip_speech_seconds"]
    is_decided, is_right = calls["outcome"] == "identified", calls["decided_rightly"]
    foreign = calls[tags.isin(WIDER_LANGUAGES[1:]) & (seconds >= _ENOUGH_SPEECH_SECONDS)]
    weak = calls[tags.isin(WEAK_LANGUAGES) & (seconds >= _LEAST_SPEECH_SECONDS)]
    left_off = calls[tags.isin(_LEFT_OFF)]
    return {
        "The 26 but English, with 6 s of speech: decided": _share(foreign, is_decided),
        "... decisions that are wrong": _share(foreign[is_decided[foreign.index]], ~is_right),
        "... taken for English": _share(foreign, calls["decided_language"] == "en"),
        "The weak 7, with 3 s, mean by language: right": _share(weak, is_right, "language"),
        "... wrong": _share(weak, is_decided & ~is_right, "language"),
        "Italian and Finnish off the list: `other_language`": _share(
            left_off, calls["listed_outcome"] == "other_language"
        ),
        "... forced into a candidate": _share(left_off, calls["listed_outcome"] == "identified"),
    }


def rare_language_rows(calls: pd.DataFrame) -> Rows:
    is_decided, is_right = calls["outcome"] == "identified", calls["decided_rightly"]
    rare = calls[~calls["language"].isin([*WIDER_LANGUAGES, *NEVER_MET])]
    decided, never_met = rare[is_decided[rare.index]], calls[calls["language"].isin(NEVER_MET)]
    excess = 100 * (decided["confidence"].mean() - decided["decided_rightly"].mean())
    return {
        "Languages outside the 27: decided": _share(rare, is_decided),
        "... of those, wrong": _share(decided, ~is_right),
        "... stated confidence less the share that is right": f"{excess:+.1f}" * (len(decided) > 0),
        "Languages never met: given a name": _share(never_met, is_decided),
    }


def _forced_choice_rows(calls: pd.DataFrame) -> Rows:
    choices = (
        ("listed", MAJOR_LANGUAGES, 1),
        ("listed", MAJOR_LANGUAGES, 3),
        ("wider", WIDER_LANGUAGES, 5),
    )
    return {
        f"Among the {len(tags)}, after {seconds} s": _share(
            own, own[named(scope, seconds)] == own["language"], "language"
        )
        for scope, tags, seconds in choices
        if len(own := calls[calls["language"].isin(tags)])
    }


def _accent_rows(calls: pd.DataFrame) -> Rows:
    groups, decided = group_figures(calls, (), "en", "wider"), calls["decided_language"]
    rows = {
        "Sent to an interpreter": _share(calls, ~decided.isin(["", "en"])),
        "Named English": _share(calls, decided == "en"),
        "Among the 27, after 3 s": _share(calls, calls[named("wider", 3)] == "en"),
    }
    accents = [own for own in groups.get("accent", []) if not own.accuracy.too_few]
    for own in accents[:1]:
        rows[f"... worst accent of 20 speakers or more ({own.group})"] = _interval(own.accuracy)
    return rows | {f"... {own.group}": _interval(own.accuracy) for own in groups.get("gender", [])}
