"""FreeSWITCH's mod_audio_stream: 16-bit audio as binary, and optional metadata as text."""

import json
import re
from collections.abc import Iterator, Mapping

from langid.errors import InputError
from serving.bridge.events import Audio, Event, Started, usable_call_id

_RATES_HZ = {"8k": 8_000, "8000": 8_000, "16k": 16_000, "16000": 16_000}
_SAMPLE_BYTES = 2
# The module sends metadata and audio from different threads, so audio can come first.
_HELD_SECONDS = 1
# What is left of JSON after a shell has taken its quotes: {call_id:abc}
_LOOSE_FIELD = re.compile(r"""[{,][\s'"]*+(call_id|uuid)['"]?\s*:[\s'"]*+(?!null\b)([^,'"}]+)""")


class FreeSwitchParser:
    def __init__(self, call_id: str, rate: str, settings: Mapping[str, str] = {}) -> None:
        """All are from the URL. Without `call_id`, the first audio is held for the metadata."""
        if rate not in _RATES_HZ:
            raise InputError(f"rate must be one of {', '.join(_RATES_HZ)}")
        self._call_id, self._rate_hz, self._settings = call_id, _RATES_HZ[rate], settings
        self._has_started = False
        self.held_audio = bytearray()

    def feed(self, data: str | bytes) -> Iterator[Event]:
        if isinstance(data, str):
            if not self._has_started:
                self._call_id = self._call_id or _call_id_in(data.strip())
                yield from self.start()
        elif self._has_started:
            yield Audio("linear16", self._rate_hz, data)
        else:
            self.held_audio += data
            held_seconds = len(self.held_audio) / _SAMPLE_BYTES / self._rate_hz
            if self._call_id or held_seconds > _HELD_SECONDS:
                yield from self.start()

    def start(self) -> Iterator[Event]:
        """Waits for metadata no longer."""
        if not self._has_started:
            self._has_started = True
            yield Started(usable_call_id(self._call_id), None, self._settings)
            if audio := bytes(self.held_audio):
                self.held_audio.clear()
                yield Audio("linear16", self._rate_hz, audio)


def _call_id_in(metadata: str) -> str:
    if not metadata.startswith("{"):
        return metadata
    try:
        # A number keeps its digits, however many.
        fields = json.loads(metadata, parse_int=str, parse_float=str, strict=False)
    except ValueError, RecursionError:
        loose = {key: value.strip() for key, value in _LOOSE_FIELD.findall(metadata)}
        fields = loose or {"call_id": metadata}
    values = fields.get("call_id"), fields.get("uuid")
    return next((value for value in values if value and isinstance(value, str)), "")
