"""The main figures, for a terminal."""

from collections.abc import Iterator

from evaluation.feedback.records import Feedback, Tables
from evaluation.report.changes import change_table
from evaluation.report.dispatch import HARM_TITLES
from evaluation.report.records import Dispatch
from evaluation.report.verdict import percent
from evaluation.tables import text_table
from langid.commands import printable
from langid.languages import name_of


def in_words(feedback: Feedback) -> str:
    return "\n\n".join(_paragraphs(feedback))


def _paragraphs(feedback: Feedback) -> Iterator[str]:
    yield (
        f"{feedback.confirmed:,} of {feedback.calls:,} calls "
        f"({feedback.confirmed / feedback.calls:.1%}) are confirmed, from {feedback.first_time} "
        f"to {feedback.last_time}. In “All calls”, an unconfirmed call that was named local is "
        "taken to be so."
    )
    for deployment in feedback.deployments:
        shares = (
            f"{row.result}: {row.confirmed:,} of {row.calls:,} confirmed."
            for row in deployment.tables.coverage
        )
        yield f"{printable(deployment.name)}\n{' '.join(shares)}"
        yield _dispatch_table(deployment.tables)
    if comparison := feedback.comparison:
        yield f"A: {printable(comparison.baseline)}\nB: {printable(comparison.canary)}"
        yield change_table(comparison.rows, "Calls, at least")
    changes = [
        f"{name_of(own.language)} from {own.present:g} to {own.proposed:g}"
        for own in feedback.priors
        if own.proposed != own.present
    ]
    yield f"Proposed weights: {', '.join(changes) or 'no change'}."
    yield from map(printable, feedback.warnings)


def _dispatch_table(tables: Tables) -> str:
    def row(name: str, view: Dispatch) -> list[str]:
        rates = (getattr(view, harm) for harm in HARM_TITLES)
        return [name, *(percent(rate) if rate else "" for rate in rates)]

    rows = [row("All calls", tables.all_calls), row("Confirmed calls", tables.confirmed)]
    return text_table(["", *HARM_TITLES.values()], rows)
