"""The `segue` command. A subcommand's module is imported only when that subcommand runs."""

import importlib
import io
import os
import sys

import click

EXIT_FAILED, EXIT_NEEDS_APPROVAL, EXIT_INTERRUPTED = 1, 3, 130

# name: (module that defines a click command of that name, line in `segue --help`)
COMMANDS = {
    "run": ("run", "Run a team of agents on a task."),
    "plan": ("run", "Write a team's plan without running it."),
    "ask": ("ask", "Talk to one agent."),
    "serve": ("serve", "Serve gRPC, HTTP and the console."),
    "worker": ("worker", "Serve the tools of Python files to a server."),
    "runs": ("runs", "List, watch, steer and export runs."),
    "agents": ("agents", "Define, list and delete agents."),
    "tools": ("tools", "List and call tools."),
    "conversations": ("memory", "List, read and delete conversations."),
    "memory": ("memory", "Add, search and delete long-term memories."),
    "providers": ("providers", "List the providers and test their keys."),
    "usage": ("usage", "Sum tokens and cost."),
    "keys": ("keys", "Create, list and revoke API keys."),
    "doctor": ("doctor", "Check the config, the stores and the providers."),
    "schema": ("doctor", "Print the JSON Schema of segue.yaml."),
}


class LazyGroup(click.Group):
    """Loads a subcommand on demand, and shows its `SegueError` as a message with exit status 1."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in COMMANDS:
            if name.startswith("-") or ctx.resilient_parsing:
                return None
            raise click.NoSuchCommand(name, possibilities=COMMANDS, ctx=ctx)
        command: click.Command = getattr(importlib.import_module(f"{__name__}.{COMMANDS[name][0]}"), name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> object:
        # gRPC reads these when it is imported. It would otherwise log to the user's terminal, and start its
        # threads again in a forked child, which they can abort before it has become another program.
        os.environ.setdefault("GRPC_VERBOSITY", "NONE")
        os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
        from segue.errors import SegueError
        from segue_services.cli.text import inert

        try:
            return super().invoke(ctx)
        except SegueError as error:
            raise click.ClickException(inert(str(error))) from None
        except KeyboardInterrupt:
            raise click.exceptions.Exit(EXIT_INTERRUPTED) from None
        except BrokenPipeError:  # click ends quietly when the reader has left
            raise
        except OSError as error:
            raise click.ClickException(inert(str(error))) from None
        except UnicodeEncodeError:  # protobuf refuses what the shell could not decode
            raise click.ClickException(
                "An argument is not UTF-8 text. Check the terminal's encoding."
            ) from None


@click.group(
    cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="segue")
def segue() -> None:
    """Run teams of LLM agents.

    Commands use the server at SEGUE_ADDRESS. Without one they run by themselves, from ./segue.yaml.
    """


def main() -> None:
    sys.stdin = sys.stdin or io.TextIOWrapper(io.BytesIO())  # a closed one reads as empty
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    segue(prog_name="segue")
