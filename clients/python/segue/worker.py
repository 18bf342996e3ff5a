"""Serves tools from the user's own process. A worker dials out, so it needs no open port."""

import asyncio
import logging
import os
import random
import socket
from collections.abc import AsyncIterator, Iterable, Mapping
from functools import partial
from typing import Any, Self

import grpc
from opentelemetry import trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from segue import channel, errors, pb
from segue.tools import Tool, as_tool, within_size
from segue.v1.toolhost_pb2_grpc import ToolHostServiceStub

LONGEST_PAUSE = 1.0  # between attempts to connect; ToolHost waits longer than this for a lost worker
_FINAL = (
    errors.UnauthenticatedError,
    errors.PermissionDeniedError,
    errors.InvalidRequestError,
    errors.AlreadyExistsError,
    errors.ConfigError,
)

log = logging.getLogger(__name__)
_tracer = trace.get_tracer("segue")


class Worker:
    """Offers `tools` to its key's tenant, and reconnects by itself.

    `await worker.serve()` runs until `drain()`. `async with worker:` serves in the background:
    it waits until the tools can be called, and drains on the way out.
    """

    def __init__(
        self,
        tools: Iterable[Tool[..., Any]],
        address: str | None = None,
        *,
        api_key: str | None = None,
        tls: channel.Tls | None = None,
        name: str | None = None,
    ) -> None:
        tools = list(map(as_tool, tools))
        name = name or f"{socket.gethostname()}-{os.getpid()}"
        self._tools = {tool.name: tool for tool in tools}
        self._hello = pb.WorkerHello(name=name, tools=[tool.definition for tool in tools])
        self._address = channel.find_address(address)
        self._api_key = api_key
        self._tls = tls or channel.Tls.from_environment()
        self._streams: set[_Stream] = set()
        self._ready = asyncio.Event()
        self._draining = False

    async def serve(self) -> None:
        """Raises when trying again cannot help, as with a wrong key or a name that is taken."""
        async with channel.open_channel(self._address, self._tls) as connection:
            try:
                await self._keep_connected(ToolHostServiceStub(connection))
                await asyncio.gather(*(stream.task for stream in self._streams), return_exceptions=True)
            finally:
                for stream in self._streams:
                    stream.task.cancel()

    def drain(self) -> None:
        """Takes no new calls. `serve` returns once those under way have ended."""
        self._draining = True
        for stream in self._streams:
            stream.drain()

    async def __aenter__(self) -> Self:
        self._serving = asyncio.create_task(self.serve())
        ready = asyncio.create_task(self._ready.wait())
        try:
            await asyncio.wait([self._serving, ready], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            self._serving.cancel()
            raise
        finally:
            ready.cancel()
        if self._serving.done():
            self._serving.result()
        return self

    async def __aexit__(self, *_: object) -> None:
        self.drain()
        await self._serving

    async def _keep_connected(self, stub: Any) -> None:
        failures = 0
        while not self._draining:
            # Looked up each time, since a server on this machine writes its key when it first starts.
            headers = channel.headers(channel.find_api_key(self._api_key, self._address))
            stream = _Stream(self._tools, self._hello, partial(stub.Connect, metadata=headers))
            self._streams = {stream} | {old for old in self._streams if not old.task.done()}
            await asyncio.wait([stream.ready, stream.task], return_when=asyncio.FIRST_COMPLETED)
            if stream.ready.done():
                log.info("Serving %s to %s.", ", ".join(self._tools), self._address)
                self._ready.set()
                failures = 0
                await asyncio.wait([stream.retired, stream.task], return_when=asyncio.FIRST_COMPLETED)
            elif stream.failure:
                error = channel.decode_error(stream.failure, self._address)
                if isinstance(error, _FINAL):
                    raise error
                if failures % 60 == 1:  # a single failure is usual when a server restarts
                    log.warning("%s Trying again.", error)
                failures += 1
            await asyncio.sleep(min(0.05 * (failures + 1), LONGEST_PAUSE) * random.uniform(0.5, 1))


class _Stream:
    """One `Connect` stream and its calls. A retired one finishes them while the next takes new ones."""

    def __init__(self, tools: Mapping[str, Tool[..., Any]], hello: pb.WorkerHello, connect: Any) -> None:
        self.ready: asyncio.Future[None] = asyncio.Future()
        self.retired: asyncio.Future[None] = asyncio.Future()
        self.failure: grpc.aio.AioRpcError | None = None
        self.task = asyncio.create_task(self._run(connect))
        self._tools = tools
        self._calls: dict[str, asyncio.Task[None]] = {}
        self._outbox: asyncio.Queue[pb.ConnectRequest | None] = asyncio.Queue()
        self._outbox.put_nowait(pb.ConnectRequest(hello=hello))

    def drain(self) -> None:
        if self.ready.done():
            self._outbox.put_nowait(pb.ConnectRequest(drain=True))
        else:
            self.task.cancel()

    async def _run(self, connect: Any) -> None:
        responses = connect(self._requests())
        try:
            async for message in responses:
                self._receive(message)
        except grpc.aio.AioRpcError as failure:
            self.failure = failure
        finally:
            responses.cancel()
            self._outbox.put_nowait(None)  # or gRPC's task that reads it would wait forever
            for call in self._calls.values():
                call.cancel()

    async def _requests(self) -> AsyncIterator[pb.ConnectRequest]:
        while request := await self._outbox.get():
            yield request

    def _receive(self, message: pb.ConnectResponse) -> None:
        match message.WhichOneof("kind"):
            case "call":
                self._calls[message.call.id] = asyncio.create_task(self._serve(message.call))
            case "cancel_id" if call := self._calls.pop(message.cancel_id, None):
                call.cancel()
            case "ready":
                self.ready.set_result(None)
            case "draining" if not self.retired.done():
                self.retired.set_result(None)

    async def _serve(self, call: pb.WorkerCall) -> None:
        name = call.request.name
        parent = TraceContextTextMapPropagator().extract({"traceparent": call.traceparent})
        with _tracer.start_as_current_span(f"serve_tool {name}", parent, trace.SpanKind.SERVER):
            result = within_size(name, await self._tools[name].run(call.request), call.max_result_bytes)
        self._calls.pop(call.id, None)
        self._outbox.put_nowait(pb.ConnectRequest(result=pb.WorkerResult(id=call.id, result=result)))
