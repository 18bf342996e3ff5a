"""What a team's members may be: the built-in roles, the config's, and the user's own agents."""

from collections.abc import Collection
from functools import cache
from pathlib import Path

from ruamel.yaml import YAML

from segue import pb
from segue_services.config import Config
from segue_services.config.agents import RoleConfig, tier_of
from segue_services.core import metrics
from segue_services.core.contracts import Runner, ToolHost
from segue_services.planner.plans import DEFAULT_ROLE

SEARCH_TOOL = "web_search"
_WEB_TOOLS = {SEARCH_TOOL, "read_page", "browser_navigate"}
_OFFERED_AGENTS = 50  # of the user's, to a planning model


@cache
def _built_in() -> dict[str, RoleConfig]:
    entries = YAML(typ="safe").load(Path(__file__).with_name("roles.yaml"))
    return {name: RoleConfig.model_validate(entry) for name, entry in entries.items()}


def declare_roles() -> None:
    """So that no flood of invented names has a built-in role counted as `other`."""
    for label in ("agent", "role"):
        metrics.declare(label, _built_in())


async def add_roles(brief: pb.Brief, config: Config, tools: ToolHost, runner: Runner, scope: str) -> None:
    """Fixes the run's roles, with the tools that exist now, and the user's agents that may join."""
    roles = _built_in() | config.roles
    wanted = {name for role in roles.values() for name in (*role.tools, *role.needs)}
    existing = {tool.name for tool in (await tools.list_tools(pb.ListToolsRequest(names=wanted))).tools}
    brief.search = SEARCH_TOOL in existing
    if brief.small and not brief.search and "://" not in brief.assignment.request.parts[0].text:
        existing -= _WEB_TOOLS  # it has no address to open, and would spend minutes inventing some
    team = {
        name: _role(name, role, existing)
        for name, role in roles.items()
        if existing.issuperset(role.needs) or name == DEFAULT_ROLE
    }

    agents = (await runner.list_agents(pb.ListAgentsRequest(scope=scope or "global", page_size=1000))).agents
    named = {member.role for member in brief.plan.agents}
    members = [agent for agent in agents if agent.name in named] if named else agents[:_OFFERED_AGENTS]
    team |= {agent.name: pb.TeamRole(agent=agent) for agent in members}
    brief.roles.extend(team.values())
    if any(agent.delegates for agent in members):
        brief.assignment.peers.extend(agents)


def _role(name: str, role: RoleConfig, existing: Collection[str]) -> pb.TeamRole:
    agent = pb.Agent(
        name=name,
        role=role.description,
        model=pb.ModelSettings(tier=tier_of(role.tier)),
        tools=[tool for tool in role.tools if tool in existing],
        max_tool_rounds=role.max_tool_rounds,
    )
    researches = not _WEB_TOOLS.isdisjoint(role.tools)
    return pb.TeamRole(agent=agent, prompt=role.prompt, reviews=role.reviews, researches=researches)
