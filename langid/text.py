"""Text files as editors and spreadsheets save them."""

import re
import tomllib
from pathlib import Path

import msgspec
from charset_normalizer import from_bytes

from langid.errors import InputError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_STRING_OR_NO_BREAK_SPACE = re.compile(r"""("[^"\n]*"|'[^'\n]*')|\xa0""")
_LONGEST_QUOTE = 80


def read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    # With no sample to judge, it cannot guess: a byte-order mark decides, then valid UTF-8.
    text = from_bytes(
        data, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if text is None:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252")
    return str(text)


def read_toml[Record](path: Path, kind: type[Record]) -> Record:
    # Text that was copied from a web page has no-break spaces. Within a string they stay.
    text = _STRING_OR_NO_BREAK_SPACE.sub(lambda match: match[1] or " ", read_text(path))
    text = re.sub("\r\n?", "\n", text)
    try:
        # Not strict, so that a number may be in quotes.
        return msgspec.convert(tomllib.loads(text), kind, strict=False)
    except tomllib.TOMLDecodeError as error:
        line = text.split("\n")[error.lineno - 1][:_LONGEST_QUOTE]
        raise InputError(f"{path} is not valid TOML: {error}: {line!r}") from error
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: {error}") from error
