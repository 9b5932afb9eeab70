"""What triage keeps of one recording: a few numbers, and no audio."""

from pathlib import Path

import msgspec
import numpy as np

from langid.audio.line import Samples, to_samples, to_seconds
from langid.cache import Cache
from langid.decision.profile import Profile
from langid.decision.result import Ranked
from langid.decision.settings import Settings
from langid.decision.tally import Tally
from langid.errors import InputError
from langid.kept import KeptModel
from langid.model.scorer import Referral
from langid.model.tables import Array, without_bias
from langid.storage import file_hash
from langid.triage.hearing import Hearing, hear, joined, read_call

# A wrong model label teaches the model its own mistake, so it takes more than a route does.
_SURE_PROBABILITY = 0.98
_SHOWN_LANGUAGES = 3


class Sketch(msgspec.Struct, frozen=True):
    ranking: tuple[Ranked, ...] = ()
    """By the caller's turns alone."""
    sure_language: str = ""
    doubt: float = 0
    """From 0 to 1: how much a label for this call could teach."""
    channel: int | None = None
    spans: tuple[tuple[float, float], ...] = ()
    """The seconds at which the caller's turns start and end."""
    sound: tuple[tuple[float, ...], ...] = ()
    """Embeddings of the caller's speech. A call that is surely local has none."""
    note: str = ""
    is_unreadable: bool = False


def sketch_of(
    identity: str, profile: Profile, channel: int | None, kept: KeptModel, path: Path
) -> Sketch:
    def compute_sketch() -> Sketch:
        sides = read_call(path)
        # A site may have mono and two-channel recordings in one folder.
        is_mono = len(sides) == 1
        hearing = hear(kept.model, profile, sides, None if is_mono else channel)
        sketch = _sketch(kept, profile, hearing)
        return sketch if is_mono else msgspec.structs.replace(sketch, channel=hearing.channel)

    try:
        key = identity, profile, channel, file_hash(path), path.suffix
    except OSError as error:
        return Sketch(note=f"cannot be read: {error.strerror}", is_unreadable=True)
    try:
        return Cache(kept.cache / "triage").get_or_compute(key, Sketch, compute_sketch)
    except InputError as error:
        return Sketch(note=f"cannot be read: {error}", is_unreadable=True)


def _sketch(kept: KeptModel, profile: Profile, hearing: Hearing) -> Sketch:
    model = kept.model
    result, turns = hearing.result, model.spec.turns
    if not hearing.turns:
        return Sketch(note=result.message or "no speech")
    # A call can be named local over a caller whom the model does not understand.
    is_foreign = len(joined(hearing.foreign)) >= to_samples(turns.least_local_seconds)
    is_sure = bool(result.language) and result.confidence >= _SURE_PROBABILITY
    own = hearing.foreign if is_foreign or not result.is_local else []
    spans = tuple((turn.start_seconds, turn.end_seconds) for turn in own or hearing.turns)
    if is_sure and result.is_local and not is_foreign:
        return Sketch(result.ranking[:1], result.language or "", spans=spans)

    speech = joined(own or hearing.turns)[: to_samples(turns.longest_snippet_seconds)]
    vote, tally = model.scorer(speech), Tally(model.spec, Settings(profile))
    if model.spec.second_encoder:
        vote = model.scorer(Referral(speech, vote))
    ranking = tally.ranked([vote], np.array([to_seconds(len(speech))])).ranking
    first = ranking[0]
    is_sure = is_sure and first.language == result.language and not result.group
    is_sure = is_sure and first.probability >= _SURE_PROBABILITY
    # A few words are doubtful in any language, and the local one has model labels enough.
    length = min(to_seconds(len(speech)) / turns.patience_seconds, 1)
    foreign = 1 - dict(ranking).get(profile.call_taker_language, 0)
    doubt = 0 if is_sure else length * foreign * (1 - min(first.probability, result.confidence))
    return Sketch(
        ranking[:_SHOWN_LANGUAGES], first.language * is_sure, doubt, spans=spans,
        sound=_sound(kept, speech), note=result.message,
    )  # fmt: skip


def _sound(kept: KeptModel, speech: Samples) -> tuple[tuple[float, ...], ...]:
    """Each of these was trained to tell languages apart, and not voices or lines."""
    first, second, _ = kept.encoders
    parts: list[Array] = [first(speech)[1]]
    if tables := kept.bundle.second_tables:
        logits, features = second(speech)
        seconds = to_seconds(len(speech))
        parts += [
            tables.embedding(features[0]),
            without_bias(logits, seconds, tables.token_bias)[0],
        ]
    return tuple(tuple(part.tolist()) for part in parts)
