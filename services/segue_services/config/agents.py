"""The `agents` and `roles` sections."""

from pathlib import Path
from typing import Annotated

import orjson
from pydantic import Field, JsonValue, NonNegativeInt, PositiveFloat, PositiveInt

from segue import pb
from segue_services.config.limits import BudgetConfig
from segue_services.config.providers import TierName
from segue_services.config.section import Section

NAME = r"^[A-Za-z0-9_-]{1,64}$"
Name = Annotated[str, Field(pattern=NAME)]


def tier_of(name: TierName) -> pb.Tier.ValueType:
    return pb.Tier.Value(f"TIER_{name.upper()}")


class ModelConfig(Section):
    tier: TierName = "medium"
    """The tier, when no model is named."""
    name: str = ""
    """A model, as `provider/model`."""
    provider: str = ""
    """The provider to try first."""
    temperature: float | None = None
    max_output_tokens: PositiveInt | None = None
    top_p: float | None = None
    top_k: PositiveInt | None = None
    stop: list[str] = Field(default_factory=list)
    timeout_seconds: PositiveFloat | None = None

    def to_proto(self) -> pb.ModelSettings:
        return pb.ModelSettings(**self.model_dump(exclude={"tier"}), tier=tier_of(self.tier))


class AgentConfig(Section):
    role: str = ""
    """What it does."""
    scope: Name = "global"
    """The agents that it sees."""
    persona: JsonValue = None
    """Anything that describes its character."""
    persona_file: Path | None = None
    """A YAML, JSON or text file that holds the persona."""
    model: ModelConfig = ModelConfig()
    tools: list[str] = Field(default_factory=list)
    """The names of its tools."""
    output_schema: dict[str, JsonValue] | None = None
    """The JSON Schema of its answer."""
    delegates: bool = False
    """Whether it may hand work to the other agents of its scope."""
    public: bool = False
    """Whether signed-in end users may talk to it."""
    tenants: list[str] | None = None
    """The tenants that may use it. All, when not set."""
    budget: BudgetConfig | None = None
    """The most that its own model calls may cost, each time that it is asked."""
    max_tool_rounds: NonNegativeInt | None = None
    recall: bool | None = None
    """Whether long-term memories reach its prompt. They do by default."""

    def to_proto(self, name: str) -> pb.Agent:
        return pb.Agent(
            name=name,
            persona_json=_json(self.persona),
            output_schema_json=_json(self.output_schema),
            model=self.model.to_proto(),
            budget=self.budget.to_proto() if self.budget else None,
            **self.model_dump(
                include={"role", "scope", "tools", "delegates", "public", "max_tool_rounds", "recall"}
            ),
        )


class RoleConfig(Section):
    description: str
    """One line that tells the planner when to use it."""
    prompt: str
    """Its instructions."""
    tools: list[str] = Field(default_factory=list)
    """Its tools. Those that do not exist are left out."""
    needs: list[str] = Field(default_factory=list)
    """Tools without which the planner is not offered the role."""
    tier: TierName = "medium"
    max_tool_rounds: NonNegativeInt | None = None
    reviews: bool = False
    """Whether it may send its dependencies' work back, once."""


def _json(value: JsonValue) -> str:
    return "" if value is None else orjson.dumps(value).decode()
