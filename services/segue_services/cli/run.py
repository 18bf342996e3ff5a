"""`segue run` and `segue plan`."""

from pathlib import Path
from typing import Any

import click

from segue_services.cli import options, output
from segue_services.cli.follow import Follower
from segue_services.cli.options import Connection

task_options = options.combined(
    click.argument("task", required=False),
    click.option("--task-file", type=options.FILE, help="Read the task from this file."),
)


@click.command()
@task_options
@click.option("--plan", "plan_file", type=options.FILE, help="Run this plan, as `segue plan` writes it.")
@click.option("--continue", "-c", "follow_up", is_flag=True, help="Follow up on the latest team's run.")
@click.option("--fresh", is_flag=True, help="Recall nothing from long-term memory.")
@options.request_options
@options.display_options
@options.connected
def run(
    connection: Connection,
    task: str | None,
    task_file: Path | None,
    plan_file: Path | None,
    follow_up: bool,
    allow: tuple[str, ...],
    quiet: bool,
    as_json: bool,
    **request: Any,
) -> None:
    """Run a team of agents on TASK, which may also be piped in. Ctrl-C cancels the run."""
    if plan_file:
        from segue_services.config.files import load_plan

        planned_task, request["plan"] = load_plan(plan_file)
        if task is None and not task_file:
            task = planned_task or None
    task = options.read_input(task, task_file, "task")
    client = connection.client
    if follow_up and not request["conversation_id"]:
        if not (latest := client.list_runs(kind="team", limit=1)):
            raise click.ClickException("There is no earlier run to continue. Leave out --continue.")
        request["conversation_id"] = latest[0].conversation_id
    Follower(connection, allow, quiet, as_json).follow(client.run_task(task, raise_errors=False, **request))


@click.command()
@task_options
@options.output_option
@options.providers_option
@options.scope_option
@options.json_option
@options.connected
def plan(
    connection: Connection,
    task: str | None,
    task_file: Path | None,
    path: Path | None,
    as_json: bool,
    **request: Any,
) -> None:
    """Write a team's plan for TASK as YAML. Edit it, then run it with `segue run --plan FILE`."""
    from segue_services.config.writer import plan_as_yaml

    if path and as_json:
        raise click.UsageError("--json prints to standard output. Leave out --output.")
    task = options.read_input(task, task_file, "task")
    allowed = request["providers"]
    usable = (info for info in connection.client.list_providers() if not allowed or info.name in allowed)
    if notice_of_first := next((info.notice for info in usable), ""):
        output.remark(notice_of_first, fg="yellow")
    try:
        written = connection.client.create_plan(task, **request)
    except KeyboardInterrupt:
        if not connection.address:  # these services would close before they saw their caller leave
            _cancel_planning(connection, task)
        raise
    for notice in written.notices:
        output.remark(f"Note: {notice.text}", fg="yellow")
    if as_json:
        output.print_json(written)
    else:
        output.export(plan_as_yaml(task, written.plan), path)
    output.remark(f"Planning took {output.summary(written.usage)}.", dim=True)


def _cancel_planning(connection: Connection, task: str) -> None:
    """CreatePlan gives no run's id, so this stops the user's latest live planning of the same task."""
    output.remark("\nCancelling…")
    client = connection.client
    for listed in client.list_runs(kind="plan", status="running"):
        if listed.user_id == connection.user and client.get_run(listed.id).input == task:
            client.cancel_run(listed.id)
            return
