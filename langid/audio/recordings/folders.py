"""The recordings in a folder, without the files that a logger keeps beside them."""

import codecs
import mimetypes
import os
import re
from collections.abc import Iterator
from pathlib import Path

from langid.audio.recordings.container import HEADERLESS

_SIDECAR_SUFFIXES = {
    ".txt", ".csv", ".tsv", ".json", ".jsonl", ".xml", ".html", ".htm", ".md", ".log", ".ini",
    ".cfg", ".yaml", ".yml", ".toml", ".srt", ".vtt", ".cue", ".m3u", ".m3u8", ".pdf", ".doc",
    ".docx", ".xls", ".xlsx", ".ods", ".odt", ".jpg", ".jpeg", ".png", ".gif", ".bmp", ".webp",
    ".db", ".sqlite", ".idx", ".pk", ".pkf", ".md5", ".sha1", ".sha256", ".sig", ".lock", ".lnk",
}  # fmt: skip
_TEXT = re.compile(rb"[^\0-\x08\x0e-\x1f\x7f]*")
_HEAD_BYTES = 1_024


def recordings_in(folder: str, visited: set[Path] | None = None) -> Iterator[str]:
    """In order of name, with subfolders in their place. One that cannot be listed is given as if
    it were a recording, so that its failure is reported.
    """
    visited = visited or set()
    # Links can lead in a circle.
    if (real := Path(folder).resolve()) in visited:
        return
    visited.add(real)
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        yield folder
        return
    for entry in entries:
        path = Path(entry.path)
        if entry.name.startswith("."):
            continue
        if path.is_dir():
            yield from recordings_in(entry.path, visited)
        # A pipe might never be written to. A broken link is a recording that is missing.
        elif (path.is_file() or not path.exists()) and not _is_sidecar(path):
            yield entry.path


def _is_sidecar(path: Path) -> bool:
    """In doubt it is a recording, since an error is better than a call that is passed over."""
    suffix = path.suffix.lower()
    if suffix in _SIDECAR_SUFFIXES:
        return True
    if suffix in HEADERLESS or (mimetypes.guess_file_type(path)[0] or "").startswith("audio/"):
        return False
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
        # The last character may be cut in two.
        codecs.getincrementaldecoder("utf-8")().decode(head)
    except OSError, UnicodeError:
        return False
    # A SPHERE file's header is text.
    return bool(_TEXT.fullmatch(head)) and not head.startswith(b"NIST")
