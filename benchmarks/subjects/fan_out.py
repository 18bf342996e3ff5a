"""The CPU of a stored run of 20 agents at once, and a join, beside LangGraph's."""

from contextlib import AsyncExitStack
from functools import partial

from benchmarks import peers
from benchmarks.contest import contest
from benchmarks.rig import cpu_of
from benchmarks.script import FAN_OUT, Load, Script
from segue import pb


async def measure(rig):
    async def ask(prompt, _):
        agents = [pb.PlanAgent(id=f"writer{n}", role="writer", task=prompt) for n in range(FAN_OUT)]
        return (await server.stubs.run_plan(prompt, agents))[0]

    async with rig.serve() as server, AsyncExitStack() as stack:
        entrants = {"segue": partial(cpu_of, server.process, ask=ask)}
        if rig.with_peers:
            framework = await stack.enter_async_context(peers.framework(rig, "LangGraph"))
            entrants["LangGraph"] = partial(framework.cpu_of, job="fan_out")
        async for figure in contest(rig, "fan-out", Load(10, Script(20)), entrants, {"LangGraph": 3}):
            yield figure
