"""How shares changed from A to B, and whether that should stop a release."""

import math
from collections.abc import Sequence

from msgspec.structs import asdict

from evaluation.statistics import Change, Estimate
from evaluation.tables import change_cells, text_table


class Row(Change, frozen=True):
    name: str
    is_overall: bool
    loss: float
    """The most that B could be worse by: the bad end of the interval."""
    is_worse: bool
    """B is worse, even after allowing for the number of rows."""


def harm_row(name: str, change: Change, harm: Estimate, is_overall: bool, row_count: int) -> Row:
    """`harm` is the change, with its sign such that more is worse."""
    return Row(
        **asdict(change),
        name=name,
        is_overall=is_overall,
        loss=harm.interval()[1],
        # Bonferroni's correction: among many rows, one would look worse by chance.
        is_worse=harm.interval(0.05 / row_count)[0] > 0,
    )


def losses(rows: Sequence[Row], max_loss: float, unit: str, at_best: str) -> list[str]:
    """Why B should not take A's place. `at_best` is the case that needs the fewest of `unit`."""
    found = [
        f"B is worse: {row.name}, from {row.before:.1%} to {row.after:.1%}."
        for row in rows
        if row.is_worse
    ]
    open_rows = [row for row in rows if row.is_overall and not row.is_worse]
    if (widest := max(open_rows, key=lambda row: row.loss, default=None)) and (
        widest.loss > max_loss
    ):
        found.append(
            f"B could be worse by more than {100 * max_loss:g} points: {widest.name}, by up to "
            f"{100 * widest.loss:.1f}, on {widest.speakers} {unit}. Even with {at_best}, "
            f"it takes about {math.ceil(math.log(0.025) / math.log1p(-max_loss)):,} to show that "
            "it is not."
        )
    return found


def change_table(rows: Sequence[Row], counted: str) -> str:
    cells = [
        [row.name, *change_cells(row), "worse" if row.is_worse else "too few" * row.too_few]
        for row in rows
    ]
    return text_table(["", counted, "A", "B", "B - A, in points (95%)", ""], cells)
