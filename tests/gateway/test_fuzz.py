"""Properties of the joiner and the stream readers."""

import asyncio
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from segue import pb
from segue_services.config.limits import Limits
from segue_services.config.providers import ProviderConfig
from segue_services.gateway import Abilities, Call, Provider
from segue_services.gateway.attempt import Attempt
from segue_services.gateway.faults import fault_of, redacted
from segue_services.gateway.joiner import LEAST_OVERLAP, Joiner
from segue_services.gateway.presets import PRESETS
from segue_services.gateway.prices import Tariff
from segue_services.gateway.prompts import tail_of
from segue_services.gateway.upstream import Upstream
from segue_services.gateway.wire import WIRES
from segue_services.gateway.wire.events import EventReader
from tests.gateway.support import chunk, needs_recordings, recorded_config, recording, sse

quick = settings(derandomize=True, deadline=None, max_examples=150, database=None)
cuts = st.lists(st.integers(0, 400), max_size=12)
any_text = st.text(st.characters(exclude_categories=()) | st.sampled_from("\u2028\x85\r\n\0\ud83d\ude00"))
any_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | any_text,
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["text", "type", "error"]), inner)
    ),
    max_leaves=4,
)


def pieces(whole, at):
    at = sorted(at)
    return [whole[start:end] for start, end in zip([0, *at], [*at, None], strict=True)]


def join(written, new_pieces):
    joiner, shown = Joiner(written), written
    joiner.begin()
    for frame in filter(None, [*map(joiner.add, new_pieces), joiner.add("", last=True)]):
        shown = frame.text_reset.text if frame.HasField("text_reset") else shown + frame.text_delta.text
    assert shown == joiner.text
    return shown


@pytest.mark.parametrize(
    ("written", "new", "joined"),
    [
        ("The sky is", " blue.", "The sky is blue."),
        ("We saw that", " that was it.", "We saw that that was it."),
        ("It costs 10", "0 dollars.", "It costs 100 dollars."),
        ("Plants need sunlight and wa", "\nsunlight and water.", "Plants need sunlight and water."),
        ("The", "The end.", "The end."),
        ("la " * 9, "la " * 9, "la " * 18),
        ("Bye", " Bye", "Bye Bye"),
        (
            "Solar power is stored in tanks",
            "Solar power is stored as heat.",
            "Solar power is stored as heat.",
        ),
        ("Solar power is stored in tanks", "Solar power is stored", "Solar power is stored"),
        ("The cat sat. ", "The dog ran.", "The cat sat. The dog ran."),
        ("Title\n----------", "----------\nText", "Title\n--------------------\nText"),
        ("ha ha ha ha ", "ha ha ha ha ha!", "ha ha ha ha ha ha ha ha ha!"),
        ("tok tok tok tok", " tok tok tok tok tok", "tok tok tok tok tok tok tok tok tok"),
        (
            "This is row number 1\nThis is row number 2\n",
            "This is row number 3\n",
            "This is row number 1\nThis is row number 2\nThis is row number 3\n",
        ),
        ("All of it.", "", "All of it."),
        ("So. It takes linear time ", "It takes linear time.", "So. It takes linear time ."),
        ("So. It takes linear time ", "It takes linear time", "So. It takes linear time "),
        ("So. That is all.\n\n", "That is all.\nNext", "So. That is all.\n\nNext"),
        ("So. That is all. ", "That is all.\n\nNext", "So. That is all. \n\nNext"),
        ("So. He grew up in a to", '"He grew up in a town.', "So. He grew up in a town."),
        ("So. He grew up in a", '"He grew up in a" town.', "So. He grew up in a town."),
        ("So. He grew up in a", '"He grew up in a"\n\nHe grew up in a town.', "So. He grew up in a town."),
        ("So. He turned and said ", '"He grew up."', 'So. He turned and said "He grew up."'),
        ('So. "He grew up in a', '"He grew up in a town."', 'So. "He grew up in a town."'),
        ('"He grew up in a town', 'He grew up in a town" she said.', '"He grew up in a town" she said.'),
    ],
)
def test_joins(written, new, joined):
    assert join(written, [new]) == join(written, new) == joined


@quick
@given(st.integers(1, 300), st.integers(LEAST_OVERLAP + 1, 400) | st.just(0), cuts)
def test_going_back_any_distance_loses_and_repeats_nothing(cut, back, at):
    whole = "".join(chr(0x4E00 + n) if n % 6 != 5 else " " for n in range(320))
    assert join(whole[:cut], pieces(whole[max(cut - back, 0) :], at)) == whole


@quick
@given(st.text("ab \n", min_size=1, max_size=60), st.text("ab \n", max_size=60), cuts)
def test_a_join_keeps_all_that_is_new_however_it_is_split(written, new, at):
    joined = join(written, pieces(new, [n % 60 for n in at]))
    assert joined == join(written, [new])
    assert joined.startswith(written) or joined == new
    assert "".join(joined.split()).endswith("".join(new.split()))
    assert joined.endswith(new.lstrip()) or written[-1].isspace()  # the cut keeps its own white space


