"""`segue ask`."""

import sys
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any

import click

from segue_services.cli import options, output
from segue_services.cli.follow import Follower
from segue_services.cli.options import Connection

if TYPE_CHECKING:
    from segue import Client

ASSISTANT = "assistant"
ASSISTANT_SCOPE = "cli"  # apart from the user's agents, so that it never stands in for one defined later


@click.command()
@click.argument("words", nargs=-1, metavar="[AGENT] [MESSAGE]")
@click.option("--agent", "-a", default="", help="The agent to talk to.")
@click.option(
    "--image", "-i", "images", type=options.FILE, multiple=True, help="A picture to show. Repeatable."
)
@click.option("--continue", "-c", "follow_up", is_flag=True, help="Go on in the agent's latest conversation.")
@options.request_options
@options.display_options
@options.connected
def ask(
    connection: Connection,
    words: tuple[str, ...],
    agent: str,
    follow_up: bool,
    allow: tuple[str, ...],
    quiet: bool,
    as_json: bool,
    **request: Any,
) -> None:
    """Send MESSAGE, which may also be piped in, to one agent. With no message, chat until Ctrl-D.

    With no AGENT, it is the only one, or the one named `assistant`, or a plain assistant if there are none.
    """
    if len(words) > (1 if agent else 2):
        raise click.UsageError("Put the message in quotes.")
    scope = request["scope"]
    defined = cache(lambda: [each.name for each in connection.client.list_agents(scope=scope or "global")])
    if len(words) == 2 or (words and not agent and words[0].strip("- ") and words[0] in defined()):
        agent, words = words[0], words[1:]
    chatting = not words and sys.stdin.isatty()
    message = "" if chatting else options.read_input(words[0] if words else None, None, "message")
    client = connection.client
    if not agent or (agent == ASSISTANT and not defined()):
        agent, request["scope"] = _default_agent(client, defined(), scope)
    if follow_up and not request["conversation_id"]:
        request["conversation_id"] = _latest_conversation(client, agent)
    follower = Follower(connection, allow, quiet, as_json)
    if chatting:
        _chat(follower, agent, request)
    else:
        follower.follow(client.respond(agent, message, **request))


def _default_agent(client: "Client", names: list[str], scope: str) -> tuple[str, str]:
    if len(names) == 1 or ASSISTANT in names:
        return ASSISTANT if ASSISTANT in names else names[0], scope
    if names:
        raise click.UsageError(f"Choose an agent with --agent: {', '.join(names[:20])}.")
    if scope:
        raise click.ClickException(
            f"The scope {scope} has no agents. `segue agents list` shows those that exist."
        )
    client.create_agent(ASSISTANT, role="A helpful assistant.", scope=ASSISTANT_SCOPE, on_clash="ignore")
    return ASSISTANT, ASSISTANT_SCOPE


def _latest_conversation(client: "Client", agent: str) -> str:
    for limit in (100, None):
        for conversation in client.list_conversations(limit=limit):
            if conversation.agent == agent:
                return conversation.id
    raise click.ClickException(f"There is no conversation with {agent} to continue. Leave out --continue.")


def _chat(follower: Follower, agent: str, request: dict[str, Any]) -> None:
    client = follower.connection.client
    client.get_agent(agent, scope=request["scope"])
    output.remark(f"Talking to {agent}. Ctrl-D ends the chat.", dim=True)
    with suppress(KeyboardInterrupt):
        while line := output.prompt("> ", sys.stdin):
            if line.strip():
                stream = client.respond(agent, line.strip(), **request)
                follower.attend(stream)
                if stream.run.conversation_id:  # Ctrl-C may come before the first event
                    request |= {"conversation_id": stream.run.conversation_id, "images": (), "files": ()}
    output.remark("")
