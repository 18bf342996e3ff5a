"""An agent's model calls: admitted by the budgets, streamed into the journal, carried over a lost Gateway."""

from collections.abc import Sequence
from contextlib import aclosing

from segue import pb
from segue.errors import ProviderError, UnavailableError
from segue_services.core.ids import new_id
from segue_services.core.messages import estimate_prompt
from segue_services.core.patience import patiently
from segue_services.journal.budget import Meter
from segue_services.runner.desk import Desk

_CUT_SHORT = {
    pb.FINISH_REASON_LENGTH: "reached its model's output limit",
    pb.FINISH_REASON_CONTENT_FILTER: "was refused or filtered by its provider",
}


class Model:
    def __init__(self, desk: Desk, spent: pb.Usage) -> None:
        self._desk, self._gateway = desk, desk.services.gateway
        self._name = desk.assignment.info.name
        self._meter = Meter(desk.agent.budget, f"The agent {self._name}")
        self._meter.settle("", spent)
        self._quote = pb.QuoteResponse()
        self._warned = False

    async def quote(self) -> pb.QuoteResponse:
        desk = self._desk
        request = pb.QuoteRequest(model=desk.agent.model, allowed_providers=desk.assignment.allowed_providers)
        self._quote = await patiently(lambda: self._gateway.quote(request))
        return self._quote

    async def reply(
        self,
        messages: Sequence[pb.Message],
        tools: Sequence[pb.Tool],
        tool_choice: pb.ToolChoice.ValueType,
    ) -> pb.GenerateResult:
        """The model's next whole reply. It goes on from what was written since the last step."""
        desk = self._desk
        request = pb.GenerateRequest(
            messages=messages,
            tools=tools,
            tool_choice=tool_choice,
            model=desk.agent.model,
            allowed_providers=desk.assignment.allowed_providers,
            output_schema_json=desk.agent.output_schema_json,
            report_attempts=True,
        )
        desk.become(pb.AGENT_STATUS_THINKING)
        result = await patiently(lambda: self._call(request))
        if result.dropped_settings and not self._warned:
            self._warned = True
            settings = ", ".join(result.dropped_settings)
            desk.notice(
                "dropped_settings", f"{result.model} refuses {settings}, so {self._name} ran without."
            )
        if result.finish_reason == pb.FINISH_REASON_CONTENT_FILTER and not result.text.strip():
            raise ProviderError(f"{result.provider}/{result.model} refused to answer. Reword the request.")
        if result.finish_reason in _CUT_SHORT and not (desk.agent.output_schema_json or result.dropped_call):
            desk.notice("truncated", f"A reply of {self._name} {_CUT_SHORT[result.finish_reason]}.")
        return result

    async def _call(self, request: pb.GenerateRequest) -> pb.GenerateResult:
        desk, quote = self._desk, self._quote
        request.call_id, request.written_text = new_id("call"), desk.reply_text
        call = pb.ModelCall(
            id=f"{request.call_id}.0",
            provider=quote.provider,
            model=quote.model,
            price=quote.price if quote.HasField("price") else None,
            estimated_input_tokens=estimate_prompt(request.messages, request.tools),
        )
        if refusal := self._meter.refusal(call):
            raise refusal
        attempts: list[pb.ModelCall] = []
        await desk.recorder.admit(desk.agent_id, call)
        try:
            return await self._stream(request, call, attempts)
        except UnavailableError as error:
            if lost := self._meter.open.get(""):
                self._settle(lost.estimate())
                last = attempts[-1]
                desk.event(
                    failover=pb.Failover(
                        from_provider=last.provider,
                        from_model=last.model,
                        cause="gateway_lost",
                        message=str(error),
                    )
                )
            raise
        finally:
            if not attempts:  # no provider was asked, so nothing is owed
                self._settle(pb.UsageRecord(id=call.id, provider=call.provider, model=call.model))

    async def _stream(
        self, request: pb.GenerateRequest, admitted: pb.ModelCall, attempts: list[pb.ModelCall]
    ) -> pb.GenerateResult:
        desk, meter = self._desk, self._meter
        result, capped = None, desk.agent.budget.ByteSize() > 0
        gap = desk.text_before_reply[len(desk.text) :]
        async with aclosing(self._gateway.generate(request)) as frames:
            async for frame in frames:
                if drawn := frame.drawn_tokens:
                    desk.recorder.draw(desk.agent_id, drawn)
                    meter.draw("", drawn)
                match frame.WhichOneof("kind"):
                    case "text_delta":
                        desk.append_text(gap + frame.text_delta.text)
                        gap = ""
                    case "text_reset":
                        desk.reset_text(desk.text_before_reply + frame.text_reset.text)
                        gap = ""
                    case "reasoning_delta":
                        desk.event(reasoning_delta=frame.reasoning_delta)
                    case "model_call":
                        call = frame.model_call
                        if (call.id, call.provider, call.model) != (
                            admitted.id,
                            admitted.provider,
                            admitted.model,
                        ):
                            desk.event(model_call=call)
                            await desk.recorder.commit()
                        attempts.append(call)
                        meter.begin("", call)
                    case "usage":
                        self._settle(frame.usage)
                    case "failover":
                        desk.event(failover=frame.failover)
                    case "result":
                        result = frame.result
                if drawn and capped and (overdraft := meter.overdraft()):
                    raise overdraft
        if result is None:
            raise UnavailableError("The Gateway ended a reply without its result.")
        return result

    def _settle(self, record: pb.UsageRecord) -> None:
        self._desk.event(usage=record)
        self._meter.settle("", record.usage)
