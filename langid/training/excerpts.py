"""Excerpts of speech, as long as the snippets of a call."""

import numpy as np

from langid.audio.line import Samples, to_samples

SHORTEST_SECONDS, _USUAL_SECONDS, LONGEST_SECONDS = 0.5, 1.5, 5
_JOINED_SHARE, _JOINED_SECONDS = 0.08, (5, 10)
# A call's first snippet starts with the speech, and is the one that most needs help.
_FROM_START_SHARE = 0.3


def random_turn(speech: Samples, random: np.random.Generator) -> Samples:
    """As long as a turn, or as several that have been joined."""
    seconds = random.triangular(SHORTEST_SECONDS, _USUAL_SECONDS, LONGEST_SECONDS)
    if random.random() < _JOINED_SHARE:
        seconds = random.uniform(*_JOINED_SECONDS)
    elif random.random() < 0.2:
        seconds = random.uniform(SHORTEST_SECONDS, _USUAL_SECONDS)
    if random.random() < _FROM_START_SHARE:
        return speech[: to_samples(seconds)]
    return excerpt(speech, to_samples(seconds), random)


def excerpt(samples: Samples, length: int, random: np.random.Generator) -> Samples:
    start = random.integers(max(len(samples) - length, 0) + 1)
    return samples[start : start + length]
