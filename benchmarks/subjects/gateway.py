"""The Gateway's CPU beside TensorZero's and LiteLLM's."""

from contextlib import AsyncExitStack
from functools import partial

from benchmarks import peers
from benchmarks.contest import contest
from benchmarks.rig import cpu_of
from benchmarks.script import Load, Script

# Each load, and the least ratio against each peer.
LOADS = {
    "token, unpaced": (Load(10, Script(4000), rounds=3), {"TensorZero": 2}),
    "token at 200/s": (Load(50, Script(800, rate=200)), {"TensorZero": 1.2}),
    "token at 50/s": (Load(50, Script(300, rate=50)), {"TensorZero": 0.7, "LiteLLM": 8}),
    "short call": (Load(50, Script(20), rounds=20), {"TensorZero": 0.4, "LiteLLM": 25}),
}


async def measure(rig):
    async with rig.serve() as server, AsyncExitStack() as stack:
        entrants = {"segue": partial(cpu_of, server.process, ask=server.stubs.generate)}
        if rig.with_peers:
            for peer, opened in {"TensorZero": peers.tensorzero, "LiteLLM": peers.litellm}.items():
                process, ask = await stack.enter_async_context(opened(rig))
                entrants[peer] = partial(cpu_of, process, ask=ask)
        for name, (load, targets) in LOADS.items():
            async for figure in contest(rig, name, load, entrants, targets):
                yield figure
