"""Events, text and results; failures; and connections that are lost or left."""

import asyncio
import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import segue
from segue import errors, pb
from segue.passages import Passages
from tests.support.provider import Reply, prompt_of
from tests.support.servers import eventually

WORDS = " ".join(f"word{n}" for n in range(40))
PLAN = [
    {"id": "a", "role": "analyst", "task": "Think.", "tier": "simple"},
    {"id": "b", "role": "writer", "task": "Write.", "depends_on": "a"},
]


class Wire:
    """Carries TCP to a server. It can cut its connections, and lose the server's bytes."""

    def __init__(self, address):
        self._port, self._writers = int(address.rpartition(":")[2]), []
        self.deaf = False

    async def _join(self, reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._port)
        self._writers += [writer, far_writer]
        await asyncio.gather(self._copy(reader, far_writer, False), self._copy(far_reader, writer, True))

    async def _copy(self, reader, writer, losable):
        with suppress(ConnectionError):
            while data := await reader.read(1 << 16):
                if not (losable and self.deaf):
                    writer.write(data)
        writer.close()

    def cut(self):
        self.deaf = False
        while self._writers:
            self._writers.pop().transport.abort()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._join, "127.0.0.1", 0)
        self.address = f"127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self.cut()


@pytest.fixture
async def wire(server):
    async with Wire(server.address) as wire:
        yield wire


async def test_a_teams_text_is_its_answer_alone(client, provider):
    provider.plays("Thoughts.", "A draft.", "The final answer.")
    stream = client.run_task("Explain tides", plan=PLAN)

    assert "".join([text async for text in stream.text()]) == "The final answer."
    run = await stream.result()
    assert [agent.output for agent in run.agents] == ["Thoughts.", "A draft.", "The final answer."]
    assert run == await client.get_run(stream.run_id)


async def test_a_lost_connection_loses_and_repeats_no_text(wire, provider):
    provider.plays(Reply(WORDS, pace=0.02))
    async with segue.AsyncClient(wire.address) as client:
        pieces = []
        async for text in client.respond("clerk", "Count").text():
            pieces.append(text)
            if len(pieces) in (1, 3):
                wire.cut()

    assert "".join(pieces) == WORDS
    assert len(provider.requests) == 1


async def test_a_quiet_run_outlasts_cuts_that_are_far_apart(wire, server, provider, monkeypatch):
    monkeypatch.setattr("segue.streams.SOUND_SECONDS", 0.1)
    provider.plays(Reply("Never more", hang_after=1))
    async with segue.AsyncClient(wire.address, retry_seconds=0.5) as client:
        stream = client.respond("clerk", "Wait")
        reading = asyncio.create_task(stream.result())
        await eventually(lambda: stream.run.output)
        for _ in range(3):
            wire.cut()
            await asyncio.sleep(0.6)
        await server.runs.cancel_run(pb.CancelRunRequest(run_id=stream.run_id))
        assert (await reading).status == pb.RUN_STATUS_CANCELLED


async def test_the_blocking_client_resumes_too(wire, provider):
    provider.plays(Reply(WORDS, pace=0.02))
    loop = asyncio.get_running_loop()

    def read():
        with segue.Client(wire.address) as client, client.respond("clerk", "Count") as stream:
            pieces = stream.text()
            first = next(pieces)
            loop.call_soon_threadsafe(wire.cut)
            return first + "".join(pieces), stream.result().output

    assert await asyncio.to_thread(read) == (WORDS, WORDS)
    assert len(provider.requests) == 1


async def test_a_request_whose_reply_was_lost_starts_one_run(wire, provider):
    async with segue.AsyncClient(wire.address) as client:
        await client.list_runs()
        wire.deaf = True
        turn = asyncio.create_task(client.respond("clerk", "Hi").result())
        await eventually(lambda: provider.requests)
        wire.cut()

        assert (await turn).output == "Hello there."
        assert len(await client.list_runs()) == len(provider.requests) == 1


async def test_a_stream_outlives_a_restart_of_the_server(serve, settings, server, client, provider):
    provider.plays(Reply("First half and never more", hang_after=2), " and the rest.")
    pieces = client.respond("clerk", "Go").text()
    text = await anext(pieces)
    await server.stop()
    await serve(settings | {"server": {"port": int(server.address.rpartition(":")[2])}})

    assert text + "".join([piece async for piece in pieces]) == "First half and the rest."


async def test_a_lost_reply_of_the_gateway_goes_on_from_its_text(wire, provider):
    provider.plays(Reply("One never", hang_after=1), " two.")
    async with segue.AsyncClient(wire.address) as client:
        stream = client.generate("Count")
        pieces = stream.text()
        assert await anext(pieces) == "One"
        wire.cut()

        assert [piece async for piece in pieces] == [" two."]
        assert (await stream.result()).text == "One two."
        assert "One" in prompt_of(provider.requests[1])


async def test_leaving_a_loop_releases_the_call(client, server, provider):
    provider.plays(Reply(WORDS, hang_after=1))
    kept = client.generate("Count")
    async for _ in kept.text():
        break
    await eventually(lambda: provider.open_streams == 0)

    with segue.Client(server.address) as blocking:
        kept = blocking.generate("Count")
        assert await asyncio.to_thread(lambda: next(kept.text())) == "word0"
        await eventually(lambda: provider.open_streams == 0)


