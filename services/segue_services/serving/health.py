"""Liveness, readiness and the state of the stores.

An outage of Postgres takes a process out of service, and does not restart it. One of Redis is only reported,
since runs go on without it.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from grpc_health.v1 import health
from grpc_health.v1.health_pb2 import HealthCheckResponse
from prometheus_client import Gauge

from segue_services.serving.api import Api
from segue_services.store import Database, Stores

if TYPE_CHECKING:
    from redis.asyncio import Redis

log = logging.getLogger(__name__)

CHECK_SECONDS = 1
PATIENCE_SECONDS = 2

_STORE_UP = Gauge("segue_store_up", "Whether this process can use a store.", ("store",))


class Health:
    """`liveness` is always SERVING. The empty name, `readiness` and each service's name tell readiness."""

    def __init__(self, api: Api) -> None:
        self.servicer = health.aio.HealthServicer()
        self._api = api
        self._names = {"", "readiness", *(path.split("/")[1] for path in api.methods)}
        self._faults: dict[str, str] = {}

    async def report(self, subject: str, fault: str) -> None:
        """Notes what is wrong with `subject`, or with an empty `fault` that nothing is."""
        if fault != self._faults.get(subject, ""):
            log.log(logging.INFO if subject == "process" else logging.WARNING, fault or f"{subject} is back.")
        self._faults[subject] = fault
        self._api.unready = " ".join(text for name, text in self._faults.items() if text and name != "Redis")
        await self._set("liveness", True)
        for name in self._names:
            await self._set(name, not self._api.unready)

    async def follow(self, stores: Stores) -> None:
        """Checks the stores that are servers, until it is cancelled."""
        async with asyncio.TaskGroup() as checks:
            if not stores.db.is_sqlite:
                checks.create_task(self._follow("Postgres", partial(_check_postgres, stores.db)))
            if stores.redis:
                checks.create_task(self._follow("Redis", partial(_check_redis, stores.redis)))

    async def _follow(self, store: str, check: Callable[[], Awaitable[None]]) -> None:
        while True:
            # A slow check is awaited to its end: a new one each second would use up the store's threads.
            answer = asyncio.ensure_future(check())
            try:
                if not (await asyncio.wait([answer], timeout=PATIENCE_SECONDS))[0]:
                    await self._report_store(store, False)
                await answer
                await self._report_store(store, True)
            except Exception:
                await self._report_store(store, False)
            finally:
                answer.cancel()
            await asyncio.sleep(CHECK_SECONDS)

    async def _report_store(self, store: str, works: bool) -> None:
        _STORE_UP.labels(store.lower()).set(works)
        await self._set(store.lower(), works)
        await self.report(store, "" if works else f"{store} fails or does not answer.")

    async def _set(self, name: str, serving: bool) -> None:
        await self.servicer.set(
            name, HealthCheckResponse.SERVING if serving else HealthCheckResponse.NOT_SERVING
        )


async def _check_postgres(db: Database) -> None:
    await db.read(lambda sql: sql.exec_driver_sql("SELECT 1").all())


async def _check_redis(redis: "Redis") -> None:
    """A write, since a Redis that is full or has become a replica still answers a ping."""
    async with asyncio.timeout(PATIENCE_SECONDS):
        await redis.set("segue:check", "", ex=60)
