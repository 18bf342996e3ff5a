"""The owner's routine: renew leases, notice what others wrote, and sweep for runs that have no owner."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from segue import pb
from segue.errors import StoreError
from segue_services.config import Config
from segue_services.core.ids import new_id, now_micros
from segue_services.journal import metrics, rows
from segue_services.journal.endings import Ending
from segue_services.journal.live import LiveRun
from segue_services.journal.purge import prune_events
from segue_services.store import Stores

logger = logging.getLogger(__name__)

LOOK_SECONDS = 0.25  # for cancels and decisions that came through another process
TEXT_BATCH_SECONDS = 0.5
SWEEP_SECONDS = 1
PRUNE_SECONDS = 600
END_SECONDS = 0.5


class Upkeep:
    def __init__(
        self,
        config: Config,
        stores: Stores,
        live: Mapping[str, LiveRun],
        kinds: Collection[int],
        resume: Callable[[str], Awaitable[bool]],
    ) -> None:
        self.owner = new_id("owner")
        self._config, self._db = config, stores.db
        self._live, self._kinds, self._resume = live, kinds, resume
        self.lease_micros = int(config.runs.takeover_seconds * 1e6)
        self._recovery: list[asyncio.Task[None]] = []
        self._sightings: dict[str, int] = {}  # in how many sweeps in a row a run had no owner
        self._dispatch = None
        if config.redis_url:
            from segue_services.journal.dispatch import Dispatch

            self._dispatch = Dispatch(config.redis_url, resume)

    @property
    def recovering(self) -> bool:
        return bool(self._recovery)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        tasks = [_every(LOOK_SECONDS, self._look), _every(TEXT_BATCH_SECONDS, self._store_text)]
        async with AsyncExitStack() as stack:
            if self._dispatch:
                stack.push_async_callback(self._dispatch.close)
            stack.push_async_callback(_end, tasks)
            yield

    def start_recovery(self) -> None:
        if not self._kinds:
            return
        self._recovery = [_every(SWEEP_SECONDS, self._sweep)]
        if self._config.runs.retention_days:
            self._recovery.append(_every(PRUNE_SECONDS, self._prune))
        if self._dispatch:
            self._recovery += [_every(1, partial(self._dispatch.serve, kind)) for kind in self._kinds]

    async def stop_recovery(self) -> None:
        await _end(self._recovery)

    async def release(self, run: LiveRun) -> None:
        """Ends a run's lease, so that the next owner need not wait it out."""
        await self._db.write(partial(rows.release, owner=self.owner, run_id=run.id))
        if self._dispatch:
            await self._dispatch.requeue(run.id, run.header.kind)

    async def _store_text(self) -> None:
        for run in self._live.values():
            run.log.tick()
        metrics.count_live(run.header.status for run in self._live.values())

    async def _look(self) -> None:
        if not (runs := list(self._live.values())):
            return
        soon = now_micros() + self.lease_micros * 3 // 4
        held = await self._db.read(partial(rows.holdings, owner=self.owner, expiring_before=soon))
        due = []
        for run in runs:
            if f"{run.id}.{run.log.epoch}" not in held.epochs:
                run.stop(Ending.lost())
                continue
            if run.id in held.cancelled:
                run.stop(Ending(pb.RUN_STATUS_CANCELLED))
            if run.id in held.expiring:
                due.append(run.id)
        if due:
            await self._db.write(partial(rows.renew, owner=self.owner, run_ids=due, lease=self.lease_micros))
        await self.deliver_decisions([run for run in runs if run.decisions])

    async def deliver_decisions(self, runs: list[LiveRun]) -> None:
        if not (by_id := {run.id: run for run in runs}):
            return
        for run_id, tool_use_id, decision in await self._db.read(partial(rows.decided, run_ids=[*by_id])):
            waiter = by_id[run_id].decisions.get(tool_use_id)
            if waiter and not waiter.done():
                waiter.set_result(pb.Decision.FromString(decision))

    async def _sweep(self) -> None:
        async def hand_on(run_id: str, kind: int, lease_time: int) -> None:
            sightings = self._sightings[run_id]
            if sightings == 1 and lease_time != rows.RELEASED:
                # A stalled store lapses healthy owners' leases too. Once it is back, they get one sweep.
                await self._db.write(lambda _: None)
            elif not (sightings == 2 and self._dispatch and await self._dispatch.requeue(run_id, kind)):
                await self._resume(run_id)  # also when Redis has had its chance

        orphans = await self._db.read(partial(rows.orphans, kinds=[*self._kinds]))
        self._sightings = {orphan.id: self._sightings.get(orphan.id, 0) + 1 for orphan in orphans}
        try:
            async with asyncio.TaskGroup() as group:
                for orphan in orphans:
                    group.create_task(hand_on(*orphan))
        except* StoreError:
            self._sightings.clear()
            raise

    async def _prune(self) -> None:
        before = now_micros() - int((self._config.runs.retention_days or 0) * 86_400e6)
        while await self._db.write(partial(prune_events, before=before)):
            pass


def _every(seconds: float, chore: Callable[[], Awaitable[None]]) -> asyncio.Task[None]:
    async def repeat() -> None:
        while True:
            try:
                await chore()
            except* StoreError as errors:
                logger.warning("%s", errors.exceptions[0])
            except* Exception:
                logger.exception("A routine task failed, and will be tried again.")
            await asyncio.sleep(seconds)

    return asyncio.create_task(repeat())


async def _end(tasks: list[asyncio.Task[None]]) -> None:
    """Cancels again and again, since a Docket worker that is stopping waits on a silent Redis for ever."""
    while running := [task for task in tasks if task.cancel()]:
        await asyncio.wait(running, timeout=END_SECONDS)
