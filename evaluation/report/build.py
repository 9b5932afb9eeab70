"""The bias report, from manifests to its three files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from msgspec.structs import asdict, replace

from evaluation.report import figures
from evaluation.report.calls import (
    MAJOR_LANGUAGES,
    STATED,
    call_table,
    named,
    trial_settings,
    usable_calls,
)
from evaluation.report.conditions import condition_figures, sample_of
from evaluation.report.dialogues import routing_by_group, routing_by_scene
from evaluation.report.dispatch import dispatch_view
from evaluation.report.files import REPORT_FILES, write_report
from evaluation.report.gate import Gate, check_gate
from evaluation.report.groups import check_columns, group_figures, true_alerts
from evaluation.report.provenance import overlap_warnings, provenance
from evaluation.report.records import (
    FORMAT_VERSION,
    Condition,
    Figures,
    Report,
    RunSettings,
    Unusable,
)
from evaluation.report.verdict import verdict_of
from evaluation.runner import DEPLOYED, FULL_RANKING, CachedRunner, Trial, TrialResults
from evaluation.staging import Stage
from evaluation.statistics import rate_if_any
from evaluation.systems import ModelInfo, SystemUnderTest, TrialSettings
from langid.data.manifest import NO_LANGUAGE, Clip, read_manifest
from langid.decision.profile import read_profile
from langid.decision.settings import candidate_tags
from langid.errors import InputError
from langid.languages import name_of
from langid.simulation.lines import is_available
from langid.simulation.scenes import SCENES


@dataclass(frozen=True)
class Plan:
    manifests: Sequence[Path]
    out: Path
    line: str | None = None
    profile: str = "us"
    candidates: Sequence[str] = ()
    by: Sequence[str] = ()
    base_rate: float = 1 / 140
    conditions: str = "sample"
    seed: int = 0
    gate: Gate | None = None


def make_report(plan: Plan, system: SystemUnderTest, model_info: ModelInfo) -> Report:
    REPORT_FILES.check_directory(plan.out, plan.manifests)
    clips = [clip for manifest in plan.manifests for clip in read_manifest(manifest)]
    check_columns(plan.by, {name for clip in clips for name in clip.columns})
    run = _run_settings(plan, system, model_info, clips)
    profile, scopes = run.profile_content, {"all": (), "listed": run.listed}
    settings = trial_settings(TrialSettings(plan.profile, run.candidates), scopes)

    runner = CachedRunner.resuming(system, model_info, profile, plan.out / ".heard", plan.seed)
    trials = [Trial(clip, plan.line, settings, profile.call_taker_language) for clip in clips]
    done = list(runner.run_all(trials, "clips"))
    table = call_table(clips, done, profile, scopes)
    if (table["error"] != "").all():
        first = table.iloc[0]
        raise InputError(f"no clip can be used; {first['row']}: {first['path']}: {first['error']}")

    usable = usable_calls(table)
    of_listed = usable[usable["language"].isin(run.listed)]
    swept = {"all": of_listed, "sample": sample_of(of_listed, plan.seed), "none": of_listed[:0]}
    asked = {DEPLOYED: settings[DEPLOYED], "forced": settings[named("listed")]}
    conditions = condition_figures(runner, clips, swept[plan.conditions], asked, profile)
    warnings = overlap_warnings(model_info, system, [clips[index] for index in usable.index])
    if conditions and not is_available("amr"):
        warnings.append("AMR-NB was not simulated, because sox is not installed.")
    if inferred := sum(bool(own.inferred_channel) for own in done):
        warnings.append(
            f"{inferred} clips have several channels, and no channel column names the caller's. "
            f"The side that sounds least like {name_of(profile.call_taker_language)} was taken as "
            "the caller's. Name the side, or a call-taker may be scored in a local caller's place."
        )

    callers = [
        clip.with_caller_channel(own.inferred_channel) if own.inferred_channel else clip
        for clip, own in zip(clips, done, strict=True)
    ]
    measured = _figures(table, done, plan, model_info, run, conditions, warnings)
    measured = _with_dialogues(
        measured,
        Stage(runner, callers, settings[DEPLOYED], profile),
        usable[usable["language"].isin(model_info.languages)],
    )
    gate = check_gate(plan.gate, measured) if plan.gate else None
    report = Report(**asdict(measured), gate=gate, verdict=verdict_of(measured, gate))
    write_report(report, table, plan.out)
    return report


def _with_dialogues(measured: Figures, stage: Stage, calls: pd.DataFrame) -> Figures:
    run = measured.provenance.settings
    routes = stage.routes({"dialogue": SCENES["dialogue"]}, calls, calls)
    listed, scenes = (
        calls[calls.index.isin(routes["clip"]) & calls["language"].isin(run.listed)],
        [],
    )
    if run.conditions != "none":
        scenes = routing_by_scene(stage, listed, run.seed if run.conditions == "sample" else None)
    warnings = measured.warnings
    if left_out := len(calls) - len(routes):
        warnings = [
            *warnings,
            f"{left_out} clips could not be staged as dialogues, and are not in those figures.",
        ]
    return replace(measured, routes=routing_by_group(routes), scenes=scenes, warnings=warnings)


def _run_settings(
    plan: Plan, system: SystemUnderTest, model_info: ModelInfo, clips: Sequence[Clip]
) -> RunSettings:
    languages = model_info.languages
    candidates = candidate_tags(plan.candidates, languages)
    major = tuple(tag for tag in MAJOR_LANGUAGES if tag in languages)
    return RunSettings(
        line=plan.line,
        profile=Path(plan.profile).name,
        profile_content=read_profile(plan.profile, languages),
        candidates=candidates,
        listed=candidates or major or tuple(languages),
        base_rate=plan.base_rate,
        conditions=plan.conditions,
        cross_fitted_clips=sum(bool(system.held_out_fold(clip)) for clip in clips),
        tested=system.kind,
        seed=plan.seed,
    )


def _figures(
    table: pd.DataFrame,
    done: Sequence[TrialResults],
    plan: Plan,
    model_info: ModelInfo,
    run: RunSettings,
    conditions: list[Condition],
    warnings: list[str],
) -> Figures:
    usable, local = usable_calls(table), run.profile_content.local_language
    unusable = table.drop(usable.index)[["row", "path", "error"]]
    noise, speech = (usable[(usable["language"] == NO_LANGUAGE) == side] for side in (True, False))
    is_known = speech["language"].isin(model_info.languages)
    is_listed = speech["language"].isin(run.listed)
    is_taught = speech["language"].isin(model_info.spec.other_languages if model_info.spec else ())
    known, listed = speech[is_known], speech[is_listed]
    rankings = {index: done[index].results[FULL_RANKING] for index in listed.index}
    return Figures(
        format_version=FORMAT_VERSION,
        clips=len(table),
        unusable=[Unusable(*row) for row in unusable.itertuples(index=False)],
        clips_without_speaker=int((usable[STATED + "speaker"] == "").sum()),
        accuracy={
            "all": figures.by_length(known, "all"),
            "listed": figures.by_length(listed, "listed"),
        },
        languages=figures.by_language(known),
        groups=group_figures(known, plan.by, local),
        dispatch=dispatch_view(speech, local),
        dispatch_listed=dispatch_view(listed, local),
        true_alerts=true_alerts(speech, local, plan.base_rate),
        accented_misses=figures.accented_misses(known, local),
        confusion=figures.confusion(known, run.listed),
        unseen={
            "never_met": figures.unseen(speech[~is_known & ~is_taught]),
            "taught_as_other": figures.unseen(speech[is_taught]),
            "left_off": figures.left_off(speech[is_known & ~is_listed]),
        },
        noise_given_a_language=rate_if_any(noise, noise["outcome"] == "identified"),
        calibration=figures.calibration(speech, run.candidates or model_info.languages),
        nist=figures.nist_costs(listed["language"], rankings, run.listed),
        conditions=conditions,
        warnings=warnings,
        provenance=provenance(model_info, plan.manifests, run),
    )
