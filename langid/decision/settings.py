"""How one call is to be judged."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from langid.decision.profile import Profile
from langid.decision.result import Result
from langid.errors import InputError
from langid.languages import tag_of

SHORTEST_LIMIT_SECONDS, LONGEST_LIMIT_SECONDS = 0.5, 1e6
# A recording often opens with minutes of ringing and hold music, and nobody is kept waiting.
RECORDING_WAIT_SECONDS = 600


@dataclass(frozen=True)
class Settings:
    profile: Profile
    candidates: tuple[str, ...] = ()
    """Tags. Empty means every language that the model knows."""
    max_speech_seconds: float = 60
    max_wait_seconds: float = 60
    """The longest stretch of audio without speech."""
    keep_listening: bool = False
    """No decision ends the call; only the limits do."""
    waits_for_every_side: bool = False
    """No decision ends the call while a channel has yet to speak."""

    def __post_init__(self) -> None:
        limits = {"speech": self.max_speech_seconds, "wait": self.max_wait_seconds}
        for name, seconds in limits.items():
            if not SHORTEST_LIMIT_SECONDS <= seconds <= LONGEST_LIMIT_SECONDS:
                raise InputError(
                    f"the {name} limit must be from {SHORTEST_LIMIT_SECONDS} to a million "
                    f"seconds, not {seconds:g}"
                )

    def ends_call(self, result: Result) -> bool:
        """The local language never ends a call: callers open with it and then switch."""
        return result.outcome == "identified" and not (result.is_local or self.keep_listening)


def candidate_tags(names: Iterable[str], languages: Collection[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(tag_of(name.strip(), languages) for name in names if name.strip()))


def live_settings(
    profile: Profile,
    candidates: tuple[str, ...],
    max_speech_seconds: float | None,
    max_wait_seconds: float | None,
    keep_listening: bool,
    longest_seconds: float = LONGEST_LIMIT_SECONDS,
) -> Settings:
    """With `keep_listening`, `longest_seconds` replaces both limits."""
    if keep_listening:
        return Settings(profile, candidates, longest_seconds, longest_seconds, keep_listening=True)
    return Settings(
        profile,
        candidates,
        Settings.max_speech_seconds if max_speech_seconds is None else max_speech_seconds,
        Settings.max_wait_seconds if max_wait_seconds is None else max_wait_seconds,
    )


def recording_settings(
    profile: Profile, candidates: tuple[str, ...] = (), speech_seconds: float | None = None
) -> Settings:
    """With `speech_seconds`, exactly that much is heard, whatever is decided on the way."""
    return Settings(
        profile,
        candidates,
        Settings.max_speech_seconds if speech_seconds is None else speech_seconds,
        RECORDING_WAIT_SECONDS,
        keep_listening=speech_seconds is not None,
        waits_for_every_side=True,
    )
