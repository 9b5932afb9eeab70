"""The exported graphs against their reference implementations."""

import numpy as np
import onnx
import pytest
import soxr

from experiments.vad_graph import vad_graph
from langid.decision.profile import Profile
from langid.decision.settings import Settings
from langid.decision.tally import Tally
from langid.export.build import fetch_whisper
from langid.export.pruning import pruned
from langid.export.whisper_graph import FULL_FRAMES, Checkpoint, WhisperGraph
from langid.loading import component_folder
from langid.model.components import ENCODER_FILE, SHIPPED, VAD, VAD_FILE
from langid.model.encoder import Encoder
from langid.model.folder import read_folder
from langid.model.mel import log_mel
from langid.model.runtime import open_session
from langid.model.tables import softmax
from testbed.speech import prompt


@pytest.fixture(scope="module")
def checkpoint():
    return Checkpoint.read(fetch_whisper("whisper-small"))


def test_the_graph_and_the_mel_agree_with_the_reference(checkpoint):
    import torch
    from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration

    speech = prompt("fr", 3)
    mel = log_mel(speech, FULL_FRAMES)
    wide = soxr.resample(speech, 8000, 16_000, "VHQ")
    theirs = WhisperFeatureExtractor()(wide, sampling_rate=16_000).input_features[0]
    # Above band 60, near 4 kHz, the resampler's own filter shows.
    assert np.abs(mel[0, :60, :300] - theirs[:60, :300]).mean() < 2e-3
    reference = WhisperForConditionalGeneration.from_pretrained(fetch_whisper("whisper-small"))
    with torch.inference_mode():
        start = torch.tensor([[checkpoint.start_token]])
        expected = reference(torch.from_numpy(mel), decoder_input_ids=start).logits[0, 0].numpy()
    session = open_session(WhisperGraph(checkpoint).model().SerializeToString())
    ours = session.run(["logits"], {"mel": mel})[0][0, :-1]
    np.testing.assert_allclose(ours, expected[[*checkpoint.language_tokens.values()]], atol=2e-3)


def test_int8_stays_close_to_float_and_cannot_overflow_without_vnni(checkpoint):
    component = read_folder(SHIPPED / "default").encoder
    path = component_folder(component) / ENCODER_FILE
    exact = Encoder(
        WhisperGraph(*pruned(checkpoint, component.pruning)).model().SerializeToString()
    )
    rounded = Encoder(path)
    for language in ("fr", "ru", "it"):
        probabilities = [softmax(encoder(prompt(language, 3))[0]) for encoder in (exact, rounded)]
        assert np.abs(probabilities[0] - probabilities[1]).max() < 0.05
    weights = map(onnx.numpy_helper.to_array, onnx.load(path).graph.initializer)
    largest = max(int(np.abs(w).max()) for w in weights if w.dtype == np.int8)
    assert 2 * 255 * largest < 2**15


@pytest.mark.parametrize("language", ["en", "fr", "ru"])
def test_any_local_language_gets_the_allowance_for_accents(model, language):
    vote, seconds = model.scorer(prompt(language, 2)), np.full(1, 2)
    odds = []
    for local in (language, "sw"):
        # Equal priors, so that only the allowance differs.
        tally = Tally(model.spec, Settings(Profile(local_language=local)))
        probability = dict(tally.ranked([vote], seconds).ranking)[language]
        odds.append(probability / (1 - probability))
    assert odds[0] > 5 * odds[1]


def test_the_shipped_vad_is_what_sileros_published_weights_give():
    assert onnx.load(component_folder(VAD) / VAD_FILE).graph == vad_graph().graph
