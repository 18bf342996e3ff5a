"""Removes runs with their conversation, and old events by the retention setting."""

from sqlalchemy import Connection, select, text

from segue import pb
from segue_services.core.ids import now_micros
from segue_services.journal import reading, rows
from segue_services.journal.cursor import Cursor
from segue_services.journal.feed import unlink
from segue_services.store import Stores
from segue_services.store.scope import owned
from segue_services.store.tables.documents import documents
from segue_services.store.tables.runs import journal, ledger, runs


async def purge_conversation(stores: Stores, conversation_id: str) -> int:
    """Deletes the caller's runs and documents of a conversation. An owner cannot write to a deleted run."""

    def delete(connection: Connection) -> list[str]:
        connection.execute(
            documents.delete().where(owned(documents), documents.c.conversation_id == conversation_id)
        )
        gone = runs.delete().where(owned(runs), runs.c.conversation_id == conversation_id)
        found = connection.execute(gone.returning(runs.c.id, runs.c.finish_time, runs.c.lease_time)).all()
        # An owner settles its own open calls. For a run that has none, their estimates stand.
        orphans = [run.id for run in found if run.finish_time is None and run.lease_time < now_micros()]
        connection.execute(
            ledger.update().where(ledger.c.run_id.in_(orphans), ~ledger.c.settled).values(settled=True)
        )
        return [run.id for run in found]

    run_ids = await stores.db.write(delete)
    if stores.redis and run_ids:
        await unlink(stores.redis, run_ids)
    return len(run_ids)


def prune_events(connection: Connection, before: int) -> bool:
    """Cuts some runs that ended before a time down to their final state. False when none were left."""
    old = select(runs.c.id).where(runs.c.finish_time < before, text("NOT pruned")).limit(100)
    run_ids = connection.execute(old.with_for_update(skip_locked=True)).scalars().all()
    for run_id in run_ids:
        finished = reading.finished_event(connection, run_id)
        epoch, end = Cursor.parse(finished.cursor)
        # A `started` that holds the whole run keeps the promise that events fold to the stored run.
        started = pb.Event(
            run_id=run_id,
            cursor=f"{epoch}.{end - 1}",
            time=finished.time,
            started=pb.Started(run=finished.finished.run),
        )
        batch = rows.batch_row(run_id, epoch, end, [pb.Entry(event=started), pb.Entry(event=finished)])
        connection.execute(journal.delete().where(journal.c.run_id == run_id))
        connection.execute(journal.insert(), batch)
    connection.execute(runs.update().where(runs.c.id.in_(run_ids)).values(pruned=True))
    return bool(run_ids)
