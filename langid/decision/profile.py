"""A site's profile: its own language, who tends to call, and how sure a decision must be."""

import math
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from langid.errors import InputError
from langid.languages import tag_of
from langid.model.spec import Probability
from langid.text import read_toml

BUILT_IN = ("us", "flat")
_BUILT_IN_FOLDER = Path(__file__).parent.parent / "profiles"


class Thresholds(Struct, frozen=True, forbid_unknown_fields=True):
    identified: Probability | None = None
    """The model's own, unless set."""
    local: Probability = 0.97
    other_language: Probability = 0.8


class Profile(Struct, frozen=True, forbid_unknown_fields=True):
    format_version: Literal[1] = 1
    local_language: str | None = None
    priors: dict[str, Annotated[float, Meta(gt=0)]] = {}
    """Weights. A language that is not listed has 1."""
    thresholds: Thresholds = Thresholds()
    groups: dict[str, tuple[str, ...]] = {}

    @property
    def call_taker_language(self) -> str:
        return self.local_language or "en"


def read_profile(name: str, languages: Collection[str]) -> Profile:
    """A built-in profile or a TOML file, with its languages checked against the model's."""
    path = _BUILT_IN_FOLDER / f"{name}.toml" if name in BUILT_IN else Path(name)
    if not path.is_file():
        raise InputError(f"profile {name!r} is neither a file nor one of: {', '.join(BUILT_IN)}")
    profile = read_toml(path, Profile)
    if name in BUILT_IN:
        # These must work with a site's own model, which may know few languages.
        return replace(profile, priors={k: v for k, v in profile.priors.items() if k in languages})
    if profile == Profile():
        raise InputError(f"{path} sets nothing; for no local language and no prior, use flat")
    try:
        return _with_tags(profile, languages)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _with_tags(profile: Profile, languages: Collection[str]) -> Profile:
    local = None if profile.local_language is None else tag_of(profile.local_language, languages)
    priors = {tag_of(name, languages): weight for name, weight in profile.priors.items()}
    if len(priors) < len(profile.priors):
        raise InputError("two priors name the same language")
    if not math.isfinite(sum(priors.values())):
        raise InputError("priors must be finite")
    groups = {
        group: tuple(tag_of(name, languages) for name in names)
        for group, names in profile.groups.items()
    }
    members = [tag for tags in groups.values() for tag in tags]
    for tag in members:
        if members.count(tag) > 1:
            raise InputError(f"{tag} is in the groups more than once")
        if tag == local:
            raise InputError(f"{tag} is the local language, so it cannot share a group")
    return replace(profile, local_language=local, priors=priors, groups=groups)
