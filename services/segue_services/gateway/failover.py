"""One reply, carried over as many attempts as it takes."""

import asyncio
import random
import re
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass

from opentelemetry.trace import Span, StatusCode

from segue import pb
from segue.errors import InvalidRequestError, ProviderError, ProviderTimeoutError, SegueError
from segue.fold import add_usage
from segue_services.config.limits import Limits
from segue_services.core.caller import Caller
from segue_services.core.ids import new_id
from segue_services.core.tracing import span
from segue_services.gateway import metrics
from segue_services.gateway.allowances import Account, Draw
from segue_services.gateway.attempt import Attempt
from segue_services.gateway.faults import Fault
from segue_services.gateway.joiner import Joiner
from segue_services.gateway.prices import Prices
from segue_services.gateway.requests import fit, wants_json
from segue_services.gateway.upstream import Target

FIRST_BACKOFF_SECONDS = 0.5
RATE_LIMIT_BACKOFF = 4  # times the usual, where no wait is named: such limits count by the second at least
LONGEST_WAIT_SECONDS = 60
SPARE_ATTEMPTS = 16  # beyond one for each provider
_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL)


@dataclass(slots=True)
class Turn:
    """A model's place in the queue of attempts."""

    target: Target
    retries: int = 0
    not_before: float = 0


@dataclass(slots=True)
class Generation:
    request: pb.GenerateRequest
    caller: Caller
    limits: Limits
    prices: Prices
    accounts: list[Account]
    book: Callable[[Caller, pb.UsageRecord], Awaitable[None]]

    async def frames(self, targets: list[Target]) -> AsyncGenerator[pb.GenerateResponse, None]:
        request, joiner, total = self.request, Joiner(self.request.written_text), pb.Usage()
        call_id = (self.caller.run_id and request.call_id) or new_id("call")
        queue = [Turn(target) for target in targets]
        failures: list[tuple[Target, Fault]] = []
        for number in range(len(targets) + SPARE_ATTEMPTS):
            turn = queue.pop(0)
            target, before = turn.target, joiner.text
            if (wait := turn.not_before - time.monotonic()) > 0:
                await asyncio.sleep(wait)
            written = "" if wants_json(request) or before.isspace() else before
            call, dropped = fit(request, target, written, self.limits)
            joiner.begin(afresh=not written, prefilled=target.abilities.prefill)
            tariff = await self.prices.tariff(target.upstream.provider, target.model)
            attempt = Attempt(f"{call_id}.{number}", target, call, tariff, self.limits)
            async with aclosing(self._run(attempt, joiner, total)) as frames:
                async for frame in frames:
                    yield frame
            if not (fault := attempt.fault):
                if target.lasting and target not in targets:
                    target.upstream.learn(target.model, target.abilities)
                if wants_json(request) and (fenced := _FENCED.fullmatch(joiner.text.strip())):
                    yield joiner.reset(fenced[1].strip())
                result = attempt.result(joiner.text)
                result.usage.CopyFrom(total)
                result.dropped_settings.extend(dropped)
                yield pb.GenerateResponse(result=result)
                return
            if modest := target.without_what_it_refused(call, fault):
                queue.insert(0, Turn(modest, turn.retries))
                continue
            if fault.cause == "invalid_request" and not failures:
                message = f"{target.upstream.name} refused the request: {fault.message}"
                raise InvalidRequestError(message, raw_output=joiner.text)
            failures.append((target, fault))
            _queue_again(queue, turn, fault, progressed=bool(written) and len(joiner.text) > len(before))
            if not queue or number + 1 == len(targets) + SPARE_ATTEMPTS:
                break
            yield _failover(target, fault, queue[0].target)
        raise _all_failed(failures, joiner.text)

    async def _run(
        self, attempt: Attempt, joiner: Joiner, total: pb.Usage
    ) -> AsyncGenerator[pb.GenerateResponse, None]:
        """Frames of one attempt. It is paid for however it ends."""
        target, reports, stopped = attempt.target, self.request.report_attempts, None
        paid = self.accounts and attempt.tariff.price != pb.Price()
        draw = Draw(self.accounts if paid else [])
        async with target.upstream.slot(self.caller.tenant):
            with span(f"chat {target.model}", _span_attributes(attempt)) as current:
                try:
                    draw.up_to(attempt.estimated_nanos())
                except SegueError:
                    draw.settle(0)
                    raise
                try:
                    if reports:
                        yield pb.GenerateResponse(model_call=attempt.announcement())
                    drawn = 0
                    async with aclosing(attempt.stream()) as stream:
                        async for reasoning, text in stream:
                            frames = [_thought(reasoning)] if reasoning else []
                            if text and (frame := joiner.add(text)):
                                frames.append(frame)
                            if reports and (tokens := attempt.output_tokens - drawn) > 0:
                                frames = frames or [pb.GenerateResponse()]
                                frames[-1].drawn_tokens, drawn = tokens, drawn + tokens
                            for frame in frames:
                                yield frame
                            if paid and not attempt.reply.finish:
                                draw.up_to(attempt.estimated_nanos())
                    if not attempt.fault and (frame := joiner.add("", last=True)):
                        yield frame
                except SegueError as error:
                    stopped = error
                finally:  # also when the caller hangs up
                    record = attempt.record()
                    draw.settle(record.usage.cost_nanos)
                    _end_span(current, attempt, record.usage)
                    if attempt.sent and not self.caller.run_id:
                        await self.book(self.caller, record)
        add_usage(total, record.usage)
        if reports:
            yield pb.GenerateResponse(usage=record)
        if stopped:
            stopped.detail.raw_output = joiner.text
            raise stopped


