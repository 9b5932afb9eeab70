"""Miniature runs: they train, export and serve. How good a model gets is measured elsewhere."""

import numpy as np
import pytest

from langid.data.manifest import clips_in
from langid.loading import load_model
from langid.model.folder import read_folder
from langid.model.scorer import Embedder
from langid.training.recipe import Recipe
from testbed.processes import BIN, Process, Server, command, eventually, free_port
from testbed.speech import ROOT, mulaw, prompt, prompt_file, write
from tests.support.helpers import judged

LANGUAGES = ("en", "fr", "ru")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    for name, part in (("train", slice(0, 40)), ("calibration", slice(40, 44))):
        rows = ["path,language,speaker"]
        for tag in LANGUAGES:
            files = [
                f
                for f in sorted(prompt_file(tag).parent.glob("*.wav"))
                if f.stat().st_size > 40_000
            ]
            rows += [f"{file},{tag},{tag}{number % 12}" for number, file in enumerate(files[part])]
        (folder / f"{name}.csv").write_text("\n".join(rows))
    return folder


def train_flags(folder, name, settings, cache="cache"):
    (recipe := folder / f"{name}.toml").write_text(
        f'name = "{name}"\ntrain = "train.csv"\ncalibration = "calibration.csv"\nwidth = 32\n'
        f"batch_size = 8\nvalidation_examples = 20\nlearning_rate = 3e-3\n{settings}"
    )
    return ["train", recipe, "--out", folder / name, "--cache", folder / cache]


def torchrun(*arguments, timeout=900):
    launch = ["--nproc-per-node", 2, "--master-addr", "127.0.0.1", "--master-port", free_port()]
    return command("torchrun", *launch, *arguments, timeout=timeout)


@pytest.mark.parametrize("feature_width", [1, 48], ids=["logmel", "encoder"])
def test_the_exported_network_agrees_with_torch(feature_width):
    import torch

    from langid.training.network import Network
    from langid.training.to_onnx import embedding_graph

    torch.manual_seed(0)
    network = Network(feature_width, 32, 3)
    network(torch.randn(4, 800, feature_width))
    network.eval()
    graph = embedding_graph(network)
    assert str(ROOT).encode() not in graph and b"site-packages" not in graph
    for seconds in (0.4, 2, 5):
        features = prompt("fr", seconds)[:, None]
        if feature_width > 1:
            features = torch.randn(round(seconds / 0.08), feature_width).numpy()
        expected = network.embedding(torch.from_numpy(features)[None])[0].detach().numpy()
        np.testing.assert_allclose(Embedder(graph)(features), expected, atol=5e-3)


def test_the_filterbank_agrees_with_speechbrains_own():
    import torch
    from speechbrain.lobes.features import Fbank

    from langid.training.network import Network

    speech = torch.from_numpy(prompt("fr", 2))[None]
    theirs = Fbank(sample_rate=8000, n_fft=200, n_mels=40, f_min=100)
    theirs.compute_fbanks.top_db = 60
    np.testing.assert_allclose(Network(1, 32, 3).filterbank(speech), theirs(speech), atol=0.01)


def test_a_killed_run_resumes_to_the_same_model_and_it_serves(folder):
    settings = 'front_end = "logmel"\nexamples = 240\nepochs = 8'
    assert command("langid", *train_flags(folder, "whole", settings)).returncode == 0
    flags = train_flags(folder, "killed", settings, "other-cache")
    with Process(BIN / "langid", *flags) as run:
        [work] = eventually(lambda: set(folder.glob("other-cache/runs/*")), 120)
        eventually(lambda: len((work / "curves.csv").read_text().split()) > 3, 120)
        run.process.kill()
    assert not (folder / "killed").exists()
    # What a kill in the middle of a save leaves behind.
    (torn := work / "checkpoints/CKPT+torn").mkdir()
    (torn / "CKPT.yaml").write_text("{unixtime: 9999999999, end-of-epoch: true}")
    (torn / "network.ckpt").touch()
    resumed = command("langid", *flags)
    assert resumed.returncode == 0, resumed.stderr
    for name in ("network.onnx", "curves.csv"):
        assert (folder / "killed" / name).read_bytes() == (folder / "whole" / name).read_bytes()
    losses = np.loadtxt(folder / "whole/curves.csv", delimiter=",", skiprows=1)[:, 1]
    assert losses[-1] < losses[0] / 1.5
    with Server("--model", folder / "killed") as server:
        assert server.results(mulaw("ru"))[-1].ranking[0].language == "ru"


@pytest.mark.parametrize(("front_end", "language"), [("encoder", "it"), ("logmel", "ru")])
def test_two_processes_under_torchrun(folder, front_end, language):
    size = {
        "encoder": "examples = 120\nepochs = 2\nslim_examples = 40\nslim_share = 0.9\n"
        'second_encoder = "whisper-base"\nsecond_examples = [40, 40]\nprofile = "site.toml"\n'
        'check_encoder = "whisper-tiny"',
        "logmel": "examples = 240\nepochs = 8",
    }[front_end]
    settings = f'front_end = "{front_end}"\nencoder = "whisper-base"\n{size}'
    flags = train_flags(folder, front_end, settings)
    (folder / "site.toml").write_text('local_language = "French"')
    done = torchrun("--no-python", BIN / "langid", *flags)
    assert done.returncode == 0, done.stderr
    # Italian was never trained on, so it shows that the pretrained scores are fused in.
    model = load_model(str(folder / front_end))
    assert judged(model, prompt(language)).ranking[0].language == language
    assert bool(read_folder(folder / front_end).pruning) == (front_end == "encoder")
    assert model.spec.local_language == {"encoder": "fr", "logmel": "en"}[front_end]
    assert bool(model.spec.calibration.second_weights) == (front_end == "encoder")
    assert ("fr" in model.spec.check_bars) == (front_end == "encoder")


def test_processes_agree_on_the_checkpoints_when_one_is_slow(tmp_path):
    done = torchrun(ROOT / "tests/support/slow_saver.py", tmp_path, timeout=120)
    assert done.returncode == 0, done.stderr
    assert len(list(tmp_path.iterdir())) == 1


def test_speed_perturbation_covers_its_range_and_moves_pitch_with_tempo(tmp_path):
    from langid.training.examples import Examples

    speech = prompt("fr", 4)
    hum = 2 * speech.std() * np.sin(2 * np.pi * 1_000 * np.arange(len(speech)) / 8000)
    write(tmp_path / "call.wav", (speech + hum) / 2)

    def hums_hz(speed_percent):
        examples = Examples([*clips_in(tmp_path, "fr")], [], speed_percent, ("mulaw",), scenes={})
        spectra = (np.abs(np.fft.rfft(own, 80_000)) for _, own in examples.draw(40, 0))
        return np.array([spectrum.argmax() / 10 for spectrum in spectra])

    plain, perturbed = hums_hz((100, 100)), hums_hz(Recipe("", "", "").speed_percent)
    assert np.percentile(plain, [10, 90]) == pytest.approx(1_000, abs=20)
    assert np.percentile(perturbed, [10, 50, 90]) == pytest.approx([840, 1_000, 1_160], abs=60)
