"""Lists of labelled clips, for training and for evaluation alike. No audio is decoded here."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from unicodedata import normalize

from langid.audio.recordings.folders import recordings_in
from langid.data.layouts import corpus_rows, index_in
from langid.data.rows import read_rows
from langid.errors import InputError
from langid.languages import is_placeholder, tag_of
from langid.storage import file_hash

NO_LANGUAGE = "none"
_GENDERS = {
    **dict.fromkeys(["f", "woman", "female_feminine", "famale"], "female"),
    **dict.fromkeys(["m", "man", "male_masculine"], "male"),
}
_CHANNELS = {**dict.fromkeys(["l", "left"], "1"), **dict.fromkeys(["r", "right"], "2")}
# A placeholder here would make one group, or one speaker, of all whose value is not known.
_OPTIONAL_COLUMNS = ("speaker", "gender", "accent", "channel", "fold", "seconds")
# This one is a statement about the speaker, not a missing value.
_NO_ACCENT = ("accent", "none")


@dataclass(frozen=True)
class Clip:
    path: Path
    written_path: str
    language: str
    source: str
    """Where it is listed: the manifest and the row."""
    columns: Mapping[str, str] = field(default_factory=dict)
    problem: str = ""
    """Why the row cannot be used, if the manifest alone shows that."""

    @property
    def speaker(self) -> str:
        return self.columns.get("speaker", "")

    @cached_property
    def sound_key(self) -> tuple[str, str, str]:
        """All that decides what is heard: the content's hash, the extension and the channel."""
        return file_hash(self.path), self.path.suffix, self.columns.get("channel", "")

    def caller_channel(self, channel_count: int) -> int | None:
        """From 1, if it is stated. For a mono clip the column may well mean something else."""
        written = self.columns.get("channel", "")
        if channel_count == 1 or not written:
            return None
        # A table with blanks in a column of numbers is often saved with decimals.
        channel = _CHANNELS.get(written.lower(), written.removesuffix(".0"))
        if channel not in map(str, range(1, channel_count + 1)):
            raise InputError(
                f"{self.written_path} has no channel {written!r}; it has 1 to {channel_count}"
            )
        return int(channel)

    def with_caller_channel(self, channel: int) -> Clip:
        return replace(self, columns={**self.columns, "channel": str(channel)})


def read_manifest(path: Path) -> list[Clip]:
    """A CSV file, a folder per language, Common Voice, FLEURS or the Speech Accent Archive."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    clips = list(_read_folder(path) if path.is_dir() else _read_file(path))
    if not clips:
        raise InputError(f"{path} lists no clips")
    return clips


def _read_file(path: Path) -> Iterator[Clip]:
    rows = corpus_rows(path) or read_rows(path, "path", "language")
    for number, row in rows:
        # A spreadsheet can have a row of units, and a row of totals.
        if row["language"] or row["path"].lower() not in ("", "total"):
            yield _clip(path, number, row)


def _read_folder(folder: Path) -> Iterator[Clip]:
    if index := index_in(folder):
        yield from _read_file(index)
        return
    for child in _subfolders(folder):
        if index_in(child) or any(map(index_in, _subfolders(child))):
            yield from _read_folder(child)
        else:
            yield from clips_in(child, child.name)


def _subfolders(folder: Path) -> list[Path]:
    children = sorted(folder.iterdir())
    return [own for own in children if own.is_dir() and not own.name.startswith((".", "__"))]


def clips_in(folder: Path, language: str) -> Iterator[Clip]:
    """Every recording in one language's folder. A subfolder is a speaker."""
    for path in map(Path, recordings_in(str(folder))):
        parts = path.relative_to(folder).parts
        row = {"path": str(path.relative_to(folder.parent)), "language": language}
        if len(parts) > 1:
            row["speaker"] = f"{folder.name}/{parts[0]}"
        yield _clip(folder, 0, row)


def _clip(manifest: Path, number: int, row: dict[str, str]) -> Clip:
    written_path, language = row.pop("path"), row.pop("language")
    row = {name: normalize("NFC", cell) for name, cell in row.items()}
    for name in _OPTIONAL_COLUMNS:
        if name in row and is_placeholder(row[name]) and (name, row[name].lower()) != _NO_ACCENT:
            row[name] = ""
    if "gender" in row:
        gender = normalize("NFKC", row["gender"]).lower().rstrip(".")
        row["gender"] = _GENDERS.get(gender, gender)
    if "accent" in row:
        row["accent"] = normalize("NFKC", row["accent"]).lower()
    problem = "" if written_path else "no path"
    try:
        language = NO_LANGUAGE if language.lower() == NO_LANGUAGE else tag_of(language)
    except InputError as error:
        problem = str(error)
    source = f"{manifest.name} row {number}" if number else f"folder {manifest.name}"
    return Clip(_found(manifest.parent, written_path), written_path, language, source, row, problem)


def _found(folder: Path, written_path: str) -> Path:
    """Windows writes backslashes, and macOS writes an accented letter as two characters."""
    name = written_path.replace("\\", "/")
    if name.isascii():
        return folder / name
    paths = [folder / own for own in (name, normalize("NFC", name), normalize("NFD", name))]
    return next(filter(os.path.exists, paths), paths[0])
