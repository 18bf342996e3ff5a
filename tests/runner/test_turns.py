import asyncio
import json

import pytest

from segue import errors, pb
from segue_services.core.messages import text_of
from segue_services.serving import end_users
from tests.support.provider import Reply, prompt_of
from tests.support.runs import agents_of, clerk, events_of, notices_of, run_of, stored, tool_replies, turn

pytestmark = pytest.mark.usefixtures("each_database")


SCHEMA = {"type": "object", "required": ["city"], "properties": {"city": {"type": "string"}}}


async def messages_of(server, conversation_id):
    return (
        await server.memory.list_messages(pb.ListMessagesRequest(conversation_id=conversation_id))
    ).messages


async def test_a_turn_streams_and_is_stored(serve, provider):
    provider.plays(Reply("One two three.", reasoning="Let me think.", pace=0.01))
    server = await serve(clerk(persona={"tone": "dry"}))
    events = await events_of(turn(server, "Count."))
    run = events[-1].finished.run
    assert "".join(event.text_delta.text for event in events) == run.output == "One two three."
    assert "".join(event.reasoning_delta.text for event in events) == "Let me think."
    assert (run.status, run.usage.input_tokens, run.usage.output_tokens) == (pb.RUN_STATUS_DONE, 10, 6)
    assert await stored(server, run.id) == run
    assert 'You are clerk. Keeps notes.\n\nYour persona: {"tone":"dry"}' in prompt_of(provider.requests[0])
    assert [text_of(m.message) for m in await messages_of(server, run.conversation_id)] == [
        "Count.",
        run.output,
    ]


async def test_any_text_survives(serve, provider):
    text = "nul\0 \x1b[31m שלום 👩‍👩‍👧 \u2028 %_\\ " + "長" * 5000
    provider.plays(text)
    server = await serve(clerk())
    run = await stored(server, (await run_of(turn(server, text))).id)
    assert run.input == run.output == provider.requests[0]["messages"][-1]["content"] == text
    assert [found.id for found in (await server.runs.list_runs(pb.ListRunsRequest(query="%_\\"))).runs] == [
        run.id
    ]


async def test_history_reaches_the_model_within_its_limit(serve, provider):
    server = await serve(clerk())
    for word in "first", "second":
        await run_of(turn(server, word, conversation_id="c"))
    await run_of(turn(server, "third", conversation_id="c", history_limit=2))
    assert [m["content"] for m in provider.requests[-1]["messages"][1:]] == [
        "second",
        "Hello there.",
        "third",
    ]


async def test_messages_to_one_conversation_run_in_order(serve, provider):
    provider.script = lambda body: Reply(f"re {body['messages'][-1]['content']}", wait=0.1)
    server = await serve(clerk())
    for number in range(3):
        await events_of(turn(server, str(number), conversation_id="c"), until="started")
    await run_of(turn(server, "3", conversation_id="c"))
    expected = [text for number in range(4) for text in (str(number), f"re {number}")]
    assert [text_of(m.message) for m in await messages_of(server, "c")] == expected


async def test_the_same_request_id_gives_the_same_run(serve, provider):
    server = await serve(clerk())
    runs = await asyncio.gather(*(run_of(turn(server, request_id="once")) for _ in range(3)))
    assert runs[0] == runs[1] == runs[2]
    assert len(provider.requests) == 1
    assert (await run_of(turn(server.acting(user="other"), request_id="once"))).id != runs[0].id


async def test_a_failed_turn_keeps_the_message_and_stays_out_of_later_prompts(serve, provider):
    provider.plays(Reply(status=401), "Back.")
    server = await serve(clerk())
    run = await run_of(turn(server, "lost?", conversation_id="c"))
    assert (run.status, run.error.reason) == (pb.RUN_STATUS_FAILED, pb.ERROR_REASON_PROVIDER)
    question, apology = await messages_of(server, "c")
    assert (text_of(question.message), question.is_error, apology.is_error) == ("lost?", False, True)
    assert text_of(apology.message) == run.error.user_message != ""
    await run_of(turn(server, "again", conversation_id="c"))
    assert "lost?" in prompt_of(provider.requests[-1])
    assert run.error.user_message not in prompt_of(provider.requests[-1])


async def test_a_failure_can_be_a_grpc_error(serve, provider):
    provider.plays(Reply(status=401))
    server = await serve(clerk())
    with pytest.raises(errors.ProviderError) as caught:
        await events_of(turn(server, failure_mode=pb.FAILURE_MODE_STATUS))
    assert (await stored(server, caught.value.detail.run_id)).status == pb.RUN_STATUS_FAILED


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"agent": "nobody"}, errors.AgentNotFoundError),
        ({"text": " "}, errors.InvalidRequestError),
        ({"conversation_id": "a\0b"}, errors.InvalidRequestError),
        ({"history_limit": -1}, errors.InvalidRequestError),
        ({"budget": pb.Budget(max_tokens=-1)}, errors.InvalidRequestError),
    ],
)
async def test_a_bad_request_starts_no_run(serve, fields, error):
    server = await serve(clerk())
    with pytest.raises(error):
        await events_of(turn(server, **fields))
    assert not (await server.runs.list_runs(pb.ListRunsRequest())).runs


