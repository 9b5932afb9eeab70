"""Pretrained components: the graphs made from published weights, and where they are kept."""

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path

SHIPPED = Path(__file__).parent.parent / "models"
ENCODER_FILE = "encoder.onnx"
_WEIGHTS_FILE = "encoder.weights"
TOKENS_FILE = "languages.json"
VAD_FILE = "voice.onnx"
# Raise it whenever a graph changes: a network trained on one version's features needs that one.
GRAPH_VERSION = 1


@dataclass(frozen=True)
class Component:
    """The VAD, or a Whisper size and the pruning, if any, to apply to it."""

    name: str
    pruning: bytes = field(default=b"", repr=False)
    is_fully_padded: bool = False
    """Whisper's padding keeps its full weight, which is best for one language's own token."""

    def __str__(self) -> str:
        if not self.pruning:
            return self.name + "-padded" * self.is_fully_padded
        return f"{self.name}-{hashlib.sha256(self.pruning).hexdigest()[:12]}"

    @property
    def folder_name(self) -> str:
        return f"{self}-v{GRAPH_VERSION}"

    @property
    def files(self) -> tuple[str, ...]:
        return (VAD_FILE,) if self == VAD else (ENCODER_FILE, _WEIGHTS_FILE, TOKENS_FILE)


VAD = Component("voice")
"""Shipped in the package. An encoder is too large for that, so it is built on first use."""


def cache_folder() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("LANGID_CACHE") or home / "langid")
