"""Shares providers' health and concurrency limits between replicas. Without Redis each keeps its own."""

import asyncio
import random
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from typing import Any

import orjson
from redis.asyncio import Redis
from redis.exceptions import RedisError

from segue_services.core.ids import new_id
from segue_services.gateway.breaker import Breaker

SYNC_SECONDS = 0.5
POLL_SECONDS = 0.02
LEASE_MILLIS = 10_000  # a dead replica's slots come free after this
REDIS_SECONDS = 1

# Each replica keeps its next call in a queue, so slots go to replicas by turns.
_TAKE = """
local leases, queue, alive, id = KEYS[1], KEYS[2], KEYS[3], ARGV[1]
local time = redis.call('TIME')
local now = time[1] * 1000 + time[2] / 1000
redis.call('ZREMRANGEBYSCORE', leases, 0, now)
for _, gone in ipairs(redis.call('ZRANGEBYSCORE', alive, 0, now)) do
    redis.call('ZREM', queue, gone)
    redis.call('ZREM', alive, gone)
end
redis.call('ZADD', queue, 'NX', now, id)
redis.call('ZADD', alive, now + 1000, id)
if redis.call('ZCARD', leases) + redis.call('ZRANK', queue, id) >= tonumber(ARGV[2]) then return 0 end
redis.call('ZREM', queue, id)
redis.call('ZREM', alive, id)
redis.call('ZADD', leases, now + ARGV[3], id)
return 1
"""
_RENEW = """
local now = redis.call('TIME')[1] * 1000
for i = 2, #ARGV do redis.call('ZADD', KEYS[1], now + ARGV[1], ARGV[i]) end
"""


class Cluster:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._take, self._renew = redis.register_script(_TAKE), redis.register_script(_RENEW)
        self._leases: defaultdict[str, set[str]] = defaultdict(set)
        self._asking: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._reachable = True

    @asynccontextmanager
    async def slot(self, provider: str, limit: int) -> AsyncIterator[None]:
        lease, keys = new_id("slot"), [_key(provider, part) for part in ("leases", "queue", "alive")]
        try:
            async with self._asking[provider]:
                while (
                    self._reachable and await self._try(self._take(keys, [lease, limit, LEASE_MILLIS])) == 0
                ):
                    await asyncio.sleep(POLL_SECONDS * random.uniform(0.5, 1.5))
            self._leases[provider].add(lease)
            yield
        finally:
            self._leases[provider].discard(lease)
            if self._reachable:
                await self._try(self._redis.zrem(keys[0], lease))

    async def keep_in_step(self, breakers: Callable[[], Iterable[tuple[str, Breaker]]]) -> None:
        """Runs for ever. No call waits for Redis to learn a provider's health."""
        while True:
            await self._try(self._sync(dict(breakers())))
            await asyncio.sleep(SYNC_SECONDS)

    async def _sync(self, breakers: dict[str, Breaker]) -> None:
        states = await self._redis.mget([_key(name, "health") for name in breakers] or ["segue:none"])
        for (name, breaker), state in zip(breakers.items(), states, strict=False):
            changed, open_until, last_error = orjson.loads(state) if state else (0, 0, "")
            if changed > breaker.changed:
                breaker.changed, breaker.open_until, breaker.last_error = changed, open_until, last_error
            elif changed < breaker.changed:
                ours = orjson.dumps([breaker.changed, breaker.open_until, breaker.last_error])
                await self._redis.set(_key(name, "health"), ours, ex=86_400)
        for name, leases in list(self._leases.items()):
            if renewed := set(leases):
                await self._renew([_key(name, "leases")], [LEASE_MILLIS, *renewed])
                if ended := renewed - leases:  # the renewal may have overtaken their removal
                    await self._redis.zrem(_key(name, "leases"), *ended)

    async def _try(self, command: Awaitable[Any]) -> Any:
        try:
            async with asyncio.timeout(REDIS_SECONDS):
                result = await command
        except (RedisError, OSError):
            self._reachable = False
            return None
        self._reachable = True
        return result


def _key(provider: str, part: str) -> str:
    return f"segue:provider:{{{provider}}}:{part}"
