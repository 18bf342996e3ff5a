import asyncio
import importlib
import pkgutil
import random

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from segue import errors
from segue_services.config import Config
from segue_services.store import open_stores, tables
from segue_services.store.tables.agents import agents


def add(name, then=lambda: None):
    def work(connection):
        connection.execute(agents.insert().values(tenant="t", scope="s", name=name, definition=b""))
        then()

    return work


async def test_a_failed_write_leaves_nothing_and_spoils_no_other_of_its_group(store_config):
    async with open_stores(Config.model_validate(store_config)) as stores:
        writes = add("a"), add("b", then=lambda: 1 / 0), add("a"), add("c")
        outcomes = await asyncio.gather(*map(stores.db.write, writes), return_exceptions=True)
        rows = await stores.db.read(lambda connection: connection.execute(agents.select()).all())
    assert [type(outcome) for outcome in outcomes] == [
        type(None),
        ZeroDivisionError,
        errors.StoreError,
        type(None),
    ]
    assert sorted(row.name for row in rows) == ["a", "c"]


async def test_the_migrations_give_the_tables_that_the_code_declares(store_config):
    for module in pkgutil.iter_modules(tables.__path__):
        importlib.import_module(f"{tables.__name__}.{module.name}")

    def declared(name, kind, _):
        return kind != "table" or name in tables.metadata.tables  # the search index has tables of its own

    def differences(connection):
        context = MigrationContext.configure(connection, opts={"include_name": declared})
        return [change for change in compare_metadata(context, tables.metadata) if "remove" not in change[0]]

    async with open_stores(Config.model_validate(store_config)) as stores:
        assert await stores.db.read(differences) == []


async def test_a_store_from_a_newer_version_is_refused():
    async with open_stores(Config()) as stores:
        newer = "UPDATE alembic_version SET version_num = '9999'"
        await stores.db.write(lambda connection: connection.exec_driver_sql(newer).close())
    with pytest.raises(errors.ConfigError, match="newer segue"):
        async with open_stores(Config()):
            pass


async def test_a_file_that_is_no_database_is_named_as_the_cause(home):
    (home / "segue.db").write_text("Not a database. " * 100)
    with pytest.raises(errors.StoreError, match="not a database"):
        async with open_stores(Config()):
            pass


async def test_a_row_past_a_limit_of_postgres_fails_alone(postgres_url):
    async with open_stores(Config.model_validate({"database_url": postgres_url})) as stores:
        names = random.Random(1).randbytes(2000).hex(), "short"
        long, short = await asyncio.gather(*(stores.db.write(add(n)) for n in names), return_exceptions=True)
    assert isinstance(long, errors.StoreError) and short is None
