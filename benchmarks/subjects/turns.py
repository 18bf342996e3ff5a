"""The CPU of a stored agent turn with one tool call, beside Agno's and LangGraph's."""

from contextlib import AsyncExitStack
from functools import partial

from benchmarks import peers
from benchmarks.contest import contest
from benchmarks.rig import cpu_of
from benchmarks.script import Load, Script

SHORT = Load(20, Script(20, note=8), rounds=10)
LOADS = {"short turn": SHORT, "300 tokens at 50/s": Load(30, Script(300, rate=50, note=8))}
TARGETS = {"Agno": 2, "LangGraph": 2}


async def measure(rig):
    async with rig.serve() as server, AsyncExitStack() as stack:
        entrants = {"segue": partial(cpu_of, server.process, ask=server.stubs.respond)}
        for peer in TARGETS if rig.with_peers else ():
            framework = await stack.enter_async_context(peers.framework(rig, peer))
            entrants[peer] = partial(framework.cpu_of, job="turn")
        for name, load in LOADS.items():
            async for figure in contest(rig, name, load, entrants, TARGETS):
                yield figure