async def test_closing_ends_a_loop_that_waits(client, provider):
    provider.plays(Reply(WORDS, hang_after=0))
    stream = client.generate("Count")

    async def read():
        return [text async for text in stream.text()]

    reading = asyncio.create_task(read())
    await eventually(lambda: provider.open_streams)
    stream.close()
    assert await reading == []


async def test_a_run_goes_on_when_left_and_the_next_loop_goes_on_with_it(client, provider):
    provider.plays(Reply(WORDS, pace=0.005))
    stream = client.respond("clerk", "Count")
    async for first in stream.text():  # noqa: B007
        break

    assert first + "".join([text async for text in stream.text()]) == WORDS


async def test_a_watch_from_a_cursor_gives_only_the_later_text(client, provider):
    provider.plays(Reply(WORDS, pace=0.005))
    stream = client.respond("clerk", "Count")
    first = await anext(stream.text())
    later = client.watch_run(stream.run_id, cursor=stream.cursor)

    assert first + "".join([event.text_delta.text async for event in later]) == WORDS
    assert (await later.result()).output == WORDS
    assert await client.watch_run(stream.run_id, cursor=later.cursor).result() == later.run


async def test_a_started_run_can_be_cancelled(client, provider):
    provider.plays(Reply(WORDS, hang_after=1))
    stream = client.respond("clerk", "Count")
    await stream.start()
    await eventually(lambda: provider.open_streams)

    assert (await stream.cancel()).status == pb.RUN_STATUS_CANCELLED
    assert (await anext(aiter(stream))).HasField("started")
    assert (await stream.result()).status == pb.RUN_STATUS_CANCELLED


async def test_a_failed_turn_reaches_the_hook_in_both_modes(client, provider, heard):
    provider.plays(Reply(status=500))

    marked = client.respond("clerk", "Hi")
    text = "".join([piece async for piece in marked.text()])
    assert (marked.run.status, text) == (pb.RUN_STATUS_FAILED, marked.run.error.user_message)
    with pytest.raises(errors.ProviderError) as caught:
        await client.respond("clerk", "Hi", raise_errors=True).result()
    with pytest.raises(errors.AgentNotFoundError):
        await client.respond("nobody", "Hi").result()

    assert [type(error) for error in heard] == [errors.ProviderError] * 2 + [errors.AgentNotFoundError]
    assert [error.detail.run_id for error in heard[:2]] == [marked.run_id, caught.value.detail.run_id]


async def test_a_failed_team_raises_by_default(client, provider):
    provider.plays(Reply(status=500))
    with pytest.raises(errors.ProviderError):
        await client.run_task("Explain tides", plan=PLAN).result()


async def test_a_tool_that_raises_reaches_an_async_hook_and_a_bad_call_does_not(server, provider):
    provider.plays(Reply(calls=[("explode", {}), ("add", {"a": "x"})]), "Sorry.")
    heard = []

    async def hook(error):
        heard.append((type(error), error.detail.tool))

    async with segue.AsyncClient(server.address, on_error=hook) as client:
        assert (await client.respond("clerk", "Go").result()).output == "Sorry."
        assert not (await client.call_tool("explode")).success
    assert heard == [(errors.ToolExecutionError, "explode")] * 2


async def test_unparsable_output_comes_with_its_error(client, provider):
    provider.plays("Not JSON.")
    await client.create_agent("strict", output_schema={"type": "object"})
    with pytest.raises(errors.ResponseParseError) as caught:
        await client.respond("strict", "Go", raise_errors=True).result()
    assert caught.value.detail.raw_output == "Not JSON."


async def test_a_call_is_approved_from_within_the_loop(client, provider):
    provider.plays(Reply(calls=[("pay", {"amount": 5})]), "Done.")
    stream = client.respond("clerk", "Pay")
    async for event in stream:
        if event.HasField("approval_request"):
            assert json.loads(event.approval_request.call.arguments_json) == {"amount": 5}
            await client.approve_tool(event.run_id, event.approval_request.id)

    assert stream.run.agents[0].tool_uses[0].result.message == "paid 5"


@pytest.mark.parametrize(
    ("steps", "written"),
    [
        (["ab", ("abc",), "d"], "abcd"),
        (["abc", ("a",), "b", "cd"], "abcd"),
        (["abc", ("",), "ab", "x"], "abc\n\nabx"),
        (["abc", ("xy",), "z"], "abc\n\nxyz"),
    ],
)
def test_rewritten_text_follows_as_a_new_passage(steps, written):
    passages = Passages()
    assert (
        "".join(passages.append(s) if isinstance(s, str) else passages.replace(*s) for s in steps) == written
    )


@settings(derandomize=True, database=None)
@given(st.lists(st.tuples(st.booleans(), st.text("ab", max_size=3))))
def test_the_last_passage_is_always_the_answer(steps):
    passages, answer, written = Passages(), "", ""
    for resets, text in steps:
        answer = text if resets else answer + text
        written += passages.replace(text) if resets else passages.append(text)
    written += passages.replace(answer, last=True)
    assert not answer or written.split("\n\n")[-1] == answer
