"""Reads stored runs, for callers and for resumes."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, Row, bindparam, func, select, tuple_

from segue import pb
from segue.errors import NotFoundError
from segue_services.core.ids import check_id
from segue_services.core.paging import how_many_fit
from segue_services.journal.cursor import Cursor
from segue_services.journal.state import RunState
from segue_services.store.scope import owned, visible
from segue_services.store.tables.runs import journal, runs

_BATCHES_A_PAGE = 64
_BYTES_A_PAGE = 256 << 10  # a watcher that has stalled holds its page
_BATCHES = (
    select(journal.c.epoch, journal.c.end_position, journal.c.batch)
    .where(
        journal.c.run_id == bindparam("run_id"),
        tuple_(journal.c.epoch, journal.c.end_position) > tuple_(bindparam("epoch"), bindparam("position")),
    )
    .order_by(journal.c.epoch, journal.c.end_position)
    .limit(bindparam("most"))
)
_SIZES = _BATCHES.with_only_columns(func.length(journal.c.batch))
_LAST_BATCH = (
    select(journal.c.batch)
    .where(journal.c.run_id == bindparam("run_id"))
    .order_by(journal.c.epoch.desc(), journal.c.end_position.desc())
    .limit(1)
)


def find(connection: Connection, run_id: str) -> Row[*tuple[Any, ...]]:
    """The row of a run that the caller may see."""
    columns = select(runs.c.id, runs.c.epoch, runs.c.finish_time, runs.c.lease_time, runs.c.pruned)
    row = connection.execute(columns.where(runs.c.id == check_id("run_id", run_id), visible(runs))).first()
    if row is None:
        raise NotFoundError(f"There is no run {run_id!r}. It may have been deleted with its conversation.")
    return row


def page_after(connection: Connection, run_id: str, cursor: Cursor) -> tuple[list[pb.Entry], Cursor]:
    """Some of the entries after `cursor`, and the cursor after them."""
    entries: list[pb.Entry] = []
    after = {"run_id": run_id, **cursor._asdict()}
    if not (sizes := connection.scalars(_SIZES, after | {"most": _BATCHES_A_PAGE}).all()):
        return entries, cursor
    most = how_many_fit(sizes, _BYTES_A_PAGE)
    for epoch, end, batch in connection.execute(_BATCHES, after | {"most": most}).all():
        stored = pb.Batch.FromString(batch).entries
        unseen = end - cursor.position if epoch == cursor.epoch else len(stored)
        entries += stored[-unseen:]
        cursor = Cursor(epoch, end)
    return entries, cursor


def replay(connection: Connection, run_id: str) -> RunState:
    state = RunState()
    for entry in _entries(connection, run_id):
        state.replay(entry)
    return state


def stored_run(connection: Connection, run_id: str) -> pb.Run:
    """The caller's run, as far as it is committed."""
    if find(connection, run_id).finish_time is None:
        return replay(connection, run_id).fold.run
    return finished_event(connection, run_id).finished.run


def finished_event(connection: Connection, run_id: str) -> pb.Event:
    batch = connection.execute(_LAST_BATCH, {"run_id": run_id}).scalar()
    if batch is None:
        raise NotFoundError(f"The run {run_id!r} was deleted with its conversation.")
    return pb.Batch.FromString(batch).entries[-1].event


def earlier_teams(connection: Connection, conversation_id: str, most: int) -> list[pb.Run]:
    """The last finished team runs of one of the caller's conversations, oldest first."""
    latest = (
        select(runs.c.id)
        .where(owned(runs), runs.c.conversation_id == conversation_id, runs.c.kind == pb.RUN_KIND_TEAM)
        .where(runs.c.finish_time.is_not(None))
        .order_by(runs.c.number.desc())
        .limit(most)
    )
    run_ids = connection.execute(latest).scalars().all()
    return [finished_event(connection, run_id).finished.run for run_id in reversed(run_ids)]


def _entries(connection: Connection, run_id: str) -> Iterator[pb.Entry]:
    entries, cursor = page_after(connection, run_id, Cursor())
    while entries:
        yield from entries
        entries, cursor = page_after(connection, run_id, cursor)
