"""The report's opening, in plain words."""

from evaluation.report.calls import GROUP_SECONDS
from evaluation.report.records import Figures, GateResult, Verdict, WorseGroup
from evaluation.statistics import LEAST_SPEAKERS, Rate


def percent(rate: Rate) -> str:
    return f"{rate.value:.1%} ({rate.low:.1%} to {rate.high:.1%})"


def verdict_of(figures: Figures, gate: GateResult | None) -> Verdict:
    rows = [(name, row) for name, own in figures.groups.items() for row in own]
    worse = [(name, row) for name, row in rows if row.is_worse]
    finding = "No accent, gender or other stated group was shown to be served worse."
    if worse:
        finding = "Some groups of callers are served worse than the others."
    elif not any(row.gap and not row.gap.too_few for _, row in rows):
        finding = "The test data has no two groups large enough to compare, so bias is untested."
    languages = figures.languages
    if weak := sum(row.accuracy.value < 0.5 for row in languages):
        finding += (
            f" {weak} of the {len(languages)} languages tested are named rightly in fewer than "
            f"half of their calls after {GROUP_SECONDS} s."
        )
    if gate:
        finding = f"{_gate_finding(gate)} {finding}"
    points = [
        f"Served worse, by {name}: “{row.group}” is named rightly in "
        f"{percent(row.accuracy)} of calls, "
        f"{-100 * row.gap.value:.1f} points below the rest."
        for name, row in worse
        if row.gap
    ]
    return Verdict(
        headline=finding,
        is_adverse=bool(worse or (gate and not gate.passed)),
        worse_groups=[WorseGroup(name, row.group) for name, row in worse],
        points=[*points, *_lowest_groups(figures), *_dispatch_points(figures)],
    )


def _gate_finding(gate: GateResult) -> str:
    if gate.passed:
        return "The model meets every limit of the gate."
    unshown = sum(check.is_thin or check.value is None for check in gate.checks)
    missed = sum(not check.passed for check in gate.checks) - unshown
    reasons = {"the model misses": missed, "the test data is too thin to show": unshown}
    given = " and ".join(f"{reason} {count}" for reason, count in reasons.items() if count)
    return f"Refused: {given} of the gate's {len(gate.checks)} limits."


def _lowest_groups(figures: Figures) -> list[str]:
    points = []
    for name in ("accent", "gender"):
        rows = figures.groups.get(name, [])
        for row in [row for row in rows if not row.accuracy.too_few][:1]:
            points.append(
                f"The lowest {name} group of {LEAST_SPEAKERS} speakers or more is "
                f"“{row.group}”: "
                f"{percent(row.accuracy)} named rightly after {GROUP_SECONDS} s of speech."
            )
        if thin := sum(row.accuracy.too_few for row in rows):
            points.append(f"{thin} of {len(rows)} {name} groups have too few speakers to judge.")
    return points


def _dispatch_points(figures: Figures) -> list[str]:
    view, points = figures.dispatch, []
    if view.wrong_interpreter and view.missed_interpreter:
        points.append(
            "Of callers who need an interpreter, with languages mixed as in the test data, "
            f"{percent(view.wrong_interpreter)} would get "
            f"the wrong one, and {percent(view.missed_interpreter)} "
            "would be taken not to need one."
        )
    if sent := view.local_sent_to_interpreter:
        points.append(f"Of callers who need none, {percent(sent)} would be sent to one.")
    if view.undecided:
        points.append(f"In {percent(view.undecided)} of all calls, no language would be named.")
    if figures.unusable:
        points.append(
            f"{len(figures.unusable)} of {figures.clips} clips could not be used, and are in "
            "no figure. They are listed at the end."
        )
    return points
