"""The `langid` command. Each subcommand imports what it needs when it runs."""

import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from langid.commands import (
    CHECK_FAILED,
    add_command,
    add_judging,
    add_model,
    add_profile,
    count,
    needing,
    positive,
    printable,
    run_command,
)
from langid.errors import InputError


def _identify(args: Namespace) -> int:
    """Name the language of each recording."""
    from concurrent.futures import ThreadPoolExecutor

    from loky import cpu_count

    from langid.audio.files import open_recording
    from langid.audio.recordings.container import path_of
    from langid.audio.recordings.folders import recordings_in
    from langid.decision.profile import read_profile
    from langid.decision.recording import identify_recording
    from langid.decision.settings import candidate_tags, recording_settings
    from langid.loading import load_model

    if args.files.count("-") > 1:
        raise InputError("standard input can be read only once")
    model = load_model(args.model, is_lazy=True)
    languages = model.spec.languages
    settings = recording_settings(
        read_profile(args.profile, languages),
        candidate_tags(args.candidates, languages),
        args.speech_seconds,
    )

    found = {own: list(recordings_in(own)) for own in args.files if own and path_of(own).is_dir()}
    files = [file for own in args.files for file in found.get(own) or [own]]

    def line_for(file: str) -> tuple[bool, str]:
        line: dict[str, Any] = {"file": file}
        try:
            if found.get(file) == []:
                raise InputError("the folder holds no recordings")
            with open_recording(path_of(file)) as chunks:
                result = identify_recording(model, settings, chunks, args.channel)
            line |= result.as_json(args.top)
            words = result.in_words(args.top)
        except InputError as error:
            words = line["error"] = str(error)
        return "error" in line, json.dumps(line) if args.json else printable(f"{file}: {words}")

    any_failed, pool = False, ThreadPoolExecutor(cpu_count())
    try:
        # Pipes are read by this thread, since Ctrl-C cannot reach another that is waiting on one.
        lines = [pool.submit(line_for, own) if path_of(own).is_file() else None for own in files]
        for file, coming in zip(files, lines, strict=True):
            failed, line = coming.result() if coming else line_for(file)
            print(line, file=sys.stderr if failed and not args.json else sys.stdout, flush=True)
            any_failed |= failed
    finally:
        pool.shutdown(cancel_futures=True)
    return any_failed


def _languages(args: Namespace) -> None:
    """List the languages that a model can name, and how far each can be trusted."""
    from langid.model.folder import find_folder, read_spec
    from langid.model.trust import trust_in

    for language in trust_in(read_spec(find_folder(args.model))):
        print(json.dumps(language._asdict()) if args.json else language.in_words())


def _prepare(args: Namespace) -> None:
    """Fetch and convert the pretrained encoder now, so that later starts need no network."""
    from langid.loading import load_model, save_with_components

    name = args.model
    if args.out:
        save_with_components(name, args.out)
        name = str(args.out)
    print(f"{load_model(name).identity} is ready" + (f" in {name}" if args.out else ""))


def _train(args: Namespace) -> None:
    """Train a model from a recipe. Run it again to resume."""
    with needing("train"):
        from langid.training.recipe import read_recipe
        from langid.training.train import train
    recipe = read_recipe(args.recipe, args.corpus)
    out = args.out or Path("runs") / recipe.name
    train(recipe, out, args.cache)
    print(f"The model is in {out}")


def _triage(args: Namespace) -> int:
    """List a folder's calls for labelling, the most useful first. Run it again to resume."""
    with needing("train"):
        from langid.triage.triage import triage
    summary = triage(args.model, args.folder, args.out, args.channel, args.profile, args.cache)
    print(summary.in_words())
    print(f"Fill in the language column of {args.out} from the top, then run langid adapt on it")
    return bool(summary.unreadable)


def _adapt(args: Namespace) -> int:
    """Improve a model from a site's labelled calls, or from recordings of one language."""
    with needing("train"):
        from langid.training.adaptation.adapt import adapt
    language, recordings = (args.first, args.second) if args.second else (None, args.first)
    adaptation = adapt(
        args.model, language, Path(recordings), args.out, args.channel, args.profile, args.cache
    )
    print(adaptation.in_words())
    if adaptation.objections:
        print("No model was written: it would be worse. Check the labels.", file=sys.stderr)
        return CHECK_FAILED
    print(f"The model is in {args.out}")
    return 0


def main() -> None:
    parser = ArgumentParser(prog="langid", description="Names the language of a telephone call.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    identify = add_command(commands, _identify)
    identify.add_argument(
        "files", nargs="+", metavar="FILE|FOLDER|-", help="- is a recording on standard input"
    )
    identify.add_argument("--json", action="store_true", help="one JSON line a file")
    identify.add_argument("--top", type=count, default=5, metavar="N", help="length of the ranking")
    add_judging(identify)
    identify.add_argument(
        "--speech-seconds", type=positive, metavar="S", help="hear this much, with no early stop"
    )

    languages = add_command(commands, _languages)
    languages.add_argument("--json", action="store_true", help="one JSON line a language")

    prepare = add_command(commands, _prepare)
    prepare.add_argument(
        "--out", type=Path, metavar="DIR", help="write a whole model folder for an air-gapped site"
    )

    train = add_command(commands, _train)
    train.add_argument("recipe", metavar="RECIPE", help="a TOML file, or default, fast or logmel")
    train.add_argument("--corpus", type=Path, metavar="DIR", help="where its manifests are")
    train.add_argument("--out", type=Path, metavar="DIR", help="default: runs/ and its name")

    triage = add_command(commands, _triage)
    triage.add_argument("folder", type=Path, metavar="FOLDER", help="unlabelled recordings")
    triage.add_argument("--out", type=Path, required=True, metavar="CSV", help="the manifest")

    adapt = add_command(commands, _adapt)
    adapt.add_argument(
        "first", metavar="CSV|LANGUAGE", help="a manifest, as from triage; or one language"
    )
    adapt.add_argument(
        "second", nargs="?", metavar="FOLDER",
        help="that language's recordings, with a subfolder a speaker; or a manifest",
    )  # fmt: skip
    adapt.add_argument("--out", type=Path, required=True, metavar="DIR", help="the new model")

    for command in (train, triage, adapt):
        command.add_argument(
            "--cache", type=Path, default="runs/cache", metavar="DIR", help="for resuming"
        )
    for command in (triage, adapt):
        add_profile(command)
    for command in (identify, triage, adapt):
        command.add_argument("--channel", type=count, metavar="N", help="the caller's side, from 1")
    for command in (identify, languages, prepare, triage, adapt):
        add_model(command)
    run_command(parser)
