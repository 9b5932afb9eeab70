"""The model card's experiments. Each returns a table, whichever way it comes out."""

import re
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from msgspec.structs import replace

from evaluation.report.outputs import OutputFiles
from evaluation.statistics import paired_change
from evaluation.systems import LocalModel
from evaluation.tables import change_cells, text_table
from experiments.adaptation import adaptation_table
from experiments.lab import Lab
from experiments.scorecard import (
    WIDER_LANGUAGES,
    fold_clips,
    judged_calls,
    rare_language_rows,
)
from experiments.site import site_table
from langid.data.corpus import fold_of
from langid.model.folder import find_folder, held_out_folder, read_folder, save_folder
from langid.storage import write_file
from langid.training.recipe import Recipe, read_recipe
from langid.training.train import Run

_SEEDS = (1, 2, 3)
# Twelve models have to be trained, so each gets fewer snippets than a shipped one.
_ABLATION_EXAMPLES = {"default": 3_000, "logmel": 4_000}
_SPEAKER_SHARES = (0.1, 0.33)
_ACCENT_SECONDS = (3, 1)
_SCORER_SECONDS = (1, 3)
_CHANGE = "Change, in points (95%)"


def _row(name: str, before: pd.DataFrame, after: pd.DataFrame) -> list[str]:
    return [name, *change_cells(paired_change(before["right"], after["right"], after["speaker"]))]


def _first_stage(lab: Lab, name: str = "default") -> Recipe:
    """Unpruned, since distillation would carry data from one arm into the other."""
    return replace(
        read_recipe(name, lab.corpus),
        features_from="",
        slim_from="",
        slim_examples=0,
        slim_share=1,
        slim_frame_share=1,
        second_encoder="",
        check_encoder="",
    )


def _measures(lab: Lab, recipe: Recipe) -> dict[str, pd.DataFrame]:
    bundle, accents = lab.trained(recipe), lab.clips("accents")
    measures = {
        "In-domain validation": lab.validation(bundle, recipe),
        "The 27, 3 s": lab.forced_choices(bundle, lab.clips("languages"), 3),
        **{
            f"Accented English, {s} s": lab.forced_choices(bundle, accents, s)
            for s in _ACCENT_SECONDS
        },
    }
    # At 3 s nearly every call is right, which leaves nothing to compare.
    shortest = measures[f"Accented English, {_ACCENT_SECONDS[-1]} s"]
    for column in ("gender", "accent"):
        measures |= {f"... {value}": own for value, own in shortest.groupby(column)}
    return measures


def _speed(lab: Lab) -> str:
    columns = []
    for name, examples in _ABLATION_EXAMPLES.items():
        perturbed = replace(_first_stage(lab, name), examples=examples)
        arms = [
            [_measures(lab, replace(arm, seed=seed)) for seed in _SEEDS]
            for arm in (replace(perturbed, speed_percent=(100, 100)), perturbed)
        ]
        columns.append([_row(m, *(_over_seeds(arm, m) for arm in arms)) for m in arms[0][0]])
    head = ["", "Speakers", "Encoder: without", "With", _CHANGE]
    return text_table(
        [*head, "Log-mel: without", "With", _CHANGE],
        [encoder + logmel[2:] for encoder, logmel in zip(*columns, strict=True)],
    )


def _over_seeds(runs: Sequence[dict[str, pd.DataFrame]], measure: str) -> pd.DataFrame:
    return runs[0][measure].assign(right=sum(run[measure]["right"] / len(runs) for run in runs))


def _hours(lab: Lab) -> str:
    recipe, clips = _first_stage(lab), lab.clips("languages")
    *fewer, whole = (lab.trained(replace(recipe, speaker_share=s)) for s in (*_SPEAKER_SHARES, 1.0))
    rows = [
        _row(
            f"{own.spec.sources[0].hours:.1f} h, {seconds} s",
            *(lab.forced_choices(bundle, clips, seconds) for bundle in (whole, own)),
        )
        for seconds in (1, 5)
        for own in fewer
    ]
    all_hours = f"All {whole.spec.sources[0].hours:.1f} h"
    return text_table(["Among the 27", "Clips", all_hours, "Fewer", _CHANGE], rows)


def _votes(lab: Lab) -> str:
    """What each scorer adds to those before it. The fusion is fitted anew for each."""
    calibrator = Run(read_recipe("default", lab.corpus), lab.cache).calibrator()
    whole = calibrator.model.with_spec(calibration=calibrator.snippet_fit("b"))
    first = whole.with_spec(second_encoder=None)
    tokens = first.with_spec(calibration=calibrator.snippet_fit("b", ["network"]))
    clips, rows = fold_clips(lab.corpus / "languages.csv"), []
    for seconds in _SCORER_SECONDS:
        alone, network, second = (
            lab.forced_choices(own, clips, seconds, whole.spec.languages)
            for own in (tokens, first, whole)
        )
        rows.append(_row(f"{seconds} s", alone, network) + _row("", network, second)[3:])
    head = ["", "Clips", "Whisper small's tokens", "With the CNN/LSTM", _CHANGE]
    return text_table([*head, "With the second stage", _CHANGE], rows)


def _rare(lab: Lab) -> str:
    """The shipped recipe with FLEURS's fold a alone, tested on fold b. That is in-domain."""
    recipe = read_recipe("default", lab.corpus)
    run = Run(recipe, lab.cache)
    fleurs = run.calibration.without(recipe.unseen_languages)
    bundle = run.fitted(run.training + fleurs.only([c for c in fleurs.clips if fold_of(c) == "a"]))
    fit = read_folder(held_out_folder(find_folder("default"))).spec.held_out_calibrations["b"]
    clips = [
        c for c in fold_clips(lab.corpus / "languages.csv") if c.language not in WIDER_LANGUAGES
    ]
    with TemporaryDirectory() as scratch:
        save_folder(bundle.with_spec(calibration=fit), Path(scratch))
        rows = rare_language_rows(judged_calls(LocalModel(scratch), clips))
    return text_table(["%, with 95% intervals", "FLEURS, in-domain"], [*rows.items()])


def _pruning(lab: Lab) -> str:
    whole, clips, rows = lab.trained(_first_stage(lab)), lab.clips("languages"), []
    pruned = [
        read_folder(held_out_folder(find_folder(name))).with_spec(second_encoder=None)
        for name in ("default", "fast")
    ]
    for name, among in (("The 27", WIDER_LANGUAGES), ("All languages", whole.spec.languages)):
        for seconds in (1, 3, 5):
            before, *afters = (
                lab.forced_choices(b, clips, seconds, among) for b in (whole, *pruned)
            )
            default, fast = (_row(f"{name}, {seconds} s", before, after) for after in afters)
            rows.append(default + fast[3:])
    return text_table(["", "Clips", "Unpruned", "`default`", _CHANGE, "`fast`", _CHANGE], rows)


def run_experiments(corpus: Path, out: Path, cache: Path, only: str | None) -> str:
    experiments = {
        "votes": _votes,
        "rare": _rare,
        "speed": _speed,
        "hours": _hours,
        "slim": _pruning,
        "adapt": adaptation_table,
        "site": site_table,
    }
    paths, tables = {name: out / f"{name}.md" for name in ([only] if only else experiments)}, []
    patterns = {path.name: re.escape(f"## {name}\n\n|") for name, path in paths.items()}
    OutputFiles(patterns).check_directory(out)
    for name, path in paths.items():
        tables.append(f"## {name}\n\n{experiments[name](Lab(corpus, out, cache))}\n")
        write_file(path, tables[-1].encode())
    return "\n".join(tables)
