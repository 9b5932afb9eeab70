"""Other detectors, set up as their users run them, on one thread. For the benchmark alone."""

from collections.abc import Callable
from pathlib import Path

import soxr
import torch
from ctranslate2.converters import TransformersConverter
from faster_whisper import WhisperModel
from huggingface_hub import snapshot_download
from speechbrain.lobes.features import Fbank
from speechbrain.lobes.models.ECAPA_TDNN import ECAPA_TDNN

from langid.audio.line import LINE_RATE_HZ, Samples
from langid.model.components import cache_folder
from langid.storage import write_folder

Peer = Callable[[Samples], dict[str, float]]
"""Each language's probability. Empty if the peer has no real weights."""

_PEER_RATE_HZ = 16_000


def faster_whisper(size: str) -> Peer:
    def convert(draft: Path) -> None:
        files = ["*.json", "*.txt", "model.safetensors"]
        source = snapshot_download(f"openai/whisper-{size}", allow_patterns=files)
        converter = TransformersConverter(source, copy_files=["tokenizer.json"])
        converter.convert(str(draft), quantization="int8", force=True)

    if not (folder := cache_folder() / f"peer-faster-whisper-{size}").is_dir():
        write_folder(folder, convert)
    model = WhisperModel(str(folder), "cpu", compute_type="int8", cpu_threads=1)
    return lambda speech: dict(
        model.detect_language(soxr.resample(speech, LINE_RATE_HZ, _PEER_RATE_HZ))[2]
    )


def ecapa() -> Peer:
    """At its VoxLingua107 size, with random weights, which cost the same as real ones."""
    torch.set_num_threads(1)
    features = Fbank(n_mels=60)
    network = ECAPA_TDNN(60, lin_neurons=256, channels=[1024] * 4 + [3072]).eval()

    def embed(speech: Samples) -> dict[str, float]:
        with torch.inference_mode():
            wide = soxr.resample(speech, LINE_RATE_HZ, _PEER_RATE_HZ)
            network(features(torch.from_numpy(wide)[None]))
        return {}

    return embed
