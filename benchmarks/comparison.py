"""CPU a call, time to a route and accuracy, beside the peers'. They take turns, to share any noise.

python -m benchmarks.comparison MANIFEST...
"""

import time
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from benchmarks.peers import Peer, ecapa, faster_whisper
from benchmarks.traffic import FOREIGN_SHARE, Dialogue, Traffic
from evaluation.report.calls import first_ranked
from evaluation.systems import LocalModel, TrialSettings, identify_each
from evaluation.tables import text_table
from experiments.scorecard import WIDER_LANGUAGES
from langid.api import Identifier
from langid.commands import count, names, run_command
from langid.decision.verdict import verdict_of
from langid.loading import load_model
from langid.model.scorer import Model
from langid.model.turns import TurnModel
from serving.clients.playback import PACKET_SAMPLES, PACKET_SECONDS, in_packets

_WHISPER = "faster-whisper small, int8"

Row = dict[str, float]


def _ours(model: Model, dialogue: Dialogue) -> Row:
    """All that a server does for a call, but for gRPC. A packet waits for the one before it."""
    packets, began_cpu = in_packets(dialogue.mulaw, PACKET_SAMPLES), time.process_time()
    call, clock_seconds = Identifier(model).start_call("mulaw"), 0.0
    for number, packet in enumerate(packets, 1):
        began = time.perf_counter()
        call.feed(packet)
        clock_seconds = max(clock_seconds, number * PACKET_SECONDS) + time.perf_counter() - began
        if call.is_over:
            break
    final, cpu_seconds = call.hang_up(), time.process_time() - began_cpu
    wider = tuple(tag for tag in WIDER_LANGUAGES if tag in model.spec.languages)
    language, (start, end) = dialogue.clip.language, dialogue.first_turn_seconds
    verdict = verdict_of(final, language, {})
    row = {
        "cpu_ms": 1_000 * cpu_seconds,
        "wrong": float(verdict == "wrong"),
        "route_seconds": clock_seconds - start if verdict == "right" else np.inf,
    }
    if language != "en":
        settings = TrialSettings("flat", wider, end - start)
        [forced] = identify_each(model, dialogue.first_turn[None], [settings])
        row["first_right"] = float(first_ranked(forced) == language)
    return row


def _theirs(peer: Peer, dialogue: Dialogue) -> Row:
    """One pass over the first turn, once a pause shows that it has ended."""
    began, began_cpu = time.perf_counter(), time.process_time()
    probabilities, (start, end) = peer(dialogue.first_turn), dialogue.first_turn_seconds
    row = {
        "cpu_ms": 1_000 * (time.process_time() - began_cpu),
        "route_seconds": end - start + TurnModel().pause_seconds + time.perf_counter() - began,
    }
    if probabilities:
        choice = max(WIDER_LANGUAGES, key=lambda tag: probabilities.get(tag, 0))
        row["first_right"] = float(choice == dialogue.clip.language)
        row["wrong"] = 1 - row["first_right"]
    return row


def run_bench(traffic: Traffic, model_names: Sequence[str], calls: int) -> str:
    pairs = list(zip(traffic.english(calls), traffic.foreign(calls), strict=True))
    systems = {name: LocalModel.cross_fitted(name) for name in model_names}
    models = {
        (name, fold): load_model(name, fold)
        for name, system in systems.items()
        for fold in {system.held_out_fold(own.clip) for pair in pairs for own in pair}
    }
    peers = {
        _WHISPER: faster_whisper("small"),
        "faster-whisper base, int8": faster_whisper("base"),
        "ECAPA-TDNN, random weights": ecapa(),
    }
    for warm_up in (*peers.values(), *(model.scorer for model in models.values())):
        warm_up(pairs[0][0].first_turn)
    rows = []
    for english, foreign in tqdm(pairs, "calls", mininterval=5):
        for name, system in systems.items():
            for own in (english, foreign):
                row = _ours(models[name, system.held_out_fold(own.clip)], own)
                rows.append({"name": name, "is_english": own is english, **row})
        for name, peer in peers.items():
            rows.append({"name": name, "is_english": False, **_theirs(peer, foreign)})
    return f"{calls} English and {calls} foreign calls, one thread each.\n\n{_summary(rows)}"


def _summary(rows: Sequence[dict[str, object]]) -> str:
    calls = pd.DataFrame(rows)
    foreign, english = (
        calls[calls["is_english"] == side].groupby("name", sort=False) for side in (False, True)
    )
    means, route_seconds = foreign.mean(), foreign["route_seconds"].median()
    foreign_ms = means["cpu_ms"]
    english_ms = english["cpu_ms"].mean().combine_first(foreign_ms)[means.index]
    mix_ms = FOREIGN_SHARE * foreign_ms + (1 - FOREIGN_SHARE) * english_ms

    def with_ratio(values: pd.Series, digits: int) -> list[str]:
        return [f"{own:.{digits}f} ({values[_WHISPER] / own:.2f}x)" for own in values]

    def percent(values: pd.Series) -> list[str]:
        return ["" if pd.isna(own) else f"{own:.1%}" for own in values]

    columns = {
        "": list(means.index),
        "To a route, s": with_ratio(route_seconds, 2),
        "CPU on the mix, ms": with_ratio(mix_ms, 0),
        "English": with_ratio(english_ms, 0),
        "Foreign": with_ratio(foreign_ms, 0),
        "Wrong routes": percent(means["wrong"]),
        "Right on the first turn": percent(means["first_right"]),
    }
    return text_table(list(columns), list(zip(*columns.values(), strict=True)))


def _print_table(args: Namespace) -> None:
    print(run_bench(Traffic(args.manifests, seed=args.seed), args.models, args.calls))


if __name__ == "__main__":
    parser = ArgumentParser(prog="python -m benchmarks.comparison")
    parser.add_argument("manifests", nargs="+", type=Path, metavar="MANIFEST")
    parser.add_argument("--models", type=names, default="default,fast", metavar="NAMES")
    parser.add_argument("--calls", type=count, default=80, metavar="N", help="of each kind")
    parser.add_argument("--seed", type=int, default=0)
    parser.set_defaults(command=_print_table)
    run_command(parser)
