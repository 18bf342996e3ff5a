"""Writes replies, and lets go of a client that stops reading."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress

from aiohttp import web
from aiohttp.typedefs import Handler

from segue.errors import SegueError
from segue_services.serving.http import bodies
from segue_services.serving.sizes import TooLargeError

_PIECE_BYTES = 1 << 14  # a transport that holds less than this never makes its writer wait
_HEADERS = {"cache-control": "no-store", "x-content-type-options": "nosniff"}
_STATUSES = {
    "INVALID_ARGUMENT": 400,
    "FAILED_PRECONDITION": 400,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "ALREADY_EXISTS": 409,
    "RESOURCE_EXHAUSTED": 429,
    "UNAVAILABLE": 503,
    "DEADLINE_EXCEEDED": 504,
}


def status_of(error: SegueError) -> int:
    return 413 if isinstance(error, TooLargeError) else _STATUSES.get(error.code, 500)


class Reply:
    """Its status waits for the first write, so an early error can still be an HTTP error."""

    def __init__(self, request: web.Request) -> None:
        self.request = request
        self.response = web.StreamResponse(headers=_HEADERS)

    @property
    def begun(self) -> bool:
        return self.response.prepared

    async def send(
        self, content_type: str, body: bytes, status: int = 200, headers: Mapping[str, str] | None = None
    ) -> None:
        """Sends a whole reply."""
        headers = {**_HEADERS, "content-type": content_type, **(headers or {})}
        if len(body) < _PIECE_BYTES:
            self.response = web.Response(status=status, headers=headers, body=body)
            return
        self.response = web.StreamResponse(status=status, headers=headers)
        self.response.content_length = len(body)
        await self.write(content_type, body)

    async def write(self, content_type: str, data: bytes) -> None:
        """Sends more of a stream."""
        response, transport = self.response, self.request.transport
        if transport is None:
            raise ConnectionResetError
        if not response.prepared:
            response.headers.update({"content-type": content_type, "x-accel-buffering": "no"})
            await response.prepare(self.request)
        if transport.get_write_buffer_size() + len(data) < _PIECE_BYTES:
            await response.write(data)
            return
        try:
            for start in range(0, len(data), _PIECE_BYTES):
                async with asyncio.timeout(bodies.STALL_SECONDS):
                    await response.write(data[start : start + _PIECE_BYTES])
        except TimeoutError:
            transport.abort()
            raise ConnectionResetError from None


def replying(handler: Callable[[Reply], Awaitable[None]]) -> Handler:
    """Makes an aiohttp handler of one that fills in a `Reply`."""

    async def handle(request: web.Request) -> web.StreamResponse:
        reply = Reply(request)
        with suppress(ConnectionError):  # the client has gone, which is no fault
            await handler(reply)
        return reply.response

    return handle