@quick
@given(
    st.text('ab ."', min_size=1, max_size=30), st.sampled_from(["", '"']), st.text('ab ."', max_size=9), cuts
)
def test_a_copied_quotation_joins_the_same_however_it_is_split(written, closing, more, at):
    new = f'"{tail_of(written)}{closing}{more}'
    assert join(written, pieces(new, [n % 45 for n in at])) == join(written, new) == join(written, [new])


class Replay(Provider):
    """Feeds bytes to a wire API's reader, with no socket between."""

    def __init__(self, preset, api, chunks):
        super().__init__("replay", ProviderConfig())
        self.preset, self.wire, self.chunks = PRESETS[preset], WIRES[api], chunks

    async def stream(self, call, reply):
        wire = self.wire(self.preset, self.config, call, reply)
        events = EventReader(wire.read, json_lines=wire.json_lines, most_bytes=1 << 20)
        for piece in self.chunks:
            events.feed(piece)
            wire.settle()
            yield


def attempt(preset, api, chunks):
    """The fault or the result of an attempt, with its reasoning. Every string must fit protobuf."""

    async def run():
        call = Call("m", Abilities(tools=True), "", [], pb.ModelSettings())
        one = Attempt("id", Upstream(Replay(preset, api, chunks), None).target("m"), call, Tariff(), Limits())
        frames = [frame async for frame in one.stream()]
        reasoning, text = ("".join(texts) for texts in zip(*frames, strict=True))
        assert one.record().usage.output_tokens >= 0
        pb.GenerateResult(text=text + reasoning + (one.fault.message if one.fault else ""))
        return one.fault or one.result(text), reasoning

    return asyncio.run(run())


@quick
@given(any_text, cuts, cuts, st.sampled_from([b"\n", b"\r\n"]))
def test_any_text_survives_any_split(text, tokens, packets, line_end):
    units = text.encode("utf-16-le", "surrogatepass")
    halves = [
        piece.decode("utf-16-le", "surrogatepass") for piece in pieces(units, [n % 20 * 2 for n in tokens])
    ]
    body = sse(*map(chunk, halves), chunk(finish="stop")).replace(b"\\u2028", "\u2028".encode())
    result, _ = attempt("groq", "openai-chat", pieces(body.replace(b"\n", line_end), packets))
    assert result.text == units.decode("utf-16-le", "replace")


@quick
@given(st.text("ab<>/ ", max_size=12), st.sampled_from(["It is <think> 4.", "<b>4"]), cuts)
def test_think_tags_hold_reasoning_only_at_the_start(thought, answer, at):
    for content, reasoning in [(f"<think>{thought}</think>\n\n{answer}", thought), (answer, "")]:
        events = [*map(chunk, pieces(content, [n % 40 for n in at])), chunk(finish="stop")]
        result, read = attempt("lmstudio", "openai-chat", map(sse, events))
        assert (result.text, read) == (answer, reasoning)


def test_an_event_may_span_lines():
    body = (
        b'data: {"choices":\ndata: [{"delta": {"content": "Hi"},\n: note\ndata:"finish_reason": "stop"}]}\n\n'
    )
    assert attempt("groq", "openai-chat", [body])[0].text == "Hi"


def places(node):
    for key, child in (
        node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    ):
        yield node, key
        yield from places(child)


@needs_recordings
@pytest.mark.parametrize(
    "name",
    [
        "anthropic/thinking-text-tool",
        "openrouter/reasoning-tool",
        "xai/responses-reasoning-tool",
        "gemini/thought-signed-tool",
        "cohere/tool-empty-args",
        "ollama/thinking-tool",
    ],
)
@settings(quick, max_examples=60)
@given(st.lists(st.tuples(st.randoms(use_true_random=False), any_json), min_size=1, max_size=3))
def test_any_value_in_any_field_gives_a_result_or_a_fault(name, changes):
    case = recording(name)
    lines = [line.removeprefix(b"data:").strip() for line in case["body"].splitlines()]
    events = [json.loads(line) for line in lines if line.startswith(b"{")]
    for random, value in changes:
        node, key = random.choice(list(places(events)))
        node[key] = value
    chunks = [json.dumps(e).encode() + b"\n" if case["api"] == "ollama-chat" else sse(e) for e in events]
    outcome, _ = attempt(recorded_config(case, "")["preset"], case["api"], chunks)
    for call in getattr(outcome, "tool_calls", ()):
        assert call.id and call.name and isinstance(json.loads(call.arguments_json), dict)


@quick
@given(any_json, st.sampled_from([0, 400, 429, 500]), any_text)
def test_any_error_body_gives_a_short_fault(body, status, hint):
    fault = fault_of(body, status, {"retry-after": hint})
    assert (
        0 <= fault.retry_after <= 3600
        and len(pb.Failover(message=redacted(fault.message, [])).message) <= 500
    )
