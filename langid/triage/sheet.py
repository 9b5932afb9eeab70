"""The manifest that triage writes, for a person to fill in with a spreadsheet."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from langid.cache import Cache
from langid.languages import name_of
from langid.storage import check_output, file_hash, write_file
from langid.triage.sketch import Sketch

CLUSTER, MODEL_LABEL = "cluster", "model_labelled"
_COLUMNS = (
    "path", "language", "speaker", "caller_speaks", "channel", CLUSTER, "cluster_size",
    "sounds_like", MODEL_LABEL, "note",
)  # fmt: skip
# Pauses this short are within a turn.
_GAP_SECONDS = 0.6


class Row(NamedTuple):
    path: Path
    sketch: Sketch
    cluster: int | None = None


def check_replaceable(out: Path, cache: Path) -> None:
    """A manifest that has changed since it was written may hold hours of somebody's work."""
    written = Cache(cache / "manifests")
    check_output(out, lambda path: path.is_file() and written.read_entry(file_hash(path), bool))


def write_sheet(rows: Sequence[Row], out: Path, cache: Path) -> None:
    sizes, text = Counter(row.cluster for row in rows), io.StringIO()
    # All text is quoted, or a spreadsheet that splits at semicolons could find a formula in it.
    writer = csv.DictWriter(text, _COLUMNS, quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    writer.writerows(_cells(row, sizes, out.parent.resolve()) for row in rows)
    check_replaceable(out, cache)
    # Excel needs the byte-order mark to read UTF-8.
    write_file(out, text.getvalue().encode("utf-8-sig", "backslashreplace"))
    Cache(cache / "manifests").write_entry(file_hash(out), True)


def _cells(row: Row, sizes: Mapping[int | None, int], home: Path) -> dict[str, object]:
    sketch = row.sketch
    path = (row.path.parent.resolve() / row.path.name).relative_to(home, walk_up=True).as_posix()
    cells: dict[str, object] = {
        # The same file, in a form that no spreadsheet runs as a formula.
        "path": path if path[0].isalpha() or path.startswith("../") else f"./{path}",
        "caller_speaks": ", ".join(f"{_clock(a)} to {_clock(b)}" for a, b in _turns(sketch.spans)),
        "channel": sketch.channel or "",
        "sounds_like": ", ".join(f"{name_of(tag)} {share:.0%}" for tag, share in sketch.ranking),
        MODEL_LABEL: sketch.sure_language,
        "note": sketch.note,
    }
    if "\\" in path or path != path.strip() or not path.isprintable():
        cells["note"] = "a manifest cannot hold this name; rename the file to label it"
    if row.cluster:
        cells |= {CLUSTER: row.cluster, "cluster_size": sizes[row.cluster]}
    return cells


def _turns(spans: Iterable[tuple[float, float]]) -> list[tuple[float, float]]:
    turns: list[tuple[float, float]] = []
    for start, end in spans:
        is_same = turns and start - turns[-1][1] < _GAP_SECONDS
        turns.append((turns.pop()[0] if is_same else start, end))
    return turns


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * seconds), 600)
    return f"{minutes}:{tenths / 10:04.1f}"
