"""Counts what is spent and what live calls hold, against one budget."""

from dataclasses import dataclass

from segue import pb
from segue.errors import BudgetError
from segue_services.core.money import cost_of

HIDDEN_REASONING_TOKENS = 256  # reserved for each live call
_UNLIMITED = 1 << 62


@dataclass(slots=True)
class OpenCall:
    call: pb.ModelCall
    drawn: int = 0
    nanos: int = 0

    def estimate(self) -> pb.UsageRecord:
        """What it has cost so far, for when no provider will say."""
        call = self.call
        usage = pb.Usage(
            input_tokens=call.estimated_input_tokens,
            output_tokens=self.drawn,
            cost_nanos=self.nanos,
            cost_unknown=not call.HasField("price"),
            estimated=True,
        )
        return pb.UsageRecord(id=call.id, provider=call.provider, model=call.model, usage=usage)


class Meter:
    """An agent makes one call at a time, so live calls go by their agent's id."""

    def __init__(self, budget: pb.Budget, whose: str) -> None:
        self.open: dict[str, OpenCall] = {}
        self._whose = whose
        self._max_tokens = budget.max_tokens if budget.HasField("max_tokens") else _UNLIMITED
        self._max_nanos = budget.max_cost_nanos if budget.HasField("max_cost_nanos") else _UNLIMITED
        self._tokens = self._nanos = 0  # settled, plus the input and drawn output of live calls
        self._reserved_nanos = 0  # for live calls' hidden reasoning

    def begin(self, agent_id: str, call: pb.ModelCall) -> None:
        self._end(agent_id)
        self.open[agent_id] = OpenCall(call)
        self._tokens += call.estimated_input_tokens
        self._reserved_nanos += cost_of(call.price, 0, HIDDEN_REASONING_TOKENS)
        self.draw(agent_id, 0)

    def draw(self, agent_id: str, tokens: int) -> None:
        if live := self.open.get(agent_id):
            live.drawn += tokens
            nanos = cost_of(live.call.price, live.call.estimated_input_tokens, live.drawn)
            self._tokens += tokens
            self._nanos += nanos - live.nanos
            live.nanos = nanos

    def settle(self, agent_id: str, usage: pb.Usage) -> None:
        self._end(agent_id)
        self._tokens += usage.input_tokens + usage.output_tokens
        self._nanos += usage.cost_nanos

    def has_room(self, call: pb.ModelCall) -> bool:
        """Whether the call fits beside the live ones, with everyone's allowance for hidden reasoning."""
        tokens = call.estimated_input_tokens + HIDDEN_REASONING_TOKENS * (len(self.open) + 1)
        nanos = cost_of(call.price, call.estimated_input_tokens, HIDDEN_REASONING_TOKENS)
        return not self._passed(tokens, nanos + self._reserved_nanos)

    def refusal(self, call: pb.ModelCall) -> BudgetError | None:
        """Set when not even the call's input and one token of output fit."""
        return self._passed(
            call.estimated_input_tokens + 1, cost_of(call.price, call.estimated_input_tokens, 1)
        )

    def overdraft(self) -> BudgetError | None:
        return self._passed(0, 0)

    def _passed(self, tokens: int, nanos: int) -> BudgetError | None:
        if self._tokens + tokens > self._max_tokens:
            limit = f"{self._max_tokens:,} tokens"
        elif self._nanos + nanos > self._max_nanos:
            limit = f"${self._max_nanos / 1e9:g}"
        else:
            return None
        return BudgetError(
            f"{self._whose} has reached its budget of {limit}. Raise the budget to go further."
        )

    def _end(self, agent_id: str) -> None:
        if live := self.open.pop(agent_id, None):
            self._tokens -= live.call.estimated_input_tokens + live.drawn
            self._nanos -= live.nanos
            self._reserved_nanos -= cost_of(live.call.price, 0, HIDDEN_REASONING_TOKENS)
