"""Languages as people write them, turned into the BCP 47 tags used everywhere else."""

from collections.abc import Collection
from difflib import get_close_matches
from functools import lru_cache
from unicodedata import normalize

import langcodes
from language_data import names
from language_data.util import data_filename

from langid.errors import InputError

# Tags that the IANA registry keeps apart, but that need the same interpreter.
_SAME_LANGUAGE = {"fil": "tl", "no": "nb", "cmn": "zh", "prs": "fa"}
# Speech corpora and speech services use these for Cantonese.
_CANTONESE = ("zh-hk", "zh-mo", "zh-hant-hk")
_NAMES = {"zh": "Mandarin", "tl": "Tagalog", "bn": "Bengali", "nb": "Norwegian"}
_OTHER_NAMES = {"farsi": "fa", "mandarin": "zh", "haitian": "ht", "pashto": "ps"}
_LONGEST_NAME = 64
# What people and programs write for a value that they lack. Many are also ISO 639's codes for a
# language, such as Nauru (na), Min Nan (nan) and Kaki Ae (tbd); those go by their names.
_PLACEHOLDERS = {
    "", "na", "nan", "nil", "nul", "null", "none", "err", "error", "missing", "blank", "empty",
    "tba", "tbc", "tbd", "todo", "pending", "unk", "unknown", "xunknown", "unsure", "unclear",
    "und", "undefined", "undetermined", "unspecified", "unstated", "undisclosed", "declined",
    "notapplicable", "notavailable", "notgiven", "notknown", "notset", "notspecified", "notstated",
    "notsure", "donotwishtosay", "prefernottosay",
}  # fmt: skip
# ISO 639's own codes for no one language; then words that happen to be codes.
_NO_ONE_LANGUAGE = {"mis", "mul", "zxx"}
_ANY_LANGUAGE = {"all", "any", "mix"}


def is_placeholder(text: str) -> bool:
    """Whether the text says that there is no value, as "N/A", "?" and "tbd" do."""
    return "".join(filter(str.isalnum, text.lower())) in _PLACEHOLDERS


@lru_cache(maxsize=1024)
def _parse(text: str) -> str | None:
    written = normalize("NFKC", text).strip().removesuffix(".").lower().replace("_", "-")
    if is_placeholder(written) or written in _ANY_LANGUAGE:
        return None
    if written in _CANTONESE:
        return "yue"
    if written in _OTHER_NAMES:
        return _OTHER_NAMES[written]
    try:
        if langcodes.tag_is_valid(written):
            language = langcodes.Language.get(written, normalize=written[:2] != "sh")
        else:
            language = langcodes.Language.get(_code_for_name(written))
    except LookupError, ValueError:
        return None
    tag = language.prefer_macrolanguage().language
    return _SAME_LANGUAGE.get(tag, tag) if tag and tag not in _NO_ONE_LANGUAGE else None


def _code_for_name(name: str) -> str:
    """An exact match. `langcodes.find` takes a prefix, so "Spanish/English" would be Spanish."""
    codes = names.load_trie(data_filename("trie/en/name_to_language.marisa"))
    return str(names.get_trie_value(codes, names.normalize_name(name)))


def name_of(tag: str) -> str:
    return _NAMES.get(tag) or langcodes.Language.get(tag, normalize=False).display_name()


def tag_of(text: str, known: Collection[str] | None = None) -> str:
    """The tag for a tag in any case, a three-letter code or an English name."""
    if known and text in known:
        return text
    tag = _parse(text) if len(text) <= _LONGEST_NAME else None
    if tag and (known is None or tag in known):
        return tag
    shown = text[:_LONGEST_NAME]
    problem = f"unknown language {shown!r}"
    if is_placeholder(text):
        raise InputError(f"{problem}: that stands for a missing label; give a name or a tag")
    if tag:
        problem = f"this model does not know {name_of(tag)} ({shown!r})"
    by_name = {name_of(tag).lower(): tag for tag in known or ()}
    nearest = [by_name[name] for name in get_close_matches(shown.lower(), by_name, cutoff=0.5)]
    nearest = nearest or get_close_matches(shown.lower(), list(known or ()), cutoff=0.3)
    hint = ", ".join(f"{name_of(tag)} ({tag})" for tag in nearest)
    raise InputError(f"{problem}; nearest: {hint}" if hint else problem)
