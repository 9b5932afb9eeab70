"""The system under test: a model in this process, or a running deployment."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import grpc
import numpy as np
import soundfile
import tenacity

from langid.audio.line import LINE_RATE_HZ, Samples, to_linear16
from langid.data.corpus import fold_of
from langid.data.manifest import Clip
from langid.data.provenance import clip_digest
from langid.decision.profile import read_profile
from langid.decision.recording import call_results, identify_recording, memoised
from langid.decision.result import Result
from langid.decision.settings import Settings, recording_settings
from langid.errors import LangidError
from langid.loading import load_model
from langid.model.folder import find_folder, held_out_folder, identity_of, read_spec
from langid.model.scorer import Model
from langid.model.spec import Spec
from langid.v1 import langid_pb2 as pb
from langid.v1.endpoint import Endpoint, is_oversized
from langid.v1.langid_pb2_grpc import LanguageIdentifierStub
from langid.v1.messages import from_message

_BUSY = (grpc.StatusCode.RESOURCE_EXHAUSTED, grpc.StatusCode.UNAVAILABLE)
_MAX_PACKET_SAMPLES = 2**17
_RPC_SECONDS = 120
_WHOLE_RANKING = 10_000


_load_once = cache(partial(load_model, is_lazy=True))


@cache
def _calibration_clips(model: str) -> set[str]:
    sources = read_spec(find_folder(model)).sources
    return {clip for source in sources if "calibration" in source.use for clip in source.clips}


def _is_transient(error: BaseException) -> bool:
    return isinstance(error, grpc.RpcError) and error.code() in _BUSY and not is_oversized(error)


_RETRY = tenacity.Retrying(
    retry=tenacity.retry_if_exception(_is_transient),
    wait=tenacity.wait_exponential(multiplier=0.5),
    stop=tenacity.stop_after_attempt(6),
    reraise=True,
)


class TrialSettings(NamedTuple):
    profile: str
    candidates: tuple[str, ...] = ()
    speech_seconds: float | None = None
    channel: int | None = None
    """The caller's, from 1."""


class ModelInfo(NamedTuple):
    identity: str
    languages: list[str]
    spec: Spec | None
    """A deployment does not say what its model was trained on."""
    fingerprint: str | None
    """Of all on the system's side that its answers depend on. None if that cannot be known."""


def identify_each(model: Model, audio: Samples, settings: Sequence[TrialSettings]) -> list[Result]:
    # The trials of one clip share most of their snippets.
    model, results = replace(model, scorer=memoised(model.scorer, snippets=64)), []
    for profile, candidates, speech_seconds, channel in settings:
        profile_read = read_profile(profile, model.spec.languages)
        own = recording_settings(profile_read, candidates, speech_seconds)
        results.append(identify_recording(model, own, [audio], channel))
    return results


@dataclass(frozen=True)
class LocalModel:
    kind: ClassVar[str] = "local"
    model: str
    held_out_folds: tuple[str, ...] = ()
    """A clip in one of these folds is judged by a model that has not seen it."""

    @classmethod
    def cross_fitted(cls, model: str) -> LocalModel:
        return cls(
            model, tuple(read_spec(held_out_folder(find_folder(model))).held_out_calibrations)
        )

    def model_info(self) -> ModelInfo:
        model = load_model(self.model, is_lazy=True)
        held_out = self.held_out_folds and identity_of(held_out_folder(find_folder(self.model)))
        fingerprint = f"{self!r} {model.identity} {held_out}"
        return ModelInfo(model.identity, model.spec.languages, model.spec, fingerprint)

    def held_out_fold(self, clip: Clip) -> str:
        """The held-out fold whose model classifies this clip, or "" for the usual model."""
        fold = fold_of(clip)
        is_met = fold in self.held_out_folds and clip_digest(clip) in _calibration_clips(self.model)
        return fold if is_met else ""

    def identify(
        self, clip: Clip, audio: Samples, settings: Sequence[TrialSettings]
    ) -> list[Result]:
        """One result for each of `settings`. `audio` has shape (channels, samples)."""
        return identify_each(self.get_model(clip), audio, settings)

    def stream(self, clip: Clip, audio: Samples, settings: TrialSettings) -> list[Result]:
        """Every result of a live call with one channel."""
        model = self.get_model(clip)
        profile = read_profile(settings.profile, model.spec.languages)
        return list(call_results(model, Settings(profile, settings.candidates), [audio[None]]))

    def get_model(self, clip: Clip) -> Model:
        return _load_once(self.model, self.held_out_fold(clip))


