"""Loads a model, and builds its encoders on first use. The one place where those two meet."""

from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

from langid.errors import ModelError
from langid.model.components import (
    ENCODER_FILE,
    SHIPPED,
    VAD,
    VAD_FILE,
    Component,
    cache_folder,
)
from langid.model.encoder import Encoder, NoEncoder
from langid.model.folder import find_folder, held_out_folder, identity_of, read_folder, save_folder
from langid.model.scorer import Embedder, Model, append_network, scorer_of
from langid.model.silero import SileroVad
from langid.storage import check_hashed_folder, write_folder

# Models in one process share an encoder, which can take 600 MB.
_open_encoders = WeakValueDictionary[Path, Encoder]()


def load_model(
    name: str = "default", held_out_fold: str | None = None, is_lazy: bool = False
) -> Model:
    """With `held_out_fold`, neither its scorers nor its calibration have seen that fold.

    With `is_lazy`, an encoder is opened when it is first needed. That is for recordings: most
    never need the second stage, and a live call must not wait for it.
    """
    home = find_folder(name)
    folder = held_out_folder(home) if held_out_fold else home
    bundle = read_folder(folder)
    if held_out_fold:
        bundle = bundle.with_spec(calibration=bundle.spec.held_out_calibrations[held_out_fold])
    encoders = [open_encoder(own, home) for own in bundle.encoders]
    for encoder in encoders:
        if isinstance(encoder, Encoder) and not is_lazy:
            encoder.open()
    first, second, check = encoders
    scorer = scorer_of(bundle, append_network(first, Embedder(bundle.network)), second, check)
    return Model(bundle.spec, identity_of(folder), open_vad(home), scorer)


def open_vad(model_folder: Path | None = None) -> SileroVad:
    return SileroVad(component_folder(VAD, model_folder) / VAD_FILE)


def open_encoder(
    encoder: Component | None, model_folder: Path | None = None
) -> Encoder | NoEncoder:
    if encoder is None:
        return NoEncoder()
    path = component_folder(encoder, model_folder) / ENCODER_FILE
    if not (opened := _open_encoders.get(path)):
        opened = _open_encoders[path] = Encoder(path)
    return opened


def component_folder(component: Component, model_folder: Path | None = None) -> Path:
    """The model folder's own copy, the package's, or else the cache's."""
    for home in (model_folder, SHIPPED):
        if home and (folder := home / component.folder_name).is_dir():
            check_hashed_folder(folder, component.files)
            return folder
    folder = cache_folder() / component.folder_name
    if not folder.is_dir():
        # Imported late: onnx and the hub client would slow every start.
        from langid.export.build import build_encoder

        write_folder(folder, partial(build_encoder, component))
    try:
        check_hashed_folder(folder, component.files)
    except ModelError as error:
        raise ModelError(f"{error}; delete the folder to have it built again") from error
    return folder


def save_with_components(name: str, out: Path) -> None:
    """A copy of the model for an air-gapped site."""
    folder = find_folder(name)
    bundle = read_folder(folder)
    components = (component_folder(own, folder) for own in (VAD, *bundle.encoders) if own)
    save_folder(bundle, out, components)
