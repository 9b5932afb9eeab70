"""The model of turns: how people speak on a call. docs/decisions.md states it in full."""

from typing import Annotated

from msgspec import Meta, Struct

Positive = Annotated[float, Meta(gt=0, le=60)]
Seconds = Annotated[float, Meta(ge=0.1, le=20)]
Share = Annotated[float, Meta(gt=0, lt=1)]


class TurnModel(Struct, frozen=True):
    # Where a turn ends, and what a vote hears.
    pause_seconds: Seconds = 0.2
    """A turn ends after this long without speech..."""
    handover_seconds: Seconds = 0.5
    """... or after this long in which only a background voice is heard."""
    shortest_snippet_seconds: Seconds = 0.35
    snippet_seconds: Seconds = 3.0
    """A long turn is voted on at this interval."""
    preview_seconds: Seconds = 2.0
    """A side's first turn is also voted on at this length, which is often enough for a route."""
    longest_snippet_seconds: Seconds = 12.0
    """Turns are joined up to this length..."""
    local_probability: Share = 0.9
    """... but for those that are this likely to be in the local language."""

    # Close neighbours, and when the second stage is asked.
    neighbour_odds: Annotated[float, Meta(ge=1)] = 10
    """The votes alone must favour a language over its close neighbours by this much..."""
    unquestioned_neighbour_odds: Annotated[float, Meta(ge=1)] = 100
    """... and by this much, or else the second stage is asked first."""
    most_referrals: Annotated[int, Meta(ge=0, le=20)] = 4
    referral_growth: Annotated[float, Meta(ge=1)] = 1.4
    """The same speech is referred again only once it is this many times as long."""

    # When the check calls for a vote.
    clear_check_seconds: Seconds = 2
    """A snippet this long that falls below the bar gets a vote at once..."""
    most_shortfall: Annotated[float, Meta(ge=0)] = 2
    """... and shorter ones when their log odds below it, times their seconds, add up to this."""

    # Whose voice it is.
    background_db: Positive = 10
    """A voice this far below the nearest one is in the background."""
    loud_dbov: float = -18
    """A nearer voice counts as this loud, so that a shout does not hide what follows it."""
    faint_dbov: float = -30
    """If the nearest voice is below this, the caller may not have spoken yet."""
    hold_seconds_per_db: Positive = 2
    longest_hold_seconds: Positive = 6
    hold_speech_share: Share = 0.3
    """The share of its own speech that counts towards a hold. A caller stops to listen, and a
    television does not.
    """

    # Which language each snippet is in.
    switch_odds: Positive = 1
    """After local speech alone, the odds that a snippet is foreign: this, times its length over
    the length of that speech (the rule of succession).
    """
    foreign_share: Share = 0.7
    """Once a foreign language has been spoken, the share of snippets that are in it."""
    least_speech_seconds: Seconds = 1.0
    patience_seconds: Seconds = 4
    """The risk that a decision may carry grows with the speech heard, up to this much."""
    least_local_seconds: Seconds = 3.4
    """More than a greeting, since many callers open in the local language."""
