"""The Python API: recordings and live calls, with no server."""

import os
from collections.abc import Iterable
from functools import lru_cache

from langid.audio.files import open_recording
from langid.audio.line import LINE_RATE_HZ
from langid.audio.recordings.container import path_of
from langid.audio.stream import StreamDecoder, check_rate
from langid.commands import default_model, names
from langid.decision.call import Call
from langid.decision.packets import PacketFeeder
from langid.decision.profile import Profile, read_profile
from langid.decision.recording import identify_recording
from langid.decision.result import DEFAULT_TOP, Result
from langid.decision.settings import candidate_tags, live_settings, recording_settings
from langid.errors import InputError
from langid.loading import load_model
from langid.model.folder import find_folder, identity_of
from langid.model.scorer import Model, Scorer

StrPath = str | os.PathLike[str]


class LiveCall:
    """One call's audio as it arrives. Use it from one thread at a time."""

    def __init__(self, call: Call, decoder: StreamDecoder, scorer: Scorer, top: int) -> None:
        self._call = call
        self._feeder = PacketFeeder(call, decoder)
        self._scorer = scorer
        self._top = top
        self._latest = Result("no_speech")

    @property
    def is_over(self) -> bool:
        """The final result has been given, and any more audio is ignored."""
        return self._call.is_over

    def feed(self, packet: bytes | bytearray) -> list[Result]:
        """Takes raw audio of any length, and returns the results that it leads to, often none.

        It blocks while a vote is computed.
        """
        # An array has bytes too, but floats read as 16-bit samples would be noise.
        if not isinstance(packet, bytes | bytearray):
            raise InputError(f"a packet must be bytes, not {type(packet).__name__}")
        return [result for _ in self._feeder.feed_packet(packet) for result in self._results()]

    def hang_up(self) -> Result:
        """Ends the call if it is still open, and returns its final result."""
        if not self.is_over:
            self._feeder.hang_up()
            self._results()
        return self._latest

    def _results(self) -> list[Result]:
        results = [result.with_top(self._top) for result in self._call.results(self._scorer)]
        self._latest = results[-1] if results else self._latest
        return results


class Identifier:
    """A loaded model, from `langid.load`. It holds no call's state, so threads can share one."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.model: str = model.identity
        """The model's name and hash."""
        self.languages: tuple[str, ...] = tuple(model.spec.languages)
        """The tags that it can name."""

    def identify(
        self,
        path: StrPath,
        *,
        candidates: Iterable[str] = (),
        profile: StrPath = "us",
        speech_seconds: float | None = None,
        channel: int | None = None,
        top: int = DEFAULT_TOP,
    ) -> Result:
        """The final result for a recording. The keywords are the flags of `langid identify`."""
        _check_top(top)
        settings = recording_settings(
            self._profile(profile), self._tags(candidates), speech_seconds
        )
        with open_recording(path_of(path)) as chunks:
            return identify_recording(self._model, settings, chunks, channel).with_top(top)

    def start_call(
        self,
        encoding: str,
        sample_rate_hertz: int = LINE_RATE_HZ,
        *,
        channel_count: int = 1,
        caller_channel: int | None = None,
        candidates: Iterable[str] = (),
        profile: StrPath = "us",
        max_speech_seconds: float | None = None,
        max_wait_seconds: float | None = None,
        keep_listening: bool = False,
        top: int = DEFAULT_TOP,
    ) -> LiveCall:
        """`encoding` is `mulaw`, `alaw` or `linear16`. The rest are as in gRPC's `CallConfig`."""
        _check_top(top)
        check_rate(sample_rate_hertz)
        settings = live_settings(
            self._profile(profile), self._tags(candidates), max_speech_seconds, max_wait_seconds,
            keep_listening,
        )  # fmt: skip
        decoder = StreamDecoder(encoding, sample_rate_hertz, channel_count or 1)
        call = Call(self._model, settings, decoder.channel_count, caller_channel or None)
        return LiveCall(call, decoder, self._model.scorer, top)

    def _profile(self, name: StrPath) -> Profile:
        return read_profile(os.fspath(name), self.languages)

    def _tags(self, candidates: Iterable[str]) -> tuple[str, ...]:
        listed = names(candidates) if isinstance(candidates, str) else candidates
        return candidate_tags(listed, self.languages)


def load(model: StrPath | None = None) -> Identifier:
    """`default`, `fast` or a model folder. With None, `LANGID_MODEL` or else `default`."""
    return Identifier(load_model(os.fspath(model or default_model())))


def identify(
    path: StrPath,
    *,
    model: StrPath | None = None,
    candidates: Iterable[str] = (),
    profile: StrPath = "us",
    speech_seconds: float | None = None,
    channel: int | None = None,
    top: int = DEFAULT_TOP,
) -> Result:
    """The final result for a recording. The keywords are the flags of `langid identify`.

    The model that was used last stays loaded.
    """
    name = os.fspath(model or default_model())
    return _kept_loaded(name, identity_of(find_folder(name))).identify(
        path, candidates=candidates, profile=profile, speech_seconds=speech_seconds,
        channel=channel, top=top,
    )  # fmt: skip


@lru_cache(maxsize=1)
def _kept_loaded(name: str, identity: str) -> Identifier:
    """`identity` is in the cache's key, so that a folder which was replaced is loaded again."""
    return Identifier(load_model(name, is_lazy=True))


def _check_top(top: int) -> None:
    if top < 1:
        raise InputError(f"top must be 1 or more, not {top}")