def _thought(text: str) -> pb.GenerateResponse:
    return pb.GenerateResponse(reasoning_delta=pb.ReasoningDelta(text=text))


def _queue_again(queue: list[Turn], turn: Turn, fault: Fault, *, progressed: bool) -> None:
    """A passing fault is retried after all other providers. An attempt that added text uses up no retry."""
    retries = turn.target.upstream.provider.config.retries
    if fault.passing and turn.retries < retries and fault.retry_after <= LONGEST_WAIT_SECONDS:
        backoff = min(FIRST_BACKOFF_SECONDS * 2**turn.retries, 8) * random.uniform(0.5, 1)
        if fault.cause == "rate_limit" and not fault.retry_after:
            backoff *= RATE_LIMIT_BACKOFF
        not_before = time.monotonic() + max(fault.retry_after, backoff)
        queue.append(Turn(turn.target, turn.retries + (not progressed), not_before))
        queue.sort(key=lambda turn: turn.not_before)


def _failover(failed: Target, fault: Fault, next: Target) -> pb.GenerateResponse:
    metrics.FAILOVERS.labels(failed.upstream.name, fault.cause).inc()
    failover = pb.Failover(
        from_provider=failed.upstream.name,
        from_model=failed.model,
        cause=fault.cause,
        message=fault.message,
        to_provider=next.upstream.name,
        to_model=next.model,
    )
    return pb.GenerateResponse(failover=failover)


def _all_failed(failures: list[tuple[Target, Fault]], text: str) -> ProviderError:
    causes = {
        (t.upstream.name, f.cause): f"{t.upstream.name}/{t.model} ({f.cause}): {f.message}"
        for t, f in failures
    }
    kind = ProviderTimeoutError if all(cause == "timeout" for _, cause in causes) else ProviderError
    listing = "".join(f"\n- {cause}" for cause in causes.values())
    return kind(f"Every allowed provider failed. `segue providers` tests each one.{listing}", raw_output=text)


def _span_attributes(attempt: Attempt) -> dict[str, str | int]:
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": attempt.target.upstream.name,
        "gen_ai.request.model": attempt.target.model,
    }


def _end_span(current: Span, attempt: Attempt, usage: pb.Usage) -> None:
    if not current.is_recording():
        return
    current.set_attribute("gen_ai.usage.input_tokens", usage.input_tokens)
    current.set_attribute("gen_ai.usage.output_tokens", usage.output_tokens)
    current.set_attribute("gen_ai.usage.cache_read.input_tokens", usage.cached_input_tokens)
    if attempt.fault:
        current.set_attribute("error.type", attempt.fault.cause)
        current.set_status(StatusCode.ERROR)
    elif attempt.reply.finish:
        reason = pb.FinishReason.Name(attempt.reply.finish).removeprefix("FINISH_REASON_").lower()
        current.set_attribute("gen_ai.response.finish_reasons", [reason])
