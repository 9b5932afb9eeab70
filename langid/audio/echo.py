"""Tells the echo of another channel from a voice of this channel's own."""

import numpy as np

from langid.audio.frames import SILENT_DBOV, Block, Frame, to_frames

_REMEMBERED_FRAMES = to_frames(12)
_DELAYS = np.arange(to_frames(0.6))
# The least echo return loss that ITU-T G.168 expects of a line.
_LEAST_LOSS_DB = 6
_LEAST_CORRELATION = 0.7
# An echo's tail is too short to compare, so its level alone has to do.
_LEAST_CONTOUR_FRAMES = to_frames(0.8)
# Below this, a line's own noise hides the echo.
_RANGE_DB = 25


class EchoReference:
    """The recent levels of one channel."""

    def __init__(self) -> None:
        self._levels_dbov = np.full(_REMEMBERED_FRAMES, SILENT_DBOV, np.float32)
        self._count = 0

    def add(self, block: Block) -> None:
        self._levels_dbov = np.append(self._levels_dbov, block.levels_dbov)[-_REMEMBERED_FRAMES:]
        self._count += len(block.levels_dbov)

    def is_source_of(self, frames: list[Frame]) -> bool:
        """An echo is fainter, and rises and falls with its source. A caller who talks over the
        call-taker does not, however faint.
        """
        own = np.array([frame.level_dbov for frame in frames])
        places = np.array([frame.number for frame in frames]) - self._count - _DELAYS[:, None]
        sources = self._levels_dbov.take(places + _REMEMBERED_FRAMES, mode="clip")
        losses_db = np.median((sources - own)[:, own >= np.median(own)], axis=1)
        follows = (_contour(sources) * _contour(own)).sum(axis=1) >= _LEAST_CORRELATION
        is_short = len(frames) < _LEAST_CONTOUR_FRAMES
        return bool(((losses_db >= _LEAST_LOSS_DB) & (follows | is_short)).any())


def _contour(levels_dbov: np.ndarray) -> np.ndarray:
    contour = np.maximum(levels_dbov, levels_dbov.max(axis=-1, keepdims=True) - _RANGE_DB)
    contour = contour - contour.mean(axis=-1, keepdims=True)
    return np.asarray(contour / (np.linalg.norm(contour, axis=-1, keepdims=True) + 1e-9))
