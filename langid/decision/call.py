"""One call, from audio to its final result. No I/O and no clock: time is counted in samples."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from langid.audio.echo import EchoReference
from langid.audio.frames import BLOCK_FRAMES, Framer
from langid.audio.line import Samples, to_samples, to_seconds
from langid.audio.vad import FRAME_SAMPLES
from langid.decision.channels import joined, judged_channels
from langid.decision.joiner import Voting
from langid.decision.listener import Listener
from langid.decision.result import EndReason, Result
from langid.decision.settings import Settings
from langid.decision.side import Side
from langid.model.scorer import Model, Question, Scorer, Vote

_HEARTBEAT_SAMPLES = to_samples(10)
# Speech that starts right at the wait limit needs this long to be noticed.
_WAIT_GRACE_SECONDS = 0.4


class Call:
    """Give it audio, then take `events` until they run out, and answer each question with a vote.

    It works through the audio in steps that depend on its own state alone, so the way that the
    audio was cut into packets cannot change a result.
    """

    def __init__(
        self,
        model: Model,
        settings: Settings,
        channel_count: int = 1,
        caller_channel: int | None = None,
    ) -> None:
        self._settings = settings
        self._wait_limit = to_samples(settings.max_wait_seconds + _WAIT_GRACE_SECONDS)
        self._snippet_samples = to_samples(model.spec.turns.snippet_seconds)
        self._framers = [Framer() for _ in range(channel_count)]
        self._references = [EchoReference() for _ in range(channel_count)]
        self._open_sides = {
            channel: Side(
                model.spec,
                settings,
                Listener(model, self._references[:channel] + self._references[channel + 1 :]),
            )
            for channel in judged_channels(channel_count, caller_channel)
        }
        self.sides = list(self._open_sides.values())
        self._unheard = np.zeros((channel_count, 0), np.float32)
        self._has_begun = self._hung_up = self.is_over = False
        self._hang_up_reason: EndReason = "hung_up"
        self._hang_up_message = ""
        self._asked: tuple[Question, Voting] | None = None
        # Positions in the audio.
        self._heard_to = self._reported_at = self.first_frame_at = 0

    def receive_audio(self, samples: Samples) -> None:
        """Shape (channels, samples), or (samples,) for one channel."""
        if not self.is_over:
            self._unheard = np.concatenate([self._unheard, np.atleast_2d(samples)], axis=1)

    def hang_up(self, reason: EndReason = "hung_up", message: str = "") -> None:
        """No more audio will come. What has come is still heard. Any other reason is a cut-off."""
        self._hung_up, self._hang_up_reason, self._hang_up_message = True, reason, message

    @property
    def heard_seconds(self) -> float:
        return to_seconds(self._heard_to)

    @property
    def votes(self) -> int:
        return max(side.votes for side in self.sides)

    @property
    def wanted_samples(self) -> int:
        """Nothing will happen until this much more audio has come."""
        return self._block_samples() - int(self._unheard.shape[1])

    def events(self) -> Iterator[Question | Result]:
        """Results, and questions. Call `receive_vote` after a question, before taking the next."""
        while not self.is_over:
            if self._asked:
                yield self._asked[0]
            elif side := next((s for s in self._open_sides.values() if s.listener.snippets), None):
                self._resume(side.weigh(side.listener.snippets.popleft(), self._heard_to), None)
            elif result := self._due_result():
                self.is_over, self._reported_at = result.is_final, self._heard_to
                yield result
            elif self._is_ending:
                self._wind_up()
            elif self._hung_up or self.wanted_samples <= 0:
                self._hear_block()
            else:
                return

    def receive_vote(self, vote: Vote) -> None:
        if self._asked:
            self._resume(self._asked[1], vote)

    def results(self, scorer: Scorer) -> Iterator[Result]:
        """`events`, for a driver that can wait for each vote."""
        for event in self.events():
            if isinstance(event, Result):
                yield event
            else:
                self.receive_vote(scorer(event))

    def cut_short(self, reason: EndReason, message: str) -> Result:
        """The best result so far, as the final one."""
        result = self._result()
        if result.outcome == "no_speech" and (self._asked or self._is_in_turn):
            result = replace(result, outcome="undecided")
        if message:
            result = replace(result, message=message)
        return replace(result, is_final=True, end_reason=reason)

    @property
    def _spoke_at(self) -> int:
        return max(side.spoke_at for side in self.sides)

    @property
    def _is_in_turn(self) -> bool:
        return any(side.listener.is_in_turn for side in self._open_sides.values())

    @property
    def _is_out_of_audio(self) -> bool:
        return self._hung_up and self._unheard.shape[1] < FRAME_SAMPLES

    @property
    def _is_cut_off(self) -> bool:
        return self._hang_up_reason != "hung_up"

    @property
    def _is_ending(self) -> bool:
        # A turn that has just begun may still fill a snippet.
        limit = self._wait_limit + self._is_in_turn * self._snippet_samples
        return self._is_out_of_audio or self._heard_to - self._spoke_at >= limit

    @property
    def _is_heard_out(self) -> bool:
        return all(side.listener.is_idle for side in self._open_sides.values())

    @property
    def _owed_side(self) -> Side | None:
        """A call that is cut off has no time for a referral."""
        sides = () if self._is_cut_off else self._open_sides.values()
        return next((side for side in sides if side.joiner.is_owed_referral), None)

    @property
    def _heartbeat_at(self) -> int:
        return max(self._spoke_at, self._reported_at) + _HEARTBEAT_SAMPLES

    def _wind_up(self) -> None:
        if self._is_heard_out and (owed := self._owed_side):
            self._resume(owed.joiner.vote(is_last=True), None)
        for side in self._open_sides.values():
            side.listener.end_turn()

    def _resume(self, voting: Voting, vote: Vote | None) -> None:
        try:
            self._asked = (next(voting) if vote is None else voting.send(vote)), voting
        except StopIteration:
            self._asked = None
            self._close_finished_sides()

    def _close_finished_sides(self) -> None:
        still_open = {c: side for c, side in self._open_sides.items() if not side.is_finished}
        if len(still_open) < len(self._open_sides):
            # What the other sides are saying could contradict it.
            for side in still_open.values():
                side.listener.end_turn()
        self._open_sides = still_open

    def _due_result(self) -> Result | None:
        for side in self._open_sides.values():
            side.end_hold(self._heard_to)
        if [side for side in self.sides if side.take_news()]:
            self._close_finished_sides()
            result = self._result()
            is_waiting = self._settings.waits_for_every_side and not all(
                s.votes for s in self.sides
            )
            if self._settings.ends_call(result) and not (is_waiting and self._open_sides):
                return replace(result, is_final=True, end_reason="decided")
            if not self._open_sides:
                is_full = not all(self._settings.ends_call(side.result) for side in self.sides)
                reason: EndReason = "speech_limit" if is_full else "decided"
                return replace(result, is_final=True, end_reason=reason)
            return result
        if self._is_ending:
            return self._last_result() if self._is_heard_out and not self._owed_side else None
        # `no_speech` would be wrong in the middle of the first turn.
        is_due = self._heard_to >= self._heartbeat_at and not self._is_in_turn
        return self._result() if is_due else None

    def _last_result(self) -> Result:
        reason: EndReason = "wait_limit"
        message = f"stopped after {self._settings.max_wait_seconds:g} s without speech"
        if self._is_out_of_audio:
            reason, message = self._hang_up_reason, self._hang_up_message
            self._heard_to += self._unheard.shape[1]
        if not self._is_cut_off:
            # No nearer voice has come, so a faint one is the caller's.
            for side in self._open_sides.values():
                side.decide(math.inf)
        return self.cut_short(reason, message)

    def _result(self) -> Result:
        result = joined([side.result for side in self.sides], self._settings.profile.local_language)
        return replace(result, votes=self.votes, audio_seconds=to_seconds(self._heard_to))

    def _block_samples(self) -> int:
        # Large blocks are cheaper, but a vote or a limit must not wait for one to fill.
        due_at = (self._spoke_at + self._wait_limit, self._heartbeat_at)
        frames = min(
            BLOCK_FRAMES,
            *(
                math.ceil((at - self._heard_to) / FRAME_SAMPLES)
                for at in due_at
                if at > self._heard_to
            ),
            *(s.listener.frames_to_next_snippet(s.most_frames) for s in self._open_sides.values()),
        )
        return FRAME_SAMPLES * max(frames, 1)

    def _hear_block(self) -> None:
        count = min(self._block_samples(), self._unheard.shape[1] // FRAME_SAMPLES * FRAME_SAMPLES)
        audio = self._unheard[:, :count]
        if not self._has_begun and not audio[:, 0].any():
            # Skipped to the sample, so that leading silence does not shift the frames.
            count = int(audio.any(axis=0).argmax()) or count
            self.first_frame_at += count
        else:
            self._has_begun = True
            blocks = [framer.block(own) for framer, own in zip(self._framers, audio, strict=True)]
            for reference, block in zip(self._references, blocks, strict=True):
                reference.add(block)
            for channel, side in self._open_sides.items():
                side.listener.hear(blocks[channel], side.most_frames)
        self._unheard = self._unheard[:, count:]
        self._heard_to += count
