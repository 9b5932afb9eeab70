"""What a run learns from: each manifest's clips, and the encoded snippets drawn from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from langid.data.manifest import Clip
from langid.model.components import Component
from langid.training.examples import Examples
from langid.training.store import NO_CLIP, Stored

Stage = tuple[Component | None, int]
"""An encoder, and the number of snippets that it hears."""


class Example(NamedTuple):
    clip: Clip | None
    """None if it is not speech."""
    first: Stored
    second: Stored | None
    """The second encoder is slow, so it hears only some."""
    check: Stored | None

    @property
    def language(self) -> str:
        return self.clip.language if self.clip else ""


@dataclass(frozen=True)
class Material:
    clips: Sequence[Clip]
    examples: Sequence[Example]

    @classmethod
    def drawn(
        cls, draws: Examples, cache: Path, label: str, first: Stage, second: Stage, check: Stage
    ) -> Material:
        (encoder, count), later = first, {"second stage": second, "check": check}
        stored = draws.stored(cache, encoder, count, label)
        others = (
            draws.stored(cache, own, count, f"{label}, {name}", heard) if own and heard else []
            for name, (own, heard) in later.items()
        )
        return cls(draws.clips, [
            Example(None if own.clip == NO_CLIP else draws.clips[own.clip], own, *more)
            for own, *more in zip_longest(stored, *others)
        ])  # fmt: skip

    def only(self, clips: Sequence[Clip]) -> Material:
        kept = {id(clip) for clip in (*clips, None)}
        return replace(
            self,
            clips=[clip for clip in self.clips if id(clip) in kept],
            examples=[example for example in self.examples if id(example.clip) in kept],
        )

    def without(self, languages: Sequence[str]) -> Material:
        return self.only([clip for clip in self.clips if clip.language not in languages])

    def __add__(self, other: Material) -> Material:
        return Material([*self.clips, *other.clips], [*self.examples, *other.examples])

    @property
    def speech(self) -> list[Example]:
        return [example for example in self.examples if example.clip]
