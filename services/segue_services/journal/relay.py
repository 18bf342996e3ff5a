"""Carries the `Recorder` over the two-way `Work` stream, for an agent that runs apart from its owner."""

import asyncio
import itertools
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from typing import Any

from segue import pb
from segue.errors import UnavailableError
from segue.fold import AGENT_ENDED
from segue_services.core.contracts import Recorder
from segue_services.core.patience import patiently
from segue_services.journal.departure import Departure
from segue_services.journal.entries import Scribe

BUNDLE_BYTES = 1 << 20
Work = Callable[[AsyncIterator[pb.WorkRequest]], AsyncGenerator[pb.WorkResponse, None]]


async def run_remotely(work: Work, assignment: pb.Assignment, recorder: Recorder) -> None:
    """The owner's side. When the runner is lost, another goes on from the agent's progress."""

    async def attempt() -> None:
        requests: asyncio.Queue[pb.WorkRequest | None] = asyncio.Queue()
        requests.put_nowait(pb.WorkRequest(assignment=assignment))
        answering: list[asyncio.Task[None]] = []
        began = False

        async def answer(response: pb.WorkResponse) -> None:
            requests.put_nowait(pb.WorkRequest(answer=await _answer(recorder, response)))

        def take(response: pb.WorkResponse) -> None:
            if response.HasField("entry"):
                recorder.record(response.entry)
            elif response.HasField("question"):
                answering.append(asyncio.create_task(answer(response)))
            if response.drawn_tokens:
                recorder.draw(response.agent_id, response.drawn_tokens)

        try:
            async with aclosing(work(_drain(requests))) as responses:
                async for first in responses:
                    for response in first, *first.following:
                        began = began or response.HasField("entry")
                        take(response)
            if (await recorder.progress(assignment.agent_id)).agent.status not in AGENT_ENDED:
                raise UnavailableError("The AgentRunner stopped before its agent did.")
        except UnavailableError as error:
            if began:
                failover = pb.Failover(cause="runner_lost", message=str(error))
                Scribe(recorder, assignment.agent_id).event(failover=failover)
            raise
        finally:
            requests.put_nowait(None)
            for task in answering:
                task.cancel()

    await patiently(attempt)


async def _answer(recorder: Recorder, response: pb.WorkResponse) -> pb.Answer:
    question, answer = response.question, pb.Answer(id=response.question.id)
    match question.WhichOneof("kind"):
        case "commit":
            await recorder.commit()
        case "admit":
            await recorder.admit(response.agent_id, question.admit)
        case "may_start":
            answer.may_start = await recorder.may_start(question.may_start)
        case "decision":
            answer.decision.CopyFrom(await recorder.decision(question.decision))
        case "progress":
            answer.progress.CopyFrom(await recorder.progress(response.agent_id))
    return answer


class RelayedRecorder:
    """The runner's side: a `Recorder` whose owner is at the other end of the stream."""

    def __init__(self) -> None:
        self._responses: asyncio.Queue[pb.WorkResponse | None] = asyncio.Queue()
        self._answers: dict[int, asyncio.Future[pb.Answer]] = {}
        self._ids = itertools.count(1)
        self.departure = Departure(lambda: self._responses.put_nowait(None))

    async def serve(
        self,
        requests: AsyncIterator[pb.WorkRequest],
        run_agent: Callable[[pb.Assignment, Recorder], Awaitable[None]],
    ) -> AsyncGenerator[pb.WorkResponse, None]:
        """Runs the stream's assignment, until it ends or the stream does."""
        requests = aiter(requests)
        assignment = (await anext(requests, pb.WorkRequest())).assignment
        agent = asyncio.ensure_future(run_agent(assignment, self))
        listener = asyncio.create_task(self._listen(requests))
        for task in agent, listener:
            task.add_done_callback(lambda _: self._responses.put_nowait(None))
        try:
            async for response in _bundled(self._responses):
                yield response
            if agent.done():
                agent.result()
        finally:
            agent.cancel()
            listener.cancel()

    def record(self, entry: pb.Entry) -> None:
        self._responses.put_nowait(pb.WorkResponse(entry=entry))
        self.departure.notice(entry.event)

    def draw(self, agent_id: str, tokens: int) -> None:
        self._responses.put_nowait(pb.WorkResponse(agent_id=agent_id, drawn_tokens=tokens))

    async def commit(self) -> None:
        await self._ask(commit=True)

    async def admit(self, agent_id: str, call: pb.ModelCall) -> None:
        await self._ask(agent_id, admit=call)

    async def may_start(self, call: pb.ToolCall) -> bool:
        await self.departure.hold_tool()
        return (await self._ask(may_start=call)).may_start

    async def decision(self, tool_use_id: str) -> pb.Decision:
        return (await self._ask(decision=tool_use_id)).decision

    async def progress(self, agent_id: str) -> pb.Progress:
        return (await self._ask(agent_id, progress=True)).progress

    async def _ask(self, agent_id: str = "", **case: Any) -> pb.Answer:
        question = pb.Question(id=next(self._ids), **case)
        answer = self._answers[question.id] = asyncio.Future[pb.Answer]()
        self._responses.put_nowait(pb.WorkResponse(agent_id=agent_id, question=question))
        return await answer

    async def _listen(self, requests: AsyncIterator[pb.WorkRequest]) -> None:
        async for request in requests:
            if not (waiter := self._answers.pop(request.answer.id)).done():
                waiter.set_result(request.answer)


async def _drain(queue: asyncio.Queue[pb.WorkRequest | None]) -> AsyncIterator[pb.WorkRequest]:
    while (item := await queue.get()) is not None:
        yield item


async def _bundled(queue: asyncio.Queue[pb.WorkResponse | None]) -> AsyncIterator[pb.WorkResponse]:
    """Sends those that wait together as one message, up to the first None."""
    while (first := await queue.get()) is not None:
        size = first.ByteSize()
        while size < BUNDLE_BYTES and not queue.empty():
            if (response := queue.get_nowait()) is None:
                yield first
                return
            first.following.append(response)
            size += response.ByteSize()
        yield first
