"""One side of a call: which of its snippets are the caller's, and what their votes come to."""

import math
from dataclasses import replace

import numpy as np

from langid.audio.frames import SILENT_DBOV, speech_level_dbov, to_frames
from langid.audio.line import Samples, to_samples, to_seconds
from langid.audio.repeats import RepeatFilter
from langid.audio.vad import FRAME_SAMPLES
from langid.decision.checker import Checker, can_check
from langid.decision.joiner import Joiner, Voting
from langid.decision.listener import Listener, Snippet
from langid.decision.result import Result
from langid.decision.settings import Settings
from langid.decision.standing import Evidence, Standing, Stretch
from langid.decision.tally import Tally
from langid.model.scorer import Vote
from langid.model.spec import Spec

# Old votes fall away, so that a long call costs no more than a short one and can change its mind.
_REMEMBERED_VOTES = 20
# The network must be this sure that a snippet is speech: less so if the VAD has found it too.
_SPEECH_PROBABILITY, _SOUND_PROBABILITY = 0.5, 0.98
# Too little for a vote to count, but too much for `no_speech`. Screamed words fall in between.
_HEARD_PROBABILITY = 0.9
# Sounds are passed over for as long as they have been no speech, so hold music costs few votes.
_LONGEST_REST_SAMPLES = to_samples(10)
_DISTORTED = Result("undecided", message="speech was heard, but it is too distorted to judge")


def _evidence(vote: Vote, audio: Samples, level_dbov: float, places: list[list[int]]) -> Evidence:
    stretches = tuple(Stretch(numbers, vote) for numbers in places)
    return Evidence(vote, len(audio), level_dbov, stretches=stretches)


