"""What differs between SQLite and Postgres."""

import sqlite3
from typing import Any

from sqlalchemy import Connection, Dialect, Engine, Table, create_engine, event, func, make_url, select
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import ArgumentError

from segue.errors import ConfigError
from segue_services.config import Config

READERS = 4
_OPTIONS: dict[str, Any] = {
    "isolation_level": "AUTOCOMMIT",
    "pool_size": READERS + 2,
    "hide_parameters": True,
}


def create_engine_for(config: Config) -> Engine:
    return _postgres(config) if config.database_url else _sqlite(config)


def upsert(dialect: Dialect, table: Table) -> sqlite.Insert:
    """An insert with the `on_conflict_do_*` methods, which both dialects spell alike."""
    if dialect.name == "sqlite":
        return sqlite.insert(table)
    from sqlalchemy.dialects import postgresql

    return postgresql.insert(table)  # type: ignore[return-value]


def lock(connection: Connection, name: str) -> None:
    """Holds `name` until the transaction ends. SQLite has one writer at a time anyway."""
    if connection.dialect.name != "sqlite":
        connection.execute(select(func.pg_advisory_xact_lock(func.hashtextextended(name, 0))))


def _sqlite(config: Config) -> Engine:
    path = config.home / "segue.db"
    try:
        config.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():  # closing a second handle would drop this process's locks on the file
            path.touch(mode=0o600)
    except OSError as error:
        raise ConfigError(f"Cannot write to {config.home}: {error.strerror}. Set SEGUE_HOME.") from error
    engine = create_engine(
        make_url("sqlite://").set(database=str(path)), connect_args={"timeout": 10}, **_OPTIONS
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgres(config: Config) -> Engine:
    try:
        url = make_url(config.database_url)
    except (ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgres", "postgresql"):
        raise ConfigError("SEGUE_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST:5432/DATABASE.")
    defaults = {  # libpq's, which the URL may override
        "connect_timeout": "3",
        "client_encoding": "utf8",
        "target_session_attrs": "primary",  # after a failover, the address may still lead to a standby
        # A host that vanishes would otherwise hold a query for a quarter of an hour, or for hours.
        "tcp_user_timeout": "8000",
        "keepalives_idle": "3",
        "keepalives_interval": "1",
    }
    url = url.set(drivername="postgresql+psycopg", query={**defaults, **url.query})
    try:
        engine = create_engine(url, **_OPTIONS)
    except ImportError as error:
        raise ConfigError("Postgres needs the extra `cluster`: pip install '.[cluster]'.") from error

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        # A frozen replica must not keep its row locks from the one that takes over.
        connection.execute("SET idle_in_transaction_session_timeout = 4000")

    return engine
