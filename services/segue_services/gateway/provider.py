"""What a source of models implements, and what it is asked."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass

from segue import pb
from segue_services.config.providers import ProviderConfig, TierName
from segue_services.gateway.reply import Reply

TIERS: dict[pb.Tier.ValueType, TierName] = {
    pb.TIER_MEDIUM: "medium",  # first, since a model of several tiers counts as medium
    pb.TIER_SIMPLE: "simple",
    pb.TIER_COMPLEX: "complex",
    pb.TIER_EXPERT: "expert",
}


@dataclass(frozen=True, slots=True)
class Abilities:
    """What a model can do. The gateway routes around what it lacks, or makes up for it in the prompt."""

    tools: bool = False
    forced_tools: bool = True  # it takes TOOL_CHOICE_REQUIRED
    images: bool = False
    json_mode: bool = False
    json_schema: bool = False
    json_with_tools: bool = True  # it can still call tools while it is held to JSON
    prefill: bool = False  # it goes on from a last assistant turn
    reasons: bool = False
    refuses: frozenset[str] = frozenset()  # fields of ModelSettings


@dataclass(slots=True)
class Call:
    """One request to one model. It asks for nothing beyond that model's abilities."""

    model: str
    abilities: Abilities
    system: str
    messages: list[pb.Message]  # of the user, the assistant and tools; each tool call has its one result
    settings: pb.ModelSettings
    tools: Sequence[pb.Tool] = ()
    tool_choice: pb.ToolChoice.ValueType = pb.TOOL_CHOICE_UNSPECIFIED
    json: bool = False  # hold the reply to JSON
    schema_json: str = ""  # hold the reply to this schema
    most_event_bytes: int = 16 << 20

    def instruct(self, text: str) -> None:
        """Adds to the system prompt."""
        self.system = f"{self.system}\n\n{text}" if self.system else text


class Provider(ABC):
    """A source of models. Failover, timeouts, limits and accounting are the gateway's job."""

    api = "custom"
    default_model = ""
    local = False  # it costs nothing, and may be slow to start
    small = False  # prompts for it should be short
    notice = ""  # one line that its users should see

    def __init__(self, name: str, config: ProviderConfig) -> None:
        """Must be quick: load what is slow in the first `stream`."""
        self.name = name
        self.config = config
        self.local = self.local if config.local is None else config.local

    @abstractmethod
    def stream(self, call: Call, reply: Reply) -> AsyncGenerator[None, None]:
        """Writes into `reply`, and yields whenever there is news or a sign of life. Raises `Fault`.

        A stream that ends without setting `reply.finish` counts as cut. It is closed when the caller leaves.
        """

    def model(self, tier: TierName) -> str:
        """The model of a tier."""
        chosen = self.config.models
        return chosen.get(tier) or self.config.model or self.default_model or chosen.get("medium", "")

    def abilities(self, model: str) -> Abilities:
        """Plain text by default. The config's `abilities` are laid over these."""
        return Abilities()

    async def context_tokens(self, model: str) -> int:
        """The model's window, if the provider can tell. Otherwise 0."""
        return 0

    async def check(self) -> str:
        """Tests the provider at no cost, and says what was found. Raises `Fault`."""
        return "It is set up. It has no free test."

    async def close(self) -> None:  # noqa: B027
        """Releases what the provider holds."""
