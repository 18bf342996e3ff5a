"""segue beside its peers. A machine's speed drifts, so they take turns, and a ratio comes from one round."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from statistics import median

from benchmarks.report import Figure
from benchmarks.rig import Rig
from benchmarks.script import Load

ROUNDS = 5
Entrant = Callable[[Load], Awaitable[float]]
"""Runs a load, and gives its CPU seconds."""


async def contest(
    rig: Rig, name: str, load: Load, entrants: Mapping[str, Entrant], targets: Mapping[str, float]
) -> AsyncIterator[Figure]:
    """The CPU a token or a request of segue and the peers in `targets`, and each peer's over ours."""
    load = rig.sized(load)
    units, unit = (load.tokens, "µs") if name.startswith("token") else (load.requests, "ms")
    costs = {who: [] for who in entrants if who in ("segue", *targets)}
    for _ in range(1 if rig.quick else ROUNDS):
        for who, own in costs.items():
            own.append(await entrants[who](load) / units)
    for who, own in costs.items():
        yield Figure(f"{name}: {who}", median(own), unit)
        if who in targets:
            ratios = [theirs / ours for theirs, ours in zip(own, costs["segue"], strict=True)]
            spread = f"from {min(ratios):.3g} to {max(ratios):.3g}"
            yield Figure(f"{name}: {who} over segue, {spread}", median(ratios), "×", at_least=targets[who])
