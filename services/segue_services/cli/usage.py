"""`segue usage`."""

import csv
import io
from datetime import datetime, timedelta
from decimal import Decimal
from typing import get_args

import click

from segue import pb
from segue.values import UsageKeyName
from segue_services.cli import options, output
from segue_services.cli.options import Connection
from segue_services.cli.text import csv_cell, one_line

DAY = click.DateTime(["%Y-%m-%d"])
TOKENS = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_tokens", "reasoning_tokens")


@click.command()
@click.option(
    "--by",
    type=click.Choice(get_args(UsageKeyName)),
    multiple=True,
    default=["day"],
    help="What to sum by. Repeatable.  [default: day]",
)
@click.option("--since", type=DAY, metavar="YYYY-MM-DD", help="The first day, in UTC.")
@click.option("--until", type=DAY, metavar="YYYY-MM-DD", help="The last day, in UTC.")
@click.option("--run", "run_id", metavar="RUN", default="", help="Only this run's calls.")
@options.json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@options.connected
def usage(
    connection: Connection,
    by: tuple[UsageKeyName, ...],
    since: datetime | None,
    until: datetime | None,
    run_id: str,
    as_json: bool,
    as_csv: bool,
) -> None:
    """Sum the tokens and cost of model calls."""
    if as_json and as_csv:
        raise click.UsageError("Choose --json or --csv.")
    if since and until and until < since:
        raise click.UsageError("--until must not be before --since.")
    by = tuple(dict.fromkeys(by))
    end = until + timedelta(days=1) if until and until.date() < datetime.max.date() else None
    sums = connection.records.get_usage(by, since=since, until=end, run_id=run_id)
    if as_json:
        output.print_json(sums)
    elif as_csv:
        output.export(_as_csv(by, sums))
    else:
        rows = [
            (*(one_line(key, 60) for key in row.keys), *_figures(row.calls, row.usage)) for row in sums.rows
        ]
        if rows:
            rows.append(
                ("Total", *[""] * (len(by) - 1), *_figures(sum(r.calls for r in sums.rows), sums.total))
            )
        output.print_table(
            (*map(str.capitalize, by), "Calls", "Input", "Output", "Cost"), rows, "No model calls."
        )


def _figures(calls: int, usage: pb.Usage) -> tuple[str, ...]:
    return f"{calls:,}", *output.spending(usage)


def _as_csv(by: tuple[str, ...], sums: pb.GetUsageResponse) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*by, "calls", *TOKENS, "cost_dollars", "cost_unknown", "estimated"])
    for row in sums.rows:
        used = row.usage
        dollars = (
            "" if used.cost_unknown and not used.cost_nanos else f"{Decimal(used.cost_nanos).scaleb(-9):f}"
        )
        flags = [str(flag).lower() for flag in (used.cost_unknown, used.estimated)]
        writer.writerow(
            [*map(csv_cell, row.keys), row.calls, *(getattr(used, n) for n in TOKENS), dollars, *flags]
        )
    return text.getvalue()
