"""One attempt on one model: its stream under the time limits, and what it cost."""

import json
import math
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing

from segue import pb
from segue.errors import LimitError, SegueError
from segue_services.config.limits import Limits
from segue_services.core.ids import new_id
from segue_services.core.messages import BYTES_PER_TOKEN, estimate_prompt, estimate_tokens
from segue_services.core.metrics import bounded
from segue_services.core.money import cost_of
from segue_services.gateway import metrics
from segue_services.gateway.faults import Fault
from segue_services.gateway.prices import Tariff
from segue_services.gateway.prompted_tools import describe_tools
from segue_services.gateway.provider import Call
from segue_services.gateway.reply import Block, Reply, valid_text
from segue_services.gateway.requests import check_object
from segue_services.gateway.upstream import Target
from segue_services.gateway.watchdog import Watchdog

SLOW_START = 5  # times the usual silence, for a reasoning or local model that has yet to start
STALL = 10  # times the usual silence, for a stream that is kept alive but says nothing
MOST_BLOCKS = 100_000
MOST_TOKENS = 10**9  # a provider that reports more is broken


class Attempt:
    def __init__(self, id: str, target: Target, call: Call, tariff: Tariff, limits: Limits) -> None:
        self.id, self.target, self.call, self.tariff, self._limits = id, target, call, tariff, limits
        self.reply = Reply()
        self.fault: Fault | None = None
        self.sent = False
        self._reader = None if call.abilities.tools else describe_tools(call)
        self.input_tokens = estimate_prompt(call.messages, call.tools) + estimate_tokens(call.system)

    @property
    def output_tokens(self) -> int:
        """An estimate, so far. A piece of a stream holds at least one token."""
        return max(-(-self.reply.size // BYTES_PER_TOKEN), self.reply.pieces)

    def announcement(self) -> pb.ModelCall:
        return pb.ModelCall(
            id=self.id,
            provider=self.target.upstream.name,
            model=self.target.model,
            price=self.tariff.price,
            estimated_input_tokens=self.input_tokens,
        )

    def estimated_nanos(self) -> int:
        return cost_of(self.tariff.price or pb.Price(), self.input_tokens, self.output_tokens)

    async def stream(self) -> AsyncGenerator[tuple[str, str], None]:
        """Yields each frame's reasoning and text. A failure ends it quietly, and sets `fault`."""
        upstream, reply = self.target.upstream, self.reply
        labels = upstream.name, bounded("model", self.target.model)
        started, outcome = time.monotonic(), "cancelled"
        upstream.breaker.began()
        self.sent = True
        try:
            try:
                async with aclosing(self._frames(started, labels)) as frames:
                    async for frame in frames:
                        yield frame
                if not reply.finish:
                    raise Fault("cut", "The stream ended before the reply did.")
            except SegueError:
                raise
            except Exception as error:
                self.fault = upstream.fault_from(error)
            try:
                last = reply.take()
            except TypeError as error:
                self.fault, last = upstream.fault_from(error), ("", "")
            outcome = self.fault.cause if self.fault else "ok"
            upstream.breaker.ended(self.fault)
            yield last
        finally:
            metrics.CALL_DURATION.labels(*labels, outcome).observe(time.monotonic() - started)

    async def _frames(self, started: float, labels: tuple[str, str]) -> AsyncGenerator[tuple[str, str], None]:
        provider, call, reply = self.target.upstream.provider, self.call, self.reply
        silence, most_bytes = self._limits.provider_silence, self._limits.provider_event_bytes
        patience = silence * (SLOW_START if provider.local or call.abilities.reasons else 1)
        deadline = started + (call.settings.timeout_seconds or math.inf)
        stalls = math.inf if provider.local else started + silence * STALL
        source = self._reader.stream(provider, call, reply) if self._reader else provider.stream(call, reply)
        watchdog = Watchdog()
        async with aclosing(source), aclosing(watchdog):
            more, now = True, started
            while more:
                try:
                    if now >= min(deadline, stalls):
                        raise TimeoutError
                    with watchdog.within(min(patience, deadline - now)):
                        more = await anext(source, False) is not False
                except TimeoutError:
                    if reply.finish:  # only its usage was still to come
                        return
                    raise _too_slow(time.monotonic() - started, call.settings.timeout_seconds) from None
                size, frame = reply.size, reply.take()
                if reply.size > size or self._reader:
                    if reply.size and not size:
                        metrics.FIRST_TOKEN.labels(*labels).observe(time.monotonic() - started)
                    yield frame
                    if reply.size > size:
                        patience, stalls = silence, time.monotonic() + silence * STALL
                if reply.size > most_bytes or len(reply.blocks) > MOST_BLOCKS:
                    raise LimitError(
                        f"The reply of {labels[0]} passed limits.provider_event_bytes ({most_bytes})."
                    )
                now = time.monotonic()

    def record(self) -> pb.UsageRecord:
        """What the provider reported, with estimates for the rest."""
        record = pb.UsageRecord(id=self.id, provider=self.target.upstream.name, model=self.target.model)
        reply, usage = self.reply, record.usage
        usage.SetInParent()
        reported = reply.usage and all(0 <= count < MOST_TOKENS for _, count in reply.usage.ListFields())
        if not self.sent or (self.fault and not (self.fault.billed or reply.size or reported)):
            return record
        if reported and reply.usage:
            usage.CopyFrom(reply.usage)
        if not (reported and reply.finish):
            usage.estimated = True
            usage.input_tokens = usage.input_tokens or self.input_tokens
            usage.output_tokens = max(usage.output_tokens, self.output_tokens)
        config = self.target.upstream.provider.config
        cost = None if config.price or self.target.model in config.prices else reply.cost_nanos
        if cost is None or not 0 <= cost < 10**15:
            cost = self.tariff.cost_nanos(reply.billed if reported and reply.billed else usage)
        usage.cost_nanos, usage.cost_unknown = cost or 0, cost is None
        return record

    def result(self, text: str) -> pb.GenerateResult:
        """The finished reply. `text` is the whole answer, of which this attempt may have written the end."""
        provider, model, blocks = self.target.upstream.name, self.target.model, self.reply.blocks
        result = pb.GenerateResult(text=text, provider=provider, model=model, finish_reason=self.reply.finish)
        result.message.role = pb.ROLE_ASSISTANT
        parts, texts = result.message.parts, [block.text for block in blocks]
        joined = text != "".join(t for block, t in zip(blocks, texts, strict=True) if block.kind == "text")
        if joined and text:
            parts.add(text=text)
        cut_short = False
        for block, content in zip(blocks, texts, strict=True):
            if block.kind == "call":
                if not (call := self._whole_call(block, content)):
                    cut_short = True
                    continue
                result.tool_calls.append(call)
                part = parts.add(tool_call=call)
            elif joined or not (
                content or block.opaque
            ):  # signatures hold only for the turn as it was written
                continue
            else:
                part = parts.add(text=content) if block.kind == "text" else parts.add(reasoning=content)
            if block.opaque or block.kind == "reasoning":
                data = valid_text(json.dumps(block.opaque, ensure_ascii=False)) if block.opaque else ""
                part.opaque.CopyFrom(pb.Opaque(provider=provider, model=model, data_json=data))
        if cut_short:
            result.finish_reason, result.dropped_call = pb.FINISH_REASON_LENGTH, True
        elif result.tool_calls and result.finish_reason == pb.FINISH_REASON_STOP:
            result.finish_reason = pb.FINISH_REASON_TOOL_CALLS
        return result

    def _whole_call(self, block: Block, arguments: str) -> pb.ToolCall | None:
        """Broken JSON is never mended. No arguments mean `{}`, unless the output limit cut them off."""
        if arguments.strip() in ("", "null"):
            cut = self.reply.finish == pb.FINISH_REASON_LENGTH and block is self.reply.blocks[-1]
            arguments = "" if cut and not arguments else "{}"
        try:
            check_object("", arguments, self._limits)
        except SegueError:
            return None
        id, name = valid_text(str(block.id)) or new_id("call"), valid_text(str(block.name))
        return pb.ToolCall(id=id, name=name, arguments_json=arguments) if name else None


def _too_slow(seconds: float, timeout: float) -> Fault:
    if not timeout or seconds < timeout - 0.01:
        return Fault("timeout", f"It went silent, {seconds:.1f} s into its reply (limits.provider_silence).")
    fault = Fault("timeout", f"It took longer than the request's timeout of {timeout:g} s.")
    fault.of_provider = False  # or one impatient caller could open the breaker for all
    return fault
