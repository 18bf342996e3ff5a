"""An answer survives its provider."""

import asyncio
import itertools
import time

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from segue import pb
from segue.errors import InvalidRequestError, LimitError, ProviderError, ProviderTimeoutError
from segue_services.core import tracing
from segue_services.gateway import breaker
from segue_services.gateway.faults import fault_of
from tests.gateway.support import Raw, ask, chunk, refuses, says, sse, user
from tests.support.provider import Reply

WORDS = [f"word{n} " for n in range(60)]
TOOL = pb.Tool(name="note", parameters_json='{"type": "object"}')


def breaks(*texts, ending="cut"):
    return Raw(sse(*map(chunk, texts)), ending=ending)


def call_piece(arguments, **more):
    return chunk(
        tool_calls=[{"index": 0, "id": "c1", "function": {"name": "note", "arguments": arguments}}], **more
    )


@pytest.mark.parametrize(("ending", "cause"), [("cut", "cut"), ("tidy", "cut"), ("hang", "timeout")])
async def test_the_backup_finishes_a_broken_stream(ending, cause, start, raw, backup):
    raw.plays(breaks(*WORDS[:40], ending=ending))
    backup.plays(says(*WORDS[40:]))
    providers = {
        "first": raw.config(local=True),
        "second": backup.config(local=True),
    }  # both may start slowly
    answer = await ask((await start(providers, limits={"provider_silence": 1})).gateway)

    assert answer.result.text == "".join(WORDS)
    [failover] = answer.all("failover")
    assert (failover.from_provider, failover.cause, failover.to_provider) == ("first", cause, "second")
    assert [m["role"] for m in backup.requests[0]["messages"]] == ["user", "assistant", "user"]
    kinds = [kind for kind, _ in itertools.groupby(frame.WhichOneof("kind") for frame in answer.frames)]
    attempt = ["model_call", "text_delta", "usage"]
    assert kinds == [*attempt, "failover", *attempt, "result"]
    assert [call.id.rpartition(".")[2] for call in answer.all("model_call")] == ["0", "1"]


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        (refuses(401, "no"), "auth"),
        (refuses(400, "Your credit balance is too low"), "quota"),
        (refuses(400, "You have reached your specified API usage limits."), "quota"),
        (Raw(b'{"error": {"message": "Blocked.", "code": "blocked_api_access"}}', 400), "quota"),
        (Raw(b'{"error": {"message": "Not in your region.", "status": "FAILED_PRECONDITION"}}', 400), "auth"),
        (Raw(b'{"message": "No valid tool call or response generated"}', 422), "generation_failed"),
        (refuses(400, "input length and `max_tokens` exceed context limit"), "context_overflow"),
        (refuses(429, "slow down"), "rate_limit"),
        (refuses(529, "busy"), "overloaded"),
        (refuses(400, "The model `m` does not exist"), "not_found"),
        (refuses(400, "Please reduce the length of the messages"), "context_overflow"),
        (refuses(400, "This model does not support image input"), "unsupported"),
        (Raw(b"<html>Bad gateway</html>", 502), "overloaded"),
        (Raw(b"<html>Sign in</html>", headers={"content-type": "text/html"}), "malformed"),
        (Raw(b'{"error": "busy"}', headers={"content-type": "application/json"}), "overloaded"),
        (Raw(b"", 307, {"location": "/elsewhere"}), "not_found"),
        (Raw(sse({"error": {"message": "busy"}})), "overloaded"),
        (Raw(b"data: {broken\n\n"), "malformed"),
        (Raw(sse({"choices": [{"delta": {"content": 7}}]})), "malformed"),
        (Raw(b"data: [DONE]\n\n"), "cut"),
        (Raw(sse(chunk(reasoning="Let me see")), ending="cut"), "cut"),
        (Raw(sse(chunk(finish="error"))), "generation_failed"),
    ],
)
async def test_with_no_text_yet_the_same_request_moves_on(failure, cause, pair, raw, backup):
    raw.plays(failure)
    answer = await ask(pair)
    assert (answer.result.text, answer.causes) == ("Fine.", [cause])
    assert backup.requests == raw.requests


