"""Options that several commands share, and how a command gets its client."""

import functools
import os
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import segue
from segue_services.cli import output

if TYPE_CHECKING:
    from segue import Client

Command = Callable[..., Any]

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

config_option = click.option(
    "--config", "config_file", type=FILE, help="The config file, in place of ./segue.yaml or SEGUE_ADDRESS."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print proto JSON.")
limit_option = click.option(
    "--limit", "-n", type=click.IntRange(1), default=50, help="How many.  [default: 50]"
)


def _in_a_folder(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    """Refuses a path before any money is spent on what it is to hold."""
    if path and not path.parent.is_dir():
        raise click.BadParameter(f"The folder {path.parent} does not exist.")
    return path


output_option = click.option(
    "--output",
    "-o",
    "path",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    callback=_in_a_folder,
    help="Write to this file.",
)
scope_option = click.option("--scope", default="", help="The agents' scope.  [default: global]")
providers_option = click.option(
    "--provider", "providers", metavar="NAME", multiple=True, help="Use only this provider. Repeatable."
)


def combined(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: functools.reduce(lambda done, option: option(done), reversed(options), command)


# How a run is shown.
display_options = combined(
    click.option(
        "--allow", metavar="TOOL", multiple=True, help="Approve this tool's calls unasked. Repeatable."
    ),
    click.option("--quiet", "-q", is_flag=True, help="Print only the answer, notices and errors."),
    click.option("--json", "as_json", is_flag=True, help="Print the finished run as proto JSON."),
)

# Each is the SDK's argument of that name.
request_options = combined(
    click.option(
        "--file",
        "-f",
        "files",
        type=click.Path(exists=True, path_type=Path),
        multiple=True,
        help="A PDF, DOCX, CSV or text file to consult, or a folder of them. Repeatable.",
    ),
    click.option(
        "--conversation",
        "conversation_id",
        metavar="ID",
        default="",
        help="Go on in this conversation, or start one with this id.",
    ),
    click.option(
        "--max-dollars", "--budget", type=float, metavar="USD", help="The most to spend, in US dollars."
    ),
    click.option("--max-tokens", type=int, metavar="N", help="The most to spend, in tokens."),
    providers_option,
    scope_option,
)


class ListingGroup(click.Group):
    """Runs `list` when no subcommand is named."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        named = args and (not args[0].startswith("-") or args[0] in ctx.help_option_names)
        return super().parse_args(ctx, args if named else ["list", *args])


def connected(command: Command) -> Command:
    """Gives the command a `Connection` as its first argument, and the options for that."""

    @functools.wraps(command)
    def with_connection(config_file: Path | None, user: str, **arguments: Any) -> Any:
        return command(Connection(config_file, user), **arguments)

    user_option = click.option("--user", default="", metavar="ID", help="Act for this user.")
    return user_option(config_option(with_connection))


class Connection:
    """Opens its client when that is first used, so that a faulty argument is refused at once."""

    def __init__(self, config_file: Path | None, user: str) -> None:
        self.config_file, self.user = config_file, user
        self.address = "" if config_file else os.environ.get("SEGUE_ADDRESS", "")
        """Empty when the services run inside this command."""

    @functools.cached_property
    def client(self) -> "Client":
        return click.get_current_context().with_resource(self._open(only_records=False))

    @functools.cached_property
    def records(self) -> "Client":
        """For stored runs, usage, conversations and memories. It starts no provider, tool or MCP server."""
        return click.get_current_context().with_resource(self._open(only_records=True))

    def command(self, *words: str) -> str:
        """A command line that reaches the same runs."""
        config = ["--config", str(self.config_file)] if self.config_file else []
        return shlex.join(["segue", *words, *config, *(["--user", self.user] if self.user else [])])

    @contextmanager
    def _open(self, only_records: bool) -> Iterator["Client"]:
        if self.address:
            with segue.Client(self.address, user=self.user) as client:
                yield client
        else:
            services = segue.embedded(self.config_file, user=self.user, only_records=only_records)
            with output.kept_from_services(), services as client:
                yield client


def read_input(argument: str | None, file: Path | None, what: str) -> str:
    """The text of an argument or a file. With neither, or with `-`, that of standard input."""
    if argument and file:
        raise click.UsageError(f"Give the {what} as an argument or in a file, not both.")
    if argument is not None and argument != "-":
        text = argument
    elif file or argument == "-" or not sys.stdin.isatty():
        from segue_services.config.document import read_text, text_of

        text = (read_text(file) if file else text_of(sys.stdin.buffer, "standard input")).strip()
        if "\0" in text:
            raise click.ClickException(
                f"{file or 'standard input'}: This is not UTF-8 text. Save it as UTF-8."
            )
    else:
        text = ""
    if not text.strip():
        raise click.UsageError(
            f"{file} is empty." if file else f"Give the {what} as an argument, or pipe it in."
        )
    return text
