"""Tables for a terminal. They are also Markdown, so they can be pasted into a document."""

from collections.abc import Sequence

from evaluation.statistics import Change
from langid.commands import printable


def text_table(head: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    cells = [[printable(str(cell)).replace("|", "\\|") for cell in row] for row in (head, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths, strict=True))} |" for row in cells)


def change_cells(change: Change) -> list[str]:
    value, low, high = (round(100 * own, 1) + 0 for own in (change.value, change.low, change.high))
    before, after = f"{change.before:.1%}", f"{change.after:.1%}"
    return [str(change.speakers), before, after, f"{value:+.1f} ({low:+.1f} to {high:+.1f})"]