@pytest.mark.parametrize(
    ("api", "body"),
    [
        (
            "anthropic-messages",
            sse(
                {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "So: "}},
                {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}},
            ),
        ),
        (
            "gemini",
            sse({"candidates": [{"content": {"parts": [{"text": "So: "}]}}]}, {"error": {"code": 503}}),
        ),
        ("ollama-chat", b'{"message": {"content": "So: "}}\n{"error": "the runner stopped"}\n'),
    ],
)
async def test_an_error_inside_a_stream_moves_on(api, body, start, raw, backup):
    raw.plays(Raw(body, ending="hang"))
    answer = await ask((await start({"first": raw.config(api=api), "second": backup.config()})).gateway)
    assert (answer.result.text, answer.causes) == ("So: Fine.", ["overloaded"])


async def test_a_fault_of_the_request_is_returned_at_once(pair, raw, backup):
    raw.plays(refuses(400, "temperature must be below 2"))
    answer = await ask(pair, model=pb.ModelSettings(temperature=3))
    assert isinstance(answer.error, InvalidRequestError) and "must be below 2" in str(answer.error)
    assert (len(raw.requests), backup.requests) == (1, [])


async def test_when_all_fail_the_error_has_each_cause_and_the_text(pair, raw, backup):
    raw.plays(breaks("Half an"))
    backup.plays(refuses(400, "No thanks"))
    error = (await ask(pair)).error
    assert type(error) is ProviderError and error.detail.raw_output == "Half an"
    assert "first/m (cut)" in str(error) and "second/m (invalid_request): HTTP 400: No thanks" in str(error)


async def test_a_call_is_released_only_when_its_reply_has_finished(pair, raw, backup):
    raw.plays(Raw(sse(chunk("I will note it."), call_piece('{"from": "first"}')), ending="cut"))
    backup.plays(Raw(sse(call_piece('{"from": "second"}', finish="tool_calls"))))
    result = (await ask(pair, tools=[TOOL])).result
    assert [call.arguments_json for call in result.tool_calls] == ['{"from": "second"}']
    assert (result.text, result.finish_reason) == ("I will note it.", pb.FINISH_REASON_TOOL_CALLS)
    assert backup.requests[0]["tools"] and "tool_choice" not in backup.requests[0]
    assert [part.WhichOneof("content") for part in result.message.parts] == ["text", "tool_call"]


async def test_whitespace_alone_is_not_carried_over(pair, raw, backup):
    raw.plays(breaks("\n\n"))
    assert ((await ask(pair)).result.text, backup.requests) == ("Fine.", raw.requests)


async def test_json_starts_again(pair, raw, backup):
    raw.plays(breaks('{"a": [1, '))
    backup.plays(says('{"b"', ": 2}"))
    answer = await ask(pair, output_schema_json='{"type": "object"}')
    assert (answer.result.text, len(answer.all("text_reset"))) == ('{"b": 2}', 1)
    assert backup.requests == raw.requests


async def test_a_fence_around_json_is_taken_off(pair, raw):
    raw.plays(says("```json\n", '{"a": 1}\n```\n'))
    assert (await ask(pair, json=True)).result.text == '{"a": 1}'


async def test_one_answer_survives_many_cuts(start, raw, backup):
    def five_more(body):
        done = len(body["messages"][1]["content"].split()) if len(body["messages"]) > 1 else 0
        return says(*WORDS[done:]) if done >= 50 else breaks(*WORDS[max(done - 2, 0) : done + 5])

    raw.script = backup.script = five_more
    server = await start({"first": raw.config(retries=1), "second": backup.config(retries=1)})
    answer = await ask(server.gateway)
    assert (answer.result.text, answer.causes) == ("".join(WORDS), ["cut"] * 10)


