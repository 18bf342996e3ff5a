"""Spreads ownerless runs over the replicas, through Docket. The claim in SQL decides who owns one."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from datetime import timedelta

from docket import Docket, Worker
from redis import RedisError

from segue import pb

logger = logging.getLogger(__name__)

_AWAY = (RedisError, OSError)  # OSError includes a timeout

OFFER_SECONDS = 1
OFFERS_AT_ONCE = 16  # each takes a connection, and Docket's pool refuses the 101st


class Dispatch:
    """One docket for each kind of run, since a process takes only the kinds that it serves."""

    def __init__(self, redis_url: str, resume: Callable[[str], Awaitable[bool]]) -> None:
        async def take_over(run_id: str) -> None:
            await resume(run_id)

        self._url, self._take_over = redis_url, take_over
        self._dockets: dict[int, Docket] = {}
        self._stack = AsyncExitStack()
        self._opening = asyncio.Lock()
        self._offering = asyncio.Semaphore(OFFERS_AT_ONCE)

    async def requeue(self, run_id: str, kind: int) -> bool:
        """Offers a run to the replicas. False when Redis did not take it in time."""
        try:
            async with asyncio.timeout(OFFER_SECONDS), self._offering:
                await (await self._docket(kind)).add(self._take_over, key=run_id)(run_id)
        except _AWAY as error:
            logger.debug("Run %s is left to the sweep: %r", run_id, error)
            return False
        return True

    async def serve(self, kind: int) -> None:
        """Takes runs of one kind until cancelled. The worker rides out Redis's outages by itself."""
        docket, second = await self._docket(kind), timedelta(seconds=1)
        async with Worker(docket, redelivery_timeout=4 * second, reconnection_delay=second) as worker:
            await worker.run_forever()

    async def close(self) -> None:
        with suppress(*_AWAY):
            await self._stack.aclose()

    async def _docket(self, kind: int) -> Docket:
        async with self._opening:
            if kind not in self._dockets:
                name = pb.RunKind.DESCRIPTOR.values_by_number[kind].name.lower()
                docket = Docket(name=f"segue:{name}", url=self._url, execution_ttl=timedelta(0))
                docket.register(self._take_over)
                self._dockets[kind] = await self._stack.enter_async_context(docket)
            return self._dockets[kind]
