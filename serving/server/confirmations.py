"""Validates, counts and logs a confirmation. Its result may be from another replica or model."""

import math
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from langid.decision.result import DEFAULT_TOP
from langid.decision.verdict import verdict_of
from langid.errors import InputError
from langid.languages import tag_of
from langid.v1 import langid_pb2 as pb
from langid.v1.messages import ServedResult
from serving.logs import log
from serving.server.limits import MAX_CONFIRMATION_BYTES
from serving.server.metrics import Metrics
from serving.server.requests import Profiles, check_call_id


def confirm_language(
    data: bytes, profiles: Profiles, languages: Collection[str], metrics: Metrics
) -> pb.ConfirmLanguageResponse:
    """`data` is a ConfirmLanguageRequest, which is measured before it is parsed."""
    if len(data) > MAX_CONFIRMATION_BYTES:
        raise InputError(f"a confirmation has at most {MAX_CONFIRMATION_BYTES} bytes")
    request = pb.ConfirmLanguageRequest.FromString(data)
    if not request.HasField("result"):
        raise InputError("result is missing; send back the result that the call got")
    if not request.language.strip():
        raise InputError("language is missing; give the language that the caller spoke")
    _check(request.result)
    result = ServedResult.of(request.result)
    if result.language:
        result = replace(result, language=_any_tag(result.language, languages))
    spoken_language = _any_tag(request.language, languages)
    # The result's groups take precedence: this replica's profile may differ, or be missing.
    profile = profiles.by_name.get(result.profile, profiles.by_name[""])
    verdict = verdict_of(result, spoken_language, result.groups or profile.groups)
    metrics.count_confirmation(verdict, spoken_language, result.model)
    fields = {"call_id": request.result.call_id, **result.as_json(DEFAULT_TOP)}
    log("confirmation", **fields, spoken_language=spoken_language, verdict=verdict)
    verdict_name = f"VERDICT_{verdict.upper()}"
    return pb.ConfirmLanguageResponse(verdict=verdict_name, language=spoken_language)


def _check(result: pb.Result) -> None:
    check_call_id(result.call_id)
    if not result.outcome or result.outcome not in pb.Outcome.values():
        raise InputError("the result has no outcome")
    if bool(result.language) != (result.outcome == pb.OUTCOME_IDENTIFIED):
        raise InputError("a result has a language if it is identified, and only then")
    probabilities = result.confidence, *(entry.probability for entry in result.ranking)
    seconds = result.speech_seconds, result.audio_seconds, result.identified_after_seconds
    # The log is JSON, which has no NaN or infinity.
    if not all(map(math.isfinite, (*probabilities, *seconds))):
        raise InputError("the result has a number that is not finite")


def _any_tag(text: str, languages: Collection[str]) -> str:
    """Of any real language. The model's own are the hints for a misspelling."""
    if text not in languages:
        with suppress(InputError):
            return tag_of(text)
    return tag_of(text, languages)
