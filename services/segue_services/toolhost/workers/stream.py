"""The workers whose `Connect` streams end at this replica."""

import asyncio
import math
from collections.abc import AsyncGenerator, AsyncIterator

from prometheus_client import Gauge

from segue import pb
from segue.errors import AlreadyExistsError, InvalidRequestError, LimitError
from segue.tools import TOOL_NAME
from segue_services.core.caller import DEFAULT_TENANT, current_caller
from segue_services.core.ids import check_id, new_id, now_micros
from segue_services.core.metrics import labelled
from segue_services.core.schemas.checker import Checker
from segue_services.toolhost.catalog import Catalog
from segue_services.toolhost.workers.pool import Link, WorkerPool, lost

MOST_TOOLS = 1000
MOST_HELLO_BYTES = 1 << 20

_WORKERS = Gauge("segue_tool_workers", "Tool workers connected to this process.", ("tenant",))
_WORKERS.labels(DEFAULT_TENANT)


async def serve_worker(
    requests: AsyncIterator[pb.ConnectRequest], pool: WorkerPool, catalog: Catalog, checker: Checker
) -> AsyncGenerator[pb.ConnectResponse, None]:
    offer = await _accept(await anext(requests, pb.ConnectRequest()), catalog, checker)
    stream = _Stream(offer, pool)
    reader = asyncio.create_task(stream.read(requests))
    try:
        with labelled(_WORKERS, offer.tenant).track_inprogress():
            yield pb.ConnectResponse(ready=True)
            while message := await stream.outbox.get():
                yield message
    finally:
        reader.cancel()
        stream.end()


async def _accept(first: pb.ConnectRequest, catalog: Catalog, checker: Checker) -> pb.WorkerOffer:
    """A bad offer is never a `LimitError`: to a worker, that means a rate limit, and so another try."""
    hello = first.hello
    if not hello.tools:
        raise InvalidRequestError("A worker's first message must be a hello with at least one tool.")
    if len(hello.tools) > MOST_TOOLS or hello.ByteSize() > MOST_HELLO_BYTES:
        raise InvalidRequestError(
            f"A worker may offer {MOST_TOOLS:,} tools in {MOST_HELLO_BYTES:,} bytes, and this one has"
            f" {len(hello.tools):,} in {hello.ByteSize():,}. Share them among several workers."
        )
    check_id("A worker's name", hello.name)
    _check_tools(hello, catalog)
    for tool in hello.tools:
        try:
            await checker.check(tool.parameters_json)
        except (ValueError, LimitError) as error:
            cause = str(error).rstrip(".")
            raise InvalidRequestError(f"Tool {tool.name}: parameters_json is not valid: {cause}.") from None
        await asyncio.sleep(0)  # quick checks add up
    tenant = current_caller().tenant
    return pb.WorkerOffer(id=new_id("worker"), tenant=tenant, hello=hello, connect_micros=now_micros())


def _check_tools(hello: pb.WorkerHello, catalog: Catalog) -> None:
    names = set()
    for tool in hello.tools:
        name = tool.name
        if not TOOL_NAME.fullmatch(name):
            raise InvalidRequestError(f"Tool name {name[:80]!r} must match {TOOL_NAME.pattern}.")
        if name in names:
            raise InvalidRequestError(f"Two of the worker's tools are named {name}. Rename one.")
        if catalog.is_taken(name):
            raise AlreadyExistsError(f"The server keeps the name {name} for a shared tool. Rename yours.")
        if tool.HasField("timeout_seconds") and not 0 < tool.timeout_seconds < math.inf:
            raise InvalidRequestError(f"Tool {name}: timeout_seconds must be a number above 0.")
        names.add(name)
        tool.origin = "worker"
        tool.parameters_json = tool.parameters_json or '{"type":"object","properties":{}}'


class _Stream:
    """One worker's calls under way. `None` in the outbox ends the stream."""

    def __init__(self, offer: pb.WorkerOffer, pool: WorkerPool) -> None:
        self.outbox: asyncio.Queue[pb.ConnectResponse | None] = asyncio.Queue()
        self._pool = pool
        self._link = Link(offer, self._call)
        self._answers: dict[str, asyncio.Future[pb.ToolResult | None]] = {}
        self._draining = False
        pool.add(self._link, here=True)

    async def _call(self, call: pb.WorkerCall) -> pb.ToolResult:
        answer = self._answers[call.id] = asyncio.get_running_loop().create_future()
        self.outbox.put_nowait(pb.ConnectResponse(call=call))
        try:
            return await answer or lost(call.request.name)
        except asyncio.CancelledError:
            self.outbox.put_nowait(pb.ConnectResponse(cancel_id=call.id))
            raise
        finally:
            del self._answers[call.id]
            self._end_if_drained()

    async def read(self, requests: AsyncIterator[pb.ConnectRequest]) -> None:
        try:
            async for message in requests:
                if message.drain:
                    self._drain()
                elif (answer := self._answers.get(message.result.id)) and not answer.done():
                    answer.set_result(message.result.result)
        finally:
            self.end()

    def end(self) -> None:
        self._pool.remove(self._link)
        self.outbox.put_nowait(None)
        for answer in self._answers.values():
            if not answer.done():
                answer.set_result(None)

    def _drain(self) -> None:
        self._draining = True
        self._pool.remove(self._link)
        self.outbox.put_nowait(pb.ConnectResponse(draining=True))
        self._end_if_drained()

    def _end_if_drained(self) -> None:
        if self._draining and not self._answers:
            self.outbox.put_nowait(None)
