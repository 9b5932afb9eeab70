"""Checks what a client asks for, and turns it into settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from langid.audio.stream import ENCODINGS, StreamDecoder, check_rate
from langid.decision.profile import BUILT_IN, Profile, read_profile
from langid.decision.settings import Settings, candidate_tags, live_settings, recording_settings
from langid.errors import InputError
from langid.v1 import langid_pb2 as pb
from langid.v1.messages import MAX_CALL_ID_CHARACTERS
from serving.server.limits import MAX_CANDIDATES

_ENCODINGS = {pb.Encoding.Value(f"ENCODING_{name.upper()}"): name for name in ENCODINGS}


@dataclass(frozen=True)
class Profiles:
    by_name: Mapping[str, Profile]
    """The names that clients may use, with "" for the default. A client can never name a file."""
    default_name: str


def read_profiles(default: str, folder: Path | None, languages: list[str]) -> Profiles:
    if folder and not folder.is_dir():
        raise InputError(f"{folder} is not a folder of profiles")
    files = [*map(str, sorted(folder.glob("*.toml")))] if folder else []
    named = {Path(name).stem: read_profile(name, languages) for name in (*BUILT_IN, *files)}
    profile, default_name = read_profile(default, languages), Path(default).stem
    return Profiles({default_name: profile, **named, "": profile}, default_name)


def check_call_id(call_id: str) -> None:
    if len(call_id) > MAX_CALL_ID_CHARACTERS:
        raise InputError(f"call_id is longer than {MAX_CALL_ID_CHARACTERS} characters")


def decoder_for(config: pb.CallConfig) -> StreamDecoder:
    if config.encoding not in _ENCODINGS:
        names = ", ".join(map(pb.Encoding.Name, _ENCODINGS))
        raise InputError(f"encoding must be one of {names}")
    check_rate(config.sample_rate_hertz)
    return StreamDecoder(
        _ENCODINGS[config.encoding], config.sample_rate_hertz, config.channel_count or 1
    )


def settings_for(
    request: pb.CallConfig | pb.IdentifyRequest,
    profiles: Mapping[str, Profile],
    languages: list[str],
    stream_seconds: float,
) -> Settings:
    check_call_id(request.call_id)
    if len(request.candidates) > MAX_CANDIDATES:
        raise InputError(f"there are more than {MAX_CANDIDATES} candidates")
    if request.profile not in profiles:
        names = ", ".join(sorted(filter(None, profiles)))
        raise InputError(f"unknown profile {request.profile[:64]!r}; this server has {names}")
    profile, candidates = profiles[request.profile], candidate_tags(request.candidates, languages)
    if isinstance(request, pb.IdentifyRequest):
        return recording_settings(profile, candidates, request.speech_seconds or None)
    return live_settings(
        profile, candidates, request.max_speech_seconds or None, request.max_wait_seconds or None,
        request.keep_listening, stream_seconds,
    )  # fmt: skip
