"""Limits that a model must meet to be released."""

import math
from itertools import permutations
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import asdict

from evaluation.report.calls import GROUP_SECONDS
from evaluation.report.measure import Measure
from evaluation.report.records import Check, Figures, GateResult
from evaluation.statistics import LEAST_SPEAKERS
from langid.errors import InputError
from langid.text import read_toml

Share = Annotated[float, Meta(ge=0, le=1)] | None


class Gate(Struct, frozen=True, forbid_unknown_fields=True):
    format_version: Literal[1] = 1
    min_accuracy: Share = None
    min_worst_accent_accuracy: Share = None
    max_gender_gap: Share = None
    max_wrong_interpreter: Share = None
    max_missed_interpreter: Share = None
    max_local_sent_to_interpreter: Share = None
    max_undecided: Share = None
    max_ece: Share = None
    max_unusable_clips: Share = 0
    """Set by default, or a model could pass on the few clips that happened to open."""


def read_gate(path: Path) -> Gate:
    gate = read_toml(path, Gate)
    if gate == Gate():
        raise InputError(f"{path} sets no limit")
    return gate


def check_gate(gate: Gate, figures: Figures) -> GateResult:
    """A limit is met only if the data shows that: the whole 95% interval must be within it."""
    checks = [
        _check(name, limit, figures)
        for name, limit in asdict(gate).items()
        if name != "format_version" and limit is not None
    ]
    return GateResult(all(check.passed for check in checks), checks)


def _check(name: str, limit: float, figures: Figures) -> Check:
    sign = -1 if name.startswith("min") else 1

    def excess(share: float) -> float:
        return round(sign * (share - limit), 12)

    if name == "max_unusable_clips":
        # A count, and not an estimate.
        share = len(figures.unusable) / figures.clips
        return Check(name, limit, share, excess(share) <= 0)
    if not (measures := _measures(name, limit, figures)):
        return Check(name, limit, None, passed=False)
    value = max((own.value for own in measures), key=excess)
    bound = max((own.bound(sign) for own in measures), key=excess)
    if excess(bound) <= 0 or excess(value) > 0:
        return Check(name, limit, value, excess(bound) <= 0, bound)
    thin = [own for own in measures if excess(own.bound(sign)) > 0]
    needs = [(own.speakers_needed(sign, limit), own.speakers) for own in thin]
    needed, speakers = max(needs, key=lambda need: need[0] or math.inf)
    return Check(name, limit, value, False, bound, True, speakers, needed)


def _measures(name: str, limit: float, figures: Figures) -> list[Measure]:
    """All that must be within the limit."""
    if name == "max_gender_gap":
        rates = [row.accuracy for row in figures.groups.get("gender", [])]
        gaps = (Measure(better, worse) for better, worse in permutations(rates, 2))
        return _judged([(gap, gap.bound(-1) > limit) for gap in gaps])
    if name == "min_worst_accent_accuracy":
        rates = [row.accuracy for row in figures.groups.get("accent", [])]
        return _judged([(Measure(own), own.high < limit) for own in rates])
    rate = {
        "min_accuracy": figures.accuracy["listed"].after(GROUP_SECONDS),
        "max_wrong_interpreter": figures.dispatch.wrong_interpreter,
        "max_missed_interpreter": figures.dispatch.missed_interpreter,
        "max_local_sent_to_interpreter": figures.dispatch.local_sent_to_interpreter,
        "max_undecided": figures.dispatch.undecided,
        "max_ece": figures.calibration and figures.calibration.ece_interval,
    }[name]
    return [Measure(rate)] if rate else []


def _judged(groups: list[tuple[Measure, bool]]) -> list[Measure]:
    """A small group cannot show that it meets a limit, but it can show that it misses one."""
    return [own for own, is_missed in groups if is_missed or own.speakers >= LEAST_SPEAKERS]


def finding(check: Check) -> str:
    """Why a limit was not met, in words."""
    if check.value is None:
        return "not measurable on this data"
    if not check.is_thin:
        return f"{check.value:.4f}"
    is_by_group = check.name in ("max_gender_gap", "min_worst_accent_accuracy")
    remedy = "No amount of data could show a limit that leaves no room."
    if check.speakers_needed:
        remedy = (
            f"At this rate it takes about {check.speakers_needed:,} speakers"
            f"{' in a group' * is_by_group}; there are {check.speakers:,}."
        )
    return (
        f"{check.value:.4f}, but the data is too thin to show it: the 95% interval reaches "
        f"{check.bound:.4f}. {remedy}"
    )
