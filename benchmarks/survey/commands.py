"""A case for each command. In embedded mode it runs by itself, and otherwise against the server."""

import asyncio
import json
import os
import resource
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any
from uuid import uuid4

import click
from google.protobuf.json_format import MessageToDict

from benchmarks.rig import SEGUE
from benchmarks.stubs import API_KEY
from benchmarks.survey.sites import TOOLS, Site
from benchmarks.survey.timing import Call, Case, require_cases, resolved
from segue_services.cli import segue
from segue_services.serving.keys import KeyStore


def _file(site: Site, text: str, ending: str = "txt") -> str:
    path = site.front.home / f"{uuid4().hex}.{ending}"
    path.write_text(text)
    return str(path)


def _agents(site: Site) -> str:
    agents = {uuid4().hex: {"role": site.size.passage(), "scope": "stock"} for _ in range(site.size.agents)}
    return _file(site, json.dumps({"agents": agents}), "yaml")


def _plan(site: Site) -> str:
    return _file(site, json.dumps(MessageToDict(site.plan(), preserving_proto_field_name=True)), "yaml")


async def _waiting_run(site: Site) -> str:
    return (await site.waiting_call()).run_id


async def _key(site: Site) -> str:
    return (await KeyStore(site.db).create("default", "client"))[0].id


# Each command's arguments. A function gives one of them.
COMMANDS: dict[str, list[str | Callable[[Site], Any]]] = {
    "run": ["Write it up.", "--plan", _plan],
    "plan": ["--task-file", lambda s: _file(s, s.size.text)],
    "ask": ["clerk", "What is in it?", "--file", lambda s: _file(s, s.size.text)],
    "serve": ["--port=0", "--http-port=0"],
    "worker": [str(TOOLS.parent.with_name("tools.py")), lambda s: f"--address={s.front.address}"],
    "runs list": ["--limit=1000"],
    "runs show": [lambda s: s.run.id],
    "runs watch": [lambda s: s.run.id],
    "runs cancel": [Site.hanging_run],
    "runs resume": [lambda s: s.run.id],
    "runs approve": [_waiting_run],
    "runs export": [lambda s: s.run.id],
    "agents apply": [_agents],
    "agents list": [],
    "agents show": [Site.agent, "--scope=stock"],
    "agents delete": [Site.agent, "--scope=stock"],
    "agents tools": [Site.agent, "--scope=stock", "--add=refund"],
    "tools list": [],
    "tools workers": [],
    "tools call": ["echo", lambda s: json.dumps({"text": s.size.passage(20_000)})],
    "conversations list": ["--limit=1000"],
    "conversations show": [lambda s: s.conversation_id, "--limit=1000"],
    "conversations delete": [Site.conversation],
    "memory list": ["--limit=1000"],
    "memory remember": [lambda s: s.size.passage(6000)],
    "memory recall": [lambda s: s.size.passage(20_000), "--limit=100"],
    "memory forget": [Site.memory],
    "providers": [],
    "usage": ["--by=day", "--by=user"],
    "keys create": [],
    "keys list": [],
    "keys revoke": [_key],
    "doctor": [],
    "schema": [],
}
READY = {"serve": b"segue is serving", "worker": b"Serving"}  # these are timed until they say so


async def _case(name: str, site: Site) -> Call:
    arguments = [await resolved(each(site)) if callable(each) else each for each in COMMANDS[name]]
    environment = os.environ | {"SEGUE_API_KEY": API_KEY}
    if site.mode != "embedded" or name == "tools workers":
        environment["SEGUE_ADDRESS"] = site.front.address

    async def call() -> float:
        before = _children_cpu()
        child = await asyncio.create_subprocess_exec(
            *(SEGUE, *name.split(), *arguments),
            cwd=site.front.home,
            env=environment,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        try:
            if name in READY:
                await child.stdout.readuntil(READY[name])
                child.kill()
            output, _ = await child.communicate()
        finally:
            with suppress(ProcessLookupError):
                child.kill()
        if child.returncode and name not in READY:
            raise RuntimeError(f"It ended with {child.returncode}: {output[-1000:].decode(errors='replace')}")
        return _children_cpu() - before

    return call


def _children_cpu() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _names(command: click.Command, *words: str) -> Iterator[str]:
    if not isinstance(command, click.Group):
        yield " ".join(words)
        return
    context = click.Context(command)
    for name in command.list_commands(context):
        yield from _names(command.get_command(context, name), *words, name)


def command_cases() -> dict[str, Case]:
    require_cases("command", _names(segue), COMMANDS)
    return {name: partial(_case, name) for name in COMMANDS}
