"""Calls through a bridge while real replicas are killed, frozen and drained."""

from testbed.chaos import final_posts
from testbed.speech import prompt


def test_kills_freezes_and_drains_change_no_calls_language():
    voices = [prompt(tag, 6) for tag in ("en", "fr", "ru", "it")]
    finals, figures = final_posts(voices * 4, calls_a_second=1, speed=1.5, has_faults=True)
    heard = [final.get("language") for final in finals]
    assert heard == ["en", "fr", "ru", "it"] * 4 and figures["replays"] > 0
