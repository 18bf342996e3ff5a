"""Every command, once: by itself, against five processes, and against a server on Postgres and Redis.

The sizes are those of `every_call`. CPU is the command's and the servers'.
"""

from benchmarks.survey.commands import command_cases
from benchmarks.survey.sites import LARGE, MODES, QUICK, SMALL, open_site
from benchmarks.survey.timing import Grid


async def measure(rig):
    grid, cases = Grid(), command_cases()
    for mode in ["split"] if rig.quick else MODES:
        async with open_site(rig, mode) as site:
            for size in [QUICK] if rig.quick else [SMALL, LARGE]:
                await site.stock(size)
                await grid.time(site, cases, times=1, warm_up=False)
    for figure in grid.slowest():
        yield figure
    yield grid