async def test_written_text_is_continued_by_prefill_only_where_that_is_known_to_work(start, raw):
    server = await start({"plain": raw.config(), "prefills": raw.config(abilities={"prefill": True})})
    raw.plays(says(" and the end."))
    for name, last_role in [("plain", "user"), ("prefills", "assistant")]:
        answer = await ask(server.gateway, written_text="The start", allowed_providers=[name])
        assert answer.result.text == "The start and the end."
        assert raw.requests[-1]["messages"][-1]["role"] == last_role


async def test_a_lone_provider_is_retried_after_its_wait_hint(start, raw):
    raw.plays(refuses(429, "wait", **{"retry-after-ms": "300"}), refuses(503, "busy"), says("At last."))
    server, began = await start({"only": raw.config(retries=2)}), time.monotonic()
    answer = await ask(server.gateway)
    assert (answer.result.text, answer.causes) == ("At last.", ["rate_limit", "overloaded"])
    assert time.monotonic() - began >= 0.3


async def test_a_rate_limit_with_no_hint_gets_a_longer_wait(start, raw, monkeypatch):
    raw.plays(refuses(429, "slow down"), says("At last."))
    server, began = await start({"only": raw.config(retries=1)}), time.monotonic()
    monkeypatch.setattr("segue_services.gateway.failover.FIRST_BACKOFF_SECONDS", 0.25)
    assert (await ask(server.gateway)).result.text == "At last."
    assert time.monotonic() - began >= 0.5


@pytest.mark.parametrize(
    ("failure", "requests"),
    [
        (refuses(503, "busy"), 3),
        (refuses(401, "no"), 1),
        (refuses(429, "insufficient_quota"), 1),
        (refuses(429, "Request too large for m"), 1),
        (refuses(429, "Quota exceeded for metric: free_tier_requests, limit: 0, model: m"), 1),
        (refuses(429, "Quota exceeded for metric: free_tier_requests, limit: 10, model: m"), 3),
        (refuses(429, "wait", **{"retry-after": "Fri, 01 Jan 2100 00:00:00 GMT"}), 1),
        (refuses(500, "no", **{"x-should-retry": "false"}), 1),
    ],
)
async def test_only_a_passing_fault_is_retried(failure, requests, start, raw):
    raw.plays(failure)
    assert isinstance(
        (await ask((await start({"only": raw.config(retries=2)})).gateway)).error, ProviderError
    )
    assert len(raw.requests) == requests


@pytest.mark.parametrize(("words", "seconds"), [("11.5s.", 11.5), ("250ms.", 0.25), ("35 seconds", 35)])
def test_a_rate_limit_inside_a_stream_gives_its_wait_in_words(words, seconds):
    fault = fault_of({"error": {"code": "rate_limit_exceeded", "message": f"Please try again in {words}"}})
    assert (fault.cause, fault.retry_after) == ("rate_limit", seconds)


async def test_the_breaker_keeps_calls_away_until_a_trial_succeeds(pair, raw, monkeypatch):
    async def health():
        first = (await pair.list_providers(pb.ListProvidersRequest())).providers[0]
        return first.healthy, first.last_error

    raw.plays(refuses(503, "busy"))
    assert [(await ask(pair)).causes for _ in range(5)] == [["overloaded"]] * 3 + [[]] * 2
    assert await health() == (False, "overloaded: HTTP 503: busy")

    later = time.time() + breaker.PAUSE_SECONDS + 1
    monkeypatch.setattr(breaker, "time", type("Clock", (), {"time": lambda: later}))
    raw.plays(says("Back."))
    assert [(await ask(pair)).text for _ in range(2)] == ["Back.", "Back."]
    assert await health() == (True, "")


async def test_no_request_can_open_the_breaker_for_others(start, raw):
    gateway = (await start({"only": raw.config(api="gemini")})).gateway
    raw.plays(Raw(ending="hang"))
    forged = pb.Part(text="Hm.", opaque=pb.Opaque(provider="only", model="m", data_json="[1]"))
    for _ in range(3):
        assert isinstance((await ask(gateway, model={"timeout_seconds": 0.05})).error, ProviderTimeoutError)
        answer = await ask(gateway, pb.Message(role=pb.ROLE_ASSISTANT, parts=[forged]), user("So?"))
        assert isinstance(answer.error, InvalidRequestError)
    assert (await gateway.list_providers(pb.ListProvidersRequest())).providers[0].healthy


