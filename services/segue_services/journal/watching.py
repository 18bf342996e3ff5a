"""Follows a run: from memory if it is owned here, else from Redis, and from SQL whenever those fall short."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from functools import partial

from sqlalchemy import Connection

from segue import pb
from segue.errors import InvalidRequestError
from segue_services.journal import reading
from segue_services.journal.cursor import Cursor
from segue_services.journal.feed import Feed
from segue_services.journal.log import Log
from segue_services.store import Database

POLL_SECONDS = 0.1


async def follow(
    db: Database, feed: Feed | None, run_id: str, cursor: Cursor, local_log: Callable[[], Log | None]
) -> AsyncGenerator[pb.Event, None]:
    """The events after `cursor`, up to `finished`. A slow reader holds nothing back."""
    listener = feed and feed.listener(run_id)
    log: Log | None = None
    caught_up = False  # SQL had nothing more
    while True:
        if log and log.closed:  # it may still hold the run's last events
            events, cursor = log.read(cursor) or ([], cursor)
            log = None
        elif (log := log or local_log()) and (found := log.read(cursor)):
            events, cursor = found
            if not events:
                await log.changed()
        elif caught_up and listener and not log and (found := await listener.read(cursor)):
            events, cursor = found
        else:
            if caught_up and (log or not listener):
                await asyncio.sleep(POLL_SECONDS)
            if not (found := await db.read(partial(_read, run_id=run_id, cursor=cursor))):
                return
            caught_up = found[1] == cursor
            events, cursor = found
        for event in events:
            yield event
        if events and events[-1].HasField("finished"):
            return


def _read(connection: Connection, run_id: str, cursor: Cursor) -> tuple[list[pb.Event], Cursor] | None:
    """None when the run ended at or before the cursor."""
    run = reading.find(connection, run_id)
    if cursor.epoch > run.epoch:
        raise InvalidRequestError("The cursor is not from this run. Leave it empty to start over.")
    resumes = cursor != Cursor()
    entries, cursor = reading.page_after(connection, run_id, cursor)
    if run.pruned and resumes and len(entries) > 1:
        raise InvalidRequestError("Retention has removed the events after this cursor. Leave it empty.")
    if not entries and run.finish_time is not None:
        return None
    return [entry.event for entry in entries if entry.HasField("event")], cursor
