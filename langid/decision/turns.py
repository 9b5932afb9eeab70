"""Cuts one channel's speech into turns, so that a snippet holds one speaker."""

from collections.abc import Iterator

from langid.audio.frames import SILENT_DBOV, Frame, to_frames
from langid.model.turns import TurnModel

# A word begins and ends with faint sounds.
_MARGIN_FRAMES = to_frames(0.16)


class TurnCutter:
    """A turn ends at a pause, or where a nearer or a fainter voice takes over."""

    def __init__(self, model: TurnModel) -> None:
        self._pause_frames = to_frames(model.pause_seconds)
        self._handover_frames = max(to_frames(model.handover_seconds), _MARGIN_FRAMES + 1)
        self._background_db = model.background_db
        self.frames: list[Frame] = []
        """Of the turn that is under way, since its last snippet."""
        self._peak_dbov: float = SILENT_DBOV
        self._last_near = self._number = 0

    def frames_to_next_end(self, most_frames: int) -> int:
        """The soonest that the turn under way can end, or fill a snippet."""
        if not self.frames:
            return most_frames
        return min(self._end_number() - self._number, most_frames - len(self.frames))

    def ended(self, number: int, frames: list[Frame], most_frames: int) -> Iterator[list[Frame]]:
        """Moves on to frame `number`. Gives the turns that end, and full snippets of long ones."""
        self._number = number
        for frame in frames:
            yield from self._add(frame)
        if len(self.frames) >= most_frames:
            yield self.take(most_frames)
        elif self.frames and number >= self._end_number():
            is_handover = self.frames[-1].number == number
            spoken = sum(frame.number <= self._last_near + _MARGIN_FRAMES for frame in self.frames)
            yield self.take(spoken if is_handover else None)

    def take(self, count: int | None = None) -> list[Frame]:
        taken = self.frames[:count]
        self.frames = self.frames[len(taken) :]
        self._peak_dbov = max((frame.level_dbov for frame in self.frames), default=SILENT_DBOV)
        self._last_near = max((f.number for f in self.frames if self._is_near(f)), default=0)
        return taken

    def _add(self, frame: Frame) -> Iterator[list[Frame]]:
        self.frames.append(frame)
        is_peak = frame.level_dbov > self._peak_dbov
        self._peak_dbov = max(self._peak_dbov, frame.level_dbov)
        if self._is_near(frame):
            self._last_near = frame.number
        if is_peak:
            first_near = next(n for n, own in enumerate(self.frames) if self._is_near(own))
            if first_near >= self._handover_frames:
                yield self.take(first_near - _MARGIN_FRAMES)

    def _is_near(self, frame: Frame) -> bool:
        return frame.level_dbov > self._peak_dbov - self._background_db

    def _end_number(self) -> int:
        paused = self.frames[-1].number + self._pause_frames
        return min(paused, self._last_near + self._handover_frames)
