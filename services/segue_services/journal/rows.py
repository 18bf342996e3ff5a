"""The SQL by which an owner takes, writes and keeps its runs."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Dialect, Insert, Row, String, bindparam, cast, func, select

from segue import pb
from segue_services.core.ids import now_micros
from segue_services.store import ledger
from segue_services.store.engines import upsert
from segue_services.store.tables.runs import decisions, journal, runs

TITLE_LENGTH = 200
_SUMMARY_FIELDS = ("id", "kind", "conversation_id", "user_id", "status", "phase", "usage", "error")

RELEASED = 0  # the lease of a run that its owner has let go
LIVE = runs.c.finish_time.is_(None)


def summarize(run: pb.Run) -> dict[str, Any]:
    """The columns of `runs` that follow a run's progress."""
    summary = pb.Run(
        input=run.input[:TITLE_LENGTH],
        **{
            field.name: value
            for field, value in run.ListFields()
            if field.name in _SUMMARY_FIELDS or field.name.endswith("_time")
        },
    )
    if summary.error.raw_output:
        summary.error.ClearField("raw_output")
    finish_time = run.finish_time.ToMicroseconds() if run.HasField("finish_time") else None
    return {"status": run.status, "finish_time": finish_time, "summary": summary.SerializeToString()}


def searchable(text: str) -> str:
    return text.casefold().replace("\0", "")


def batch_row(run_id: str, epoch: int, end_position: int, entries: list[pb.Entry]) -> dict[str, Any]:
    batch = pb.Batch(entries=entries).SerializeToString()
    return {"run_id": run_id, "epoch": epoch, "end_position": end_position, "batch": batch}


def append(connection: Connection, batch_rows: list[dict[str, Any]]) -> None:
    if batch_rows:
        connection.execute(_append(connection.dialect), batch_rows)


@cache
def _append(dialect: Dialect) -> Insert:
    return upsert(dialect, journal).on_conflict_do_nothing()


@dataclass(slots=True)
class Commit:
    run_id: str
    epoch: int
    batch_row: dict[str, Any]
    ledger_rows: list[ledger.Row]
    progress: dict[str, Any] | None  # from `summarize`, when the run has moved on


_EPOCHS = (
    select(runs.c.id, runs.c.epoch)
    .where(runs.c.id.in_(bindparam("ids", expanding=True)))
    .order_by(runs.c.id)
    .with_for_update(key_share=True)
)
_MOVE = runs.update().where(runs.c.id == bindparam("run_id"))
_FINISH = _MOVE.values(request_metadata=None)


def commit(connection: Connection, commits: list[Commit]) -> list[bool]:
    """Writes the commits whose epoch still stands, and says which did."""
    epochs = {row[0]: row[1] for row in connection.execute(_EPOCHS, {"ids": [c.run_id for c in commits]})}
    owned = [c for c in commits if epochs.get(c.run_id) == c.epoch]
    append(connection, [c.batch_row for c in owned])
    if booked := [row for c in owned for row in c.ledger_rows]:
        ledger.book(connection, booked)
    moves = [{"run_id": c.run_id, **c.progress} for c in owned if c.progress]
    for statement, finished in (_MOVE, False), (_FINISH, True):
        if changes := [move for move in moves if bool(move["finish_time"]) == finished]:
            connection.execute(statement, changes)
    return [epochs.get(c.run_id) == c.epoch for c in commits]


def book_if_deleted(connection: Connection, run_id: str, owed: list[ledger.Row]) -> bool:
    deleted = not connection.execute(_EPOCHS, {"ids": [run_id]}).first()
    if deleted and owed:
        ledger.book(connection, owed)
    return deleted


def claim(
    connection: Connection, run_id: str, kinds: Collection[int], owner: str, lease: int
) -> Row[*tuple[Any, ...]] | None:
    """Opens a new epoch of a run whose owner has gone quiet, and returns its row."""
    return connection.execute(
        runs.update()
        .where(runs.c.id == run_id, runs.c.kind.in_(kinds), LIVE, runs.c.lease_time < now_micros())
        .values(epoch=runs.c.epoch + 1, owner=owner, lease_time=now_micros() + lease)
        .returning(runs)
    ).first()


def orphans(connection: Connection, kinds: Collection[int]) -> Sequence[Row[*tuple[Any, ...]]]:
    quiet = select(runs.c.id, runs.c.kind, runs.c.lease_time).where(
        LIVE, runs.c.lease_time < now_micros(), runs.c.kind.in_(kinds)
    )
    return connection.execute(quiet).all()


def is_orphan(connection: Connection, run_id: str) -> bool:
    quiet = select(runs.c.id).where(runs.c.id == run_id, LIVE, runs.c.lease_time < now_micros())
    return connection.execute(quiet).first() is not None


def mark_cancelled(connection: Connection, run_id: str) -> None:
    connection.execute(runs.update().where(runs.c.id == run_id, LIVE).values(cancelled=True))


def renew(connection: Connection, owner: str, run_ids: Collection[str], lease: int) -> None:
    mine = runs.update().where(runs.c.id.in_(run_ids), runs.c.owner == owner, runs.c.lease_time != RELEASED)
    connection.execute(mine.values(lease_time=now_micros() + lease))


def release(connection: Connection, owner: str, run_id: str) -> None:
    connection.execute(
        runs.update().where(runs.c.id == run_id, runs.c.owner == owner).values(lease_time=RELEASED)
    )


class Holdings(NamedTuple):
    """An owner's unfinished runs, as the store has them."""

    epochs: set[str]  # each as "id.epoch"
    cancelled: set[str]
    expiring: set[str]


def _listed(word: ColumnElement[str], *where: ColumnElement[bool]) -> ColumnElement[str]:
    return func.aggregate_strings(word, " ").filter(*where)


# One row, since SQLite's driver hands the GIL back and forth for each.
_HOLDINGS = select(
    _listed(runs.c.id + "." + cast(runs.c.epoch, String)),
    _listed(runs.c.id, runs.c.cancelled),
    _listed(runs.c.id, runs.c.lease_time < bindparam("expiring_before")),
).where(runs.c.owner == bindparam("owner"), LIVE)


def holdings(connection: Connection, owner: str, expiring_before: int) -> Holdings:
    lists = connection.execute(_HOLDINGS, {"owner": owner, "expiring_before": expiring_before}).one()
    return Holdings(*(set((words or "").split()) for words in lists))


def decided(connection: Connection, run_ids: Collection[str]) -> Sequence[Row[*tuple[Any, ...]]]:
    return connection.execute(select(decisions).where(decisions.c.run_id.in_(run_ids))).all()