@dataclass(frozen=True)
class Deployment:
    kind: ClassVar[str] = "deployment"
    endpoint: Endpoint
    tested: ModelInfo | None = None
    """What the report is about. Answers from anything else would be filed under its name."""

    @classmethod
    def at(cls, endpoint: Endpoint) -> Deployment:
        return cls(endpoint, cls(endpoint).model_info())

    def model_info(self) -> ModelInfo:
        return self.tested or self._call_server(self._list_languages)

    def held_out_fold(self, clip: Clip) -> str:
        return ""

    def identify(
        self, clip: Clip, audio: Samples, settings: Sequence[TrialSettings]
    ) -> list[Result]:
        # As floats, so that the server receives exactly what a local model would.
        file = io.BytesIO()
        soundfile.write(file, audio.T, LINE_RATE_HZ, "FLOAT", format="WAV")

        def upload_clip(stub: LanguageIdentifierStub, trial: TrialSettings) -> Result:
            request = pb.IdentifyRequest(
                audio=file.getvalue(),
                speech_seconds=trial.speech_seconds,
                channel=trial.channel,
                **_request_fields(trial),
            )
            return from_message(stub.Identify(request, timeout=_RPC_SECONDS).result)

        return self._call_server(lambda stub: [upload_clip(stub, trial) for trial in settings])

    def stream(self, clip: Clip, audio: Samples, settings: TrialSettings) -> list[Result]:
        config = pb.CallConfig(
            encoding=pb.ENCODING_LINEAR16,
            sample_rate_hertz=LINE_RATE_HZ,
            **_request_fields(settings),
        )
        requests = [pb.StreamIdentifyRequest(config=config)]
        for packet in np.array_split(audio, 1 + len(audio) // _MAX_PACKET_SAMPLES):
            requests.append(pb.StreamIdentifyRequest(audio=to_linear16(packet)))

        def stream_clip(stub: LanguageIdentifierStub) -> list[Result]:
            responses = stub.StreamIdentify(iter(requests), timeout=_RPC_SECONDS)
            results = [from_message(response.result) for response in responses]
            if results[-1].end_reason == "stopping":
                raise grpc.aio.AioRpcError(grpc.StatusCode.UNAVAILABLE, details=results[-1].message)
            return results

        return self._call_server(stream_clip)

    def _list_languages(self, stub: LanguageIdentifierStub) -> ModelInfo:
        listing = stub.ListLanguages(pb.ListLanguagesRequest(), timeout=_RPC_SECONDS)
        # The model's identity is not enough: the server's code and profiles decide too.
        stated = listing.fingerprint
        fingerprint = f"{self.endpoint.address} {listing.model} {stated}" if stated else None
        return ModelInfo(listing.model, [own.tag for own in listing.languages], None, fingerprint)

    def _call_server[Answer](self, send: Callable[[LanguageIdentifierStub], Answer]) -> Answer:
        try:
            with self.endpoint.open_blocking_channel() as channel:
                stub = LanguageIdentifierStub(channel)
                answer: Answer = _RETRY(send, stub)
                is_changed = self.tested and _RETRY(self._list_languages, stub) != self.tested
        except grpc.RpcError as error:
            raise self.endpoint.failure(error) from error
        if is_changed:
            raise LangidError(
                f"the model or the settings at {self.endpoint.address} changed during the run, "
                "or its replicas differ; run it again when they agree"
            )
        return answer


SystemUnderTest = LocalModel | Deployment
"""Sent to worker processes, so it holds no open model or connection."""


def _request_fields(settings: TrialSettings) -> dict[str, Any]:
    return {
        "call_id": "langid-eval",
        "profile": Path(settings.profile).stem,
        "candidates": settings.candidates,
        "top": _WHOLE_RANKING,
    }
