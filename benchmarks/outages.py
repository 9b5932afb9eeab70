"""Bridged calls in a burst, and over replicas that fail."""

import asyncio
from collections import Counter

import numpy as np

from benchmarks.interfaces import Figures
from benchmarks.load import MANIFESTS, pinned
from benchmarks.traffic import Traffic
from langid.audio.line import Samples, to_samples
from testbed.chaos import final_posts
from testbed.phones import Bridge, Receiver, play_calls
from testbed.speech import prompt

_BURST_SECONDS, _FAULT_CALLS, _FAULT_SECONDS = 20, 500, 12


def burst() -> Figures:
    """40 callers 50 ms apart, three in four in English, on one worker and one core."""
    tags = [own for tag in ("es", "fr", "ru", "it", "es") * 2 for own in ("en", "en", "en", tag)]
    yield "prompts, with no pause", _burst([prompt(tag, _BURST_SECONDS) for tag in tags], tags)
    traffic = Traffic(MANIFESTS)
    english, foreign = traffic.english(30), traffic.foreign(10)
    calls = [(english if tag == "en" else foreign).pop() for tag in tags]
    voices = [own.audio[: to_samples(_BURST_SECONDS)] for own in calls]
    yield "dialogues", _burst(voices, [own.clip.language for own in calls])


def _burst(voices: list[Samples], tags: list[str]) -> dict[str, object]:
    began_at: dict[str, float] = {}
    with (
        pinned("--workers", 1) as server,
        Receiver() as webhook,
        Bridge(server.address, webhook.url) as bridge,
    ):
        call_ids = asyncio.run(play_calls(bridge, voices, 0.05, sent_at=began_at))
        finals = [webhook.final(call_id, 150) for call_id in call_ids]
        replays = bridge.metric("langid_bridge_replays_total")
    named_at = {post["call_id"]: post["at"] for post in webhook.posts[::-1] if post.get("language")}
    seconds = [at - began_at[call_id] for call_id, at in named_at.items()]
    endings = Counter(
        "right" if final.get("language") == tag else final.get("outcome", "error")
        for final, tag in zip(finals, tags, strict=True)
    )
    return {
        **endings,
        "waiting posts": sum("waiting" in post for post in webhook.posts),
        "replays": replays,
        "seconds to a name, p50 and max": np.percentile(seconds, [50, 100]).round(1).tolist(),
    }


def faults() -> Figures:
    traffic = Traffic(MANIFESTS)
    calls = [*traffic.english(_FAULT_CALLS // 2), *traffic.foreign(_FAULT_CALLS // 2)]
    order = np.random.default_rng(0).permutation(_FAULT_CALLS)
    voices = [calls[place].audio[: to_samples(_FAULT_SECONDS)] for place in order]
    calm, figures = final_posts(voices, calls_a_second=2, speed=1, has_faults=False)
    yield "with no faults", {**figures, "outcomes": Counter(post.get("outcome") for post in calm)}
    troubled, figures = final_posts(voices, calls_a_second=1.2, speed=1, has_faults=True)
    yield "with faults", {**figures, "calls": len(troubled)}
    for fields in (["language", "error"], ["confidence", "audio_seconds", "end_reason"]):
        pairs = zip(calm, troubled, strict=True)
        differing = [(a, b) for a, b in pairs if any(a.get(own) != b.get(own) for own in fields)]
        yield f"differing in {', '.join(fields)}", differing
