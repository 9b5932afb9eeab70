"""How an adapted model compares with the old one on held-back speakers, and whether it is worse."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from langid.decision.verdict import Verdict
from langid.languages import name_of
from langid.training.adaptation.labels import Label

_TRUSTED_SPEAKERS = 10
# A loss of this many standard deviations is no chance (McNemar's test).
_CLEAR_DEVIATIONS = 2
# Of a language's stored snippets. The network is one scorer of three, and they are single turns.
_MOST_FORGOTTEN = 1 / 3


class Judged(NamedTuple):
    label: Label
    before: Verdict
    after: Verdict


@dataclass(frozen=True)
class Change:
    calls: Sequence[Judged]
    forgotten: Mapping[str, float]
    """By language, the fall in the share of its held-back exemplars that the network gets right."""
    wrong_cost: float
    """In undecided calls."""
    left_out: Sequence[str] = ()
    """Why some labels were not used."""
    added: Collection[str] = ()
    """The languages that the network did not have."""

    @property
    def objections(self) -> list[str]:
        reasons = []
        right, wrong, undecided = (self._gain(own) for own in ("right", "wrong", "undecided"))
        if right < 0:
            reasons.append("Fewer calls are named rightly.")
        elif self.wrong_cost * wrong + undecided > 0:
            reasons.append("The new wrong routes cost more than the new right ones save.")
        for tag in sorted({own.label.language for own in self.calls}):
            own = [call for call in self.calls if call.label.language == tag]
            lost = sum(call.before == "right" != call.after for call in own)
            won = sum(call.after == "right" != call.before for call in own)
            if lost - won > _CLEAR_DEVIATIONS * (lost + won) ** 0.5:
                reasons.append(f"{name_of(tag)} loses {lost - won} of its {len(own)} calls.")
            before, after = Counter(c.before for c in own), Counter(c.after for c in own)
            # Every other language's callers could be sent to it, and with nothing to show for that.
            if tag in self.added and after["right"] < after["wrong"] >= before["wrong"]:
                reasons.append(f"{name_of(tag)} is still routed wrongly: it has not been learnt.")
        return reasons + [
            f"{name_of(tag)} loses {share:.0%} of its stored snippets."
            for tag, share in self.forgotten.items()
            if share > _MOST_FORGOTTEN
        ]

    def in_words(self) -> str:
        lines = [
            "Each recording was judged by a fit that had not heard its speaker.",
            f"{'':34}{'Calls':>6}{'Right':>29}{'Wrong':>29}",
        ]
        warnings, groups = list(self.left_out), defaultdict[str, list[Judged]](list)
        for own in sorted(self.calls, key=lambda own: (own.label.is_by_model, own.label.language)):
            groups[name_of(own.label.language) + ", model-labelled" * own.label.is_by_model] += [
                own
            ]
        for name, calls in groups.items():
            lines.append(
                f"{name:34}{len(calls):6}{_shares(calls, 'right')}{_shares(calls, 'wrong')}"
            )
        if worst := max(self.forgotten, key=self.forgotten.__getitem__, default=None):
            mean = sum(self.forgotten.values()) / len(self.forgotten)
            lines.append(
                f"Stored snippets of the model's languages: {-100 * mean:+.1f} points; "
                f"at worst {-100 * self.forgotten[worst]:+.0f}, for {name_of(worst)}."
            )
        if thin := self._thin():
            warnings.append(
                f"too few speakers to trust the figures for {thin}; use {_TRUSTED_SPEAKERS} or more"
            )
        return "\n".join([*lines, *(f"Warning: {own}." for own in warnings), *self.objections])

    def _gain(self, verdict: Verdict) -> float:
        return sum(
            own.label.weight * ((own.after == verdict) - (own.before == verdict))
            for own in self.calls
        )

    def _thin(self) -> str:
        """Recordings that are not calls have a known speaker only if one is stated."""
        labels = [own.label for own in self.calls if not own.label.is_by_model]
        known = {(own.language, own.owner) for own in labels if own.is_call or own.clip.speaker}
        counts = Counter(tag for tag, _ in known)
        tags = sorted({own.language for own in labels})
        return ", ".join(
            f"{name_of(t)} ({counts[t]})" for t in tags if counts[t] < _TRUSTED_SPEAKERS
        )


def _shares(calls: Sequence[Judged], verdict: Verdict) -> str:
    before = sum(own.before == verdict for own in calls) / len(calls)
    after = sum(own.after == verdict for own in calls) / len(calls)
    return f"{before:10.0%} before,{after:5.0%} after"
