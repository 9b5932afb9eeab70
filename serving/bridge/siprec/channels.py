"""Which of the call's two channels each audio m-line is heard on, and which is the caller's."""


class Channels:
    """An m-line goes by its place in the SDP. A declined one counts too, as a silent side."""

    def __init__(self) -> None:
        self.labels: dict[int, str] = {}
        self.by_place: dict[int, int] = {}
        self.caller_channel = 0
        """From 1, or 0 to have both judged."""
        self._earlier: dict[int, int] = {}
        self._callers: set[str] = set()

    @property
    def caller_place(self) -> int | None:
        places = (p for p, own in self.by_place.items() if own + 1 == self.caller_channel)
        return min(places, default=None)

    def follow(self, labels: dict[int, str], callers: set[str] | None) -> None:
        """`callers` are the caller's labels, or None if the sender does not show them."""
        # On hold and as a call ends, metadata stops saying who sends what.
        self._callers = callers or self._callers
        self.labels = labels
        is_callers = {place: label in self._callers for place, label in labels.items()}
        self._assign(is_callers)
        theirs, others = (
            {own for place, own in self.by_place.items() if is_callers[place] == wanted}
            for wanted in (True, False)
        )
        if len(theirs) == 1 and not theirs & others:
            self.caller_channel = theirs.pop() + 1
        elif labels:
            is_mix = callers is None and set(self._earlier.values()) == {0}
            self.caller_channel = int(is_mix)

    def _assign(self, is_callers: dict[int, bool]) -> None:
        """An m-line keeps its channel, and gets it back after a time at port 0."""
        channels = {place: own for place, own in self.by_place.items() if place in is_callers}
        for place in sorted(is_callers.keys() - channels, key=lambda p: (not is_callers[p], p)):
            liked = (self._earlier.get(place, 0), 0, 1)
            free = [own for own in liked if own not in channels.values()]
            alike = [own for p, own in channels.items() if is_callers[p] == is_callers[place]]
            channels[place] = [*free, *reversed(alike), 1][0]
        self.by_place = channels
        self._earlier |= channels
