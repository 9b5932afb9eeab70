"""Stored files of the commands that need torch or the model hub."""

from functools import partial

import numpy as np
import pytest

from langid.errors import InputError, ModelError
from langid.export import build
from langid.loading import save_with_components
from langid.storage import (
    file_hash,
)
from langid.training import store
from langid.training.recipe import Recipe
from tests.unit.langid.test_stored import DAMAGE, damage


@pytest.mark.parametrize("name", ["config.json", "generation_config.json", "model.safetensors"])
def test_every_file_from_the_hub_is_pinned(tmp_path, monkeypatch, name):
    for path in build.fetch_whisper("whisper-tiny").iterdir():
        (tmp_path / path.name).symlink_to(path)
    (tmp_path / name).unlink()
    (tmp_path / name).write_text('{"lang_to_id": {"<|en|>": 50262, "<|es|>": 50259}}')
    monkeypatch.setattr(build, "snapshot_download", lambda *_, **__: str(tmp_path))
    with pytest.raises(ModelError, match=f"{name} does not match its hash"):
        build.fetch_whisper("whisper-tiny")


@pytest.mark.parametrize("name", ["epochs.ckpt", "CKPT.yaml", "hashes.json"])
def test_a_damaged_checkpoint_is_passed_over(tmp_path, name):
    from speechbrain.utils.epoch_loop import EpochCounter

    from langid.training.checkpoints import AtomicCheckpointer

    saver = AtomicCheckpointer(tmp_path, {"epochs": EpochCounter(3)})
    older, newer = saver.save_checkpoint(), saver.save_checkpoint()
    assert saver.find_checkpoint().path == newer.path
    damage(newer.path / name, "replaced")
    assert saver.recover_if_possible().path == older.path


def _adapt(out):
    from langid.training.adaptation.adapt import adapt

    adapt("default", "es", out.parent, out)


def _train(out, cache="cache", manifest="absent.csv"):
    from langid.training.train import train

    train(Recipe("name", str(manifest), str(manifest)), out, out.parent / cache)


@pytest.mark.parametrize("write_model", [_train, _adapt, partial(save_with_components, "fast")])
@pytest.mark.parametrize("out", ["calls", "calls/a.wav", "link", "calls/a.wav/model"])
def test_a_model_is_never_written_over_the_users_files(tmp_path, write_model, out):
    (tmp_path / "calls").mkdir()
    (recording := tmp_path / "calls/a.wav").write_text("sound")
    (tmp_path / "link").symlink_to("calls")
    before = file_hash(recording)
    with pytest.raises(InputError, match=r"already exists|is not a writable directory"):
        write_model(tmp_path / out)
    assert [file_hash(path) for path in recording.parent.iterdir()] == [before]


def test_a_cache_inside_the_new_model_is_refused_before_the_work(tmp_path):
    with pytest.raises(InputError, match="would be inside the model"):
        _train(tmp_path / "runs", "runs/cache")


def test_clips_without_speech_are_not_learnt_as_a_language(tmp_path):
    (tmp_path / "a.wav").touch()
    (manifest := tmp_path / "m.csv").write_text("path,language\na.wav,es\na.wav,None\n")
    with pytest.raises(InputError, match="row 3: 'none' is not a language"):
        _train(tmp_path / "model", manifest=manifest)


@pytest.mark.parametrize("kind", DAMAGE)
def test_damaged_features_are_encoded_again(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(store, "in_parallel", lambda work, jobs, label: map(work, jobs))
    drawn = []

    def shard():
        drawn.append(1)
        yield 0, np.sin(np.arange(800, dtype=np.float32))

    encode = partial(store.encoded, tmp_path, None, [shard], "")
    whole = encode()[0].features.copy()
    assert len(encode()) == len(drawn) == 1
    damage(*tmp_path.iterdir(), kind)
    np.testing.assert_array_equal(encode()[0].features, whole)
    assert len(drawn) == 2
