"""How far each of a model's languages can be trusted."""

from typing import NamedTuple

from langid.languages import name_of
from langid.model.spec import Spec


class Trust(NamedTuple):
    tag: str
    name: str
    trained: bool
    recall: float | None
    test_clips: int

    def in_words(self) -> str:
        basis = "trained" if self.trained else "pretrained only"
        measured = "untested"
        if self.recall is not None:
            measured = f"recall {self.recall:4.0%} of {self.test_clips} clips"
        return f"{self.tag:4} {self.name:20} {basis:16} {measured}"


def trust_in(spec: Spec) -> list[Trust]:
    listed = []
    for tag in spec.languages:
        tested = spec.recalls.get(tag)
        recall, clips = (tested.right / tested.clips, tested.clips) if tested else (None, 0)
        listed.append(Trust(tag, name_of(tag), tag in spec.speakers, recall, clips))
    return listed
