"""What every protocol's parser yields. A malformed frame raises InputError."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from urllib.parse import quote
from uuid import uuid4

from langid.v1.messages import MAX_CALL_ID_CHARACTERS

_HASH_DIGITS = 16


def usable_call_id(given: str) -> str:
    """An id that the server accepts. A call is never dropped for its id."""
    text = "".join(c if c.isprintable() else quote(c, errors="surrogatepass") for c in given)
    if len(text) > MAX_CALL_ID_CHARACTERS:
        # Cutting alone could give two calls one id, and one of them the other's route.
        ending = f"~{sha256(text.encode()).hexdigest()[:_HASH_DIGITS]}"
        return text[: MAX_CALL_ID_CHARACTERS - len(ending)] + ending
    return text or str(uuid4())


@dataclass(frozen=True)
class Started:
    call_id: str
    channel_count: int | None = 1
    """None if the protocol does not say, and the settings must."""
    settings: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The call's own, unchecked. Other names are passed over, and may hold a token."""


@dataclass(frozen=True)
class CallerNamed:
    channel: int
    """From 1, or 0 to have each judged."""


@dataclass(frozen=True)
class Audio:
    encoding: str
    rate_hz: int
    data: bytes


@dataclass(frozen=True)
class HungUp:
    pass


Event = Started | CallerNamed | Audio | HungUp
