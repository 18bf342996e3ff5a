"""Times a table of cases on each site, and lays the times out as a grid."""

import asyncio
import inspect
import sys
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from contextlib import suppress
from statistics import median
from typing import Any

from benchmarks.report import Figure, Skipped
from benchmarks.survey.sites import SMALL, Site

CASE_SECONDS = 60

Call = Callable[[], Awaitable[Any]]
Case = Callable[[Site], Awaitable[Call]]
"""Makes what one call needs, such as the memory that it forgets, and gives the call."""


async def resolved(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


def require_cases(kind: str, names: Iterable[str], labels: Collection[str]) -> None:
    """A label is a name, then any note after a comma."""
    if missing := set(names) - {label.partition(",")[0] for label in labels}:
        raise RuntimeError(f"No case times the {kind} {', '.join(sorted(missing))}.")


def _cpu_by_process(site: Site) -> dict[int, float]:
    """From the kernel's clock of each process, since most calls take less than one tick of `Tree.cpu`."""
    found = {}
    for process in (member for tree in site.trees for member in tree.members()):
        with suppress(OSError):
            found[process.pid] = time.clock_gettime(~process.pid << 3 | 2)
    return found


async def _cost(site: Site, calls: list[Call]) -> tuple[float, float]:
    """The median seconds and the mean CPU. A call may return the CPU of a process of its own."""
    before, taken, own = _cpu_by_process(site), [], 0
    for call in calls:
        start = time.perf_counter()
        own += await call() or 0
        taken.append(time.perf_counter() - start)
    cpu = own + sum(now - before.get(pid, 0) for pid, now in _cpu_by_process(site).items())
    return median(taken), cpu / len(calls)


class Grid:
    """A row for each case, and a column for each mode and size."""

    def __init__(self) -> None:
        if sys.platform != "linux":
            raise Skipped("It reads Linux's CPU clocks.")
        self._cells: dict[str, dict[str, tuple[float, float]]] = defaultdict(dict)

    async def time(self, site: Site, cases: Mapping[str, Case], times: int, warm_up: bool) -> None:
        column = f"{site.mode}, {'small' if site.size is SMALL else 'large'}"
        for label, case in cases.items():
            try:
                async with asyncio.timeout(CASE_SECONDS):
                    if warm_up:
                        await (await case(site))()
                    self._cells[label][column] = await _cost(site, [await case(site) for _ in range(times)])
            except Exception as error:
                error.add_note(f"In the case {label!r} ({column}).")
                raise

    def slowest(self) -> Iterable[Figure]:
        for column in self._columns():
            seconds, label = max(
                (own[column][0], label) for label, own in self._cells.items() if column in own
            )
            yield Figure(f"the slowest, {column}: {label}", seconds, "ms")

    def row(self) -> str:
        columns = self._columns()
        lines = [["ms, and (CPU ms)", *columns], ["---", *["--:"] * len(columns)]]
        lines += (
            [label, *(_cell(*own[c]) if c in own else "" for c in columns)]
            for label, own in self._cells.items()
        )
        return "".join(f"\n| {' | '.join(line)} |" for line in lines)

    def _columns(self) -> list[str]:
        return list(next(iter(self._cells.values())))


def _cell(*seconds: float) -> str:
    return "{} ({})".format(*(f"{each * 1e3:,.{int(each < 0.01)}f}" for each in seconds))
