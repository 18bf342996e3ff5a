"""Runs SQL off the event loop, and groups concurrent writes into one commit."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from contextvars import copy_context
from dataclasses import dataclass
from typing import Any, TypeVar

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError, OperationalError

from segue.errors import StoreError
from segue_services.config import Config
from segue_services.store.engines import READERS, create_engine_for
from segue_services.store.migrations import migrate

T = TypeVar("T")
Item = TypeVar("Item")

GATHER_SECONDS = 0.004
OUTAGE_SECONDS = 15  # how long a call waits for Postgres to come back


@dataclass(slots=True)
class _Write:
    work: Callable[[Connection, list[Any]], Sequence[Any]]
    item: Any
    done: asyncio.Future[Any]


class Database:
    """Work is a plain function of a connection. It may be run again after a fault, so keep it idempotent."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.is_sqlite = engine.dialect.name == "sqlite"
        self._readers = ThreadPoolExecutor(READERS, "segue-read")
        self._writer = ThreadPoolExecutor(1, "segue-write")
        self._waiting: list[_Write] = []
        self._pump: asyncio.Task[None] | None = None

    async def read(self, work: Callable[[Connection], T]) -> T:
        """Runs `work` outside any transaction, as the current caller."""
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._readers, copy_context().run, self._connected, work)

    async def look_up(self, work: Callable[[Connection], T]) -> T:
        """A read of a few rows by an index. SQLite answers that sooner than a thread can be woken."""
        return self._connected(work) if self.is_sqlite else await self.read(work)

    async def write(self, work: Callable[[Connection], T]) -> T:
        """Runs `work` as the current caller, and returns once committed. If it raises, it wrote nothing."""
        context = copy_context()
        return await self.write_together(lambda connection, _: [context.run(work, connection)], None)

    async def write_together(self, work: Callable[[Connection, list[Item]], Sequence[T]], item: Item) -> T:
        """Like `write`, but the items that wait for the same `work` reach it as one list, with no caller.

        `work` returns a result for each item. Hot paths use this to share their statements.
        """
        write = _Write(work, item, asyncio.get_running_loop().create_future())
        self._waiting.append(write)
        self._pump = self._pump or asyncio.create_task(self._commit_waiting())
        result: T = await write.done
        return result

    async def close(self) -> None:
        if self._pump:
            await self._pump
        self._readers.shutdown()
        self._writer.shutdown()
        self.engine.dispose()

    async def _commit_waiting(self) -> None:
        while self._waiting:
            group, self._waiting = self._waiting, []
            outcomes = await asyncio.get_running_loop().run_in_executor(self._writer, self._commit, group)
            for write, outcome in outcomes:
                if write.done.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    write.done.set_exception(outcome)
                else:
                    write.done.set_result(outcome)
            if len(group) > 1:  # under load, a larger group costs much less for each write
                await asyncio.sleep(GATHER_SECONDS)
        self._pump = None

    def _commit(self, group: list[_Write]) -> list[tuple[_Write, Any]]:
        try:
            return self._connected(lambda connection: self._transact(connection, group))
        except Exception as error:
            if len(group) == 1 or _is_outage(error.__cause__):
                return [(write, error) for write in group]
            # One write spoilt the group, so each gets a transaction of its own.
            return [outcome for write in group for outcome in self._commit([write])]

    def _transact(self, connection: Connection, group: list[_Write]) -> list[tuple[_Write, Any]]:
        by_work: dict[Any, list[_Write]] = {}
        for write in group:
            by_work.setdefault(write.work, []).append(write)
        outcomes: list[tuple[_Write, Any]] = []
        # Connections are in autocommit, for reads. The pool rolls back a transaction that is left open.
        connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else "BEGIN")
        for work, writes in by_work.items():
            outcomes += zip(writes, work(connection, [write.item for write in writes]), strict=True)
        connection.commit()
        return outcomes

    def _connected(self, work: Callable[[Connection], T]) -> T:
        give_up = time.monotonic() + OUTAGE_SECONDS
        while True:
            try:
                with self.engine.connect() as connection:
                    return work(connection)
            except DBAPIError as error:
                if not self._may_pass(error) or time.monotonic() > give_up:
                    raise store_error(self.engine, error) from error
                time.sleep(0.2)

    def _may_pass(self, error: DBAPIError) -> bool:
        if self.is_sqlite:  # it waits for locks by itself, except to turn WAL on while connecting
            return error.statement is None and getattr(error.orig, "sqlite_errorname", "") == "SQLITE_BUSY"
        return _is_outage(error)


def _is_outage(error: BaseException | None) -> bool:
    if isinstance(error, OperationalError):  # class 54 is a statement past a limit, such as a key's size
        return not str(getattr(error.orig, "sqlstate", "")).startswith("54")
    return getattr(error, "connection_invalidated", False)


def store_error(engine: Engine, error: DBAPIError) -> StoreError:
    # Later lines of a driver's message can quote the row.
    cause = str(error.orig).partition("\n")[0]
    return StoreError(f"The {engine.dialect.name} database failed: {cause}. Check it, then try again.")


@asynccontextmanager
async def open_database(config: Config) -> AsyncIterator[Database]:
    db = Database(create_engine_for(config))
    try:
        await db.read(migrate)
        yield db
    finally:
        await db.close()
