"""Threads that compute votes. They share one model, and ONNX Runtime frees the GIL as it runs."""

import asyncio
import os
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum, auto
from statistics import median

from grpc import StatusCode

from langid.model.scorer import Check, Question, Referral, Scorer, Vote
from serving.server.limits import Limits, StatusError
from serving.server.metrics import Metrics

# A sixth of a contested core, so that a first vote is hardly slowed by a referral.
_REFERRAL_NICENESS = 7
# Each takes up to 70 MB as it runs.
_MOST_REFERRAL_THREADS = 4
_TIMED_JOBS = 15


class Urgency(IntEnum):
    """Whose question it is, the most urgent first."""

    FIRST_VOTE = auto()
    UNNAMED = auto()
    NAMED = auto()
    UPLOAD = auto()


@dataclass(eq=False)
class _Job:
    question: Question
    urgency: Urgency
    order: tuple[int, float]
    queued_at: float
    running_seconds: float = 0
    vote: Future[Vote] = field(default_factory=Future)

    @property
    def kind(self) -> type:
        return type(self.question) if isinstance(self.question, Referral | Check) else Vote

    def end(self, outcome: Vote | Exception) -> None:
        """Only the first end counts: a hung vote may yet come back."""
        with suppress(InvalidStateError):
            if isinstance(outcome, Exception):
                self.vote.set_exception(outcome)
            else:
                self.vote.set_result(outcome)


@dataclass
class _Pool:
    niceness: int
    next_job: Callable[[], _Job | None]
    thread_count: int
    running: set[_Job] = field(default_factory=set)
    queue: list[_Job] = field(default_factory=list)
    is_stuck: bool = False
    """Every thread is hung."""

    def head(self) -> _Job | None:
        return min(self.queue, key=lambda job: job.order, default=None)


class Workers:
    """A call has one question here at a time, so the queues are no deeper than there are calls.

    Waiting in a queue never fails a call. Referrals are slow, so they have their own threads.
    """

    def __init__(self, scorer: Scorer, limits: Limits, metrics: Metrics) -> None:
        self._scorer, self._limits, self._metrics = scorer, limits, metrics
        self._changed = threading.Condition()
        self._costs_seconds = defaultdict[type, deque[float]](lambda: deque(maxlen=_TIMED_JOBS))
        referees = min(limits.workers, _MOST_REFERRAL_THREADS)
        self._first = _Pool(0, self._next_first_job, limits.workers)
        self._second = _Pool(_REFERRAL_NICENESS, lambda: self._second.head(), referees)
        for pool in (self._first, self._second):
            for _ in range(pool.thread_count):
                # Daemons, so that a hung one cannot keep the process from exiting.
                threading.Thread(target=self._work, args=[pool], name="vote", daemon=True).start()
        metrics.workers.set(limits.workers)
        metrics.queue_depth.set_function(lambda: len(self._first.queue))
        metrics.referral_queue_depth.set_function(lambda: len(self._second.queue))
        metrics.backlog.set_function(self.backlog_seconds)
        metrics.max_speaking.set_function(self._max_speaking)

    @property
    def is_stuck(self) -> bool:
        return self._first.is_stuck

    async def vote(self, question: Question, urgency: Urgency) -> Vote:
        now, is_named = time.monotonic(), urgency == Urgency.NAMED
        # A named caller may yet switch language, so gives way to the unnamed for only so long.
        order = urgency - is_named, now + is_named * self._limits.backlog_seconds
        job = _Job(question, urgency, order, now)
        pool = self._second if job.kind is Referral else self._first
        self._metrics.referrals.inc(pool is self._second)
        with self._changed:
            pool.queue.append(job)
            self._changed.notify_all()
        try:
            return await asyncio.wrap_future(job.vote)
        except Exception:
            self._metrics.vote_failures.inc()
            raise
        finally:
            with self._changed:
                if job in pool.queue:
                    pool.queue.remove(job)
                    self._changed.notify_all()

    def backlog_seconds(self) -> float:
        """How long the workers need for the live calls' queued questions, at recent costs."""
        with self._changed:
            costs_seconds = {kind: median(own) for kind, own in self._costs_seconds.items()}
            jobs = [*self._first.queue, *self._second.queue]
        live = (job for job in jobs if job.urgency != Urgency.UPLOAD)
        return sum(costs_seconds.get(job.kind, 0) for job in live) / self._limits.workers

    def check(self, tick_seconds: float) -> bool:
        """Fails the calls that hung threads hold. False while one is hung.

        It counts ticks and not the clock, so a process that was paused does not seem hung.
        """
        deadline_seconds, is_healthy = self._limits.vote_seconds, True
        with self._changed:
            for pool in (self._first, self._second):
                is_giving_way = pool is self._second and self._first.running
                for job in pool.running:
                    job.running_seconds += 0 if is_giving_way else tick_seconds
                hung = [job for job in pool.running if job.running_seconds > deadline_seconds]
                pool.is_stuck = len(hung) == pool.thread_count
                for job in (*hung, *(pool.queue if pool.is_stuck else ())):
                    message = f"no vote within {deadline_seconds:g} s; send the call again"
                    job.end(StatusError(StatusCode.UNAVAILABLE, message))
                is_healthy &= not hung
        return is_healthy

    def _max_speaking(self) -> int:
        """A speaking caller needs about a vote a second."""
        with self._changed:
            seconds = median(self._costs_seconds.get(Vote) or [0])
        most = self._limits.max_calls
        return min(round(self._limits.workers / seconds), most) if seconds else most

    def _next_first_job(self) -> _Job | None:
        """What can wait leaves the core to a queue of more urgent referrals."""
        job, referral = self._first.head(), self._second.head()
        if job and referral and job.urgency >= Urgency.NAMED and referral.order < job.order:
            return None
        return job

    def _work(self, pool: _Pool) -> None:
        # On Linux each thread has a niceness of its own.
        os.nice(pool.niceness)
        # A referral's thread spends much of its time giving way, which is no part of its cost.
        clock = time.thread_time if pool.niceness else time.monotonic
        while True:
            with self._changed:
                while not (job := pool.next_job()):
                    self._changed.wait()
                pool.queue.remove(job)
                self._changed.notify_all()
                if job.vote.done() or not job.vote.set_running_or_notify_cancel():
                    continue
                pool.running.add(job)
            if pool is self._first:
                self._metrics.queue_wait.observe(time.monotonic() - job.queued_at)
            began = clock()
            outcome: Vote | Exception
            try:
                outcome = self._scorer(job.question)
            except BaseException as error:  # No error may end the thread.
                outcome = RuntimeError(repr(error))
            seconds = clock() - began
            self._metrics.busy.inc(seconds)
            with self._changed:
                pool.running.remove(job)
                self._costs_seconds[job.kind].append(seconds)
            job.end(outcome)
