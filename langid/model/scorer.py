"""A loaded model: the VAD, and the scorer that gives a snippet its vote."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from langid.audio.line import Samples, to_seconds
from langid.audio.vad import Vad
from langid.model.check import Margins
from langid.model.encoder import Encode, Encoded
from langid.model.folder import Bundle
from langid.model.fusion import Terms
from langid.model.runtime import open_session
from langid.model.spec import Spec
from langid.model.tables import Array, softmax


class Vote(NamedTuple):
    scores: Array
    """Log-likelihoods of the model's languages, then of some other language."""
    speech_probability: float = 1
    local_gains: Array | None = None
    """What each language's score gains where it is the local one, and so has many accents."""
    terms: Terms | None = None
    """What the first stage found, for the second to build on."""


class Referral(NamedTuple):
    """A snippet for the second stage, with the first stage's vote on it."""

    snippet: Samples
    vote: Vote


class Check(NamedTuple):
    """Asks whether a snippet is still in the local language. The vote's scores are `Margins`."""

    snippet: Samples


Question = Samples | Referral | Check
Scorer = Callable[[Question], Vote]


def snippet_of(question: Question) -> Samples:
    return question.snippet if isinstance(question, Referral | Check) else question


@dataclass(frozen=True)
class Model:
    """Holds no call's state, so calls and threads share one."""

    spec: Spec
    identity: str
    vad: Vad
    scorer: Scorer


class Embedder:
    """The exported CNN/LSTM, without its output layer."""

    def __init__(self, graph: bytes) -> None:
        self._session = open_session(graph)

    def __call__(self, features: Array) -> Array:
        embedding: Array = self._session.run(None, {"features": features.astype("f")})[0]
        return embedding


def append_network(encoder: Encode, network: Embedder) -> Encode:
    """An encoder whose features are the network's embedding."""

    def encode_snippet(snippet: Samples) -> Encoded:
        token_logits, features = encoder(snippet)
        return token_logits, np.asarray(network(features), np.float32)

    return encode_snippet


class VoteHead:
    """Turns an encoder's token logits and features into a vote."""

    def __init__(self, bundle: Bundle) -> None:
        self._tables = bundle.tables
        self._fusion = bundle.fusion()

    def compute_vote(self, token_logits: Array, embedding: Array, seconds: float) -> Vote:
        logits = self._tables.network_logits(embedding)
        terms = self._fusion.terms(token_logits, logits, seconds)
        scores, gains = self._fusion.scores(terms, seconds)
        # The network's last class is "not speech".
        return Vote(scores, 1 - float(softmax(logits)[-1]), gains, terms)

    def revise_vote(self, vote: Vote, token_logits: Array, features: Array, seconds: float) -> Vote:
        """Adds the second stage to a first vote. `features` has shape (steps, width)."""
        terms = self._fusion.second_terms(token_logits, features.mean(axis=0), seconds)
        scores, gains = self._fusion.scores((vote.terms or {}) | terms, seconds)
        return Vote(scores, vote.speech_probability, gains)


def scorer_of(bundle: Bundle, first: Encode, second: Encode, check: Encode) -> Scorer:
    """`first` ends in the bundle's network, as from `append_network`."""
    head = VoteHead(bundle)
    margins = Margins(bundle.spec)

    def score(question: Question) -> Vote:
        snippet = snippet_of(question)
        seconds = to_seconds(len(snippet))
        if isinstance(question, Referral):
            return head.revise_vote(question.vote, *second(snippet), seconds)
        if isinstance(question, Check):
            return Vote(margins(check(snippet)[0]))
        return head.compute_vote(*first(snippet), seconds)

    return score
