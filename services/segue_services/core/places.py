"""Shares out something scarce, such as processes, so that no tenant can keep it from the others."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from segue_services.core.caller import current_caller


class Places:
    """A tenant gets a place while it holds fewer than are free: half of them alone, and less in company."""

    def __init__(self, count: int) -> None:
        self._free = count
        self._held: Counter[str] = Counter()
        self._queues: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def take(self, seconds: float | None = None) -> AsyncIterator[None]:
        """Holds one for the caller's tenant. Raises `TimeoutError` after waiting `seconds` for it."""
        tenant = current_caller().tenant
        async with asyncio.timeout(seconds), self._queues[tenant]:
            while self._held[tenant] >= self._free:
                self._freed.clear()
                await self._freed.wait()
        self._held[tenant] += 1
        self._free -= 1
        try:
            yield
        finally:
            self._held[tenant] -= 1
            self._free += 1
            self._freed.set()
