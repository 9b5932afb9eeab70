"""A whole recording as a call."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain

from cachetools import LRUCache, cached

from langid.audio.files import Recording
from langid.audio.line import Samples
from langid.decision.call import Call
from langid.decision.result import Result
from langid.decision.settings import Settings
from langid.model.scorer import Model, Question, Scorer, snippet_of


def memoised(scorer: Scorer, snippets: int) -> Scorer:
    """Scores the same snippet once."""

    def get_key(question: Question) -> tuple[type, bytes]:
        return type(question), snippet_of(question).tobytes()

    return cached(LRUCache(snippets), get_key)(scorer)


def call_results(
    model: Model, settings: Settings, chunks: Iterable[Samples], channel: int | None = None
) -> Iterator[Result]:
    """Reads no more chunks than it needs, and at least one. `channel` is the caller's, from 1."""
    # Many stereo files hold the same audio twice.
    scorer = memoised(model.scorer, snippets=8)
    remaining = iter(chunks)
    first = next(remaining)
    call = Call(model, settings, len(first), channel)
    for chunk in chain([first], remaining):
        call.receive_audio(chunk)
        yield from call.results(scorer)
        if call.is_over:
            return
    call.hang_up()
    yield from call.results(scorer)


def identify_recording(
    model: Model, settings: Settings, chunks: Iterable[Samples], channel: int | None = None
) -> Result:
    """The final result. If `chunks` is a Recording, it has the recording's message."""
    result = deque(call_results(model, settings, chunks, channel), maxlen=1).pop()
    return result.with_message(chunks.message) if isinstance(chunks, Recording) else result
