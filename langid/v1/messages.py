"""Results as they travel over gRPC, both ways."""

from dataclasses import dataclass, fields
from typing import Any, Self, get_args

from langid.decision.result import DEFAULT_TOP, EndReason, Outcome, Ranked, Result
from langid.v1 import langid_pb2 as pb

MAX_CALL_ID_CHARACTERS = 256
_OUTCOMES = {pb.Outcome.Value(f"OUTCOME_{name.upper()}"): name for name in get_args(Outcome)}
_END_REASONS = {
    pb.EndReason.Value(f"END_REASON_{name.upper()}"): name for name in get_args(EndReason)
}
_SAME_FIELDS = {field.name for field in fields(Result)} - {"outcome", "ranking", "end_reason"}


@dataclass(frozen=True)
class ServedResult(Result):
    """A result that says what made it, so that any replica can judge it later."""

    model: str = ""
    profile: str = ""
    group_languages: tuple[str, ...] = ()

    @classmethod
    def of(cls, message: pb.Result) -> Self:
        return cls(
            **vars(from_message(message)),
            model=message.model,
            profile=message.profile,
            group_languages=tuple(message.group_languages),
        )

    @property
    def groups(self) -> dict[str, tuple[str, ...]]:
        """The decided group with its members, if the server listed them."""
        return {self.group: self.group_languages} if self.group and self.group_languages else {}

    def as_json(self, top: int | None = None) -> dict[str, Any]:
        """As in log lines and the bridge's posts."""
        return super().as_json(top) | {
            **({"group_languages": self.group_languages} if self.group else {}),
            "identified_after_seconds": round(self.identified_after_seconds, 3),
            "is_final": self.is_final,
            "is_local": self.is_local,
            "model": self.model,
            "profile": self.profile,
        }


def to_message(result: ServedResult, call_id: str, top: int = 0) -> pb.Result:
    return pb.Result(
        call_id=call_id,
        model=result.model,
        profile=result.profile,
        group_languages=result.group_languages,
        outcome=f"OUTCOME_{result.outcome.upper()}",
        end_reason=f"END_REASON_{(result.end_reason or 'unspecified').upper()}",
        ranking=[entry._asdict() for entry in result.ranking[: top or DEFAULT_TOP]],
        **{name: getattr(result, name) for name in _SAME_FIELDS},
    )


def from_message(message: pb.Result) -> Result:
    values = {name: getattr(message, name) for name in _SAME_FIELDS}
    values |= {"language": message.language or None, "group": message.group or None}
    values["vote_languages"] = tuple(message.vote_languages)
    values["end_reason"] = _END_REASONS.get(message.end_reason)
    ranking = tuple(Ranked(entry.language, entry.probability) for entry in message.ranking)
    return Result(_OUTCOMES[message.outcome], ranking=ranking, **values)
