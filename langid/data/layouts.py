"""Public corpora as they are downloaded, turned into the rows of a manifest."""

import csv
import re
import tarfile
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from langid.data.rows import Row, read_rows
from langid.errors import InputError
from langid.model.components import cache_folder
from langid.storage import file_hash, write_folder
from langid.text import read_text

_SPONTANEOUS = "ss-corpus-"
_INDEXES = ("validated.tsv", f"{_SPONTANEOUS}*.tsv", "speakers_all.csv", "test.tsv")
# FLEURS has no header: id, file, two transcripts, characters, sample count, gender.
_FLEURS_ROW = re.compile(rb"\d+\t[^\t]+\.wav\t")


def index_in(folder: Path) -> Path | None:
    """The file that lists the clips, if the folder is a public corpus."""
    return next((path for name in _INDEXES for path in sorted(folder.glob(name))), None)


def corpus_rows(index: Path) -> Iterator[Row] | None:
    """None if the file is not the index of a public corpus."""
    if index.name == "speakers_all.csv":
        return _accent_archive(index)
    if index.suffix != ".tsv":
        return None
    with index.open("rb") as file:
        first_line = file.readline()
    if index.name.startswith(_SPONTANEOUS):
        return _common_voice(index, "audio_file", "audios", index.stem.removeprefix(_SPONTANEOUS))
    if b"client_id" in first_line and (index.parent / "clips").is_dir():
        return _common_voice(index, "path", "clips", index.parent.resolve().name)
    return _fleurs(index) if _FLEURS_ROW.match(first_line) else None


def _common_voice(index: Path, file_column: str, folder: str, locale: str) -> Iterator[Row]:
    for number, row in read_rows(index, file_column, "client_id", quoting=csv.QUOTE_NONE):
        yield number, {
            "path": f"{folder}/{row[file_column]}",
            "language": row.get("locale") or locale,
            "speaker": row["client_id"],
            "gender": row.get("gender", ""),
            "accent": row.get("accents") or row.get("accent", ""),
            "age": row.get("age", ""),
            "corpus": "common-voice",
        }  # fmt: skip


def _fleurs(index: Path) -> Iterator[Row]:
    lines = [line.strip().split("\t") for line in read_text(index).split("\n")]
    folder = Path("audio", index.stem)
    archive = index.parent / folder.with_name(f"{index.stem}.tar.gz")
    if archive.is_file() and not (index.parent / folder).is_dir():
        folder = _unpacked(archive)
    for number, cells in enumerate(lines, 1):
        if cells[0]:
            yield number, {
                "path": (folder / "".join(cells[1:2])).as_posix(),
                "language": index.parent.resolve().name.partition("_")[0],
                "gender": cells[-1],
                "corpus": "fleurs",
            }  # fmt: skip


def _unpacked(archive: Path) -> Path:
    """In the cache, since the corpus is the user's and may be read-only."""
    folder = cache_folder().absolute() / f"fleurs-{file_hash(archive)[:16]}"
    if not folder.is_dir():
        write_folder(folder, partial(_unpack, archive))
    return folder


def _unpack(archive: Path, folder: Path) -> None:
    def flattened(member: tarfile.TarInfo, path: str) -> tarfile.TarInfo | None:
        member = member.replace(name=Path(member.name).name)
        return tarfile.data_filter(member, path) if member.isfile() else None

    try:
        with tarfile.open(archive) as tar:
            tar.extractall(folder, filter=flattened)
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise InputError(f"{archive} is damaged or truncated; download it again") from error


def _accent_archive(index: Path) -> Iterator[Row]:
    nested = (index.parent / "recordings" / "recordings").is_dir()
    folder = "recordings/recordings" if nested else "recordings"
    for number, row in read_rows(index, "filename", "native_language"):
        if row.get("file_missing?", "").lower() != "true":
            yield number, {
                "path": f"{folder}/{row['filename']}.mp3",
                "language": "en",
                "speaker": row["filename"],
                "gender": row.get("sex", ""),
                "accent": row["native_language"],
                "age": row.get("age", ""),
                "corpus": "speech-accent-archive",
            }  # fmt: skip
