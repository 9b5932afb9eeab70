"""Results of slow work on disk, so that a job can resume. A corrupt entry counts as missing."""

import hashlib
import mmap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import msgpack

from langid.storage import PACKAGE, code_fingerprint, write_file

_DIGEST_BYTES = hashlib.sha256().digest_size
_ARRAY_EXTENSION = 1


class Cache:
    """Keys are compared by `repr`. Values are what msgspec can encode, and NumPy arrays.

    An entry is valid only for the source code in `sources`, and the installed `libraries`.
    """

    def __init__(
        self, directory: Path, sources: Sequence[Path] = (PACKAGE,), libraries: Sequence[str] = ()
    ) -> None:
        self._directory = directory
        self.version = code_fingerprint(*sources, libraries=tuple(libraries))

    def get_path(self, key: object) -> Path:
        return self._directory / hashlib.sha256(repr((self.version, key)).encode()).hexdigest()[:24]

    def read_entry[Value](self, key: object, value_type: type[Value]) -> Value | None:
        """Arrays in the value are read-only, and memory-mapped."""
        path = self.get_path(key)
        if not (path.is_file() and path.stat().st_size):
            return None
        with path.open("rb") as file:
            entry = memoryview(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ, trackfd=False))
        payload = entry[_DIGEST_BYTES:]
        if entry[:_DIGEST_BYTES] != hashlib.sha256(payload).digest():
            return None
        return msgpack.decode(payload, type=value_type, ext_hook=_decode_array)

    def write_entry(self, key: object, value: object) -> None:
        payload = msgpack.encode(value, enc_hook=_encode_array)
        write_file(self.get_path(key), hashlib.sha256(payload).digest() + payload)

    def get_or_compute[Value](
        self, key: object, value_type: type[Value], compute: Callable[[], Value]
    ) -> Value:
        if (value := self.read_entry(key, value_type)) is None:
            value = compute()
            self.write_entry(key, value)
        return value


def _encode_array(array: np.ndarray) -> msgpack.Ext:
    return msgpack.Ext(
        _ARRAY_EXTENSION, msgpack.encode((array.dtype.str, array.shape, array.tobytes()))
    )


def _decode_array(code: int, data: memoryview) -> Any:
    dtype, shape, buffer = msgpack.decode(data, type=tuple[str, list[int], memoryview])
    return np.frombuffer(buffer, dtype).reshape(shape)
