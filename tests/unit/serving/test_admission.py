"""Bursts: who waits, who goes first, and who is refused."""

import asyncio
import threading
import time
from contextlib import ExitStack, asynccontextmanager

import pytest

from langid.model.scorer import Referral
from serving.server.admission import Admission
from serving.server.limits import Limits, StatusError
from serving.server.metrics import Metrics
from serving.server.workers import Urgency, Workers
from testbed.processes import eventually


class Desk:
    """Workers whose votes take 20 ms and wait until they are let go."""

    def __init__(self, **limits):
        self.order, self.go, self.votes = [], threading.Event(), []
        limits, metrics = Limits(**limits), Metrics("", [])
        self.workers = Workers(self.score, limits, metrics)
        self.admission = Admission(limits, self.workers, metrics)

    def score(self, question):
        self.order.append(question.snippet if isinstance(question, Referral) else question)
        self.go.wait()
        time.sleep(0.02)

    async def ask(self, question, urgency):
        self.votes.append(asyncio.create_task(self.workers.vote(question, urgency)))
        await asyncio.sleep(0)

    @asynccontextmanager
    async def busy(self, question="running"):
        self.go.clear()
        await self.ask(question, Urgency.UNNAMED)
        eventually(lambda: self.order[-1:] == ["running"])
        yield
        self.go.set()
        await asyncio.gather(*self.votes)


def run(scenario, **limits):
    asyncio.run(scenario(desk := Desk(**limits)))
    return desk.order


@pytest.mark.parametrize(("backlog_seconds", "middle"), [(60, "unnamed"), (0, "named")])
def test_first_votes_go_first_and_a_named_call_gives_way_for_only_so_long(backlog_seconds, middle):
    async def scenario(desk):
        async with desk.busy():
            for urgency in reversed(Urgency):
                await desk.ask(urgency.name.lower(), urgency)

    order = run(scenario, backlog_seconds=backlog_seconds)
    assert (order[1], order[2], order[4]) == ("first_vote", middle, "upload")


def test_a_named_call_leaves_the_core_to_a_queue_of_referrals():
    async def scenario(desk):
        async with desk.busy(Referral("running", None)):
            await desk.ask(Referral("queued", None), Urgency.UNNAMED)
            await desk.ask("named", Urgency.NAMED)
            await asyncio.sleep(0.1)
            assert desk.order == ["running"]
            await desk.ask("unnamed", Urgency.UNNAMED)
            eventually(lambda: desk.order == ["running", "unnamed"])

    assert len(run(scenario)) == 4


def test_a_backlog_refuses_new_calls_whatever_max_calls_is_and_uploads_make_none():
    async def scenario(desk):
        desk.go.set()
        await desk.workers.vote("timed", Urgency.FIRST_VOTE)
        async with desk.busy():
            for _ in range(30):
                await desk.ask("upload", Urgency.UPLOAD)
            with desk.admission.ticket():
                for _ in range(30):
                    await desk.ask("live", Urgency.UNNAMED)
            with pytest.raises(StatusError, match="votes are queued"), desk.admission.ticket():
                pass
        with desk.admission.ticket():
            pass

    run(scenario, backlog_seconds=0.5, max_calls=100)


def test_a_question_that_is_withdrawn_is_not_voted_on():
    async def scenario(desk):
        async with desk.busy():
            await desk.ask("withdrawn", Urgency.FIRST_VOTE)
            desk.votes.pop().cancel()
            await asyncio.sleep(0.01)
            await desk.ask("kept", Urgency.UPLOAD)

    assert run(scenario) == ["running", "kept"]


def test_uploads_and_calls_have_their_own_places():
    admission = Desk(max_calls=3).admission
    with ExitStack() as stack:
        for is_upload, kind in ((True, "uploads"), (False, "calls")):
            for _ in range(3):
                stack.enter_context(admission.ticket(is_upload))
            with pytest.raises(StatusError, match=f"3 {kind}"):
                stack.enter_context(admission.ticket(is_upload))
