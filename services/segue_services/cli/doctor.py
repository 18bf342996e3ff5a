"""`segue doctor` and `segue schema`."""

import asyncio
import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from segue.errors import SegueError, StoreError
from segue_services.cli import options, output
from segue_services.cli.options import Connection
from segue_services.cli.providers import NO_PROVIDERS, check_providers

if TYPE_CHECKING:
    from segue import Client
    from segue_services.config import Config

Finding = tuple[str, str, str]  # verdict, subject, what was found

COLOURS = {"ok": "green", "note": "yellow", "FAIL": "red"}


@click.command()
@options.connected
def doctor(connection: Connection) -> None:
    """Check the config, the stores, the providers and the agents' tools. It spends nothing."""
    failed = False
    for verdict, subject, found in _findings(connection):
        output.show(f"{verdict:<5}", nl=False, fg=COLOURS[verdict])
        output.show(f"{subject}: " + found.replace("\n", "\n     "))
        failed |= verdict == "FAIL"
    click.get_current_context().exit(int(failed))


@click.command()
def schema() -> None:
    """Print the JSON Schema of segue.yaml, for editors."""
    from segue_services.config.schema import config_schema

    output.show(json.dumps(config_schema(), indent=2))


def _findings(connection: Connection) -> Iterator[Finding]:
    """Each step needs the one before it, so an error ends the list."""
    subject = "server"
    try:
        if connection.address:
            connection.client.list_runs(limit=1)
            yield "ok", subject, f"{connection.address} takes the key and reaches its store"
        else:
            from segue_services.config.files import find_config, load_config

            subject = "config"
            config = load_config(connection.config_file)
            yield (
                "ok",
                subject,
                str(find_config(connection.config_file) or "no segue.yaml here, so the defaults"),
            )
            subject = "stores"
            yield "ok", subject, asyncio.run(_check_stores(config))
        subject = "services"
        yield from _providers(connection.client)
        yield from _agents(connection.client)
    except SegueError as error:
        yield "FAIL", subject, str(error)


async def _check_stores(config: "Config") -> str:
    from segue_services.store import open_stores

    async with open_stores(config) as stores:
        await stores.db.write(lambda sql: sql.exec_driver_sql("SELECT 1").all())
        if stores.redis:
            from redis import RedisError

            try:
                await asyncio.wait_for(stores.redis.ping(), 5)
            except (RedisError, TimeoutError) as error:
                cause = str(error) or "It is silent."
                raise StoreError(f"Redis does not answer: {cause} Check redis_url.") from None
    database = "the database at database_url" if config.database_url else f"SQLite in {config.home}"
    return database + (", and Redis" if config.redis_url else "")


def _providers(client: "Client") -> Iterator[Finding]:
    checks = check_providers(client)
    if not checks:
        yield "FAIL", "providers", NO_PROVIDERS
    for info, check in checks:
        yield "ok" if check.ok else "FAIL", f"provider {info.name}", check.message or "it answers"
        if info.notice:
            yield "note", f"provider {info.name}", info.notice


def _agents(client: "Client") -> Iterator[Finding]:
    tools, agents = {tool.name for tool in client.list_tools()}, client.list_agents()
    yield "ok", "tools", ", ".join(sorted(tools)) or "none"
    yield "ok", "agents", f"{len(agents)} defined"
    for agent in agents:
        if missing := [name for name in agent.tools if name not in tools]:
            yield (
                "note",
                f"agent {agent.name}",
                f"no such tool until a worker serves it: {', '.join(missing)}",
            )
