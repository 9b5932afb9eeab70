"""Clusters like-sounding calls, and puts first those whose labels would teach the most."""

import math
from collections.abc import Sequence
from itertools import batched

import numpy as np
from sklearn.cluster import KMeans

from langid.model.tables import Array
from langid.triage.sketch import Sketch

# With a bound on the clusters, the time is linear in the calls.
_MOST_CLUSTERS = 50
# Clusters take turns from page to page, and within a page each one's calls stand together.
_PAGE_ROWS = 30


def ordered(sketches: Sequence[Sketch]) -> list[tuple[int, int | None]]:
    """Each call's index and its cluster, from 1. Calls with nothing to teach come last."""
    heard = [index for index, own in enumerate(sketches) if own.sound]
    rows: list[tuple[int, int | None]] = []
    if heard:
        doubts = np.array([sketches[index].doubt for index in heard])
        clusters, uses = _clusters_and_uses(_points([sketches[index] for index in heard]), doubts)
        numbers: dict[int, int] = {}
        for page in batched(np.argsort(-uses, kind="stable"), _PAGE_ROWS, strict=False):
            own = {p: numbers.setdefault(clusters[p], len(numbers) + 1) for p in page}
            rows += [(heard[place], own[place]) for place in sorted(own, key=own.__getitem__)]
    rest = [index for index, own in enumerate(sketches) if not own.sound]
    rest.sort(key=lambda index: not sketches[index].sure_language)
    return rows + [(index, None) for index in rest]


def _points(sketches: Sequence[Sketch]) -> Array:
    """Centred, which takes out the site's line, and with the same weight for each embedding."""
    parts = [np.array(own) for own in zip(*(sketch.sound for sketch in sketches), strict=True)]
    centred = [part - part.mean(axis=0) for part in parts]
    return np.hstack([own / (np.linalg.norm(own, axis=1, keepdims=True) + 1e-9) for own in centred])


def _clusters_and_uses(points: Array, doubts: Array) -> tuple[np.ndarray, Array]:
    """A label is worth the doubt of the calls that sound like its own, as in information density
    (Settles and Craven, 2008). Each further label in a cluster is worth less, for variety.
    """
    count = min(math.isqrt(len(points)), _MOST_CLUSTERS, len(np.unique(points, axis=0)))
    clusters, uses = KMeans(count, n_init=10, random_state=0).fit_predict(points), doubts.copy()
    for cluster in set(clusters):
        own = np.flatnonzero(clusters == cluster)
        likeness = (points[own] @ (doubts[own] @ points[own])).clip(1e-9)
        worth = doubts[own] * likeness
        uses[own] = worth / np.sqrt(1 + np.argsort(np.argsort(-worth, kind="stable")))
    return clusters, uses
