"""A session's streams: which of an offer's are taken, and our SDP for them."""

import secrets
from contextlib import ExitStack

from serving.bridge.siprec.channels import Channels
from serving.bridge.siprec.messages import SipError
from serving.bridge.siprec.playout import Playout
from serving.bridge.siprec.ports import Ports
from serving.bridge.siprec.sdp import Answers, Offer
from serving.bridge.siprec.stream import Stream

_MAX_STREAMS = 4


class Media:
    def __init__(self, ports: Ports, bound_host: str, public_host: str) -> None:
        self._ports, self._bound_host, self._answers = ports, bound_host, Answers(public_host)
        self._name = secrets.token_urlsafe(12)
        self.playout, self._offers = Playout(), list[Offer]()
        self.channels, self._last_problems = Channels(), ""
        self.streams: dict[int, Stream] = {}
        """By the m-line's place."""

    @property
    def is_on_hold(self) -> bool:
        return not any(self._offers[place].is_sending for place in self.streams)

    def follow(self, offers: list[Offer], sender_host: str, callers: set[str] | None) -> None:
        """Raises SipError, and then nothing has changed."""
        audio = [place for place, offer in enumerate(offers) if offer.is_audio]
        taken = [place for place in audio if offers[place].codecs][:_MAX_STREAMS]
        if audio and not (taken or self._offers):
            raise SipError(488, "offer PCMU, PCMA, G722 or G729, as RTP or as SRTP with SDES")
        with ExitStack() as stack:
            opened = {}
            for place in sorted(set(taken) - set(self.streams)):
                opened[place] = self._ports.open(self._bound_host)
                for own in opened[place]:
                    stack.enter_context(own)
            stack.pop_all()
        self._last_problems = self.problems()
        for place in set(self.streams) - set(taken):
            self.streams.pop(place).close()
        self._offers = offers
        self.channels.follow({place: offers[place].label for place in audio}, callers)
        for place, sockets in opened.items():
            channel = self.channels.by_place[place]
            self.streams[place] = Stream(sockets, channel, self.playout, self._name)
        for place, stream in self.streams.items():
            stream.follow(offers[place], sender_host)

    def sdp(self, is_offer: bool = False) -> bytes:
        accepted = {place: stream.accepted for place, stream in self.streams.items()}
        lines = [(offer, accepted.get(place)) for place, offer in enumerate(self._offers)]
        return self._answers.write(lines, is_offer)

    def problems(self) -> str:
        """Why a side went unheard, which would otherwise pass for a silent caller."""
        if not self.channels.by_place:
            return self._last_problems
        causes = {
            place: self.streams[place].problem if place in self.streams else "it was declined"
            for place in self.channels.by_place
        }
        return "; ".join(
            f"no audio on stream {place + 1}: {cause}" for place, cause in causes.items() if cause
        )

    def close(self) -> None:
        for stream in self.streams.values():
            stream.close()
