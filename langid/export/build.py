"""Fetches Whisper's published weights and turns them into the encoder's graph."""

import json
import sys
from dataclasses import replace
from pathlib import Path

from huggingface_hub import snapshot_download

from langid.errors import ModelError
from langid.export.graph import save_with_weights_apart
from langid.export.pruning import pruned
from langid.export.whisper_graph import Checkpoint, WhisperGraph, sample_padding
from langid.languages import tag_of
from langid.model.components import ENCODER_FILE, TOKENS_FILE, Component
from langid.storage import check_files, write_hashes

_FILES = ("model.safetensors", "config.json", "generation_config.json")
# The commit, so that a later edit on the hub does not reach us; then the hash of each of `_FILES`,
# so that a mirror need not be trusted. The last of them says which token is which language.
_PINS = {
    "whisper-medium": (
        "abdf7c39ab9d0397620ccaea8974cc764cd0953e",
        "62f73550fa6db24b0c6f6c5962bd0dae80fa644e93cde9cd9c3792971b47fd28",
        "18706810eb740d1dc54d1db181358d5f8578600d0f449e51dfd4798c0223a1f5",
        "503290bc2da3923915d96a96ab96ddaa76e7ea18fbd4c5c1822a2947c82c86db",
    ),
    "whisper-small": (
        "973afd24965f72e36ca33b3055d56a652f456b4d",
        "1d7734884874f1a1513ed9aa760a4f8e97aaa02fd6d93a3a85d27b2ae9ca596b",
        "e6a2b489da1b5aed65a8eb8d1e7466fa867ad5643a8bc138ba708bd56b2875c4",
        "71565b8ef50d0bf7a1193ed4bbed195b94e70c18894d81bba2f1233dcec3ab53",
    ),
    "whisper-base": (
        "e37978b90ca9030d5170a5c07aadb050351a65bb",
        "07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b",
        "a153c53883a6799b6f056b4a8d1a515c9926d03994682ba88a7616618d7da0c1",
        "444b3f636d2fff89dd9ecf549e2a085b61f7ff0fa0246d4628bac6a3b8cc9ba4",
    ),
    "whisper-tiny": (
        "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
        "7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395",
        "ffdccec4f3211f4c63310f2b7098f309fe70f3952cedc5e4d11e43f5b2379b98",
        "a5d5325911f16e74001a72fa13d6e208eee51548f994646de1f4b4cc8b35b512",
    ),
}


def fetch_whisper(name: str) -> Path:
    if name not in _PINS:
        raise ModelError(f"unknown encoder {name!r}; choose from {', '.join(_PINS)}")
    commit, *hashes = _PINS[name]
    try:
        folder = snapshot_download(f"openai/{name}", revision=commit, allow_patterns=[*_FILES])
    except Exception as error:  # The hub client's errors share no base class.
        raise ModelError(
            f"cannot fetch openai/{name} ({type(error).__name__}); without a network, "
            "use --model with a folder from `langid prepare --out`"
        ) from error
    check_files(Path(folder), dict(zip(_FILES, hashes, strict=True)))
    return Path(folder)


def build_encoder(encoder: Component, folder: Path) -> None:
    print(f"Fetching and converting openai/{encoder.name}. This happens once.", file=sys.stderr)
    checkpoint = Checkpoint.read(fetch_whisper(encoder.name))
    if encoder.is_fully_padded:
        checkpoint = replace(checkpoint, padding_weight=1)
    if encoder.pruning:
        checkpoint, padding = pruned(checkpoint, encoder.pruning)
    else:
        padding = sample_padding(checkpoint)
    graph = WhisperGraph(checkpoint, padding, int8=True)
    save_with_weights_apart(graph.model(), folder / ENCODER_FILE)
    tags = [tag_of(token) for token in checkpoint.language_tokens]
    (folder / TOKENS_FILE).write_text(json.dumps(tags))
    write_hashes(folder)
