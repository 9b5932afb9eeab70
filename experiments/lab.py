"""Trains variants of a recipe, and tests each on the same calls."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from evaluation.report.calls import first_ranked
from experiments.scorecard import WIDER_LANGUAGES
from langid.audio.line import Samples
from langid.data.manifest import Clip, read_manifest
from langid.decision.profile import Profile
from langid.decision.recording import identify_recording
from langid.decision.result import Result
from langid.decision.settings import recording_settings
from langid.model.folder import Bundle
from langid.model.scorer import Embedder, Model
from langid.simulation.lines import LINES
from langid.training.recipe import Recipe
from langid.training.train import Run, with_exemplars
from langid.training.trials import run_trials


def forced_choice(
    seconds: float,
    candidates: tuple[str, ...],
    model: Model,
    audio: Samples,
    random: np.random.Generator,
) -> Result:
    """Over G.711, with no prior."""
    settings = recording_settings(Profile(), candidates, seconds)
    return identify_recording(model, settings, [LINES["g711"](audio, random)[None]])


@dataclass(frozen=True)
class Lab:
    corpus: Path
    out: Path
    cache: Path

    def clips(self, name: str) -> list[Clip]:
        return read_manifest(self.corpus / f"{name}.csv")

    def trained(self, recipe: Recipe) -> Bundle:
        """Its scorers have not heard the calibration manifest."""
        calibrator = Run(recipe, self.cache).calibrator()
        bundle = with_exemplars(calibrator.model, calibrator.training)
        return bundle.with_spec(calibration=calibrator.snippet_fit())

    def validation(self, bundle: Bundle, recipe: Recipe) -> pd.DataFrame:
        """The network alone, on snippets of held-out speakers from the training corpora."""
        examples, network = Run(recipe, self.cache).validation.speech, Embedder(bundle.network)
        embeddings = np.array([network(example.first.features) for example in examples])
        tags = np.array([*bundle.spec.speakers, ""])
        choices = tags[bundle.tables.network_logits(embeddings).argmax(axis=1)]
        return pd.DataFrame({
            "right": choices == [example.language for example in examples],
            "speaker": [example.clip.speaker for example in examples if example.clip],
        })  # fmt: skip

    def forced_choices(
        self,
        bundle: Bundle,
        clips: Sequence[Clip],
        seconds: float,
        among: Sequence[str] = WIDER_LANGUAGES,
    ) -> pd.DataFrame:
        """A row for each clip of those languages."""
        clips = [clip for clip in clips if clip.language in among]
        candidates = tuple(tag for tag in bundle.spec.languages if tag in among)
        results = run_trials(bundle, clips, partial(forced_choice, seconds, candidates), self.cache)
        return pd.DataFrame([
            {
                **clip.columns,
                "language": clip.language,
                "speaker": clip.speaker or clip.written_path,
                "choice": first_ranked(result),
                "right": first_ranked(result) == clip.language,
            }
            for clip, result in zip(clips, results, strict=True)
        ])  # fmt: skip
