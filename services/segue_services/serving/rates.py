"""Limits the calls that a tenant, and each of its end users, may start in a minute of the clock."""

import asyncio
import time
from collections import Counter
from typing import TYPE_CHECKING

from segue.errors import LimitError
from segue_services.config import Config
from segue_services.core.caller import Caller

if TYPE_CHECKING:
    from redis.asyncio import Redis

WINDOW_SECONDS = 60
REDIS_SECONDS = 0.5
ALONE_SECONDS = 5  # after Redis has failed, so that a silent one does not slow every call


class RateLimits:
    """Replicas share their counts through Redis. While it is down, or after a flush, each has its own."""

    def __init__(self, config: Config, redis: "Redis | None") -> None:
        self._config = config
        self._redis = redis
        self._alone_until = 0.0
        self._window = 0
        self._counts: Counter[str] = Counter()

    async def admit(self, caller: Caller) -> None:
        # The user's limit comes first, so that one user's refused calls do not use up the tenant's.
        if caller.role == "end_user" and (most := self._config.server.end_users.requests_per_minute):
            await self._count(f"{caller.tenant}\n{caller.user}", most, "user")
        if (tenant := self._config.tenants.get(caller.tenant)) and tenant.requests_per_minute:
            await self._count(caller.tenant, tenant.requests_per_minute, "tenant")

    async def _count(self, name: str, most: int, whose: str) -> None:
        window, elapsed = divmod(int(time.time()), WINDOW_SECONDS)
        if window != self._window:
            self._window, self._counts = window, Counter()
        self._counts[name] += 1
        if self._counts[name] > most or await self._count_shared(f"segue:rate:{window}:{name}") > most:
            raise LimitError(
                f"This {whose} may start {most} calls a minute. Try again in {WINDOW_SECONDS - elapsed} s."
            )

    async def _count_shared(self, key: str) -> int:
        if not self._redis or time.time() < self._alone_until:
            return 0
        from redis import RedisError

        batch = self._redis.pipeline()
        batch.incr(key)
        batch.expire(key, 2 * WINDOW_SECONDS)
        try:
            async with asyncio.timeout(REDIS_SECONDS):
                return int((await batch.execute())[0])
        except (RedisError, OSError):
            self._alone_until = time.time() + ALONE_SECONDS
            return 0
