"""A call's config: the bridge's settings, under any that came with the call."""

from argparse import ArgumentTypeError
from collections.abc import Mapping
from typing import Any

from langid.audio.line import LINE_RATE_HZ
from langid.errors import InputError
from langid.v1 import langid_pb2 as pb
from serving.bridge.events import Started
from serving.flags import CALL_SETTINGS


def config_for(started: Started, defaults: Mapping[str, Any]) -> pb.CallConfig:
    """`defaults` has a value for each of CALL_SETTINGS. Only a server can check some of them."""
    config = pb.CallConfig(
        call_id=started.call_id,
        encoding=pb.ENCODING_LINEAR16,
        sample_rate_hertz=LINE_RATE_HZ,
        **{name: _value(name, started.settings, default) for name, default in defaults.items()},
    )
    config.channel_count = started.channel_count or config.channel_count
    # A protocol that knows its channels also knows best which is the caller's.
    if started.channel_count or config.channel_count == 1:
        config.caller_channel = 0
    return config


def _value(name: str, given: Mapping[str, str], default: Any) -> Any:
    # A dialplan's variable that is not set gives an empty value.
    if not (text := given.get(name, "").strip()):
        return default
    try:
        if not text.isprintable():
            raise ValueError("it has characters that cannot be printed")
        return CALL_SETTINGS[name](text)
    except (ArgumentTypeError, ValueError) as error:
        raise InputError(f"the call's {name}: {str(error)[:200]}") from error
