"""Clips as calls, judged by the call logic that serves."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from langid.audio.line import Samples
from langid.data.corpus import read_clip
from langid.data.manifest import Clip
from langid.decision.call import Call
from langid.decision.profile import Profile
from langid.decision.settings import Settings
from langid.decision.standing import Evidence
from langid.kept import KeptModel
from langid.model.folder import Bundle
from langid.model.scorer import Model
from langid.simulation.cast import Cast
from langid.simulation.scenes import SCENES

_DIALOGUE_SECONDS = 10
# Those with one voice, since a vote's likelihood is what is being fitted.
_SCENES = (*["dialogue"] * 7, "speakerphone", "hiss", "shouting")

type Trial[Done] = Callable[[Model, Samples, np.random.Generator], Done]
"""Makes a call of a clip's audio."""


def run_trials[Done](
    bundle: Bundle, clips: Sequence[Clip], trial: Trial[Done], cache: Path
) -> list[Done]:
    kept = KeptModel(bundle, cache, keeps_frames=True)
    return list(kept.each(partial(_run, trial), clips, "trial calls"))


def _run[Done](trial: Trial[Done], kept: KeptModel, clip: Clip) -> Done:
    rng = np.random.default_rng(list(clip.written_path.encode()))
    return trial(kept.model, read_clip(clip), rng)


def dialogue_evidence(
    profile: Profile, model: Model, audio: Samples, random: np.random.Generator
) -> list[list[Evidence]]:
    """The votes that stand at each result of a simulated dialogue."""
    scene = SCENES[random.choice(_SCENES)]
    call = Call(model, Settings(profile, max_speech_seconds=_DIALOGUE_SECONDS))
    call.receive_audio(Cast().call(scene, audio, model.vad, random).sides[0])
    call.hang_up()
    steps = dict.fromkeys(tuple(call.sides[0].evidence) for _ in call.results(model.scorer))
    return [list(step) for step in steps if step]
