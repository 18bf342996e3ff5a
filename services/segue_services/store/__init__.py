"""SQL, which is the truth, and Redis, which only makes delivery fast."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from segue.errors import ConfigError
from segue_services.config import Config
from segue_services.store.database import Database, open_database

if TYPE_CHECKING:
    from redis.asyncio import Redis

__all__ = ["Database", "Stores", "open_stores"]

REDIS_CONNECTIONS = 32  # further commands wait for one of these


@dataclass(frozen=True)
class Stores:
    db: Database
    redis: "Redis | None"  # only on a cluster; it never times out or retries, so each use sets a deadline


@asynccontextmanager
async def open_stores(config: Config) -> AsyncIterator[Stores]:
    async with AsyncExitStack() as stack:
        db = await stack.enter_async_context(open_database(config))
        redis = _redis(config.redis_url) if config.redis_url else None
        if redis:
            stack.push_async_callback(redis.aclose)
        yield Stores(db, redis)


def _redis(url: str) -> "Redis":
    try:
        from redis.asyncio import BlockingConnectionPool, Redis
    except ImportError as error:
        raise ConfigError("Redis needs the extra `cluster`: pip install '.[cluster]'.") from error
    try:
        # With a socket timeout, redis-py on Python 3.11 loses a cancel that comes while it sends.
        pool = BlockingConnectionPool.from_url(
            url, max_connections=REDIS_CONNECTIONS, socket_connect_timeout=2, socket_timeout=None
        )
        pool.connection_class(**pool.connection_kwargs)  # refuses unknown options, and connects to nothing
    except (ValueError, TypeError):  # their text can quote the password
        raise ConfigError(
            "SEGUE_REDIS_URL must look like redis://:PASSWORD@HOST:6379/0, or rediss:// for TLS, "
            "with the password percent-encoded. Sentinel and Redis Cluster are not supported."
        ) from None
    return Redis.from_pool(pool)