async def test_output_is_corrected_until_it_fits_its_schema(serve, provider):
    provider.plays("Paris!", '{"city": 1}', 'Sure:\n```json\n{"city": "Paris"}\n```')
    server = await serve(clerk(output_schema=SCHEMA))
    run = await run_of(turn(server, conversation_id="c"))
    assert json.loads(run.output) == {"city": "Paris"}
    assert "city: 1 is not of type 'string'" in prompt_of(provider.requests[2])
    assert len(await messages_of(server, "c")) == 2


async def test_output_whose_check_would_take_hours_ends_the_run(serve, provider, monkeypatch):
    monkeypatch.setattr("segue_services.core.schemas.checker.SECONDS", 1)
    provider.plays(json.dumps({"a" * 60 + "!": 1}))
    run = await run_of(turn(await serve(clerk(output_schema={"patternProperties": {"^(a+)+$": {}}}))))
    assert (run.error.reason, len(provider.requests)) == (pb.ERROR_REASON_LIMIT, 1)


async def test_output_that_stays_broken_fails_with_the_raw_output(serve, provider):
    provider.plays("Paris!")
    run = await run_of(turn(await serve(clerk(output_schema=SCHEMA))))
    assert (run.error.reason, run.error.raw_output) == (pb.ERROR_REASON_RESPONSE_PARSE, "Paris!")
    assert len(provider.requests) == 3


async def test_a_reply_that_hit_the_output_limit_says_so(serve, provider):
    provider.plays(Reply("Half a", finish="length"))
    assert notices_of(await run_of(turn(await serve(clerk())))) == ["truncated"]


async def test_memories_reach_the_prompt_and_an_event(serve, provider):
    server = await serve(clerk())
    await server.memory.remember(pb.RememberRequest(memory=pb.Memory(text="My parrot is called Quill.")))
    events = await events_of(turn(server, "What is my parrot called?"))
    assert [m.text for event in events for m in event.recollection.memories] == ["My parrot is called Quill."]
    assert "Quill" in prompt_of(provider.requests[0])
    await run_of(turn(server.acting(user="other"), "What is my parrot called?"))
    assert "Quill" not in prompt_of(provider.requests[1])


async def test_history_that_outgrows_the_context_is_summarised_and_stays_whole(serve, provider):
    provider.script = lambda body: "GIST" if prompt_of(body).startswith("Condense") else "Noted."
    server = await serve(
        {"agents": {"clerk": {}}, "providers": {"fake": provider.config(context_tokens=2000)}}
    )
    long = "word " * 600
    for _ in range(3):
        run = await run_of(turn(server, long, conversation_id="c"))
    assert "GIST" in prompt_of(provider.requests[-1])
    assert max(len(prompt_of(body)) for body in provider.requests) < 2000 * 4
    assert notices_of(run) == ["condensed"]
    assert agents_of(run)["clerk/history-0-0"].usage.output_tokens == 1
    assert [text_of(m.message) for m in await messages_of(server, "c")] == [long, "Noted."] * 3


async def test_old_tool_results_give_way_when_the_turn_outgrows_the_context(serve, provider):
    provider.plays(*[Reply(calls=[("dump", {"size": 3000})])] * 4, "Done.")
    server = await serve(clerk() | {"providers": {"fake": provider.config(context_tokens=4000)}})
    assert (await run_of(turn(server))).output == "Done."
    first, *_, last = tool_replies(provider.requests[-1])
    assert "left out" in first
    assert last == "x" * 3000


async def test_an_empty_reply_or_a_broken_call_goes_back_to_the_model(serve, provider):
    provider.plays("", Reply(calls=[("charge", '{"card": "vi')]), "Mended.", "")
    server = await serve(clerk())
    run = await run_of(turn(server))
    assert (run.output, notices_of(run)) == ("Mended.", [])
    assert "it is empty" in prompt_of(provider.requests[1]) and "tool call" in prompt_of(provider.requests[2])
    assert (await run_of(turn(server))).error.reason == pb.ERROR_REASON_RESPONSE_PARSE


async def test_a_refused_message_does_not_fail_later_turns(serve, provider):
    provider.script = lambda body: Reply(status=400) if "poison" in prompt_of(body) else "Fine."
    server = await serve(clerk())
    runs = [await run_of(turn(server, text, conversation_id="c")) for text in ("poison", "Hello?", "Still?")]
    assert [run.output for run in runs] == ["", "Fine.", "Fine."]


async def test_an_end_user_never_reads_a_providers_error(serve, provider):
    provider.plays(Reply("it quotes the system prompt", status=400))
    run = await run_of(turn(await serve(clerk())))
    assert "quotes" in run.error.message
    assert "quotes" not in f"{end_users.view(run)} {end_users.view_failure(run.error)}"
