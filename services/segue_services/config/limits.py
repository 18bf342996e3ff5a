"""The `limits` and `budget` sections."""

from decimal import Decimal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from segue import pb
from segue_services.config.section import Section

MIB = 1 << 20


class Limits(Section):
    request_bytes: PositiveInt = 32 * MIB
    """The size of one request."""
    request_values: PositiveInt = 200_000
    """The fields and list items in one request."""
    provider_event_bytes: PositiveInt = 16 * MIB
    """The size of one event in a provider's stream, and of one whole reply."""
    nesting: PositiveInt = 100
    """How deep JSON may nest."""
    supplied_plan_agents: PositiveInt = 1000
    """Agents in a plan that the caller supplies."""
    written_plan_agents: PositiveInt = 8
    """Agents in a plan that a model writes."""
    tool_rounds: NonNegativeInt = 5
    """Rounds of tool calls in a turn, where the agent or its role sets none."""
    parse_retries: NonNegativeInt = 2
    """How often a model may correct output that breaks its schema."""
    delegation_depth: NonNegativeInt = 5
    """How long a line of delegates may grow."""
    history_messages: NonNegativeInt = 10
    """Messages before the current turn that reach a prompt."""
    tool_result_bytes: PositiveInt = 100_000
    """How much of a tool's result reaches a prompt. It is stored whole."""
    tool_timeout: PositiveFloat = 60
    """Seconds for a tool call, where the tool sets none."""
    provider_silence: PositiveFloat = 60
    """Seconds that a provider may send nothing."""
    live_runs: PositiveInt = 2000
    """Unfinished runs for one tenant."""
    end_user_live_runs: PositiveInt = 50
    """Unfinished runs for one signed-in end user, who could otherwise use up the tenant's."""


class BudgetConfig(Section):
    max_tokens: PositiveInt | None = None
    """Input and output tokens together."""
    max_dollars: Decimal | None = Field(default=None, ge=0, lt=10**9)
    """US dollars."""

    def to_proto(self) -> pb.Budget:
        nanos = None if self.max_dollars is None else int(self.max_dollars * 10**9)
        return pb.Budget(max_tokens=self.max_tokens, max_cost_nanos=nanos)
