"""`segue keys`. It works on the store itself, so no key can make another."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from segue_services.cli import output
from segue_services.cli.options import ListingGroup, config_option
from segue_services.core.caller import DEFAULT_TENANT, Role
from segue_services.core.ids import timestamp

if TYPE_CHECKING:
    from segue_services.serving.keys import KeyStore

T = TypeVar("T")


@click.group(cls=ListingGroup)
def keys() -> None:
    """Create, list and revoke API keys.

    Run it where the server runs: with its SEGUE_HOME, or its SEGUE_DATABASE_URL.
    """


@keys.command()
@click.option("--tenant", default=DEFAULT_TENANT, show_default=True, help="Whose data it reaches.")
@click.option(
    "--role",
    type=click.Choice(["client", "worker", "metrics", "operator"]),
    default="client",
    show_default=True,
    help="A client runs agents, a worker serves tools, metrics reads /metrics, and an operator does all.",
)
@click.option("--name", default="", help="A note on who holds it.")
@config_option
def create(tenant: str, role: Role, name: str, config_file: Path | None) -> None:
    """Make a key and print it. It cannot be shown again."""
    key, secret = _in_store(config_file, lambda store: store.create(tenant, role, name))
    output.remark(f"Made {key.id}, with the role {role} in the tenant {tenant}. It is shown only now.")
    output.show(secret)


@keys.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@config_option
def list_keys(as_json: bool, config_file: Path | None) -> None:
    """List the keys, without their secrets."""
    found = _in_store(config_file, lambda store: store.all())

    def when(micros: int | None) -> str | None:
        if micros is None:
            return None
        return timestamp(micros).ToJsonString() if as_json else output.moment(timestamp(micros))

    rows = [(k.id, k.tenant, k.role, k.name, when(k.create_time), when(k.revoke_time)) for k in found]
    if as_json:
        names = ("id", "tenant", "role", "name", "create_time", "revoke_time")
        output.show(json.dumps([dict(zip(names, row, strict=True)) for row in rows], indent=2))
    else:
        headers = ("ID", "TENANT", "ROLE", "NAME", "CREATED", "REVOKED")
        cells = [[cell or "" for cell in row] for row in rows]
        output.print_table(headers, cells, "There are no keys. `segue keys create` makes one.")


@keys.command()
@click.argument("key_id", metavar="ID")
@config_option
def revoke(key_id: str, config_file: Path | None) -> None:
    """Revoke a key. Within seconds, every server refuses it and ends its open streams."""
    _in_store(config_file, lambda store: store.revoke(key_id))
    output.remark(f"Revoked {key_id}.")


def _in_store(config_file: Path | None, work: Callable[["KeyStore"], Awaitable[T]]) -> T:
    from segue_services.config.files import load_config
    from segue_services.serving.keys import KeyStore
    from segue_services.store.database import open_database

    async def run() -> T:
        async with open_database(load_config(config_file)) as db:
            return await work(KeyStore(db))

    return asyncio.run(run())
