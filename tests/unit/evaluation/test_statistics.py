import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from evaluation.report.groups import true_alerts
from evaluation.statistics import detection_costs, estimate, paired_change, reliability


def series(*values):
    return pd.Series(values)


@pytest.mark.parametrize(("right", "speakers"), [(20, 20), (19, 20), (0, 8), (150, 200)])
def test_with_one_clip_a_speaker_the_interval_is_clopper_and_pearsons(right, speakers):
    ours = estimate(pd.Series(np.arange(speakers) < right), pd.Series(range(speakers))).interval()
    assert ours == pytest.approx(tuple(binomtest(right, speakers).proportion_ci()), abs=0.02)


def test_more_clips_of_the_same_speakers_do_not_narrow_it():
    hits, speakers = pd.Series([1] * 9 + [0]), pd.Series(range(10))
    many = estimate(hits.repeat(50), speakers.repeat(50))
    assert many.interval() == pytest.approx(estimate(hits, speakers).interval())


def test_balancing_gives_each_class_the_same_weight():
    assert estimate(series(1, 1, 1, 0), series(*"abcd"), series(*"mmmf")).value == pytest.approx(
        0.5
    )


def test_pairing_shows_a_change_that_two_separate_intervals_would_not():
    before, speakers = pd.Series(np.arange(200) < 100), pd.Series(range(200))
    after = pd.Series(np.arange(200) < 112)
    assert (estimate(after, speakers) - estimate(before, speakers)).interval()[0] < 0
    assert paired_change(before, after, speakers).low > 0
    same = paired_change(before, before, speakers)
    assert same.low < 0 < same.high


def test_cavg_and_cllr_worked_by_hand():
    # A call's ratio for a language is its likelihood over the mean of the other two. So the first
    # three calls have 4 for the truth and 0.4 for the others, and the last has 4 for a wrong one.
    likelihoods = np.array([[4, 1, 1], [1, 4, 1], [1, 1, 4], [4, 1, 1]])
    costs = detection_costs(np.log(likelihoods), np.array([0, 1, 2, 2]))
    # The third language is missed half of the time, and taken for the first half of the time.
    assert costs.cavg == pytest.approx((0.5 * 0.5 + 0.25 * 0.5) / 3)
    good = 0.5 * np.log2(1 + 1 / 4) + 0.5 * np.log2(1.4)
    bad = 0.5 * np.log2(1 + 1 / 0.4) + 0.25 * np.log2(5) + 0.25 * np.log2(1.4)
    assert costs.cllr == pytest.approx((good + good + (good + bad) / 2) / 3)


def test_a_system_that_knows_nothing():
    costs = detection_costs(np.zeros((2, 2)), np.array([0, 1]))
    assert (costs.cavg, costs.cllr) == pytest.approx((0.5, 1))


def test_calibration_error_worked_by_hand():
    confidence, right = np.array([0.95] * 4 + [0.25]), np.array([1, 1, 1, 0, 0], bool)
    assert reliability(confidence, right).ece == pytest.approx(0.8 * 0.2 + 0.2 * 0.25)


def test_true_alerts_at_a_base_rate_worked_by_hand():
    calls = pd.DataFrame({
        "language": ["es"] * 10 + ["en"] * 100,
        "decided_language": ["es"] * 9 + [""] + ["es"] + ["en"] * 99,
        "voice": range(110),
    })  # fmt: skip
    assert true_alerts(calls, "en", 0.1).value == pytest.approx(0.09 / (0.09 + 0.009))
