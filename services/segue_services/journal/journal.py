"""Starts, resumes, watches and ends runs. Starting a run is resuming a journal that holds only its brief."""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import replace
from functools import partial

from segue import pb
from segue.errors import AlreadyExistsError, InvalidRequestError, SegueError, UnavailableError
from segue_services.config import Config
from segue_services.config.runs import DEFAULT_BUDGET
from segue_services.core import tracing
from segue_services.core.caller import Caller, acting_as, current_caller
from segue_services.core.ids import check_id, new_id, now_micros, timestamp
from segue_services.core.patience import patiently
from segue_services.journal import metrics, reading, rows
from segue_services.journal.admission import Arrival, Gate, by_request, predecessor
from segue_services.journal.cursor import Cursor
from segue_services.journal.endings import Ending
from segue_services.journal.feed import Feed
from segue_services.journal.live import LiveRun
from segue_services.journal.log import Log
from segue_services.journal.relay import RelayedRecorder
from segue_services.journal.state import RunState
from segue_services.journal.tenure import RunLogic, see_through
from segue_services.journal.upkeep import Upkeep
from segue_services.journal.watching import POLL_SECONDS, follow
from segue_services.store import Stores, scope

logger = logging.getLogger(__name__)

RESUMES_AT_ONCE = 16
TOOL_GRACE_SECONDS = 20  # how long a hand-over waits for running tools


