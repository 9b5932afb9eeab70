"""Who sends which stream, from RFC 7865's metadata and from the drafts that vendors still use."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import unquote

from lxml import etree

from langid.errors import InputError

_MAX_ENTRIES = 64
_PARSER = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True)


@dataclass(frozen=True)
class Participant:
    users: frozenset[str] = frozenset()
    """The user part of each of its addresses. These are telephone numbers: never log them."""
    stream_ids: frozenset[str] = frozenset()
    is_calling: bool = False


@dataclass(frozen=True)
class Metadata:
    participants: dict[str, Participant] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    """By stream id."""

    def labels_of(self, participant: Participant) -> set[str]:
        return {self.labels[own] for own in participant.stream_ids if own in self.labels}

    def updated(self, xml: bytes) -> Metadata:
        """Raises InputError. Namespaces differ from one vendor to the next, so they are ignored."""
        try:
            root = etree.fromstring(xml.strip(), _PARSER)
        except etree.LxmlError as error:
            raise InputError("the metadata is not well-formed XML") from error
        if root.getroottree().docinfo.doctype:
            raise InputError("the metadata has a DTD")
        is_partial = "partial" in _texts(root, "datamode", "dataMode")
        participants = dict(self.participants) if is_partial else {}
        labels = dict(self.labels) if is_partial else {}
        for stream in root.iterchildren("{*}stream"):
            labels |= {_id(stream, "stream"): label for label in _texts(stream, "label")}
        calling_users = set(map(_user, _texts(root, "fromhdr")))
        for element in root.iterchildren("{*}participant", "{*}participantstreamassoc"):
            key = _id(element, "participant")
            participants[key] = _merged(
                participants.get(key, Participant()), element, calling_users
            )
        if max(len(participants), len(labels)) > _MAX_ENTRIES:
            raise InputError(f"the metadata has over {_MAX_ENTRIES} participants or streams")
        return Metadata(participants, labels)


def _merged(known: Participant, element: Any, calling_users: set[str]) -> Participant:
    addresses = [name.get("aor", "") for name in element.iter("{*}nameID")]
    users = frozenset(filter(None, map(_user, [*addresses, *_texts(element, "aor")])))
    known = replace(known, users=users or known.users)
    if element.tag.endswith("assoc") or element.find("{*}send") is not None:
        known = replace(known, stream_ids=frozenset(_texts(element, "send")))
    # Oracle's flag, or Ribbon's copy of the call's From header.
    if "true" in _texts(element, "callingParty") or known.users & calling_users:
        known = replace(known, is_calling=True)
    return known


def _texts(element: Any, *names: str) -> Iterator[str]:
    for found in element.iter(*(f"{{*}}{name}" for name in names)):
        if text := "".join(found.itertext()).strip():
            yield text


def _id(element: Any, kind: str) -> str:
    return str(element.get(f"{kind}_id") or element.get("id", "")).strip()


def _user(address: str) -> str:
    """From a header or a URI, with or without its scheme. A service URN is kept whole."""
    uri = address.rpartition("<")[2].strip().lower()
    user = re.split("[@;>]", re.sub("^(sips?|tel):", "", uri))[0]
    is_host_alone = uri.startswith(("sip:", "sips:")) and "@" not in uri
    return "" if is_host_alone else unquote(user)
