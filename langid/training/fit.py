"""Fits the network with SpeechBrain's training loop."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import speechbrain
import torch
from speechbrain.utils.distributed import ddp_broadcast, ddp_init_group, if_main_process
from speechbrain.utils.epoch_loop import EpochCounter
from torch import Tensor

from langid.errors import LangidError
from langid.training.checkpoints import AtomicCheckpointer
from langid.training.network import Network
from langid.training.recipe import Recipe
from langid.training.store import Labelled, open_cache

Batch = tuple[Tensor, Tensor]
CURVES_FILE = "curves.csv"
_CURVE_COLUMNS = ("train_loss", "validation_loss", "validation_accuracy")
_CHECKPOINT_MINUTES = 2
WHOLE_BATCHES: dict[str, Any] = {"batch_size": None, "collate_fn": tuple}


def process_count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def _run_options() -> dict[str, Any]:
    return {"distributed_backend": "nccl" if torch.cuda.is_available() else "gloo"}


@contextmanager
def process_group() -> Iterator[None]:
    """Under torchrun. A process that exits without leaving the group can abort as it does so."""
    ddp_init_group(_run_options())
    # They would look for their checkpoints in different folders, and wait for each other for ever.
    version = open_cache(Path()).version
    if ddp_broadcast(version) != version:
        raise LangidError("the processes of this run have different code or libraries")
    yield
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


def brain_options() -> dict[str, Any]:
    return _run_options() | {"ckpt_interval_minutes": _CHECKPOINT_MINUTES}


class _Batches(torch.utils.data.Dataset[Batch]):
    """Snippets of like length, cut to the shortest, so that the network needs no masks."""

    def __init__(self, examples: Sequence[Labelled], size: int) -> None:
        ordered = sorted(examples, key=lambda example: len(example[0].features))
        self._batches = [ordered[start : start + size] for start in range(0, len(ordered), size)]

    def __len__(self) -> int:
        return len(self._batches)

    def __getitem__(self, index: int) -> Batch:
        snippets, labels = zip(*self._batches[index], strict=True)
        steps = len(snippets[0].features)
        features = np.stack([snippet.features[:steps] for snippet in snippets])
        return torch.from_numpy(features).float(), torch.tensor(labels)


class _Brain(speechbrain.Brain):  # type: ignore[misc]
    def on_fit_batch_start(self, batch: Batch, should_step: bool) -> None:
        # Both follow from the step count alone, so a resumed run carries on where it stopped.
        torch.manual_seed(self.hparams.seed * 1_000_003 + self.optimizer_step)
        done = min((self.optimizer_step + 1) / self.hparams.steps, 1)
        for group in self.optimizer.param_groups:
            group["lr"] = self.hparams.learning_rate * min(done / 0.05, 1.01 - done)

    def compute_forward(self, batch: Batch, stage: speechbrain.Stage) -> Any:
        return self.modules.network(batch[0].to(self.device))

    def compute_objectives(self, logits: Tensor, batch: Batch, stage: speechbrain.Stage) -> Tensor:
        labels = batch[1].to(self.device)
        self._right += (logits.argmax(1) == labels).tolist()
        # Logit adjustment (Menon et al., 2021), so that the network's logits favour no language.
        adjusted = logits + self.hparams.log_shares.to(self.device)
        return torch.nn.functional.cross_entropy(adjusted, labels, label_smoothing=0.05)

    def on_stage_start(self, stage: speechbrain.Stage, epoch: int) -> None:
        self._right: list[bool] = []

    def on_stage_end(self, stage: speechbrain.Stage, loss: float, epoch: int) -> None:
        if stage == speechbrain.Stage.TRAIN:
            self._train_loss = loss
            return
        figures = (self._train_loss, loss, float(np.mean(self._right or math.nan)))
        if if_main_process():
            path = self.hparams.curves
            rows = path.read_text().splitlines()[1:epoch] if path.exists() else []
            rows.append(",".join([str(epoch), *(f"{figure:.4f}" for figure in figures)]))
            path.write_text("\n".join([",".join(["epoch", *_CURVE_COLUMNS]), *rows, ""]))
        self.checkpointer.save_and_keep_only()


def fit_network(
    recipe: Recipe, outputs: int, train: list[Labelled], validation: list[Labelled], work: Path
) -> Network:
    """Resumes from the checkpoint in `work`, if there is one."""
    torch.manual_seed(recipe.seed)
    os.environ["SB_GLOBAL_SEED"] = str(recipe.seed)
    network = Network(train[0][0].features.shape[1], recipe.width, outputs)
    counts = np.bincount([label for _, label in train], minlength=outputs) + 1
    batches, epochs = _Batches(train, recipe.batch_size), EpochCounter(recipe.epochs)
    settings = {
        "seed": recipe.seed,
        "learning_rate": recipe.learning_rate,
        "steps": recipe.epochs * len(batches) / process_count(),
        "log_shares": torch.tensor(np.log(counts / counts.sum()), dtype=torch.float32),
        "curves": work / CURVES_FILE,
    }
    brain = _Brain(
        {"network": network},
        partial(torch.optim.AdamW, weight_decay=0.1, fused=True),
        settings,
        brain_options(),
        AtomicCheckpointer(work / "checkpoints", {"network": network, "epochs": epochs}),
    )
    brain.fit(
        epochs,
        batches,
        _Batches(validation, 16),
        train_loader_kwargs=WHOLE_BATCHES | {"shuffle": True},
        valid_loader_kwargs=WHOLE_BATCHES,
    )
    return network.cpu().eval()
