"""`segue tools`."""

import json

import click

from segue import pb
from segue.values import enum_name
from segue_services.cli import options, output
from segue_services.cli.options import Connection
from segue_services.cli.text import one_line


@click.group(cls=options.ListingGroup)
def tools() -> None:
    """List and call tools."""


@tools.command("list")
@options.json_option
@options.connected
def list_tools(connection: Connection, as_json: bool) -> None:
    """List the tools that agents may be given."""
    output.print_listing(
        connection.client.list_tools(),
        as_json,
        "No tools.",
        Tool=lambda tool: tool.name,
        Origin=lambda tool: tool.origin,
        Approval=lambda tool: enum_name(pb.Approver, tool.approver) if tool.approver else "",
        Description=lambda tool: one_line(tool.description, 70),
    )


@tools.command()
@options.json_option
@options.connected
def workers(connection: Connection, as_json: bool) -> None:
    """List the connected tool workers."""
    if not connection.address:
        raise click.ClickException(
            "Workers belong to a server. Set SEGUE_ADDRESS, such as to 127.0.0.1:7340."
        )
    output.print_listing(
        connection.client.list_workers(),
        as_json,
        "No workers. Start one with `segue worker tools.py`.",
        Worker=lambda worker: worker.name,
        Connected=lambda worker: output.moment(worker.connect_time),
        Tools=lambda worker: ", ".join(worker.tools),
    )


@tools.command()
@click.argument("name")
@click.argument("arguments", default="{}")
@options.json_option
@options.connected
def call(connection: Connection, name: str, arguments: str, as_json: bool) -> None:
    """Call a tool once, with ARGUMENTS as a JSON object."""
    try:
        values = json.loads(arguments)
    except (ValueError, RecursionError):
        values = None
    if not isinstance(values, dict):
        raise click.UsageError("""ARGUMENTS must be a JSON object, such as '{"city": "Oslo"}'.""")
    result = connection.client.call_tool(name, values)
    text = "\n".join(filter(None, [result.message, result.data_json]))
    if as_json:
        output.print_json(result)
    elif result.success:
        output.show(text)
    if not result.success:
        output.remark(f"Error: {text}")
        click.get_current_context().exit(1)
