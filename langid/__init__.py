"""Names the language of a telephone call, or says that it cannot.

`identify` judges a recording. `load` gives a model that also takes live calls.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from langid.errors import InputError, LangidError, ModelError

# ONNX Runtime reports its use to Microsoft unless this is set before it loads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__all__ = [
    "Identifier",
    "InputError",
    "LangidError",
    "LiveCall",
    "ModelError",
    "Result",
    "identify",
    "load",
]

if TYPE_CHECKING:
    from langid.api import Identifier, LiveCall, identify, load
    from langid.decision.result import Result
else:

    def __getattr__(name: str) -> object:
        # NumPy, FFmpeg and ONNX Runtime load on first use, so that `import langid` is quick.
        if name not in __all__:
            raise AttributeError(f"module 'langid' has no attribute {name!r}")
        return getattr(import_module("langid.api"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
