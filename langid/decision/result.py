"""What a call has come to so far."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from langid.languages import name_of

Outcome = Literal["identified", "undecided", "other_language", "no_speech"]
EndReason = Literal[
    "decided", "hung_up", "speech_limit", "wait_limit", "stream_limit", "idle", "stopping"
]
DEFAULT_TOP = 5


class Ranked(NamedTuple):
    language: str
    probability: float


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    language: str | None = None
    """A BCP 47 tag. Set only when the outcome is `identified`."""
    group: str | None = None
    confidence: float = 0
    """The probability of the decision; when undecided, of the first in the ranking."""
    ranking: tuple[Ranked, ...] = ()
    """Likeliest first. With every candidate, 1 less their sum is the probability of none."""
    vote_languages: tuple[str, ...] = ()
    """The candidate that each of the latest snippets favours by itself."""
    is_local: bool = False
    speech_seconds: float = 0
    audio_seconds: float = 0
    identified_after_seconds: float = 0
    """The speech that had been heard when this language was identified."""
    votes: int = 0
    is_final: bool = False
    message: str = ""
    end_reason: EndReason | None = None
    """Why a final result was given. The last three kinds come only from a server."""

    def with_top(self, top: int) -> Result:
        return replace(self, ranking=self.ranking[:top])

    def with_message(self, message: str) -> Result:
        """Keeps any that it has."""
        return replace(self, message="; ".join(filter(None, [message, self.message])))

    def as_json(self, top: int | None = None) -> dict[str, Any]:
        extras = {"group": self.group, "message": self.message, "end_reason": self.end_reason}
        return {
            "outcome": self.outcome,
            "language": self.language,
            "confidence": round(self.confidence, 6),
            "ranking": [
                {"language": language, "probability": round(probability, 6)}
                for language, probability in self.ranking[:top]
            ],
            "speech_seconds": round(self.speech_seconds, 3),
            "audio_seconds": round(self.audio_seconds, 3),
            "votes": self.votes,
            **{key: value for key, value in extras.items() if value},
        }

    def in_words(self, top: int = DEFAULT_TOP) -> str:
        words: str = self.outcome
        if self.language:
            group = f" in group {self.group}" if self.group else ""
            words += f" {name_of(self.language)} ({self.language}){group}"
        if self.outcome in ("identified", "other_language"):
            # Rounded down, because nothing here is ever certain.
            words += f", {min(self.confidence, 0.999):.1%} sure"
        if self.votes:
            words += f", after {self.speech_seconds:.1f} s of speech"
            ranking = (f"{tag} {probability:.2f}" for tag, probability in self.ranking[:top])
            words += f" [{', '.join(ranking)}]"
        return f"{words}; {self.message}" if self.message else words
