"""Real Postgres and Redis servers, and each database opened in this process."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TypeVar

import pytest
from sqlalchemy import BigInteger, Connection, String, cast, literal, select, true

from benchmarks.report import Skipped
from benchmarks.rig import Rig
from segue import pb
from segue_services.config import Config
from segue_services.core.caller import Caller, acting_as
from segue_services.store import Stores, open_stores
from segue_services.store.tables.memory import conversations
from segue_services.store.tables.runs import journal, ledger, runs
from segue_services.store.tables.usage import DAY_MICROS
from tests.support.stores import Postgres

T = TypeVar("T")


@contextmanager
def running(kind: Callable[[], AbstractContextManager[T]]) -> Iterator[T]:
    try:
        server = kind()
    except pytest.skip.Exception as reason:
        raise Skipped(reason.msg) from None
    with server as started:
        yield started


async def each_database(rig: Rig) -> AsyncIterator[tuple[str, Config, Stores]]:
    with acting_as(Caller()):
        config = Config(home=rig.new_folder())
        async with open_stores(config) as stores:
            yield "SQLite", config, stores
        with running(Postgres) as postgres:
            config = Config(home=rig.new_folder(), database_url=postgres.create_database())
            async with open_stores(config) as stores:
                yield "Postgres", config, stores


def copy_run(connection: Connection, run: pb.Run, copies: int) -> None:
    """Copies a run's rows and its conversation's. The usage is spread over a year and 20 users."""
    numbers = select(literal(0).label("n")).cte(recursive=True)
    numbers = numbers.union_all(select(numbers.c.n + 1).where(numbers.c.n < copies))
    n = numbers.c.n
    for link, value, distinct in (
        (runs.c.id, run.id, {"id", "conversation_id"}),
        (journal.c.run_id, run.id, {"run_id"}),
        (ledger.c.run_id, run.id, {"id", "run_id"}),
        (conversations.c.id, run.conversation_id, {"id"}),
    ):
        table = link.table
        values = {column.name: column for column in table.c if column.name != "number"}
        values |= {name: table.c[name] + "-" + cast(n, String) for name in distinct}
        if table is ledger:
            values |= {
                "time": table.c.time - cast(n % 365, BigInteger) * DAY_MICROS,
                "user_id": cast(n % 20, String),
            }
        rows = select(*values.values()).join_from(table, numbers, true()).where(link == value, n > 0)
        connection.execute(table.insert().from_select(list(values), rows))