class Journal:
    def __init__(self, config: Config, stores: Stores) -> None:
        self.stores, self.db = stores, stores.db
        self.live: dict[str, LiveRun] = {}
        self.logic: dict[int, RunLogic] = {}  # by the kind of run that this process serves
        self.upkeep = Upkeep(config, stores, self.live, self.logic, self.resume)
        self.feed = Feed(stores.redis) if stores.redis else None
        self._gate = Gate(config.limits, self.upkeep.owner, self.upkeep.lease_micros)
        self._budget = DEFAULT_BUDGET.to_proto()
        self._budget.MergeFrom(config.runs.budget.to_proto())
        self._owners: dict[str, asyncio.Task[None]] = {}
        self._relayed: set[RelayedRecorder] = set()
        self._resuming = asyncio.Semaphore(RESUMES_AT_ONCE)
        self._leaving = False

    async def started_by(self, request_id: str, kind: int) -> str | None:
        """The caller's run with this `request_id`, if there is one."""
        if not check_id("request_id", request_id):
            return None
        known = await self.db.look_up(partial(by_request, row=scope.owner() | {"request_id": request_id}))
        if known and known.kind != kind:
            raise AlreadyExistsError("This request_id was used for another kind of request. Use a new one.")
        return known.id if known else None

    async def start(self, run: pb.Run, brief: pb.Brief, request_id: str, metadata: Mapping[str, str]) -> str:
        """Stores and starts a run, and returns its id. A known `request_id` gives the earlier run's."""
        self._refuse_if_leaving()
        if min(brief.budget.max_tokens, brief.budget.max_cost_nanos) < 0:
            raise InvalidRequestError("A budget must not be negative.")
        brief.budget.MergeFromString(self._budget.SerializeToString() + brief.budget.SerializeToString())
        brief.traceparent = tracing.traceparent()
        caller = replace(current_caller(), run_id=new_id("run"))
        now = timestamp(now_micros())
        run.MergeFrom(
            pb.Run(id=caller.run_id, user_id=caller.user, status=pb.RUN_STATUS_RUNNING, start_time=now)
        )
        started = pb.Event(run_id=run.id, cursor="1.2", time=now, started=pb.Started(run=run))
        entries = [pb.Entry(brief=brief), pb.Entry(event=started)]
        arrival = Arrival(caller, run, entries, request_id, dict(metadata))
        # The run goes on when its client leaves, even between the commit and the start.
        return await asyncio.shield(self._admit(arrival))

    async def resume(self, run_id: str) -> bool:
        """Takes over a run whose owner has gone quiet. False when it has ended or is in good hands."""
        if run_id in self.live or self._leaving:
            return False
        owner, lease = self.upkeep.owner, self.upkeep.lease_micros
        async with self._resuming:  # nothing renews a lease between its claim and the end of the replay
            claim = partial(rows.claim, run_id=run_id, kinds=[*self.logic], owner=owner, lease=lease)
            if (row := await self.db.write(claim)) is None:
                return False
            state = await self.db.read(partial(reading.replay, run_id=run_id))
        caller = Caller(row.tenant, row.user_id, row.key_role, row.key_id, run_id)
        run = self._own(
            caller, pb.ToolContext.FromString(row.request_metadata).metadata, state, row.epoch, True
        )
        run.open_epoch()
        if row.cancelled:
            run.stop(Ending(pb.RUN_STATUS_CANCELLED))
        metrics.TAKEOVERS.inc()
        logger.info("Took run %s over, in epoch %d.", run_id, row.epoch)
        return True

    async def cancel(self, run_id: str) -> None:
        """Asks for a run to stop, wherever it is. The caller's right to it is not checked here."""
        await self.db.write(partial(rows.mark_cancelled, run_id=run_id))
        if run := self.live.get(run_id):
            run.stop(Ending(pb.RUN_STATUS_CANCELLED))
        else:
            await self.resume(run_id)

    def watch(self, run_id: str, cursor: str = "") -> AsyncGenerator[pb.Event, None]:
        """The run's events after `cursor`. The caller's right to a run that is live here is not checked."""

        def local_log() -> Log | None:
            if (run := self.live.get(run_id)) and not run.log.closed:
                return run.log
            self._refuse_if_leaving()
            return None

        return follow(self.db, self.feed, run_id, Cursor.parse(cursor), local_log)

    @contextmanager
    def relayed(self) -> Iterator[RelayedRecorder]:
        """A recorder for an agent of another process's run. A hand-over sends that agent back too."""
        self._refuse_if_leaving()
        self._relayed.add(recorder := RelayedRecorder())
        try:
            yield recorder
        finally:
            self._relayed.remove(recorder)

    def start_recovery(self) -> None:
        """From now on, takes over every run whose owner has gone quiet."""
        self.upkeep.start_recovery()

    async def hand_over(self) -> None:
        """Stops intake, and leaves each live run to another process, once its running tools have ended."""
        self._leaving = True
        await self.upkeep.stop_recovery()
        for run in self.live.values():
            run.departure.begin()
        for recorder in self._relayed:
            recorder.departure.begin()
        if self._owners:
            await asyncio.wait(self._owners.values(), timeout=TOOL_GRACE_SECONDS)
        for run in self.live.values():
            run.stop(Ending.lost())
        if self._owners:
            await asyncio.wait(self._owners.values(), timeout=3)
        for task in self._owners.values():
            task.cancel()

    def _refuse_if_leaving(self) -> None:
        if self._leaving:
            raise UnavailableError("This server is shutting down. Try again: unfinished runs go on.")

    async def _admit(self, arrival: Arrival) -> str:
        admission = await self.db.write_together(self._gate.admit, arrival)
        if isinstance(admission, SegueError):
            raise admission
        if admission.run_id == arrival.run.id:
            state = RunState()
            for entry in arrival.entries:
                state.add(entry)
            run = self._own(arrival.caller, arrival.metadata, state, 1, admission.queued)
            run.log.begin_with(arrival.entries)
        return admission.run_id

    def _own(
        self, caller: Caller, metadata: Mapping[str, str], state: RunState, epoch: int, queued: bool
    ) -> LiveRun:
        run = LiveRun(self.db, caller, metadata, state, epoch, self.feed.publish if self.feed else None)
        self.live[run.id] = run
        with acting_as(caller):
            self._owners[run.id] = asyncio.create_task(self._see_through(run, queued))
        if self._leaving:
            run.departure.begin()
        return run

    async def _see_through(self, run: LiveRun, queued: bool) -> None:
        logic = self.logic[run.header.kind]

        async def work() -> None:
            if queued:
                await self._wait_for_turn(run)
            await logic.work(run)

        try:
            await see_through(run, work, logic, self.upkeep, self.feed)
        finally:
            del self.live[run.id], self._owners[run.id]

    async def _wait_for_turn(self, run: LiveRun) -> None:
        while earlier := await patiently(lambda: self.db.read(partial(predecessor, run_id=run.id))):
            if task := self._owners.get(earlier):
                await asyncio.wait([task])
            elif not self.upkeep.recovering and await self.db.read(partial(rows.is_orphan, run_id=earlier)):
                # Nobody will resume it, and a one-off command spends nothing on another's run.
                await self.cancel(earlier)
            else:
                await asyncio.sleep(POLL_SECONDS)


@asynccontextmanager
async def open_journal(config: Config, stores: Stores) -> AsyncIterator[Journal]:
    journal = Journal(config, stores)
    async with AsyncExitStack() as stack:
        if journal.feed:
            stack.push_async_callback(journal.feed.close)
        await stack.enter_async_context(journal.upkeep.running())
        stack.push_async_callback(journal.hand_over)
        yield journal
