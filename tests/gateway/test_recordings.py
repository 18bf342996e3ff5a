"""Real replies of twelve providers: whole, split and cut."""

import itertools
import json
import os
import random

import pytest

from segue import pb
from segue_services.config.providers import ProviderConfig
from segue_services.gateway import Abilities, Call, Fault, Reply, breaker
from segue_services.gateway.faults import fault_of_response
from segue_services.gateway.presets import PRESETS
from segue_services.gateway.wire import WIRES
from segue_services.gateway.wire.events import EventReader
from tests.gateway.support import RECORDINGS, Raw, ask, needs_recordings, recorded_config, recording, says

pytestmark = needs_recordings

NAMES = sorted(f"{p.parent.name}/{p.stem}" for p in RECORDINGS.glob("*/*.json") if p.parent.name != "tavily")
CONFIG = ProviderConfig()


def split(body, sizes):
    start = 0
    while start < len(body):
        yield body[start : (start := start + next(sizes))]


def parse(case, pieces):
    """What the wire API's reader makes of these bytes."""
    reply, cause = Reply(), None
    call = Call("m", Abilities(), "", [], pb.ModelSettings())
    wire = WIRES[case["api"]](PRESETS[recorded_config(case, "")["preset"]], CONFIG, call, reply)
    events = EventReader(wire.read, json_lines=wire.json_lines, most_bytes=1 << 20)
    try:
        for piece in pieces:
            events.feed(piece)
        events.close()
    except Fault as fault:
        cause = fault.cause
    wire.settle()
    return [(b.kind, b.name, b.text, b.opaque) for b in reply.blocks], reply.usage, reply.finish, cause


async def test_every_recording_gives_what_is_expected(start, raw):
    cases = {name.replace("/", "-"): recording(name) for name in NAMES}
    server = await start({name: recorded_config(case, raw.url) for name, case in cases.items()})
    sizes = itertools.cycle(random.Random(1).sample(range(1, 400), 399))
    for name, case in cases.items():
        expected, extra = case["expected"], case.get("extra", {})
        headers = {"content-type": case["content_type"], **case.get("headers", {})}
        raw.plays(Raw(list(split(case["body"], sizes)), case["status"], headers))
        answer = await ask(server.gateway, allowed_providers=[name])
        [usage] = [record.usage for record in answer.all("usage")]

        assert answer.text == expected["text"], name
        assert (
            sum(len(delta.text) for delta in answer.all("reasoning_delta")) == expected["reasoning_chars"]
        ), name
        if expected["input_tokens"] is not None:
            for count in ("input_tokens", "output_tokens", "cached_input_tokens"):
                assert getattr(usage, count) == (expected[count] or 0), name
            assert usage.cache_write_tokens == extra.get("cache_write_tokens", 0), name
            assert not usage.estimated, name
        elif case["status"] != 200:
            assert usage == pb.Usage(), name
        elif not expected["error"]:
            assert usage.estimated and usage.output_tokens, name
        if "reported_cost_usd" in extra:
            assert usage.cost_nanos == round(extra["reported_cost_usd"] * 1e9), name
        if expected["error"] == "invalid_request":
            assert answer.error.reason == pb.ERROR_REASON_INVALID_REQUEST, name
        elif expected["error"]:
            assert f"({expected['error']})" in str(answer.error), name
        else:
            calls = [(call.name, json.loads(call.arguments_json)) for call in answer.result.tool_calls]
            assert calls == [(call["name"], call["arguments"]) for call in expected["tool_calls"]], name
            assert len({call.id for call in answer.result.tool_calls} - {""}) == len(calls), name
            finish = pb.FinishReason.Name(answer.result.finish_reason)
            assert finish == f"FINISH_REASON_{expected['finish'].upper()}", name


def test_a_stream_reads_the_same_however_it_is_split():
    for case in map(recording, NAMES):
        if case["status"] == 200:
            for size in (1, 2, 7, 100):
                pieces = split(case["body"], itertools.repeat(size))
                assert parse(case, pieces) == parse(case, [case["body"]])


@pytest.mark.parametrize("name", ["anthropic/http-429-retry-after", "gemini/http-429-retry-delay"])
def test_wait_hints_are_read(name):
    case = recording(name)
    fault = fault_of_response(case["body"], case["status"], case.get("headers", {}))
    assert (fault.retry_after, fault.passing) == (case["extra"]["retry_after_s"], True)


