"""What every call shares."""

import copy
from collections.abc import AsyncGenerator
from typing import Any, ClassVar, Self

from google.protobuf.message import Message

from segue import channel, pb
from segue.streams import AsyncRunStream, ErrorHook
from segue.transport import AsyncTransport, R, Transport

LARGEST_PAGE = 1000


class Calls:
    _transport_type: ClassVar[type[Transport]] = AsyncTransport

    def __init__(
        self,
        address: str | None = None,
        *,
        api_key: str | None = None,
        user: str = "",
        tls: channel.Tls | None = None,
        on_error: ErrorHook | None = None,
        retry_seconds: float = 30,
    ) -> None:
        """Address, key and TLS come from the environment when they are not given.

        `user` is whom the key acts for. `on_error` hears of each failed stream, run and tool.
        `retry_seconds` is how long a server may be out of reach before a call gives up.
        """
        tls = tls or channel.Tls.from_environment()
        self._transport = self._transport_type(channel.find_address(address), api_key, tls, retry_seconds)
        self._user, self._on_error = user, on_error

    def as_user(self, user: str) -> Self:
        """A client that acts for `user`, on the same connection."""
        client = copy.copy(self)
        client._user = user
        return client

    async def _call(self, request: Message, reply: type[R], *, retry: bool = True) -> R:
        return await self._transport.call(request, reply, self._user, retry=retry)

    async def _pages(
        self, request: Any, reply: type[R], size: int | None = None, most: int = LARGEST_PAGE
    ) -> AsyncGenerator[R, None]:
        request.page_size = min(size or most, most)
        while True:
            page: Any = await self._call(request, reply)
            yield page
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    async def _list(self, request: Any, reply: type[R], field: str, limit: int | None = None) -> list[Any]:
        """The first `limit` items of `field`, over as many pages as it takes."""
        items: list[Any] = []
        async for page in self._pages(request, reply, limit):
            items += getattr(page, field)
            if limit is not None and len(items) >= limit:
                break
        return items[:limit]

    def _run_stream(
        self, request: pb.RunTaskRequest | pb.RespondRequest | pb.WatchRunRequest, raise_errors: bool
    ) -> AsyncRunStream:
        return AsyncRunStream(self._transport, self._user, self._on_error, request, raise_errors)
