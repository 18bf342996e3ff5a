"""`segue runs`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from segue import pb
from segue.fold import RUN_ENDED
from segue.values import StatusName, enum_name
from segue_services.cli import approval, options, output, report
from segue_services.cli.follow import Follower
from segue_services.cli.options import Connection
from segue_services.cli.text import one_line

if TYPE_CHECKING:
    from segue import Client

run_argument = click.argument("run_id", metavar="[RUN]", default="")


@click.group(cls=options.ListingGroup)
def runs() -> None:
    """List, watch, steer and export runs. Where RUN is optional, it is the latest."""


@runs.command("list")
@click.option(
    "--status", type=click.Choice(get_args(StatusName)), multiple=True, help="Only these. Repeatable."
)
@click.option("--conversation", "conversation_id", metavar="ID", default="", help="Only this conversation's.")
@click.option("--search", "query", default="", help="Only those with this in their first 200 characters.")
@options.limit_option
@options.json_option
@options.connected
def list_runs(connection: Connection, as_json: bool, **filters: Any) -> None:
    """List runs, the latest first."""
    output.print_listing(
        connection.records.list_runs(**filters),
        as_json,
        "No runs.",
        Run=lambda run: run.id,
        Started=lambda run: output.moment(run.start_time),
        Status=_status,
        Cost=lambda run: output.cost(run.usage),
        Input=lambda run: one_line(run.input, 50),
    )


@runs.command()
@run_argument
@options.json_option
@options.connected
def show(connection: Connection, run_id: str, as_json: bool) -> None:
    """Show a run as it stands."""
    run = _named_or_latest(connection.records, run_id)
    if as_json:
        output.print_json(run)
        return
    output.show(f"Run {run.id}: {_status(run)}", bold=True)
    output.show(f"Started {output.moment(run.start_time)} in conversation {run.conversation_id}")
    output.show(f"Input: {one_line(run.input, 500)}")
    for notice in run.notices:
        output.show(f"Note: {notice.text}")
    if run.HasField("error"):
        output.show(f"Error: {run.error.message}")
    output.show()
    report.print_answer(run)
    report.print_costs(run)
    for use in approval.waiting_calls(run):
        approval.explain(connection, run.id, use)


@runs.command()
@run_argument
@options.display_options
@options.connected
def watch(connection: Connection, run_id: str, **display: Any) -> None:
    """Follow a run to its end. Ctrl-C leaves it running."""
    run = _named_or_latest(connection.client, run_id)
    if not connection.address and run.status not in RUN_ENDED:
        output.remark(f"If its process has died, go on with: {connection.command('runs', 'resume', run.id)}")
    Follower(connection, onlooker=True, **display).follow(connection.client.watch_run(run.id))


@runs.command()
@click.argument("run_id", metavar="RUN")
@options.json_option
@options.connected
def cancel(connection: Connection, run_id: str, as_json: bool) -> None:
    """Stop a run."""
    run = connection.client.cancel_run(run_id)
    if as_json:
        output.print_json(run)
    else:
        output.show(f"Run {run.id}: {_status(run)}")


@runs.command()
@click.argument("run_id", metavar="RUN")
@options.display_options
@options.connected
def resume(connection: Connection, run_id: str, **display: Any) -> None:
    """Go on with a run whose process has died, and follow it."""
    resumed = connection.client.resume_run(run_id)
    if not resumed:
        output.remark("That run has ended, or its process lives. Watching it.")
    Follower(connection, onlooker=not resumed, **display).follow(connection.client.watch_run(run_id))


@runs.command()
@click.argument("run_id", metavar="RUN")
@click.argument("call_id", metavar="[CALL]", default="")
@click.option("--deny", is_flag=True, help="Refuse the call.")
@click.option("--reason", default="", help="Why not, for the model.")
@options.display_options
@options.connected
def approve(
    connection: Connection, run_id: str, call_id: str, deny: bool, reason: str, **display: Any
) -> None:
    """Allow or deny a tool call that waits. If no process has the run, go on with it here."""
    if reason and not deny:
        raise click.UsageError("--reason says why a call is refused. Add --deny, or leave it out.")
    client = connection.client
    if not call_id:
        waiting = approval.waiting_calls(client.get_run(run_id))
        if len(waiting) != 1:
            for use in waiting:
                approval.explain(connection, run_id, use)
            raise click.ClickException(
                "Several calls wait. Name one." if waiting else "No call waits in that run."
            )
        call_id = waiting[0].id
    client.approve_tool(run_id, call_id, allow=not deny, reason=reason)
    output.remark("Denied." if deny else "Allowed.")
    resumed = not connection.address and client.resume_run(run_id)
    if resumed or display["as_json"]:
        Follower(connection, decided={call_id}, **display).follow(client.watch_run(run_id))


@runs.command()
@run_argument
@options.output_option
@options.connected
def export(connection: Connection, run_id: str, path: Path | None) -> None:
    """Write a run as Markdown."""
    output.export(report.as_markdown(_named_or_latest(connection.records, run_id)), path)


def _named_or_latest(client: "Client", run_id: str) -> pb.Run:
    if run_id:
        return client.get_run(run_id)
    if not (latest := client.list_runs(limit=1)):
        raise click.ClickException("There are no runs yet. Start one with `segue run TASK`.")
    return client.get_run(latest[0].id)


def _status(run: pb.Run) -> str:
    return enum_name(pb.RunStatus, run.status)
