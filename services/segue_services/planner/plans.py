"""Checks a plan that a caller supplied, and repairs one that a model wrote."""

import re
from collections.abc import Collection, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

from segue import pb
from segue.errors import InvalidRequestError, LimitError

DEFAULT_ROLE = "analyst"
_ID = re.compile(r"[^@/\x00-\x1f\x7f]{1,100}")


def check_size(plan: pb.Plan, most_agents: int) -> None:
    if len(plan.agents) > most_agents:
        raise LimitError(
            f"The plan has {len(plan.agents):,} agents, and `limits.supplied_plan_agents` is {most_agents:,}."
        )


def check(plan: pb.Plan, roles: Collection[str]) -> None:
    graph: dict[str, Collection[str]] = {}
    for agent in plan.agents:
        if not _ID.fullmatch(agent.id):
            raise InvalidRequestError(
                f"An agent's id has 1 to 100 characters and no @ or /, unlike {agent.id[:120]!r}."
            )
        if agent.id in graph:
            raise InvalidRequestError(f"The plan has two agents with the id {agent.id!r}.")
        if agent.name and not _ID.fullmatch(agent.name.replace("@", " ").replace("/", " ")):
            raise InvalidRequestError(f"The name of {agent.id!r} must be one line of at most 100 characters.")
        if agent.role and agent.role not in roles:
            raise InvalidRequestError(
                f"The agent {agent.id!r} has the role {agent.role[:80]!r}. The roles are: {', '.join(roles)}."
            )
        if not agent.task.strip():
            raise InvalidRequestError(f"The agent {agent.id!r} has no task.")
        graph[agent.id] = agent.depends_on
    for agent_id, needs in graph.items():
        if unknown := [need for need in needs if need not in graph]:
            raise InvalidRequestError(
                f"{agent_id!r} depends on {unknown[0][:120]!r}, which is not in the plan."
            )
    if cycle := _cycle(graph):
        raise InvalidRequestError(
            f"The plan has a cycle: {' > '.join(cycle[:20])}. Remove one of these dependencies."
        )


def repair(
    written: list[dict[str, Any]],
    roles: Collection[str],
    providers: Collection[str],
    earlier: Collection[str],
    most_agents: int,
) -> tuple[pb.Plan, list[str]]:
    """A valid plan from a model's agents, each of which has a task, and what had to be changed."""
    repairs = [f"kept the first {most_agents} of {len(written)} agents"] if len(written) > most_agents else []
    agents: dict[str, pb.PlanAgent] = {}
    needs: dict[str, list[str]] = {}
    for number, fields in enumerate(written[:most_agents], 1):
        agent_id, role = _line(fields.get("id")), _line(fields.get("role"))
        if not _ID.fullmatch(agent_id) or agent_id in agents:
            repairs.append(f"gave agent {number} an id of its own")
            agent_id = f"agent-{number}"
            while agent_id in agents:
                agent_id += "+"
        if role not in roles and (role := role.lower()) not in roles:
            repairs.append(f"made {agent_id} an {DEFAULT_ROLE}")
            role = DEFAULT_ROLE
        tier, provider = f"TIER_{_line(fields.get('tier')).upper()}", _line(fields.get("provider"))
        agents[agent_id] = pb.PlanAgent(
            id=agent_id,
            role=role,
            task=fields["task"],
            name=_line(fields.get("name")),
            tier=dict(pb.Tier.items()).get(tier, pb.TIER_UNSPECIFIED),
            provider=provider if provider in providers else "",
        )
        wanted = fields.get("depends_on") or []
        needs[agent_id] = list(dict.fromkeys(map(_line, wanted if isinstance(wanted, list) else [wanted])))
    for reused in [id for id in agents if id in earlier and id in needs[id] and f"{id}-2" not in agents]:
        # It builds on an earlier agent of the same id, so it takes a new one.
        renamed = agents[reused].id = f"{reused}-2"
        agents[renamed], own = agents.pop(reused), needs.pop(reused)
        needs = {id: [renamed if need == reused else need for need in wanted] for id, wanted in needs.items()}
        needs[renamed] = own
    for agent_id, wanted in needs.items():
        known = needs[agent_id] = [need for need in wanted if need in agents or need in earlier]
        repairs += [
            f"dropped {agent_id}'s dependency on the unknown {need!r}" for need in wanted if need not in known
        ]
    while cycle := _cycle(needs):
        # Models list agents in about the order of work, so the cycle's first agent need not wait.
        first = min(cycle, key=list(agents).index)
        needs[first].remove(cycle[cycle.index(first, 1) - 1])
        repairs.append(f"broke a cycle at {first}")
    for agent_id, agent in agents.items():
        agent.depends_on.extend(needs[agent_id])
    return pb.Plan(agents=agents.values()), repairs


def _line(value: object) -> str:
    return "" if value is None else "".join(filter(str.isprintable, str(value)[:100])).strip()


def _cycle(graph: Mapping[str, Collection[str]]) -> list[str]:
    """A cycle in which each agent is needed by the next, or nothing."""
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return list(error.args[1])
    return []
