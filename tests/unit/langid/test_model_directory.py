"""Model directories: corruption, versions and size."""

import json
import shutil

import pytest

from langid.errors import ModelError
from langid.loading import load_model
from langid.model.components import SHIPPED
from langid.model.folder import read_folder
from langid.storage import file_hash, write_folder


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SHIPPED / "default", tmp_path / "site-model")


@pytest.mark.parametrize(
    "name",
    [
        "network.onnx",
        "tables.safetensors",
        "second.safetensors",
        "slimming.safetensors",
        "model.json",
    ],
)
def test_a_damaged_folder_is_refused_by_name(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:-20])
    with pytest.raises(ModelError, match=f"site-model is damaged: {name}"):
        load_model(str(folder))


def test_a_newer_format_is_refused_by_name(folder):
    spec = json.loads((folder / "model.json").read_bytes())
    (folder / "model.json").write_text(json.dumps(spec | {"format_version": 3}))
    with pytest.raises(ModelError, match="site-model has format_version 3"):
        load_model(str(folder))


def test_a_failed_write_leaves_nothing_behind(tmp_path):
    def fill(draft):
        (draft / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_folder(tmp_path / "part", fill)
    assert not list(tmp_path.iterdir())


def test_no_file_is_shipped_twice_and_every_shipped_model_is_whole():
    hashes = [file_hash(path) for path in SHIPPED.rglob("*.*")]
    assert len(set(hashes)) == len(hashes)
    default, fast = (read_folder(SHIPPED / name) for name in ("default", "fast"))
    assert fast.network == default.network and fast.pruning != default.pruning


def test_a_sites_folder_never_borrows_a_missing_file(folder):
    (folder / "network.onnx").unlink()
    with pytest.raises(ModelError, match=r"network\.onnx is missing"):
        load_model(str(folder))


def test_the_shipped_model_is_small():
    assert sum(path.stat().st_size for path in (SHIPPED / "default").iterdir()) < 10e6
