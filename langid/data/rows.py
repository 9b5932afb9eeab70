"""The rows of a table, as a spreadsheet saves it."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path

from langid.errors import InputError
from langid.text import read_text

_ROWS_ABOVE_HEADER = 20

Row = tuple[int, dict[str, str]]
"""The line's number, and its cells by the column's name in lower case."""


def read_rows(path: Path, *needed: str, quoting: int = csv.QUOTE_MINIMAL) -> Iterator[Row]:
    """Rows under the first line that has the needed columns, whatever separates them."""
    text = read_text(path)
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, quoting=quoting,  # type: ignore[arg-type]
                            skipinitialspace=True, strict=True)  # fmt: skip
        header: list[str] = []
        try:
            for cells in reader:
                cells = [cell.strip() for cell in cells]
                names = [cell.lower() for cell in cells]
                if set(needed) <= set(names):
                    header = _checked_header(path, names)
                elif header and any(cells) and cells[0] != "```":
                    yield reader.line_num, _row(path, reader.line_num, header, cells)
                elif not header and reader.line_num > _ROWS_ABOVE_HEADER:
                    break
        except csv.Error as error:
            if header:
                raise InputError(f"{path} row {reader.line_num}: {error}") from error
        if header:
            return
    raise InputError(f"{path} needs a header row with the columns {' and '.join(needed)}")


def _checked_header(path: Path, names: list[str]) -> list[str]:
    for name in names:
        if name and names.count(name) > 1:
            raise InputError(f"{path} has two columns named {name!r}")
    return names


def _row(path: Path, number: int, header: list[str], cells: list[str]) -> dict[str, str]:
    if any(cells[len(header) :]):
        raise InputError(f"{path} row {number} has more cells than the header; quote the values")
    cells += [""] * (len(header) - len(cells))
    return {name: cell for name, cell in zip(header, cells, strict=False) if name}
