import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from langid.export.graph import Graph
from langid.export.token_merging import LEAST_FRAMES, merge_targets, merged
from langid.model.encoder import SILENT_TAIL_FRAMES
from langid.model.runtime import open_session

WIDTH = 16


def merge(hidden, share, sizes=None):
    graph = Graph()
    targets = merge_targets(graph, "hidden", "sizes", WIDTH, share)
    frames, totals = merged(graph, "hidden", "sizes", targets)
    model = graph.model(
        {"hidden": [1, "frames", WIDTH], "sizes": [1, "frames"]},
        {"frames": frames, "totals": totals, "targets": targets},
    )
    sizes = np.ones(len(hidden)) if sizes is None else sizes
    inputs = {"hidden": hidden[None].astype("f"), "sizes": sizes[None].astype("f")}
    return [output[0] for output in open_session(model.SerializeToString()).run(None, inputs)]


def noise(count):
    return np.random.default_rng(count).normal(size=(count, WIDTH))


@given(st.integers(SILENT_TAIL_FRAMES + 4, 260))
def test_two_mergings_leave_the_share_asked_for_and_lose_no_frame(count):
    first, sizes, first_targets = merge(hidden := noise(count), 0.75)
    frames, sizes, targets = merge(first, 0.5, sizes)
    targets = targets[first_targets.astype(int)]
    assert len(frames) == max(count - count // 2, min(count, LEAST_FRAMES))
    assert set(np.diff(targets)) <= {0, 1}
    assert (sizes[-SILENT_TAIL_FRAMES:] == 1).all()
    for target, (frame, size) in enumerate(zip(frames, sizes, strict=True)):
        assert size == (targets == target).sum()
        assert frame == pytest.approx(hidden[targets == target].mean(axis=0), abs=1e-5)


def test_the_frames_that_merge_are_the_alike_ones():
    hidden, twins = noise(128), np.arange(3, 96, 3)
    hidden[twins + 1] = hidden[twins] + 0.01 * noise(len(twins))
    targets = merge(hidden, 1 - len(twins) / 128)[2]
    assert list(np.flatnonzero(np.diff(targets) == 0)) == list(twins)


def test_frames_that_are_all_the_same_still_merge_to_the_count():
    frames, sizes, _ = merge(np.zeros((160, WIDTH)), 0.5)
    assert len(frames) == 80 and sizes.sum() == 160 and not frames.any()