async def test_a_stream_that_breaks_after_its_finish_has_succeeded(pair, raw, backup):
    raw.plays(Raw(sse(chunk("Done.", finish="stop")), ending="cut"))
    result = (await ask(pair)).result
    assert (result.text, result.usage.estimated, backup.requests) == ("Done.", True, [])


async def test_a_reasoning_model_may_be_slow_to_start(start, provider):
    provider.plays(Reply("Thought it through.", wait=0.6))
    server = await start(
        {"slow": provider.config(abilities={"reasons": True})}, limits={"provider_silence": 0.5}
    )
    assert (await ask(server.gateway)).causes == []


@pytest.mark.parametrize(
    ("piece", "kind", "said"),
    [
        (sse(chunk("more " * 200)), LimitError, "provider_event_bytes"),
        (sse(call_piece("more " * 200)), LimitError, "provider_event_bytes"),
        (b"x" * 1000, ProviderError, "provider_event_bytes"),
        (b"data: 1\n" * 100, ProviderError, "provider_event_bytes"),
        (b": still here\n\n", ProviderTimeoutError, "silent"),
    ],
    ids=["text", "arguments", "one line", "one event", "comments"],
)
async def test_an_endless_stream_is_ended(piece, kind, said, start, raw):
    raw.plays(Raw(itertools.repeat(piece)))
    silence = 0.1 if kind is ProviderTimeoutError else 60
    limits = {"provider_event_bytes": 100_000, "provider_silence": silence}
    error = (await ask((await start({"only": raw.config()}, limits=limits)).gateway)).error
    assert type(error) is kind and said in str(error)


async def test_the_first_token_goes_alone_and_later_ones_are_merged(start, provider):
    provider.plays(Reply("".join(WORDS), pace=0.004))
    answer = await ask((await start({"paced": provider.config()})).gateway)
    assert answer.result.text == "".join(WORDS)
    assert 1 < len(answer.all("text_delta")) < len(WORDS)
    assert sum(frame.drawn_tokens for frame in answer.frames) == pytest.approx(len(answer.text) / 4, abs=1)


async def test_the_first_token_does_not_wait_for_a_second(pair, raw):
    raw.plays(breaks("One", ending="hang"))
    frames = pair.generate(pb.GenerateRequest(messages=[user("Hi.")]))
    async with asyncio.timeout(20):
        assert (await anext(frames)).text_delta.text == "One"
    await frames.aclose()


async def test_connections_are_reused(pair, raw):
    for _ in range(5):
        await ask(pair)
    assert raw.connections < 5


async def test_each_attempt_is_a_span_without_its_text(pair, raw, monkeypatch):
    exporter, tracers = InMemorySpanExporter(), TracerProvider()
    tracers.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(tracing, "_tracer", tracers.get_tracer("test"))
    raw.plays(refuses(503, "private"))
    await ask(pair, user("private"))
    failed, finished = [span for span in exporter.get_finished_spans() if span.name == "chat m"]
    assert (failed.attributes["gen_ai.provider.name"], failed.attributes["error.type"]) == (
        "first",
        "overloaded",
    )
    assert finished.attributes["gen_ai.response.finish_reasons"] == ("stop",)
    assert "private" not in failed.to_json() + finished.to_json()


async def test_attempts_are_reported_only_when_asked_for_and_are_counted_anyway(pair, raw, backup):
    raw.plays(Raw(sse(chunk("The harbour ")), ending="cut"))
    backup.plays(says("froze."))
    answer = await ask(pair, report_attempts=False)

    kinds = [frame.WhichOneof("kind") for frame in answer.frames]
    assert kinds == ["text_delta", "failover", "text_delta", "result"]
    assert not any(frame.drawn_tokens for frame in answer.frames)
    assert answer.result.usage == (await ask(pair)).result.usage
