"""How segue connects to Postgres and Redis."""

import asyncio
import socket

import pytest

from segue import errors
from segue_services.config import Config
from segue_services.store import REDIS_CONNECTIONS, database, open_stores
from tests.support.stores import Postgres


def opened(**urls):
    return open_stores(Config.model_validate(urls))


async def test_a_burst_of_commands_shares_a_few_redis_connections(redis_server):
    async with opened(redis_url=redis_server.url) as stores:
        counts = await asyncio.gather(*(stores.redis.incr("count") for _ in range(500)))
        assert sorted(counts) == [*range(1, 501)]
        assert len(await stores.redis.client_list()) <= REDIS_CONNECTIONS


async def test_a_cancel_at_any_moment_ends_a_task_that_uses_redis(redis_url):
    async def ping_on():
        while going:
            await stores.redis.ping()

    async with opened(redis_url=redis_url) as stores:
        for steps in range(40):
            await stores.redis.ping()
            going, task = True, asyncio.create_task(ping_on())
            for _ in range(steps):
                await asyncio.sleep(0)
            task.cancel()
            going = False
            await asyncio.wait([task])
            assert task.cancelled()


@pytest.mark.parametrize(
    "url",
    ["{}", "redis+sentinel://:PRIVATE@{}/main", "redis://:PRIVATE/word@{}", "redis://:PRIVATE@{}?ssl=true"],
)
async def test_a_redis_url_that_cannot_work_is_refused_without_its_password(url, closed_address):
    with pytest.raises(errors.ConfigError, match="SEGUE_REDIS_URL must look like") as refusal:
        async with opened(redis_url=url.format(closed_address)):
            pass
    assert "PRIVATE" not in str(refusal.value)


@pytest.mark.skipif(not hasattr(socket, "TCP_USER_TIMEOUT"), reason="Needs Linux.")
@pytest.mark.parametrize(("query", "millis"), [("", 8000), ("?tcp_user_timeout=500", 500)])
async def test_a_postgres_host_that_vanishes_is_given_up_unless_the_url_says_otherwise(
    postgres_url, query, millis
):
    def patience(connection):
        descriptor = connection.connection.driver_connection.fileno()
        with socket.fromfd(descriptor, socket.AF_INET, socket.SOCK_STREAM) as link:
            return [
                link.getsockopt(socket.SOL_TCP, o) for o in (socket.TCP_USER_TIMEOUT, socket.TCP_KEEPIDLE)
            ]

    async with opened(database_url=postgres_url + query) as stores:
        assert await stores.db.read(patience) == [millis, 3]


async def test_a_standby_is_not_taken_for_the_primary(monkeypatch):
    with Postgres() as postgres:
        async with opened(database_url=postgres.create_database()) as stores:
            postgres.stop()
            (postgres.folder / "data/standby.signal").touch()
            postgres.start()
            monkeypatch.setattr(database, "OUTAGE_SECONDS", 0.5)
            with pytest.raises(errors.StoreError, match="standby"):
                await stores.db.read(lambda sql: sql.exec_driver_sql("SELECT 1").all())


async def test_any_text_survives_a_database_that_was_made_without_an_encoding(postgres_url):
    server = postgres_url.rpartition("/")[0]
    async with opened(database_url=postgres_url) as stores:
        create = "CREATE DATABASE plain ENCODING 'SQL_ASCII' TEMPLATE template0"
        await stores.db.read(lambda sql: sql.exec_driver_sql(create).close())
    async with opened(database_url=f"{server}/plain") as stores:
        assert await stores.db.read(lambda sql: sql.exec_driver_sql("SELECT 'å🙂'").scalar()) == "å🙂"
