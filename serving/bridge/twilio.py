"""Twilio Media Streams: JSON events with base64 mu-law."""

from collections.abc import Iterator
from typing import Literal

import msgspec
from msgspec import Struct

from langid.errors import InputError
from serving.bridge.events import Audio, Event, HungUp, Started, usable_call_id


class _Format(Struct, rename="camel", frozen=True):
    encoding: Literal["audio/x-mulaw"] = "audio/x-mulaw"
    sample_rate: Literal[8000] = 8000
    channels: Literal[1] = 1


class _Start(Struct, rename="camel"):
    call_sid: object = None
    tracks: tuple[str, ...] = ("inbound",)
    media_format: _Format = _Format()
    custom_parameters: dict[str, object] | None = None


class _Media(Struct):
    payload: bytes
    track: str = "inbound"


class _Message(Struct):
    """There is no field for DTMF keys, so they are never even read."""

    event: str
    start: _Start | None = None
    media: _Media | None = None


_DECODER = msgspec.json.Decoder(_Message)
# A site may have parameters of its own, by any name.
_SETTING_PREFIX = "langid_"


class TwilioParser:
    def __init__(self) -> None:
        self._has_started = False

    def feed(self, data: str | bytes) -> Iterator[Event]:
        try:
            message = _DECODER.decode(data)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise InputError(f"not a Twilio message: {str(error)[:200]}") from error
        if message.event == "start":
            if self._has_started or not message.start:
                raise InputError("a second or empty start event")
            if "inbound" not in message.start.tracks:
                raise InputError('the stream lacks the caller\'s side; use track="inbound_track"')
            self._has_started = True
            settings = {
                name.removeprefix(_SETTING_PREFIX): str(value)
                for name, value in (message.start.custom_parameters or {}).items()
                if name.startswith(_SETTING_PREFIX)
            }
            yield Started(usable_call_id(str(message.start.call_sid or "")), settings=settings)
        elif message.event == "media":
            if not (self._has_started and message.media):
                raise InputError("a media event that is empty, or came before the start event")
            if message.media.track == "inbound":
                yield Audio("mulaw", 8_000, message.media.payload)
        elif message.event == "stop":
            yield HungUp()
