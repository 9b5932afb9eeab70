"""Stored files: damage is noticed, nothing stale is reused, and nothing of the user's is lost."""

import json
import shutil

import numpy as np
import pytest

from langid.cache import Cache
from langid.data.manifest import read_manifest
from langid.errors import ModelError
from langid.kept import KeptModel
from langid.loading import component_folder
from langid.model.components import SHIPPED, VAD, Component
from langid.model.folder import check_free, read_folder
from langid.storage import (
    code_fingerprint,
    write_folder,
    write_hashes,
)
from langid.training import store

DAMAGE = {
    "emptied": lambda data: b"",
    "cut": lambda data: data[:-1],
    "flipped": lambda data: data[:-1] + bytes([data[-1] ^ 1]),
    "replaced": lambda data: b"{}",
}


def damage(path, kind):
    path.write_bytes(DAMAGE[kind](path.read_bytes()))


@pytest.mark.parametrize(
    "hashes", ["{}", "[]", "null", "", "7", '{"voice.onnx": null}', '{"LICENSE": "0"}', "\udcff"]
)
def test_a_damaged_list_of_hashes_lets_nothing_through(tmp_path, hashes):
    folder = shutil.copytree(SHIPPED / VAD.folder_name, tmp_path / VAD.folder_name)
    (folder / "hashes.json").write_text(hashes, errors="surrogateescape")
    with pytest.raises(ModelError, match=r"is damaged: hashes\.json"):
        component_folder(VAD, tmp_path)


@pytest.mark.parametrize("name", ["encoder.onnx", "encoder.weights", "languages.json"])
def test_each_of_an_encoders_files_must_have_a_hash(tmp_path, name):
    encoder = Component("whisper-tiny")
    (folder := tmp_path / encoder.folder_name).mkdir()
    for own in {"encoder.onnx", "encoder.weights", "languages.json"} - {name}:
        (folder / own).touch()
    write_hashes(folder)
    (folder / name).touch()
    with pytest.raises(ModelError, match=f"does not list {name}"):
        component_folder(encoder, tmp_path)


def test_a_pruned_model_is_not_served_unpruned_when_its_hash_is_lost(tmp_path):
    folder = shutil.copytree(SHIPPED / "default", tmp_path / "model")
    spec = json.loads((folder / "model.json").read_bytes())
    del spec["hashes"]["slimming.safetensors"]
    (folder / "model.json").write_text(json.dumps(spec))
    with pytest.raises(ModelError, match=r"damaged: slimming\.safetensors"):
        read_folder(folder)


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_cache_entry_is_as_if_missing(tmp_path, kind):
    cache = Cache(tmp_path)
    cache.write_entry("key", b"1234")
    assert cache.read_entry("key", bytes) == b"1234"
    damage(cache.get_path("key"), kind)
    assert cache.read_entry("key", bytes) is None


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_snippet_of_a_trial_is_encoded_again(tmp_path, monkeypatch, kind):
    monkeypatch.setattr("langid.kept._encoder", lambda *_: lambda own: (own, own[None]))
    _, encode_snippet, _ = KeptModel(read_folder(SHIPPED / "default"), tmp_path).encoders
    snippet = np.ones(3, "f")
    encode_snippet(snippet)
    damage(*tmp_path.glob("*/*"), kind)
    np.testing.assert_array_equal(encode_snippet(snippet)[0], snippet)


@pytest.mark.parametrize(
    ("row", "sound", "is_same"),
    [
        ("a.wav,es,s1,1,female", b"abc", True),
        ("a.wav,es,s1,2,male", b"abc", False),
        ("a.wav,es,s1,,male", b"abc", False),
        ("a.wav,es,s2,1,male", b"abc", False),
        ("a.wav,fr,s1,1,male", b"abc", False),
        ("a.wav,es,s1,1,male", b"abd", False),
    ],
)
def test_features_are_reused_only_for_the_same_sound_and_labels(tmp_path, row, sound, is_same):
    def fingerprint(row, sound):
        (tmp_path / "a.wav").write_bytes(sound)
        (tmp_path / "m.csv").write_text(f"path,language,speaker,channel,gender\n{row}\n")
        return store.fingerprint(read_manifest(tmp_path / "m.csv"))

    assert (fingerprint("a.wav,es,s1,1,male", b"abc") == fingerprint(row, sound)) == is_same


@pytest.mark.parametrize("name", ["decision/tally.py", "profiles/flat.toml"])
def test_an_edit_to_the_code_changes_its_fingerprint(tmp_path, name):
    for copy, text in (("a", "x = 1"), ("b", "x = 1"), ("c", "x = 2")):
        (path := tmp_path / copy / name).parent.mkdir(parents=True)
        path.write_text(text)
    a, b, c = (code_fingerprint(tmp_path / copy) for copy in "abc")
    assert a == b != c


def test_a_model_can_go_through_a_link_to_an_empty_folder(tmp_path):
    (tmp_path / "disk").mkdir()
    (out := tmp_path / "out").symlink_to("disk")
    check_free(out)
    write_folder(out, lambda draft: (draft / "model.json").touch())
    assert (tmp_path / "disk/model.json").exists()
