"""Short hashes that let a report notice training data in a test, without a model naming anyone."""

import hashlib
from collections.abc import Sequence

from langid.data.corpus import clip_seconds
from langid.data.manifest import Clip
from langid.model.spec import Source


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:10]


def speaker_digest(speaker: str) -> str:
    return _digest(speaker.encode())


def clip_digest(clip: Clip) -> str:
    """From the content, so that a renamed copy is still known."""
    with clip.path.open("rb") as file:
        return _digest(file.read(1 << 20))


def source_of(use: str, name: str, clips: Sequence[Clip]) -> Source:
    def stated(column: str) -> tuple[str, ...]:
        return tuple(sorted({clip.columns.get(column, "") for clip in clips} - {""}))

    return Source(
        use,  # type: ignore[arg-type]
        name,
        languages=tuple(sorted({clip.language for clip in clips})),
        clip_count=len(clips),
        hours=round(sum(map(clip_seconds, clips)) / 3_600, 3),
        corpora=stated("corpus"),
        licences=stated("licence"),
        speakers=tuple(sorted(map(speaker_digest, stated("speaker")))),
        clips=tuple(sorted(map(clip_digest, clips))),
    )
