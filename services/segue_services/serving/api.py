"""The services' methods as every transport calls them: with access, errors, metrics and traces around."""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from google.protobuf.message import Message
from opentelemetry.trace import SpanKind
from prometheus_client import Counter, Gauge, Histogram

from segue import errors
from segue_services.core.caller import Caller, acting_as
from segue_services.core.tracing import span
from segue_services.serving import end_users
from segue_services.serving.auth import Authenticator, Headers
from segue_services.serving.permissions import ROLES
from segue_services.serving.rates import RateLimits
from segue_services.serving.rpcs import Rpc

log = logging.getLogger(__name__)

_CALLS = Counter("segue_rpcs", "Finished calls, by gRPC status.", ("service", "method", "code"))
_SECONDS = Histogram(
    "segue_rpc_duration_seconds",
    "How long calls that are no streams take.",
    ("service",),
    buckets=(0.002, 0.01, 0.05, 0.25, 1, 5, 30),
)
_STREAMS = Gauge("segue_open_streams", "Streaming calls under way.", ("service", "method"))


@dataclass(eq=False, slots=True)
class _Stream:
    """An open stream, which the server can end with an error of its choice."""

    key_id: str
    deadline: asyncio.Timeout
    error: errors.SegueError | None = None


class Api:
    def __init__(
        self,
        handlers: Mapping[Rpc, Callable[[Any], Any]],
        authenticator: Authenticator,
        rates: RateLimits,
    ) -> None:
        self.methods = {rpc.path: Method(self, rpc, handler) for rpc, handler in handlers.items()}
        self.unready = ""  # why this process should get no traffic, if it should not
        self.authenticate = authenticator.identify
        self.is_peer = authenticator.is_peer
        self.streams: set[_Stream] = set()
        self._rates = rates

    async def admit(self, rpc: Rpc, caller: Caller, request: Any) -> None:
        """Checks a call from outside. One from another service was checked where it came in."""
        if not (roles := ROLES[rpc.name]):
            raise errors.PermissionDeniedError(f"{rpc.name} is internal: only segue's services may call it.")
        if caller.role not in roles:
            raise errors.PermissionDeniedError(
                f"The role {caller.role} may not do this. Roles that may: {', '.join(sorted(roles))}."
            )
        if rpc.name != "CancelRun":  # whoever is over a limit can still stop spending
            await self._rates.admit(caller)
        if caller.role == "end_user":
            end_users.check_request(request)

    def end_streams(self, error: errors.SegueError, key_id: str | None = None) -> None:
        """Ends the open streams of one key, or all of them."""
        for stream in self.streams:
            if key_id in (None, stream.key_id) and not stream.error:
                stream.error = error
                stream.deadline.reschedule(0)


class Method:
    """One RPC. Calling it gives an awaitable, or for a stream an async generator to run in one task.

    Either raises only `SegueError`.
    """

    def __init__(self, api: Api, rpc: Rpc, handler: Callable[[Any], Any]) -> None:
        self.rpc = rpc
        self._api = api
        self.handler = handler
        self._attributes = {
            "rpc.system": "grpc",
            "rpc.service": rpc.path.split("/")[1],
            "rpc.method": rpc.name,
        }
        self._seconds = _SECONDS.labels(rpc.service)
        # Series that start at zero let `increase()` see their first call, and alerts their first fault.
        self._calls = {
            code: _CALLS.labels(rpc.service, rpc.name, code) for code in ("OK", "INTERNAL", "UNAVAILABLE")
        }

    def __call__(self, request: Any, headers: Headers) -> Any:
        return (self._stream if self.rpc.server_streams else self._unary)(request, headers)

    async def turn_away_strangers(self, headers: Headers) -> None:
        """Checks the key ahead of the call, for a transport that has yet to read the request."""
        try:
            await self._api.authenticate(headers)
        except errors.SegueError as error:
            self._count(error.code)
            raise

    async def _unary(self, request: Message, headers: Headers) -> Message:
        started = perf_counter()
        async with self._call(request, headers) as (_, screened):
            try:
                response: Message = await self.handler(request)
            finally:
                self._seconds.observe(perf_counter() - started)
            return end_users.view(response) if screened else response

    async def _stream(self, request: Any, headers: Headers) -> AsyncGenerator[Message, None]:
        async with (
            self._call(request, headers) as (caller, screened),
            self._open_stream(caller),
            aclosing(self.handler(request)) as frames,
        ):
            async for frame in frames:
                if not screened or (frame := end_users.view_frame(frame)):
                    yield frame

    @asynccontextmanager
    async def _call(self, request: Any, headers: Headers) -> AsyncIterator[tuple[Caller, bool]]:
        """Runs a block as the caller. Gives the caller, and whether replies go straight to an end user."""
        api, code, screened = self._api, "CANCELLED", False
        try:
            caller = await api.authenticate(headers)
            parent = headers.get("traceparent", "")
            with acting_as(caller), span(self.rpc.path[1:], self._attributes, parent, SpanKind.SERVER):
                if not api.is_peer(headers):
                    screened = caller.role == "end_user"
                    await api.admit(self.rpc, caller, request)
                yield caller, screened
            code = "OK"
        except errors.SegueError as error:
            code = error.code
            if screened:
                raise errors.from_detail(end_users.view_failure(error.detail)) from None
            raise
        except Exception as error:
            code = "INTERNAL"
            log.exception("%s failed.", self.rpc.name)
            # The exception's text may quote a prompt or a key.
            raise errors.SegueError(
                f"{self.rpc.name} hit a fault in segue ({type(error).__name__}). The server's log has more."
            ) from error
        finally:
            self._count(code)

    def _count(self, code: str) -> None:
        (self._calls.get(code) or _CALLS.labels(self.rpc.service, self.rpc.name, code)).inc()

    @asynccontextmanager
    async def _open_stream(self, caller: Caller) -> AsyncIterator[None]:
        stream = _Stream(caller.key_id, asyncio.timeout(None))
        try:
            async with stream.deadline:
                self._api.streams.add(stream)
                with _STREAMS.labels(self.rpc.service, self.rpc.name).track_inprogress():
                    yield
        except TimeoutError as error:
            raise stream.error or error from None
        finally:
            self._api.streams.discard(stream)
