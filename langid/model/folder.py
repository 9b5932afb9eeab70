"""A model folder on disk: model.json, the network, and files of arrays. No pickles."""

import dataclasses
import shutil
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from safetensors.numpy import load, save

from langid.audio.line import LINE_RATE_HZ
from langid.errors import InputError, ModelError
from langid.model.check import checking_encoder
from langid.model.components import GRAPH_VERSION, SHIPPED, Component
from langid.model.fusion import Fusion
from langid.model.migration import migrated
from langid.model.spec import FORMAT_VERSION, Spec
from langid.model.tables import Array, FirstTables, SecondTables
from langid.storage import check_files, check_output, file_hash, file_hashes, write_folder

SPEC_FILE = "model.json"
HELD_OUT_FOLDER = "held-out"
EXEMPLARS_PER_LANGUAGE = 30
# The int8 quantisation step. Embeddings have unit variance, so this covers five deviations.
_EXEMPLAR_STEP = 1 / 24
_NETWORK_FILE = "network.onnx"
_TABLES_FILE = "tables.safetensors"
_SECOND_FILE = "second.safetensors"
_EXEMPLARS_FILE = "replay.safetensors"
PRUNING_FILE = "slimming.safetensors"


@dataclass(frozen=True)
class Exemplars:
    """Embeddings of training snippets, so that a site can add a language without our corpus."""

    steps: NDArray[np.int8]
    labels: NDArray[np.int16]

    @classmethod
    def of(cls, embeddings: Array, labels: np.ndarray) -> Exemplars:
        steps = np.rint(embeddings / _EXEMPLAR_STEP).clip(-127, 127)
        return cls(steps.astype(np.int8), labels.astype(np.int16))

    def only(self, chosen: np.ndarray) -> Exemplars:
        return Exemplars(self.steps[chosen], self.labels[chosen])

    @property
    def embeddings(self) -> Array:
        return self.steps * _EXEMPLAR_STEP


@dataclass(frozen=True)
class Bundle:
    """A model bundle: all that a model folder holds but the pretrained components."""

    spec: Spec
    network: bytes
    tables: FirstTables
    exemplars: Exemplars
    pruning: bytes = b""
    second_tables: SecondTables | None = None

    @property
    def encoder(self) -> Component | None:
        return Component(self.spec.encoder, self.pruning) if self.spec.encoder else None

    @property
    def second_encoder(self) -> Component | None:
        return Component(self.spec.second_encoder) if self.spec.second_encoder else None

    @property
    def encoders(self) -> tuple[Component | None, Component | None, Component | None]:
        """The first stage's, the second's and the check's."""
        return self.encoder, self.second_encoder, checking_encoder(self.spec.check_encoder)

    def fusion(self) -> Fusion:
        return Fusion(self.spec, self.tables, self.second_tables)

    def with_spec(self, **changes: Any) -> Bundle:
        return dataclasses.replace(self, spec=replace(self.spec, **changes))


def held_out_folder(folder: Path) -> Path:
    """The model that has not learnt from the calibration data. In format 1, none had."""
    return folder / HELD_OUT_FOLDER if (folder / HELD_OUT_FOLDER).is_dir() else folder


def find_folder(name: str) -> Path:
    shipped = sorted(path.parent.name for path in SHIPPED.glob(f"*/{SPEC_FILE}"))
    folder = SHIPPED / name if name in shipped else Path(name)
    if not (folder / SPEC_FILE).is_file():
        raise ModelError(
            f"{name!r} is neither a folder with a {SPEC_FILE} nor one of: {', '.join(shipped)}"
        )
    return folder


def read_spec(folder: Path) -> Spec:
    try:
        data = migrated(msgspec.json.decode((folder / SPEC_FILE).read_bytes(), type=dict))
        known = {
            "format_version": FORMAT_VERSION,
            "graph_version": GRAPH_VERSION,
            "sample_rate_hz": LINE_RATE_HZ,
        }
        for key, value in known.items():
            if data.get(key) != value:
                raise ModelError(
                    f"{folder} has {key} {data.get(key)!r} and this release reads {value}; "
                    "a newer format needs a newer release"
                )
        return msgspec.convert(data, Spec)
    except (OSError, KeyError, TypeError, AttributeError, msgspec.DecodeError) as error:
        raise ModelError(f"{folder} is damaged: {SPEC_FILE}: {error}") from error


def identity_of(folder: Path) -> str:
    """model.json holds the hashes of the other files, so its own hash stands for them all."""
    return f"{read_spec(folder).name}@{file_hash(folder / SPEC_FILE)[:12]}"


def read_folder(folder: Path) -> Bundle:
    spec = read_spec(folder)

    def read(name: str) -> bytes:
        home, expected = folder, spec.hashes.get(name, "")
        # The package holds one copy of a file that several of its models have.
        if folder.resolve().is_relative_to(SHIPPED.resolve()) and not (folder / name).exists():
            home = next((p.parent for p in SHIPPED.rglob(name) if file_hash(p) == expected), home)
        check_files(home, {name: expected})
        return (home / name).read_bytes()

    network, tables = read(_NETWORK_FILE), FirstTables(**load(read(_TABLES_FILE)))
    if tables.network_likeness.shape != (len(spec.classes), len(spec.speakers)):
        raise ModelError(f"{folder} is damaged: the languages in {SPEC_FILE} do not fit it")
    is_pruned = PRUNING_FILE in spec.hashes or (folder / PRUNING_FILE).exists()
    pruning = read(PRUNING_FILE) if is_pruned else b""
    second = None
    if spec.second_encoder:
        second = SecondTables(**{k: v.astype("f") for k, v in load(read(_SECOND_FILE)).items()})
    return Bundle(spec, network, tables, Exemplars(**load(read(_EXEMPLARS_FILE))), pruning, second)


def check_free(folder: Path, cache: Path | None = None) -> None:
    """For the start of a long job, whose model must have somewhere to go."""
    check_output(folder, lambda path: path.is_dir() and not any(path.iterdir()))
    if cache and cache.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"the cache, {cache}, would be inside the model; choose another --out")


def _packed(tables: FirstTables | SecondTables, dtype: type) -> bytes:
    return save({k: np.ascontiguousarray(v, dtype) for k, v in asdict(tables).items()})


def save_folder(bundle: Bundle, folder: Path, subfolders: Iterable[Path] = ()) -> None:
    """`subfolders` are copied in: the held-out model, or the pretrained components."""

    def fill(draft: Path) -> None:
        (draft / _NETWORK_FILE).write_bytes(bundle.network)
        (draft / _TABLES_FILE).write_bytes(_packed(bundle.tables, np.float32))
        if bundle.second_tables:
            (draft / _SECOND_FILE).write_bytes(_packed(bundle.second_tables, np.float16))
        (draft / _EXEMPLARS_FILE).write_bytes(save(asdict(bundle.exemplars)))
        if bundle.pruning:
            (draft / PRUNING_FILE).write_bytes(bundle.pruning)
        spec = replace(bundle.spec, hashes=file_hashes(draft))
        (draft / SPEC_FILE).write_bytes(msgspec.json.encode(spec) + b"\n")
        for subfolder in subfolders:
            shutil.copytree(subfolder, draft / subfolder.name)

    check_free(folder)
    write_folder(folder, fill)
