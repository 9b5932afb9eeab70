import numpy as np
import pytest

from langid.export.build import fetch_whisper
from langid.export.pruning import pruned
from langid.export.whisper_graph import Checkpoint, WhisperGraph, sample_padding
from langid.model.components import Component
from langid.model.encoder import Encoder, mel_of
from testbed.speech import prompt


@pytest.fixture(scope="module")
def checkpoint():
    return Checkpoint.read(fetch_whisper("whisper-base"))


def student_of(checkpoint, frame_share):
    import torch

    from langid.training.compression.student import Student

    torch.manual_seed(0)
    mel = np.concatenate([mel_of(prompt(tag, 3)) for tag in ("en", "ru", "it")])
    return Student(checkpoint, sample_padding(checkpoint), torch.from_numpy(mel), frame_share)


def served(checkpoint, padding):
    encoder = Encoder(WhisperGraph(checkpoint, padding).model().SerializeToString())
    logits, features = encoder(prompt("fr", 3))
    return logits[:-1] - logits[:-1].mean(), features


def test_a_pruning_that_has_learnt_nothing_changes_nothing(checkpoint):
    student = student_of(checkpoint, 1)
    padding = {name: frames[:, 1::2] for name, frames in sample_padding(checkpoint).items()}
    ours, whole = served(*pruned(checkpoint, student.pruning())), served(checkpoint, padding)
    np.testing.assert_allclose(ours[0], whole[0], atol=0.1)
    assert np.abs(ours[1] - whole[1]).mean() < 0.01


def test_what_is_served_is_what_was_learnt_at_the_cost_asked_for(checkpoint):
    import torch

    from langid.training.compression.masks import prune_masks

    student = student_of(checkpoint, 0.5)
    masks = list(student.masks())
    with torch.no_grad():
        for parameter in student.parameters():
            parameter += 0.02 * torch.randn_like(parameter)
        prune_masks(masks, [torch.rand_like(g.scale) * g.group_cost for g in masks], 0.7)
        logits, features = student(torch.from_numpy(mel_of(prompt("fr", 3))))
    kept, whole = (sum(g.group_cost * count(g.is_kept) for g in masks) for count in (sum, len))
    assert 0.69 < kept / whole <= 0.7
    smaller, padding = pruned(checkpoint, student.pruning())
    name = "encoder.layers.0.fc1.weight"
    assert len(smaller.weights[name]) < 0.8 * len(checkpoint.weights[name])
    ours = served(smaller, padding)
    np.testing.assert_allclose(ours[0], logits[0] - logits.mean(), atol=0.15)
    assert np.abs(ours[1] - features[0, : len(ours[1])].numpy()).mean() < 0.02


def test_two_prunings_never_share_a_cached_graph():
    assert len({str(Component("whisper-small", pruning)) for pruning in (b"", b"a", b"b")}) == 3
