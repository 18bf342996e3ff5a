"""The files that users write: the config, personas, agents and plans."""

import copy
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import Field, JsonValue, field_validator

from segue import pb
from segue.errors import ConfigError
from segue_services.config.agents import AgentConfig, Name, tier_of
from segue_services.config.document import Document, read_text
from segue_services.config.limits import BudgetConfig
from segue_services.config.providers import TierName
from segue_services.config.reader import read_file, validate
from segue_services.config.root import Config
from segue_services.config.section import Section

DEFAULT_FILE = Path("segue.yaml")


class NamedAgent(AgentConfig):
    name: Name


class AgentsFile(Section):
    agents: dict[Name, AgentConfig] = Field(min_length=1)


class PlanMember(Section):
    id: str
    role: str = ""
    task: str
    depends_on: list[str] = Field(default_factory=list)
    name: str = ""
    tier: TierName | None = None
    provider: str = ""
    budget: BudgetConfig | None = None

    @field_validator("tier", mode="before")
    @classmethod
    def _as_in_proto_json(cls, tier: object) -> object:
        """So that the `plan` of a run's `--json` output is a plan file too."""
        name = tier.lower().removeprefix("tier_") if isinstance(tier, str) else tier
        return None if name == "unspecified" else name

    def to_proto(self) -> pb.PlanAgent:
        return pb.PlanAgent(
            **self.model_dump(exclude={"tier", "budget"}),
            tier=tier_of(self.tier) if self.tier else pb.TIER_UNSPECIFIED,
            budget=self.budget.to_proto() if self.budget else None,
        )


class PlanFile(Section):
    task: str = ""
    agents: list[PlanMember] = Field(min_length=1)


def load_config(source: str | os.PathLike[str] | Mapping[str, Any] | None = None) -> Config:
    """The config in a file or a dict, else that in `./segue.yaml`, else the defaults."""
    if isinstance(source, Mapping):
        config = validate(Document("config", data=copy.deepcopy(dict(source))), Config)
    elif path := find_config(source):
        config = read_file(path, Config)
    else:
        return Config()
    return config.model_copy(update={"agents": _with_personas(config.agents)})


def find_config(path: str | os.PathLike[str] | None) -> Path | None:
    if path is not None or os.path.lexists(DEFAULT_FILE):
        return Path(path or DEFAULT_FILE)
    if (near_miss := DEFAULT_FILE.with_suffix(".yml")).exists():
        raise ConfigError(f"Rename {near_miss} to {DEFAULT_FILE}, or name it with --config.")
    return None


def load_agents(path: Path) -> list[pb.Agent]:
    """One agent with a `name`, or several under `agents` as in the config."""
    document = Document.read(path)
    if ("agents",) in document:
        agents = validate(document, AgentsFile).agents
    else:
        agent = validate(document, NamedAgent)
        agents = {agent.name: agent}
    with _in_range(path):
        return [agent.to_proto(name) for name, agent in _with_personas(agents).items()]


def load_plan(path: Path) -> tuple[str, pb.Plan]:
    """The file's task, which may be empty, and its plan."""
    file = read_file(path, PlanFile)
    with _in_range(path):
        return file.task, pb.Plan(agents=[member.to_proto() for member in file.agents])


@contextmanager
def _in_range(path: Path) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ConfigError(f"{path}: A number is too large. {error}.") from None


def _with_personas(agents: dict[str, AgentConfig]) -> dict[str, AgentConfig]:
    return {
        name: agent.model_copy(update={"persona": _persona(name, agent), "persona_file": None})
        for name, agent in agents.items()
    }


def _persona(name: str, agent: AgentConfig) -> JsonValue:
    if agent.persona_file is None:
        return agent.persona
    if agent.persona is not None:
        raise ConfigError(f"Agent {name} has both `persona` and `persona_file`. Keep one.")
    structured = agent.persona_file.suffix.lower() in (".yaml", ".yml", ".json")
    persona = Document.read(agent.persona_file).data if structured else read_text(agent.persona_file).strip()
    if not persona:
        raise ConfigError(f"{agent.persona_file}: The persona of agent {name} is empty.")
    return persona
