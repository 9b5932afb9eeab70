"""Which streams are the caller's: the member of the public's, whoever dialled.

To name the call-taker by mistake would be to call a foreign caller local. So in any doubt no
stream is named, and the server judges both.
"""

import re
from collections.abc import Collection, Iterable

from serving.bridge.siprec.metadata import Metadata, Participant

# The numbers that every mobile phone treats as emergency ones (3GPP TS 22.101), and RFC 5031's.
_EMERGENCY = re.compile(r"911|112|999|000|110|118|119|(urn:service:)?sos(\..*)?")
# More digits than an extension has, with any prefix or punctuation.
_TELEPHONE_NUMBER = re.compile(r"(\D*\d){6}.*", re.DOTALL)


def caller_labels(
    metadata: Metadata, labels: Collection[str], is_call_back: bool, has_odd_remote: bool
) -> set[str] | None:
    """Those of `labels` that are known to be the caller's alone. None if they may be a mix, or
    nothing is known.

    `has_odd_remote` is for a sender whose odd labels are the remote party's.
    """
    # Before the metadata, which that sender gets backwards on a call-back.
    if has_odd_remote:
        return {label for label in labels if re.fullmatch("[0-9]*[13579]", label)}
    participants = list(metadata.participants.values())
    if caller := _by_address(participants) or _by_direction(participants, is_call_back):
        callers = metadata.labels_of(caller).intersection(labels)
        others = set[str]().union(*(metadata.labels_of(p) for p in participants if p is not caller))
        if callers & others:
            return None
        if callers or others.issuperset(labels):
            return callers
    # Twilio's.
    if set(labels) <= {"inbound", "outbound"}:
        return set(labels) - {"outbound"}
    # Somebody sends on a stream that we do not get, so ours cannot be taken for the whole call.
    is_partial = any(
        own and own.isdisjoint(labels) for own in map(metadata.labels_of, participants)
    )
    return set() if is_partial and len(labels) == 1 else None


def _by_address(participants: list[Participant]) -> Participant | None:
    """The one party that is not the emergency service."""
    service = [own for own in participants if _has(own, _EMERGENCY)]
    public = _only(own for own in participants if own not in service) if service else None
    # A call whose number is lost on the way can show as from 911, and it rings an extension.
    if public and any(own.is_calling for own in service) and not _has(public, _TELEPHONE_NUMBER):
        return None
    return public


def _by_direction(participants: list[Participant], is_call_back: bool) -> Participant | None:
    if not (calling := _only(own for own in participants if own.is_calling)):
        return None
    called = [own for own in participants if own is not calling]
    if is_call_back:
        return _only(called)
    # Few call-backs are marked, but every one is to a telephone number.
    is_to_centre = all(own.users and not _has(own, _TELEPHONE_NUMBER) for own in called)
    return calling if called and is_to_centre and _has(calling, _TELEPHONE_NUMBER) else None


def _has(participant: Participant, pattern: re.Pattern[str]) -> bool:
    return any(map(pattern.fullmatch, participant.users))


def _only(participants: Iterable[Participant]) -> Participant | None:
    found = list(participants)
    return found[0] if len(found) == 1 else None
