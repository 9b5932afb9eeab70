"""A command's files. It never replaces one that it did not write."""

import csv
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import pandas as pd

from langid.storage import check_output, write_file

_OPENING_BYTES = 1_024
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class OutputFiles:
    patterns: Mapping[str, str]
    """By file name: a regular expression for the start of the file that the command writes."""

    def check_directory(self, directory: Path, inputs: Sequence[Path] = ()) -> None:
        for name in self.patterns:
            check_output(directory / name, self._is_previous_output, inputs)

    def write_texts(self, directory: Path, texts: Mapping[str, str]) -> None:
        # Again, since a user can add a file during a long run.
        self.check_directory(directory)
        for name, text in texts.items():
            write_file(directory / name, text.encode(errors="backslashreplace"))

    def _is_previous_output(self, path: Path) -> object:
        pattern = self.patterns[path.name].encode()
        return path.is_file() and re.match(pattern, path.read_bytes()[:_OPENING_BYTES], re.DOTALL)


def as_json(record: msgspec.Struct) -> str:
    return json.dumps(msgspec.to_builtins(record), indent=1, allow_nan=False)


def as_csv(table: pd.DataFrame) -> str:
    # All text is quoted, or a spreadsheet that splits at semicolons could find a formula in it.
    return str(table.map(_inert).to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC))


def _inert(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell
