"""RunService."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from functools import partial

from sqlalchemy import Connection, select

from segue import pb
from segue.errors import AlreadyExistsError, NotFoundError, PermissionDeniedError, UnavailableError
from segue_services.config import Config
from segue_services.core.caller import current_caller
from segue_services.core.ids import check_id, now_micros
from segue_services.core.paging import cut_page, page_key, page_size
from segue_services.journal import Journal, reading, rows
from segue_services.runs.usage import UsageReports
from segue_services.store import Stores
from segue_services.store.engines import upsert
from segue_services.store.scope import of_tenant, visible
from segue_services.store.tables.runs import decisions, runs

_UNFINISHED = {pb.RUN_STATUS_RUNNING, pb.RUN_STATUS_NEEDS_APPROVAL}


class Runs(UsageReports):
    def __init__(self, config: Config, stores: Stores, journal: Journal) -> None:
        super().__init__(stores.db)
        self._journal = journal
        self._takeover_seconds = config.runs.takeover_seconds

    async def get_run(self, request: pb.GetRunRequest) -> pb.GetRunResponse:
        return pb.GetRunResponse(run=await self._run(request.run_id))

    async def list_runs(self, request: pb.ListRunsRequest) -> pb.ListRunsResponse:
        size = page_size(request.page_size)
        query = select(runs.c.number, runs.c.summary).where(visible(runs))
        if before := page_key(request.page_token, int):
            query = query.where(runs.c.number < before[0])
        if request.conversation_id:
            query = query.where(
                runs.c.conversation_id == check_id("conversation_id", request.conversation_id)
            )
        if statuses := set(request.statuses):
            query = query.where(runs.c.status.in_(statuses.intersection(pb.RunStatus.values())))
            if statuses <= _UNFINISHED:
                # As a subquery, so that SQLite reads the index of live runs, not the tenant's history.
                live = select(runs.c.number).where(of_tenant(runs), rows.LIVE).correlate(None)
                query = query.where(runs.c.number.in_(live))
        if request.kind:
            query = query.where(runs.c.kind == request.kind)
        if request.query:
            words = rows.searchable(request.query[: rows.TITLE_LENGTH + 1])
            query = query.where(runs.c.title.contains(words, autoescape=True))
        # The sum hides the order from SQLite, which would walk the tenant's runs to find one conversation's.
        order = runs.c.number + 0 if request.conversation_id else runs.c.number
        query = query.order_by(order.desc()).limit(size + 1)
        found = await self._db.read(lambda connection: connection.execute(query).all())
        page, token = cut_page(found, size, lambda row: [row.number])
        return pb.ListRunsResponse(
            runs=[pb.Run.FromString(row.summary) for row in page], next_page_token=token
        )

    async def watch_run(self, request: pb.WatchRunRequest) -> AsyncGenerator[pb.WatchRunResponse, None]:
        await self._has_ended(request.run_id)
        async with aclosing(self._journal.watch(request.run_id, request.cursor)) as events:
            async for event in events:
                yield pb.WatchRunResponse(event=event)

    async def cancel_run(self, request: pb.CancelRunRequest) -> pb.CancelRunResponse:
        if not await self._has_ended(request.run_id):
            await self._journal.cancel(request.run_id)
            give_up, pause = time.monotonic() + 2 * self._takeover_seconds + 5, 0.005
            while not await self._has_ended(request.run_id):
                if time.monotonic() > give_up:
                    raise UnavailableError(
                        "The run is marked as cancelled, and ends when its service is back."
                    )
                await asyncio.sleep(pause := min(pause * 2, 0.1))
                if await self._db.read(partial(rows.is_orphan, run_id=request.run_id)):
                    await self._journal.resume(request.run_id)
        return pb.CancelRunResponse(run=await self._run(request.run_id))

    async def resume_run(self, request: pb.ResumeRunRequest) -> pb.ResumeRunResponse:
        # A lease that runs out without being renewed was a dead owner's.
        find = partial(reading.find, run_id=request.run_id)
        lease_time = (row := await self._db.read(find)).lease_time
        while row.finish_time is None and row.lease_time == lease_time and row.id not in self._journal.live:
            if lease_time < now_micros():
                return pb.ResumeRunResponse(resumed=await self._journal.resume(row.id))
            await asyncio.sleep(0.1)
            row = await self._db.read(find)
        return pb.ResumeRunResponse(resumed=False)

    async def approve_tool(self, request: pb.ApproveToolRequest) -> pb.ApproveToolResponse:
        run = await self._run(request.run_id)
        uses = (use for agent in run.agents for use in agent.tool_uses)
        use = next((use for use in uses if use.id == request.tool_use_id and use.approval), None)
        if use is None:
            raise NotFoundError(f"No call {request.tool_use_id[:80]!r} of this run has asked for approval.")
        if current_caller().role == "end_user" and use.approver != pb.APPROVER_USER:
            raise PermissionDeniedError("Staff decide on this call.")
        wanted = pb.APPROVAL_ALLOWED if request.allow else pb.APPROVAL_DENIED

        def decide(connection: Connection) -> pb.Approval.ValueType:
            key = {"run_id": run.id, "tool_use_id": use.id}
            decision = pb.Decision(approval=wanted, reason=request.reason).SerializeToString()
            insert = upsert(connection.dialect, decisions).values(**key, decision=decision)
            connection.execute(insert.on_conflict_do_nothing())
            stored = connection.execute(select(decisions.c.decision).filter_by(**key)).scalar_one()
            return pb.Decision.FromString(stored).approval

        if (await self._db.write(decide) if use.approval == pb.APPROVAL_PENDING else use.approval) != wanted:
            raise AlreadyExistsError(f"This call was already {'denied' if request.allow else 'allowed'}.")
        if live := self._journal.live.get(run.id):
            await self._journal.upkeep.deliver_decisions([live])
        return pb.ApproveToolResponse()

    async def _run(self, run_id: str) -> pb.Run:
        return await self._db.read(partial(reading.stored_run, run_id=run_id))

    async def _has_ended(self, run_id: str) -> bool:
        """Raises unless the caller may see the run."""
        return (await self._db.look_up(partial(reading.find, run_id=run_id))).finish_time is not None


@asynccontextmanager
async def open_runs(config: Config, stores: Stores, journal: Journal) -> AsyncIterator[Runs]:
    yield Runs(config, stores, journal)
