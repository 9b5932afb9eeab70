"""The report's trials with the shipped models."""

import pytest

from evaluation.report.calls import first_ranked
from evaluation.runner import CachedRunner
from evaluation.systems import Deployment, LocalModel
from langid.v1.endpoint import Endpoint
from testbed.speech import prompt, silence, write
from tests.integration.evaluation.test_runner import judged


@pytest.mark.parametrize(
    ("is_remote", "sides", "channel", "label", "heard", "inferred"),
    [
        (True, ("en", "es"), "", "es", "es", 2),
        (True, ("en", "es"), "left", "en", "en", None),
        (False, ("es", "en"), "", "es", "es", 1),
        (False, ("", "en"), "", "en", "en", 2),
        (False, ("fr", "es"), "2", "es", "es", None),
        # The label must not help to choose the side.
        (False, ("en", "fr"), "", "en", "fr", 2),
    ],
)
def test_the_callers_side_is_scored(
    request, tmp_path, is_remote, sides, channel, label, heard, inferred
):
    system = LocalModel("default")
    if is_remote:
        system = Deployment.at(Endpoint(request.getfixturevalue("real_server").address))
    write(tmp_path / "a.wav", *(prompt(tag, 4) if tag else silence(4) for tag in sides))
    done = judged(CachedRunner(system), tmp_path, channel, label)
    assert [first_ranked(result) for result in done.results.values()] == [heard, heard]
    assert done.inferred_channel == inferred


def test_cross_fitting_is_part_of_a_models_fingerprint():
    plain, crossed = LocalModel("fast"), LocalModel.cross_fitted("fast")
    assert plain.model_info().fingerprint != crossed.model_info().fingerprint
