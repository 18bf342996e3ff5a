"""Reads a request's body, within the limits."""

import asyncio
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import orjson
from aiohttp import web
from aiohttp.http import HttpProcessingError

from segue.errors import InvalidRequestError
from segue_services.config.limits import Limits
from segue_services.core.nesting import nests_too_deep
from segue_services.serving.sizes import check_json_values, too_many_bytes

T = TypeVar("T")

STALL_SECONDS = 60.0  # how long a client may send nothing, or read nothing
_QUICK_BYTES = 1 << 15
_MISENCODED = "The request's body does not match the encoding that it declares."


async def read_body(request: web.Request, limits: Limits) -> bytes:
    """Stops as soon as the body, as sent or once decompressed, is known to be too large."""
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding not in ("identity", "gzip"):
        raise InvalidRequestError("Send the request uncompressed, or with `content-encoding: gzip`.")
    body = await _receive(request, limits)
    return await asyncio.to_thread(_gunzip, body, limits) if encoding == "gzip" else body


async def _receive(request: web.Request, limits: Limits) -> bytes:
    chunks: list[bytes] = []
    content, size = request.content, 0
    try:
        while max(size, request.content_length or 0) <= limits.request_bytes:
            if content.at_eof():
                return b"".join(chunks)
            async with asyncio.timeout(None if content.is_eof() else STALL_SECONDS):
                chunks.append(await content.readany())
            size += len(chunks[-1])
    except TimeoutError:
        raise InvalidRequestError(f"The request's body stopped for {STALL_SECONDS:g} seconds.") from None
    except (web.RequestPayloadError, HttpProcessingError):
        raise InvalidRequestError(_MISENCODED) from None
    raise too_many_bytes(limits)


def _gunzip(data: bytes, limits: Limits) -> bytes:
    stream = zlib.decompressobj(16 + zlib.MAX_WBITS)
    with suppress(zlib.error):
        body = stream.decompress(data, limits.request_bytes + 1)
        if len(body) > limits.request_bytes:
            raise too_many_bytes(limits)
        if stream.eof and not stream.unused_data:
            return body
    raise InvalidRequestError(_MISENCODED)


def parse_object(data: bytes, limits: Limits) -> dict[str, Any]:
    check_json_values(data, limits)
    too_deep = InvalidRequestError(f"The request nests deeper than {limits.nesting} levels (limits.nesting).")
    try:
        value = orjson.loads(data)
    except orjson.JSONDecodeError as error:
        if "depth" in error.msg:  # the parser has a limit of its own
            raise too_deep from None
        raise InvalidRequestError(f"The request is not JSON: {error}.") from None
    if not isinstance(value, dict):
        raise InvalidRequestError("The request must be a JSON object.")
    if nests_too_deep(data, value, limits.nesting):
        raise too_deep
    return value


async def convert(size: int, function: Callable[..., T], *arguments: Any) -> T:
    """Converts `size` bytes with `function`, in a thread when that would hold up the event loop."""
    return function(*arguments) if size < _QUICK_BYTES else await asyncio.to_thread(function, *arguments)
