"""Carries messages between ToolHost replicas, on Redis channels.

Redis cuts a subscriber off, with all that it had yet to read, once 32 MiB wait for it. So a large message
waits in a key, and the channel carries only that key's name.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

from redis.asyncio import Redis
from redis.asyncio.client import PubSub
from redis.exceptions import RedisError

from segue import pb
from segue_services.core.ids import new_id

AWAY = (RedisError, OSError)  # OSError includes a timeout
SILENCE_SECONDS = 5  # after which a connection counts as dead
RETRY_SECONDS = 0.1
PATIENCE_SECONDS = 15  # how long a message waits for Redis, or its receiver, to come back
INLINE_BYTES = 8192

_PARCEL = b"segue:parcel:"  # no serialized message starts like this


class Channels:
    def __init__(self, redis: Redis) -> None:
        self.replica = new_id("replica")
        self._redis = redis
        # Channels are common to all of a server's databases, so the name holds this one's number.
        self._everyone = f"segue:{redis.connection_pool.connection_kwargs.get('db', 0)}:tools"

    async def send(self, to: str, message: pb.ReplicaMessage) -> int | None:
        """How many replicas got it, or None when that is unknown. An empty `to` means all."""
        message.replica = self.replica
        data, batch = message.SerializeToString(), self._redis.pipeline(transaction=False)
        if len(data) > INLINE_BYTES:
            # A repeat, or the next roster, takes the same key.
            key = _PARCEL + f"{self.replica}:{message.call.id or message.result.id}".encode()
            batch.set(key, data, ex=PATIENCE_SECONDS)
            data = key
        batch.publish(self._everyone + to, data)
        with suppress(*AWAY):
            async with asyncio.timeout(SILENCE_SECONDS):
                return int((await batch.execute())[-1])
        return None

    async def insist(self, to: str, message: pb.ReplicaMessage) -> None:
        """Sends until it arrives or patience ends. It may arrive twice."""
        with suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE_SECONDS):
                while not await self.send(to, message):
                    await asyncio.sleep(RETRY_SECONDS)

    @asynccontextmanager
    async def subscribed(self) -> AsyncIterator[Callable[[], Awaitable[pb.ReplicaMessage]]]:
        """Gives a function that waits for the next message. A failure or a silence raises one of `AWAY`."""
        async with self._redis.pubsub(ignore_subscribe_messages=True) as subscription:
            async with asyncio.timeout(SILENCE_SECONDS):
                await subscription.subscribe(self._everyone, self._everyone + self.replica)
            yield partial(self._next, subscription)

    async def _next(self, subscription: PubSub) -> pb.ReplicaMessage:
        async with asyncio.timeout(SILENCE_SECONDS):
            while True:
                if (item := await subscription.get_message(timeout=None)) and (
                    data := await self._open(item)
                ):
                    return pb.ReplicaMessage.FromString(data)

    async def _open(self, item: dict[str, Any]) -> Any:
        if not item["data"].startswith(_PARCEL):
            return item["data"]
        shared = item["channel"].decode() == self._everyone
        return await (self._redis.get if shared else self._redis.getdel)(item["data"])
