"""Listens to one channel, and hands over the snippets that may be worth a vote."""

from collections import deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from langid.audio.echo import EchoReference
from langid.audio.frames import Block, Frame, to_frames
from langid.audio.segmenter import Segmenter
from langid.decision.turns import TurnCutter
from langid.model.scorer import Model


class Snippet(NamedTuple):
    frames: list[Frame]
    passed_vad: bool
    """If not, it is a sound that may be a whisper or a scream."""
    is_preview: bool = False
    """The start of a turn that is under way. Its frames will come again, in the turn's snippet."""


class Listener:
    def __init__(self, model: Model, other_channels: Sequence[EchoReference]) -> None:
        turns = model.spec.turns
        self._segmenter, self._others = Segmenter(model.vad), other_channels
        self._speech, self._sound = TurnCutter(turns), TurnCutter(turns)
        self._least_frames = to_frames(turns.shortest_snippet_seconds)
        self.snippets: deque[Snippet] = deque()
        self.preview_frames = 0
        """Unless 0, the next turn that grows this long is previewed."""

    @property
    def is_in_turn(self) -> bool:
        return bool(self._speech.frames)

    @property
    def is_idle(self) -> bool:
        return not (self.snippets or self._speech.frames or self._sound.frames)

    def frames_to_next_snippet(self, most_frames: int) -> int:
        return min(
            self._speech.frames_to_next_end(min(most_frames, self.preview_frames or most_frames)),
            self._sound.frames_to_next_end(most_frames),
        )

    def hear(self, block: Block, most_frames: int) -> None:
        for number, speech, sound in self._segmenter.find(block):
            if speech and self._sound.frames:
                # The VAD has caught up, and its onset takes back the latest frames.
                self._keep([[f for f in self._sound.take() if f.number < speech[0].number]], False)
            if speech or self._speech.frames:
                self._keep(self._speech.ended(number, speech, most_frames), True)
            if 0 < self.preview_frames <= len(self._speech.frames):
                self.preview_frames = 0
                self._keep([self._speech.frames.copy()], True, is_preview=True)
            if sound or self._sound.frames:
                self._keep(self._sound.ended(number, sound, most_frames), False)

    def end_turn(self) -> None:
        self._keep([self._speech.take()], True)
        self._keep([self._sound.take()], False)

    def _keep(
        self, turns: Iterable[list[Frame]], passed_vad: bool, is_preview: bool = False
    ) -> None:
        # Breaths and reverberation follow most turns, so a mere sound has to be longer.
        least_frames = self._least_frames * (1 if passed_vad else 2)
        self.snippets += (
            Snippet(frames, passed_vad, is_preview)
            for frames in turns
            if len(frames) >= least_frames
            and not any(other.is_source_of(frames) for other in self._others)
        )
