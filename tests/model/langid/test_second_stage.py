"""Loading and serving the second stage."""

from langid.loading import load_model
from testbed.processes import command
from testbed.speech import mulaw, prompt, prompt_file
from tests.unit.langid.test_second_stage import DOUBTFUL, referred


def test_fast_has_no_second_stage():
    result, seconds = referred(load_model("fast"), DOUBTFUL, {"de": 1}, prompt("en"))
    assert (result.outcome, seconds) == ("undecided", [])


def test_the_second_stage_is_opened_before_a_live_call_but_not_for_an_easy_recording():
    code = (
        "import langid, psutil\n"
        "def megabytes(): print(psutil.Process().memory_info().rss / 1e6)\n"
        f"assert langid.identify('{prompt_file('fr')}').language == 'fr'; megabytes()\n"
        "identifier = langid.load(); megabytes()"
    )
    recording, live = map(float, command("python", "-c", code).stdout.split())
    assert live - recording > 400


def test_the_server_refers_and_counts(real_server):
    before = real_server.metric("langid_referrals_total")
    real_server.results(mulaw("es", 2), profile="flat")
    assert real_server.metric("langid_referrals_total") > before
