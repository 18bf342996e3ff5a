"""Every RPC and HTTP path, in one process, in five, and on Postgres and Redis. CPU is that of all servers.

Small is 100 characters, 2 agents and a new store. Large is 500,000 characters, a team of 100, lists of 1,000,
and a store with 50,000 runs.
"""

from benchmarks.survey.paths import path_cases
from benchmarks.survey.rpcs import rpc_cases
from benchmarks.survey.sites import LARGE, MODES, QUICK, SMALL, open_site
from benchmarks.survey.timing import Grid


async def measure(rig):
    grid = Grid()
    for mode in MODES:
        cases = rpc_cases(rig.http, internal=mode == "split") | path_cases(rig.http)
        async with open_site(rig, mode) as site:
            for size in [QUICK] if rig.quick else [SMALL, LARGE]:
                await site.stock(size)
                await grid.time(site, cases, times=5 if size is SMALL else 1, warm_up=size is SMALL)
    for figure in grid.slowest():
        yield figure
    yield grid