class Side:
    def __init__(self, spec: Spec, settings: Settings, listener: Listener) -> None:
        self._turns, self._settings, self.listener = spec.turns, settings, listener
        self._limit_samples = to_samples(settings.max_speech_seconds)
        self._tally, self._repeats = Tally(spec, settings), RepeatFilter()
        self._standing = Standing(self._tally)
        # When only a short stretch is to be heard, whatever is decided, nothing is gained by haste.
        is_short = settings.max_speech_seconds <= spec.turns.longest_snippet_seconds
        is_urgent = not (settings.keep_listening and is_short)
        self.joiner, self._checker = Joiner(spec, self._standing, is_urgent), None
        if self._tally.local is not None and can_check(spec, spec.languages[self._tally.local]):
            self._checker = Checker(spec.turns, self._tally.local)
        if not settings.keep_listening:
            listener.preview_frames = to_frames(spec.turns.preview_seconds)
        self._near_dbov: float = SILENT_DBOV
        self.result = Result("no_speech")
        self._has_news = False
        self.votes = self._rest_samples = 0
        # Positions in the audio.
        self.spoke_at = self._hold_start = self._rest_until = 0
        self._decided_at = 0.0

    @property
    def evidence(self) -> list[Evidence]:
        return self._standing.evidence

    @property
    def most_frames(self) -> int:
        """The length of the next full snippet."""
        full = to_frames(self._turns.snippet_seconds)
        return full if self._is_full else min(full, -(-self._room_samples // FRAME_SAMPLES))

    @property
    def is_finished(self) -> bool:
        """A faint voice has no more votes at the speech limit, but a nearer one may yet come."""
        is_at_limit = self._is_full and self._near_dbov >= self._turns.faint_dbov
        return is_at_limit or self._settings.ends_call(self.result)

    @property
    def is_settled(self) -> bool:
        """The side is named local, as was its latest snippet, so the next needs only a check."""
        is_local = self.result.is_local and self._tally.is_local(self.evidence[-1].vote)
        return self._checker is not None and is_local

    def weigh(self, snippet: Snippet, position: int) -> Voting:
        level_dbov = speech_level_dbov(snippet.frames)
        if snippet.is_preview:
            yield from self._preview(snippet, level_dbov, position)
            return
        is_nearer = self._is_background(self._near_dbov, level_dbov)
        is_resting = not snippet.passed_vad and position < self._rest_until
        is_unwanted = is_resting or (self._is_full and not is_nearer)
        if is_unwanted or self._is_background(level_dbov, self._near_dbov):
            return
        frames = self._repeats.new_in(snippet.frames)
        if len(frames) < to_frames(self._turns.shortest_snippet_seconds):
            if snippet.passed_vad and self.evidence:
                self.spoke_at = position
            return
        audio = np.concatenate([frame.samples for frame in frames])
        audio = audio[: self._limit_samples if is_nearer else self._room_samples]
        unclear: dict[Evidence, Samples] = {}
        places = [[frame.number for frame in frames]]
        if self._checker and snippet.passed_vad and not is_nearer and self.is_settled:
            checked = _evidence(self._tally.local_vote(), audio, level_dbov, places)
            if (yield from self._checker.passes(checked, audio, self.evidence)):
                self._add(checked, position)
                self.decide(position)
                return
            unclear = self._checker.take_unclear()
            audio = np.concatenate([*unclear.values()])
            places = [stretch.frame_numbers for own in unclear for stretch in own.stretches]
            del unclear[checked]
        vote = yield audio
        needed = _SPEECH_PROBABILITY if snippet.passed_vad else _SOUND_PROBABILITY
        if vote.speech_probability < needed:
            self._reject(snippet, vote, position)
            return
        self._standing.evidence = [own for own in self.evidence if own not in unclear]
        self._standing.speech_samples -= sum(own.samples for own in unclear)
        self._add(_evidence(vote, audio, level_dbov, places), position)
        if not self._tally.is_local(vote):
            yield from self.joiner.hear_again(audio, self._is_full)
        self.decide(position)

    def decide(self, position: float) -> None:
        decision, before = self._at(position), self.result
        seconds = self._standing.speech_seconds
        if decision.language:
            after = before.identified_after_seconds if decision.language == before.language else 0
            decision = replace(decision, identified_after_seconds=after or seconds)
        self.result = replace(decision, speech_seconds=seconds)
        self._decided_at, self._has_news = position, True

    def end_hold(self, position: int) -> None:
        """Not in the middle of a turn, which may be the caller's first."""
        if self._decided_at < self._held_until <= position and not self.listener.is_in_turn:
            self.decide(position)

    def take_news(self) -> bool:
        """Whether there has been a vote, or a hold has ended, since this was last asked."""
        has_news, self._has_news = self._has_news, False
        return has_news

    @property
    def _room_samples(self) -> int:
        return self._limit_samples - self._standing.speech_samples

    @property
    def _is_full(self) -> bool:
        least = to_samples(self._turns.shortest_snippet_seconds)
        return bool(self.evidence) and self._room_samples < least

    @property
    def _held_until(self) -> int:
        """A lone faint voice may be a television, so nothing is decided before this position."""
        turns = self._turns
        faintness_db = turns.faint_dbov - self._near_dbov
        if faintness_db <= 0 or not self.evidence:
            return 0
        seconds = min(faintness_db * turns.hold_seconds_per_db, turns.longest_hold_seconds)
        return self._hold_start + to_samples(seconds)

    def _is_background(self, level_dbov: float, near_dbov: float) -> bool:
        return level_dbov < min(near_dbov, self._turns.loud_dbov) - self._turns.background_db

    def _preview(self, snippet: Snippet, level_dbov: float, position: int) -> Voting:
        """The vote counts only if it routes the call beyond doubt. Otherwise it leaves no trace."""
        frames = RepeatFilter().new_in(snippet.frames)
        if (
            self.evidence
            or level_dbov < self._turns.faint_dbov
            or len(frames) < len(snippet.frames)
        ):
            return
        audio = np.concatenate([frame.samples for frame in frames])
        vote, seconds = (yield audio), to_seconds(len(audio))
        ranked = self._tally.ranked([vote], np.array([seconds]))
        is_route = self._settings.ends_call(self._tally.decided(ranked, seconds, is_last=False))
        is_speech = vote.speech_probability >= _SPEECH_PROBABILITY
        if is_speech and is_route and not self._tally.is_in_doubt(ranked, seconds):
            places = [[frame.number for frame in frames]]
            self._add(_evidence(vote, audio, level_dbov, places), position)
            self.decide(position)

    def _reject(self, snippet: Snippet, vote: Vote, position: int) -> None:
        samples = FRAME_SAMPLES * len(snippet.frames)
        # Neither the VAD nor the network is often wrong for this long, so somebody is there.
        is_heard = snippet.passed_vad or vote.speech_probability >= _HEARD_PROBABILITY
        if is_heard and to_seconds(samples) >= self._turns.least_speech_seconds:
            self.spoke_at = position
            if not self.evidence:
                self._standing.ranked = _DISTORTED
                self.decide(position)
        else:
            self._rest_samples = min(self._rest_samples + samples, _LONGEST_REST_SAMPLES)
            self._rest_until = position + self._rest_samples

    def _add(self, new: Evidence, position: int) -> None:
        self._near_dbov = max(self._near_dbov, new.level_dbov)
        kept = [e for e in self.evidence if not self._is_background(e.level_dbov, self._near_dbov)]
        if len(kept) < len(self.evidence):
            self._standing.speech_samples = sum(own.samples for own in kept)
        if not kept:
            self._hold_start = position - new.samples
        self._hold_start += round(new.samples * (1 - self._turns.hold_speech_share))
        self._rest_samples, self.spoke_at = 0, position
        self.votes += 1
        self._standing.speech_samples += new.samples
        self._standing.rank([*kept, new][-_REMEMBERED_VOTES:])

    def _at(self, position: float) -> Result:
        if not self.evidence or position < self._held_until:
            return self._standing.ranked
        standing, is_last = self._standing, position == math.inf or self._is_full
        decision = self._tally.decided(standing.ranked, standing.speech_seconds, is_last)
        # On one channel, a call-taker's many turns would outvote a caller who is hard to name.
        if (
            decision.is_local
            and standing.longest_foreign_seconds >= self._turns.least_local_seconds
        ):
            return replace(standing.ranked, message="some of the speech is in another language")
        return decision
