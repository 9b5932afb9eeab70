"""The default model's result sequences on 100 varied calls, for a change that must not alter them.

python -m tests.manual.reference_calls record|compare

A score's last digit depends on the CPU and on OMP_NUM_THREADS. Record on the parent commit and
compare on the same machine. It needs the corpus and Debian's prompts.
"""

import json
import sys
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import soxr

import langid
from langid.audio.codecs import encode
from langid.audio.files import read_recording
from langid.audio.line import to_linear16
from langid.data.corpus import read_clip
from langid.data.manifest import read_manifest
from langid.loading import open_vad
from langid.simulation.cast import Cast
from langid.simulation.scenes import SCENES
from serving.clients.playback import in_packets
from testbed.speech import CORPUS, prompt

REFERENCE_PATH = Path(__file__).with_suffix(".jsonl")
CALL_OPTIONS = [
    {},
    {"profile": "flat"},
    {"candidates": ["en", "es", "zh"]},
    {"keep_listening": True},
    {"max_speech_seconds": 4},
]
FORMATS = [("mulaw", 8_000), ("alaw", 8_000), ("linear16", 8_000), ("linear16", 48_000)]
PACKET_SIZES_BYTES = [160, 333, 100_000]


def build_calls():
    """Yields (name, samples of shape (channels, samples), keywords of `start_call`)."""
    rng = np.random.default_rng(0)
    vad = open_vad()

    def sample_clips(manifest, count):
        clips = [c for c in read_manifest(CORPUS / manifest) if c.columns.get("fold", "a") == "a"]
        return [clips[index] for index in rng.permutation(len(clips))[:count]]

    english = sample_clips("accents.csv", 28)
    foreign = sample_clips("wild.csv", 28)
    cast = Cast(
        *([partial(read_clip, clip) for clip in clips[20:]] for clips in (english, foreign))
    )
    for clip, scene in zip(english[:20] + foreign[:20], cycle(SCENES)):
        call = cast.call(SCENES[scene], read_clip(clip), vad, rng)
        yield f"{clip.written_path} {scene}", call.sides[:1], {}
    for clip in foreign[20:]:
        call = cast.call(SCENES["echo"], read_clip(clip), vad, rng)
        yield f"{clip.written_path} two channels", call.sides, {}
    for clip, channel in zip(sample_clips("calls.csv", 12), cycle([1, 0])):
        yield clip.written_path, read_recording(clip.path), {"caller_channel": channel}
    for clip, options in zip(sample_clips("languages.csv", 30), cycle(CALL_OPTIONS)):
        yield clip.written_path, read_recording(clip.path), options
    for clip in sample_clips("noise.csv", 6):
        yield clip.written_path, read_recording(clip.path), {}
    for language in ("es", "fr", "it", "ru"):
        yield f"en then {language}", np.append(prompt("en", 7), prompt(language))[None], {}


def encode_call(samples, encoding, rate_hz):
    interleaved = soxr.resample(samples.T, 8_000, rate_hz).ravel()
    return to_linear16(interleaved) if encoding == "linear16" else encode(interleaved, encoding)


def run_calls():
    """Yields each call's name and results, as they are stored."""
    identifier = langid.load("default")
    variations = zip(build_calls(), cycle(FORMATS), cycle(PACKET_SIZES_BYTES))
    for (name, samples, options), (encoding, rate_hz), packet_bytes in variations:
        call = identifier.start_call(
            encoding, rate_hz, channel_count=len(samples), top=2, **options
        )
        packets = in_packets(encode_call(samples, encoding, rate_hz), packet_bytes)
        results = [result for packet in packets for result in call.feed(packet)]
        if not call.is_over:
            results.append(call.hang_up())
        yield {"call": name, "results": [result.as_json() for result in results]}


def compare_calls():
    """Prints each call that differs from the reference, and returns their count."""
    reference = [json.loads(line) for line in REFERENCE_PATH.read_text().splitlines()]
    difference_count = 0
    for expected, actual in zip(reference, run_calls(), strict=True):
        if actual != expected:
            difference_count += 1
            print(f"expected {json.dumps(expected)}\nactual   {json.dumps(actual)}")
    print(f"{difference_count} of {len(reference)} calls differ")
    return difference_count


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["record"]:
            REFERENCE_PATH.write_text("".join(f"{json.dumps(call)}\n" for call in run_calls()))
        case ["compare"]:
            sys.exit(compare_calls() > 0)
        case _:
            sys.exit(__doc__)
