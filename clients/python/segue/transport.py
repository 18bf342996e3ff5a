"""Carries requests to a server, and tries again when it is out of reach.

All client logic is written once, as coroutines over a `Transport`. Those of `BlockingTransport` block
instead of suspending, so `finish` can run that same logic with no event loop and no thread.
"""

import asyncio
import random
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Awaitable, Generator, Iterator
from functools import cache, cached_property
from typing import Any, TypeVar

import grpc
from google.protobuf.descriptor import Descriptor
from google.protobuf.message import Message

from segue import channel
from segue.errors import ConfigError, SegueError, StoreError, UnavailableError

FIRST_CONTACT_SECONDS = 2  # a server that has never answered is more likely absent than restarting
FIRST_PAUSE, LONGEST_PAUSE = 0.05, 1.0

T = TypeVar("T")
R = TypeVar("R", bound=Message)


class Transport(ABC):
    def __init__(
        self, address: str, api_key: str | None, tls: channel.Tls | None, retry_seconds: float
    ) -> None:
        self.address, self.tls, self.retry_seconds = address, tls, retry_seconds
        self.answered = self.closed = False
        self._api_key = api_key

    @property
    def api_key(self) -> str:
        """Looked for until it is found, since a server that is starting has yet to write it."""
        self._api_key = self._api_key or channel.find_api_key(None, self.address)
        return self._api_key.strip()

    async def call(self, request: Message, reply: type[R], user: str, *, retry: bool = True) -> R:
        """Makes the unary call that takes `request`."""
        backoff = Backoff(self)
        while True:
            try:
                response: R = await self._reply(self._start("unary_unary", request, reply, user))
            except grpc.RpcError as failure:
                await backoff.wait_or_raise(failure, retry=retry)
            else:
                self.answered = True
                return response

    def open(self, request: Message, reply: type[R], user: str) -> tuple[Any, AsyncIterable[R]]:
        """Starts the streaming call that takes `request`. Gives the call, to cancel, and its replies."""
        call = self._start("unary_stream", request, reply, user)
        return call, self._replies(call)

    def _start(self, shape: str, request: Message, reply: type[Message], user: str) -> Any:
        if self.closed:
            raise ConfigError("This client is closed. Use it inside its `with` block.")
        method = getattr(self._channel, shape)(
            _path(request.DESCRIPTOR), type(request).SerializeToString, reply.FromString
        )
        return method(request, metadata=channel.headers(self.api_key, user))

    async def close(self) -> None:
        self.closed = True
        if "_channel" in vars(self):
            await self._reply(self._channel.close())

    @cached_property
    @abstractmethod
    def _channel(self) -> Any: ...

    @abstractmethod
    async def _reply(self, call: Any) -> Any: ...

    @abstractmethod
    def _replies(self, call: Any) -> AsyncIterable[Any]: ...

    @abstractmethod
    async def sleep(self, seconds: float) -> None: ...


class AsyncTransport(Transport):
    _loop: asyncio.AbstractEventLoop | None = None

    def _start(self, shape: str, request: Message, reply: type[Message], user: str) -> Any:
        self._loop = self._loop or asyncio.get_running_loop()
        if self._loop is not asyncio.get_running_loop():
            raise ConfigError("An AsyncClient belongs to one event loop. Make it inside each `asyncio.run`.")
        return super()._start(shape, request, reply, user)

    @cached_property
    def _channel(self) -> grpc.aio.Channel:
        return channel.open_channel(self.address, self.tls)

    async def _reply(self, call: Awaitable[T]) -> T:
        return await call

    def _replies(self, call: AsyncIterable[T]) -> AsyncIterable[T]:
        return call

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)


class BlockingTransport(Transport):
    @cached_property
    def _channel(self) -> grpc.Channel:
        return channel.open_blocking_channel(self.address, self.tls)

    async def _reply(self, call: T) -> T:
        return call

    async def _replies(self, call: Iterator[T]) -> AsyncIterator[T]:
        for reply in call:
            yield reply

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


class Backoff:
    """The pauses between the attempts of one call."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._failing_since: float | None = None
        self._pause = FIRST_PAUSE

    async def wait_or_raise(self, failure: grpc.RpcError | SegueError, *, retry: bool = True) -> None:
        """Pauses if another attempt may work, and otherwise raises the typed error."""
        transport, now = self._transport, time.monotonic()
        error = (
            failure if isinstance(failure, SegueError) else channel.decode_error(failure, transport.address)
        )
        self._failing_since = self._failing_since or now
        patience = transport.retry_seconds
        if not transport.answered:
            patience = min(patience, FIRST_CONTACT_SECONDS)
        passing = isinstance(error, UnavailableError | StoreError)
        if not (retry and passing) or now - self._failing_since >= patience:
            raise error from None
        await transport.sleep(self._pause * random.uniform(0.5, 1))
        self._pause = min(2 * self._pause, LONGEST_PAUSE)


def finish(step: Awaitable[T]) -> T:
    """Runs client logic over a `BlockingTransport` to its end."""
    try:
        next(step.__await__())
    except StopIteration as stop:
        result: T = stop.value
        return result
    raise TypeError("The blocking client cannot await. Give it a plain function, or use AsyncClient.")


def iterate(items: AsyncGenerator[T, None]) -> Generator[T, None, None]:
    """`finish`, for each item of a generator."""
    try:
        while True:
            yield finish(anext(items))
    except StopAsyncIteration:
        return
    finally:
        finish(items.aclose())


@cache
def _path(request: Descriptor) -> str:
    """Each request type belongs to one RPC, of the service in the same file."""
    (service,) = request.file.services_by_name.values()
    return f"/{service.full_name}/{request.name.removesuffix('Request')}"