async def test_cohere_is_priced_by_its_billed_units(start, raw):
    case = recording("cohere/thinking-text")
    server = await start({"c": recorded_config(case, raw.url) | {"price": {"input": 1, "output": 10}}})
    raw.plays(Raw(case["body"]))
    assert (await ask(server.gateway)).result.usage.cost_nanos == (8 * 1 + 86 * 10) * 1000


ONE_OF_EACH_API = [
    "anthropic/thinking-text-tool",
    "mistral/text-cached",
    "openai/responses-commentary-then-tool",
    "gemini/length",
    "cohere/thinking-text",
    "ollama/thinking-text",
]
LEAD = "Here is what you asked me for: "
OTHER_END = " (said another way)"
SECOND_PROVIDERS = {
    "continues": lambda written, whole: whole[len(written) :],
    "repeats its last words": lambda written, whole: whole[max(len(written) - 20, 0) :],
    "starts over the same": lambda written, whole: whole,
    "starts over differently": lambda written, whole: whole[:17] + OTHER_END,
}


def cuts_of(case):
    """One cut for each state that cutting at any byte leaves the reader in, or every cut if asked for."""
    cuts = range(len(case["body"]))
    if os.environ.get("SEGUE_TESTS_EVERY_BYTE"):
        return cuts
    states = {}
    for cut in cuts:
        blocks, usage, *rest = parse(case, [case["body"][:cut]])
        state = tuple((kind, text if kind == "text" else bool(text)) for kind, _, text, _ in blocks)
        states.setdefault((state, usage is None, *rest), []).append(cut)
    return [same[len(same) // 2] for same in states.values()]


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("name", ONE_OF_EACH_API)
async def test_a_cut_at_any_byte_loses_and_repeats_nothing(name, start, raw, backup, monkeypatch):
    monkeypatch.setattr(breaker, "PAUSE_SECONDS", 0)
    case = recording(name)
    server = await start({"first": recorded_config(case, raw.url), "second": backup.config()})
    for cut in cuts_of(case):
        raw.plays(Raw(case["body"][:cut], ending="cut" if cut % 2 else "tidy"))
        blocks, _, finished, _ = parse(case, [case["body"][:cut]])
        seen = "".join(text for kind, _, text, _ in blocks if kind == "text")
        for behaviour, second in SECOND_PROVIDERS.items():
            # A different restart is known by a shared opening, which the shortest texts lack.
            differs = behaviour == "starts over differently"
            lead = LEAD if differs and len(seen) < 20 else ""
            whole = lead + case["expected"]["text"]

            def reply(body, whole=whole, second=second):
                written = "".join(m["content"] for m in body["messages"] if m["role"] == "assistant")
                text = second(written, whole)
                return says(text[:3], text[3:])

            backup.script = reply
            answer = await ask(server.gateway, written_text=lead)
            where = f"cut at {cut}, and the second provider {behaviour}"
            assert answer.result.provider == ("first" if finished else "second"), where
            if finished:
                assert answer.text == whole, where
                continue
            assert answer.text == (whole[:17] + OTHER_END if differs else whole), where
            assert len(answer.all("text_reset")) == differs, where
            assert not answer.result.tool_calls, where
            if seen and not lead:
                assert backup.requests[-1]["messages"][1]["content"] == seen, where


async def test_any_wire_api_takes_over_from_any_other(start, raw, backup, monkeypatch):
    monkeypatch.setattr(breaker, "PAUSE_SECONDS", 0)
    cases = {str(number): recording(name) for number, name in enumerate(ONE_OF_EACH_API)}
    providers = {f"first{n}": recorded_config(case, raw.url) for n, case in cases.items()}
    providers |= {f"second{n}": recorded_config(case, backup.url) for n, case in cases.items()}
    server = await start(providers)
    for (m, first), (n, second) in itertools.product(cases.items(), repeat=2):
        raw.plays(Raw(first["body"][: first["body"].rindex(b'"', 0, -40)], ending="cut"))
        backup.plays(Raw(second["body"]))
        answer = await ask(server.gateway, written_text=LEAD, allowed_providers=[f"first{m}", f"second{n}"])
        assert answer.causes == ["cut"] and answer.result.text.endswith(second["expected"]["text"])
        assert len(answer.result.tool_calls) == len(second["expected"]["tool_calls"])
        assert answer.text.startswith(LEAD) and LEAD in json.dumps(backup.requests[-1])
