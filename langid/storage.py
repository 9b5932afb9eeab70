"""Stored files: they are written whole or not at all, and damage to them is noticed."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from uuid import uuid4

import msgspec

from langid.errors import InputError, ModelError

PACKAGE = Path(__file__).parent
HASHES_FILE = "hashes.json"
_SOURCES = ("*.py", "*.toml", HASHES_FILE)
# Those whose release can change a sample or a score.
_LIBRARIES = ("av", "numpy", "onnxruntime", "soundfile", "soxr")


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_hashes(folder: Path) -> dict[str, str]:
    return {path.name: file_hash(path) for path in sorted(folder.iterdir())}


@cache
def code_fingerprint(*folders: Path, libraries: tuple[str, ...] = ()) -> str:
    """For a cache's key. The release number would not do: it stays while the code is edited."""
    sources = [
        (path.relative_to(folder).as_posix(), file_hash(path))
        for folder in folders
        for pattern in _SOURCES
        for path in sorted(folder.rglob(pattern))
        if path.is_file()
    ]
    versions = [version(name) for name in (*_LIBRARIES, *libraries)]
    return hashlib.sha256(repr((sources, versions)).encode()).hexdigest()[:16]


def check_output(
    path: Path, is_replaceable: Callable[[Path], object], inputs: Iterable[Path] = ()
) -> None:
    """Raises InputError unless `path` can be written without losing the user's data.

    Call it before a long job, and again before writing.
    """
    if any(path.exists() and source.exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{path} is an input, and would be replaced; choose another --out")
    if os.path.lexists(path) and not is_replaceable(path):
        raise InputError(f"{path} already exists, and may hold your data; choose another --out")
    ancestor = next(parent for parent in path.absolute().parents if parent.exists())
    if not (ancestor.is_dir() and os.access(ancestor, os.W_OK)):
        raise InputError(f"cannot write {path}: {ancestor} is not a writable directory")


def write_file(path: Path, data: bytes) -> None:
    """Replaces the name, so a file that it was linked to is left as it was."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{uuid4().hex}")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_folder(folder: Path, fill: Callable[[Path], object]) -> None:
    """The folder appears whole or not at all. If another process gets there first, it wins."""
    folder = folder.resolve()
    draft = folder.with_name(f".draft-{uuid4().hex}")
    try:
        draft.mkdir(parents=True)
    except OSError as error:
        raise ModelError(f"cannot write to {folder.parent}: {error.strerror}") from error
    try:
        fill(draft)
        if not (folder.is_dir() and any(folder.iterdir())):
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def write_hashes(folder: Path) -> None:
    write_file(folder / HASHES_FILE, json.dumps(file_hashes(folder), indent=1).encode())


def check_files(folder: Path, hashes: Mapping[str, str]) -> None:
    for name, expected in hashes.items():
        if not (folder / name).is_file():
            raise ModelError(f"{folder} is damaged: {name} is missing")
        if file_hash(folder / name) != expected:
            raise ModelError(f"{folder} is damaged: {name} does not match its hash")


def check_hashed_folder(folder: Path, needed: Collection[str]) -> None:
    """`needed` names the files that will be read, since the list of hashes can be damaged too."""
    try:
        hashes = msgspec.json.decode((folder / HASHES_FILE).read_bytes(), type=dict[str, str])
    except (OSError, ValueError) as error:
        raise ModelError(f"{folder} is damaged: {HASHES_FILE} cannot be read") from error
    if unlisted := sorted(set(needed) - set(hashes)):
        raise ModelError(f"{folder} is damaged: {HASHES_FILE} does not list {unlisted[0]}")
    check_files(folder, hashes)
