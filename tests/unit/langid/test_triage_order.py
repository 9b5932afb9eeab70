"""The order of a triage manifest's rows."""

import numpy as np

from langid.triage.order import ordered
from langid.triage.sketch import Sketch


def test_every_large_cluster_is_on_the_first_page_and_stands_together():
    random = np.random.default_rng(0)
    kinds = random.permutation(np.repeat(range(3), [40, 25, 25]))
    points = 3 * random.normal(size=(3, 32))[kinds] + random.normal(size=(len(kinds), 32))
    rows = ordered([Sketch(doubt=0.5, sound=(tuple(point),)) for point in points])
    assert sorted(index for index, _ in rows) == [*range(len(kinds))]
    assert {kinds[index] for index, _ in rows[:30]} == {0, 1, 2}
    assert (first := [cluster for _, cluster in rows[:30]]) == sorted(first)
    assert len({(kinds[index], cluster) for index, cluster in rows}) == max(c for _, c in rows)
