"""A run that this process owns. It is the `Recorder` of the run's agents."""

import asyncio
from collections.abc import Callable, Mapping
from functools import partial

from segue import pb
from segue.errors import SegueError
from segue.fold import AGENT_ENDED, RUN_ENDED
from segue_services.core.caller import Caller
from segue_services.journal import rows
from segue_services.journal.books import Books
from segue_services.journal.departure import Departure
from segue_services.journal.endings import Ending
from segue_services.journal.entries import Scribe, interrupted
from segue_services.journal.log import Log
from segue_services.journal.state import RunState
from segue_services.store import Database


class LiveRun:
    def __init__(
        self,
        db: Database,
        caller: Caller,
        metadata: Mapping[str, str],
        state: RunState,
        epoch: int,
        on_release: Callable[[Log, int], None] | None,
    ) -> None:
        self.id = caller.run_id
        self.caller, self.metadata, self.state = caller, metadata, state
        self.log = Log(self.id, epoch, self._write, on_release)
        self.work: asyncio.Future[None] | None = None
        self.ending: Ending | None = None  # set once its work is to stop
        self.decisions: dict[str, asyncio.Future[pb.Decision]] = {}
        self._db = db
        self._books = Books(caller)
        self._admission = asyncio.Lock()
        self._call_ended = asyncio.Event()
        self.departure = Departure(lambda: self.stop(Ending.lost()))

    @property
    def header(self) -> pb.Run:
        """The run so far, without its latest text."""
        return self.state.fold.header

    def assignment(self) -> pb.Assignment:
        """A copy of the brief's assignment, with the metadata that the journal's entries never hold."""
        assignment = pb.Assignment(metadata=self.metadata)
        assignment.MergeFrom(self.state.brief.assignment)
        return assignment

    def record(self, entry: pb.Entry) -> None:
        event = entry.event
        kind = event.WhichOneof("kind")
        if kind == "agent_status" and event.agent_status.status in AGENT_ENDED:
            self._estimate_open_call(event.agent_id)
        self.log.append(entry)
        self.state.add(entry)
        match kind:
            case "model_call":
                self._book(event.agent_id, self.state.meter.open[event.agent_id].estimate(), settled=False)
            case "usage":
                self._book(event.agent_id, event.usage, settled=True)
                self._call_ended.set()
                if self.state.meter.open:
                    self._check_budget()
            case "agent_status" if event.agent_status.status == pb.AGENT_STATUS_ERROR:
                self._cancel_agents(under=f"{event.agent_id}/")
            case "approval_request" | "tool_call" | "tool_result":
                self.enter(self.header.phase)
                self.departure.notice(event)

    def draw(self, agent_id: str, tokens: int) -> None:
        self.state.meter.draw(agent_id, tokens)
        self._check_budget()

    async def commit(self) -> None:
        if not await self.log.commit():
            self.stop(Ending.lost())
            raise asyncio.CancelledError

    async def admit(self, agent_id: str, call: pb.ModelCall) -> None:
        self._estimate_open_call(agent_id)
        meter = self.state.meter
        async with self._admission:
            while meter.open and not meter.has_room(call):
                self._call_ended.clear()
                await self._call_ended.wait()
            if refusal := meter.refusal(call):
                self.fail(refusal)
                raise asyncio.CancelledError
            Scribe(self, agent_id).event(model_call=call)
        await self.commit()

    async def may_start(self, call: pb.ToolCall) -> bool:
        await self.departure.hold_tool()
        return not self.state.in_doubt(call)

    async def decision(self, tool_use_id: str) -> pb.Decision:
        future = self.decisions[tool_use_id] = asyncio.Future[pb.Decision]()
        try:
            return await future
        finally:
            if self.decisions.get(tool_use_id) is future:
                del self.decisions[tool_use_id]

    async def progress(self, agent_id: str) -> pb.Progress:
        progress = self.state.progress(agent_id)
        progress.resumed = self.log.epoch > 1
        return progress

    def enter(self, phase: pb.Phase.ValueType) -> None:
        """Moves to a phase, unless the run is there already or has passed it."""
        status = pb.RUN_STATUS_NEEDS_APPROVAL if self.state.awaiting_approval else pb.RUN_STATUS_RUNNING
        if phase > self.header.phase or status != self.header.status:
            Scribe(self).event(phase=pb.PhaseChange(phase=max(phase, self.header.phase), status=status))

    def open_epoch(self) -> None:
        """Takes back what the last owner sent and did not commit, and books the calls it left open."""
        Scribe(self).event(phase=pb.PhaseChange(phase=self.header.phase, status=self.header.status))
        for agent in self.state.unfinished_agents():
            Scribe(self, agent.id).reset_text(agent.output)
        self.estimate_open_calls()

    def estimate_open_calls(self) -> None:
        for agent_id in list(self.state.meter.open):
            self._estimate_open_call(agent_id)

    def stop(self, ending: Ending) -> None:
        """Stops the work. The first ending counts."""
        if self.ending is None:
            self.ending = ending
            if self.work:
                self.work.cancel()

    def fail(self, error: SegueError) -> None:
        self.stop(Ending.failed(error, self.id))

    def finish(self, ending: Ending) -> None:
        """Writes the last entries: what was under way is closed, then the run."""
        self.estimate_open_calls()
        self._cancel_agents(under="")
        phase = pb.PHASE_ERROR if ending.error else pb.PHASE_DONE
        Scribe(self).event(phase=pb.PhaseChange(phase=phase, status=ending.status, error=ending.error))
        Scribe(self).event(finished=pb.Finished(run=self.state.fold.run))

    def close(self) -> None:
        self.stop(Ending.lost())
        self.log.close()
        del self.departure  # its cycle would keep the run's text until a full garbage collection

    async def settle_if_deleted(self) -> bool:
        """A run that was deleted has no next owner to book its last calls. False when it still exists."""
        self.estimate_open_calls()
        owed = self._books.rows(self.log.position)
        if deleted := await self._db.write(partial(rows.book_if_deleted, run_id=self.id, owed=owed)):
            self._books.committed(self.log.position)
        return deleted

    def _cancel_agents(self, under: str) -> None:
        """Closes the unfinished agents whose ids start so, with their model calls and tool calls."""
        for agent in self.state.unfinished_agents():
            if agent.id.startswith(under):
                scribe = Scribe(self, agent.id)
                for use in agent.tool_uses:
                    if not use.HasField("result"):
                        scribe.event(tool_result=interrupted(use))
                scribe.status(pb.AGENT_STATUS_CANCELLED)

    def _check_budget(self) -> None:
        if overdraft := self.state.meter.overdraft():
            self.fail(overdraft)

    def _estimate_open_call(self, agent_id: str) -> None:
        if live := self.state.meter.open.get(agent_id):
            Scribe(self, agent_id).event(usage=live.estimate())

    def _book(self, agent_id: str, record: pb.UsageRecord, *, settled: bool) -> None:
        agent = self.state.fold.agent(agent_id) or pb.AgentRun()
        self._books.add(self.log.position, record, agent.info, self.state.calls[agent_id], settled)

    async def _write(self, entries: list[pb.Entry], end: int) -> bool:
        # The header may be ahead of these entries, and only `finished` may mark the row as ended.
        moved = entries[-1].event.HasField("finished") or (
            self.header.status not in RUN_ENDED and any(entry.event.HasField("phase") for entry in entries)
        )
        batch = rows.batch_row(self.id, self.log.epoch, end, entries)
        progress = rows.summarize(self.header) if moved else None
        commit = rows.Commit(self.id, self.log.epoch, batch, self._books.rows(end), progress)
        if owned := await self._db.write_together(rows.commit, commit):
            self._books.committed(end)
        else:
            self.stop(Ending.lost())
        return owned
