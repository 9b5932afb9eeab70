"""Turns scores into honest probabilities: first for a snippet, then for a whole served call."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from scipy.optimize import minimize

from langid.audio.line import to_seconds
from langid.data.corpus import fold_of
from langid.data.manifest import Clip
from langid.decision.profile import Profile
from langid.decision.result import Result
from langid.decision.settings import Settings
from langid.decision.standing import Evidence
from langid.decision.tally import Tally
from langid.model.folder import Bundle
from langid.model.scorer import Vote
from langid.model.spec import Calibration, Recall, Spec
from langid.model.tables import Array
from langid.training.material import Example, Material
from langid.training.regression import Scored, fit_weights, scaled
from langid.training.trials import dialogue_evidence, run_trials

# Of each manifest. A few dozen weights need no more.
_MOST_SNIPPETS = 5_000
# Pulls the call's two parameters towards their starting values, for a small manifest.
_L2_PENALTY = 1e-3

Dialogue = tuple[Clip, list[list[Evidence]]]


@dataclass(frozen=True)
class Calibrator:
    model: Bundle
    """Fitted on `training`."""
    calibration: Material
    reverse: Bundle
    """Fitted on `calibration`."""
    training: Material
    profile: Profile
    wrong_cost: float
    cache: Path

    def held_out(self) -> Bundle:
        """`model`, with its recalls, a fit to all clips, and for each fold a fit to the others."""
        fit, clips = self.snippet_fit(), self.calibration.clips
        trial = partial(dialogue_evidence, self.profile)
        heard = run_trials(self.model.with_spec(calibration=fit), clips, trial, self.cache)
        dialogues, folds = list(zip(clips, heard, strict=True)), sorted(set(map(fold_of, clips)))
        held_out = {
            fold: self._call_fit(
                self.snippet_fit(fold), [own for own in dialogues if fold_of(own[0]) != fold]
            )
            for fold in (folds if len(folds) > 1 else ())
        }
        bundle = self.model.with_spec(
            calibration=self._call_fit(fit, dialogues), held_out_calibrations=held_out
        )
        return bundle.with_spec(recalls=_recalls(bundle.spec, dialogues))

    def snippet_fit(self, without_fold: str = "", left_out: Sequence[str] = ()) -> Calibration:
        """`left_out` names terms that get no weight."""
        kept = np.array([e.clip and fold_of(e.clip) != without_fold for e in self._examples[0]])
        first, *second = [
            fit_weights([own.only(np.flatnonzero(kept[: len(own.truth)])), reverse], left_out)
            for own, reverse in self._scored
        ]
        # Bayes' rule for the costs: decide once the risk is less than the cost of not deciding.
        return Calibration(first, second[0] if second else {}, threshold=1 - 1 / self.wrong_cost)

    @cached_property
    def _examples(self) -> list[list[Example]]:
        return [own.speech[:_MOST_SNIPPETS] for own in (self.calibration, self.training)]

    @cached_property
    def _scored(self) -> list[list[Scored]]:
        """For each stage, each manifest's snippets. Those that both stages heard come first."""
        return [
            [
                Scored.of(bundle, [e for e in own if e.second or not second], self.profile, second)
                for bundle, own in zip((self.model, self.reverse), self._examples, strict=True)
            ]
            for second in ((False, True) if self.model.second_tables else (False,))
        ]

    def _call_fit(self, fit: Calibration, dialogues: Sequence[Dialogue]) -> Calibration:
        """Two parameters make the true language likeliest at each result: how sharp a vote is,
        and how far votes share their errors.
        """
        spec, settings = self.model.spec, Settings(self.profile)
        known = [
            (clip.language, steps) for clip, steps in dialogues if clip.language in spec.languages
        ]
        counts, first = Counter(tag for tag, _ in known), np.array([1, fit.vote_correlation])
        results = [(tag, step) for tag, steps in known for step in steps]
        demand = [
            self.profile.priors.get(tag, 1) / counts[tag] / len(steps)
            for tag, steps in known
            for _ in steps
        ]
        if not results:
            return fit

        def loss(values: Array) -> float:
            own = replace(spec, calibration=replace(fit, vote_correlation=values[1]))
            tally = Tally(own, settings)
            right = [dict(_ranked(tally, step, values[0]).ranking)[tag] for tag, step in results]
            log_likelihood = np.average(np.log(np.add(right, 1e-12)), weights=demand)
            return float(_L2_PENALTY * np.square(values - first).sum() - log_likelihood)

        scale, correlation = minimize(loss, first, bounds=[(0.3, 2), (0, 1)], tol=1e-4).x.tolist()
        return replace(
            fit,
            weights=scaled(fit.weights, scale),
            second_weights=scaled(fit.second_weights, scale),
            vote_correlation=round(correlation, 4),
        )


def _ranked(tally: Tally, evidence: Sequence[Evidence], scale: float = 1) -> Result:
    votes = [
        Vote(scale * scores, local_gains=None if gains is None else scale * gains)
        for scores, _, gains, _ in (own.vote for own in evidence)
    ]
    return tally.ranked(votes, np.array([to_seconds(own.samples) for own in evidence]))


def _recalls(spec: Spec, dialogues: Sequence[Dialogue]) -> dict[str, Recall]:
    tally, counts = Tally(spec, Settings(Profile())), Counter(c.language for c, _ in dialogues)
    right = Counter(
        clip.language
        for clip, steps in dialogues
        if steps and _ranked(tally, steps[-1]).ranking[0].language == clip.language
    )
    return {tag: Recall(right[tag], counts[tag]) for tag in spec.languages if tag in counts}
