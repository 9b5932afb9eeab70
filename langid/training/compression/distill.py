"""Prunes Whisper gradually, while distilling it from the unpruned encoder (Hinton et al., 2015).

The share that is pruned follows the cubic schedule of Zhu and Gupta (2017).
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import speechbrain
import torch
from speechbrain.utils.epoch_loop import EpochCounter
from torch import Tensor
from torch.nn import functional

from langid.audio.line import Samples
from langid.export.build import fetch_whisper
from langid.export.whisper_graph import Checkpoint, sample_padding
from langid.model.encoder import mel_of
from langid.training.checkpoints import AtomicCheckpointer
from langid.training.compression.masks import prune_masks
from langid.training.compression.student import Student
from langid.training.fit import WHOLE_BATCHES, brain_options, process_count
from langid.training.recipe import Recipe
from langid.training.store import Stored

TeacherExample = tuple[Samples, Stored]
"""A snippet, and the unpruned encoder's logits and features for it."""
Batch = tuple[Tensor, Tensor, Tensor]

_BATCH_SNIPPETS = 8
_INITIAL_SNIPPETS, _INITIAL_SAMPLES = 48, 16_000
_LEARNING_RATES = {
    "bias": 2e-4,
    "gain": 4e-4,
    "scale": 2e-3,
    "frames": 2e-3,
    "down": 2e-4,
    "up": 4e-4,
}
_TEMPERATURE = 2
_LOGIT_WEIGHT, _FEATURE_WEIGHT = 0.6, 8
# Pruning runs between these shares of the steps, which leaves the rest for recovery.
_PRUNING_FROM, _PRUNING_TO, _PRUNING_EVERY_STEPS = 0.04, 0.55, 8


class _Batches(torch.utils.data.Dataset[Batch]):
    def __init__(self, examples: Sequence[TeacherExample]) -> None:
        by_steps = defaultdict(list)
        for example in examples:
            by_steps[len(example[1].features)].append(example)
        self._batches = [
            own[start : start + _BATCH_SNIPPETS]
            for own in by_steps.values()
            for start in range(0, len(own), _BATCH_SNIPPETS)
        ]

    def __len__(self) -> int:
        return len(self._batches)

    def __getitem__(self, index: int) -> Batch:
        rows = [
            (mel_of(speech)[0], s.logits[:-1], s.features) for speech, s in self._batches[index]
        ]
        mel, logits, features = (torch.tensor(np.array(c, "f")) for c in zip(*rows, strict=True))
        return mel, logits, features


class _Brain(speechbrain.Brain):  # type: ignore[misc]
    def on_fit_batch_start(self, batch: Batch, should_step: bool) -> None:
        done = min((self.optimizer_step + 1) / self.hparams.steps, 1)
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak"] * min(done / 0.03, 1, 2 * (1.01 - done))
        progress = (done - _PRUNING_FROM) / (_PRUNING_TO - _PRUNING_FROM)
        if (
            progress > 0
            and self.optimizer.state
            and self.optimizer_step % _PRUNING_EVERY_STEPS == 0
        ):
            self.prune_to(1 - (1 - self.hparams.share) * (1 - max(1 - progress, 0) ** 3))

    def prune_to(self, share: float) -> None:
        # Adam already keeps each mask's mean squared gradient, which is its empirical Fisher.
        masks = list(self.hparams.student.masks())
        prune_masks(masks, [self.optimizer.state[m.scale]["exp_avg_sq"] for m in masks], share)

    def compute_forward(self, batch: Batch, stage: speechbrain.Stage) -> Any:
        return self.modules.student(batch[0].to(self.device))

    def compute_objectives(self, outputs: Any, batch: Batch, stage: speechbrain.Stage) -> Any:
        _, logits, features = (part.to(self.device) for part in batch)
        logit_bias = self.hparams.logit_bias.to(self.device)
        spread = self.hparams.spread.to(self.device)
        # Whisper's logit bias is removed first, so that the rare languages count too.
        student, teacher = (
            ((own - logit_bias) / _TEMPERATURE).log_softmax(1) for own in (outputs[0], logits)
        )
        divergence = functional.kl_div(student, teacher, reduction="batchmean", log_target=True)
        # KL ignores unlikely languages, such as those with no training audio. This term does not.
        logit_error = (outputs[0] - logits).var(1).mean()
        # Matching the features preserves what the logits lack, such as languages with no token.
        feature_error = ((outputs[1][:, : features.shape[1]] - features) / spread).square().mean()
        return (
            _TEMPERATURE**2 * divergence
            + _LOGIT_WEIGHT * logit_error
            + _FEATURE_WEIGHT * feature_error
        )


def learn_pruning(recipe: Recipe, examples: Sequence[TeacherExample], work: Path) -> bytes:
    """Resumes from the checkpoint in `work`."""
    torch.manual_seed(0)
    checkpoint = Checkpoint.read(fetch_whisper(recipe.encoder))
    longest = sorted(examples[: _INITIAL_SNIPPETS * 2], key=lambda example: -len(example[0]))
    first = [np.resize(speech, _INITIAL_SAMPLES) for speech, _ in longest[:_INITIAL_SNIPPETS]]
    mel = torch.from_numpy(np.concatenate([mel_of(speech) for speech in first]))
    student = Student(checkpoint, sample_padding(checkpoint), mel, recipe.slim_frame_share)
    batches = _Batches(examples)
    groups = [
        {"params": [p for n, p in student.named_parameters() if n.endswith(kind)], "peak": rate}
        for kind, rate in _LEARNING_RATES.items()
    ]
    settings = {
        "student": student,
        "share": recipe.slim_share,
        "steps": math.ceil(len(batches) / process_count()),
        "logit_bias": torch.tensor(np.mean([stored.logits[:-1] for _, stored in examples], axis=0)),
        "spread": torch.tensor(np.concatenate([s.features for _, s in longest], dtype="f").std(0)),
    }
    epochs = EpochCounter(1)
    brain = _Brain(
        {"student": student},
        lambda _: torch.optim.Adam(groups, betas=(0.9, 0.98), fused=True),
        settings,
        brain_options(),
        AtomicCheckpointer(work / "checkpoints", {"student": student, "epochs": epochs}),
    )
    brain.fit(epochs, batches, train_loader_kwargs=WHOLE_BATCHES | {"shuffle": True})
    brain.prune_to(recipe.slim_share)
    return student.cpu().pruning()
