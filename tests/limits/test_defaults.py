"""The default limits: input at each is taken, and input past it is refused or cut, under a cap."""

import json

import pytest

from segue import errors, pb
from tests.support.provider import FakeProvider, Reply, prompt_of
from tests.support.runs import clerk, effects, tool_replies, written_plan
from tests.tools.support import needs_browser

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.usefixtures("usual_cap")]

PROVIDER = FakeProvider
SETTINGS = clerk()
SETTINGS["agents"] |= {
    "lister": {"tools": ["look_up"], "output_schema": {"type": "array"}},
    **{f"link{n}": {"scope": "chain", "delegates": True} for n in range(50)},
}


@pytest.fixture
def provider(process):
    return process.provider


def nested(levels):
    return "[" * levels + "]" * levels


async def test_a_request_over_32_mib_is_refused(client, provider):
    with pytest.raises(errors.LimitError, match=r"limits\.request_bytes"):
        await client.generate("x" * (33 << 20)).result()
    assert not provider.requests


@pytest.mark.parametrize("size", [1001, 50_000])
async def test_a_supplied_plan_has_at_most_1000_agents(client, provider, size):
    before = await client.list_runs()
    with pytest.raises(errors.LimitError, match=r"supplied_plan_agents` is 1,000"):
        await client.run_task("Go.", plan=[{"id": str(n), "task": "Work."} for n in range(size)]).result()
    assert (provider.requests, await client.list_runs()) == ([], before)


async def test_a_written_plan_is_cut_to_8_agents(client, provider):
    plan = written_plan(("a", *map(str, range(200_000))), *[(f"a{n}",) for n in range(799)])
    provider.plays(plan.replace(" ", ""))  # in one piece
    written = await client.create_plan("Go.")
    assert (len(written.plan.agents), written.plan.agents[0].depends_on) == (8, [])
    assert any("first 8 of 800" in notice.text for notice in written.notices)


@pytest.mark.parametrize(
    ("role", "rounds"), [("clerk", 5), ("researcher", 15), pytest.param("browser", 20, marks=needs_browser)]
)
async def test_tool_rounds_end_at_the_roles_limit(client, provider, role, rounds):
    def script(body):
        may_call = body.get("tools") and body.get("tool_choice") != "none"
        return Reply(calls=[("no_such_tool", {})]) if may_call else "Enough."

    provider.script = script
    run = await client.run_task("Go.", plan=[{"id": "a", "role": role, "task": "Look."}]).result()
    assert (run.output, len(run.agents[0].tool_uses)) == ("Enough.", rounds)


@pytest.mark.parametrize("levels", [101, 100_000])
async def test_a_models_json_nests_at_most_100_deep(client, provider, process, levels):
    provider.plays(Reply(calls=[("look_up", f'{{"name": {nested(levels)}}}')]), nested(levels))
    run = await client.respond("lister", "Go.").result()
    assert "deeper than 100" in run.error.message
    assert not effects(process.home)

    provider.plays(nested(100))
    assert json.loads((await client.respond("lister", "Go.").result()).output) == json.loads(nested(100))


async def test_broken_output_is_asked_for_twice_more(client, provider):
    provider.plays("No list.")
    run = await client.respond("lister", "Go.").result()
    assert (run.error.reason, len(provider.requests)) == (pb.ERROR_REASON_RESPONSE_PARSE, 3)


async def test_a_line_of_delegates_ends_after_5(client, provider):
    def script(body):
        number = int(prompt_of(body).removeprefix("You are link").partition(".")[0])
        handing_on = ("delegate", {"agents": [f"link{number + 1}"], "request": "You do it."})
        return "End." if tool_replies(body) else Reply(calls=[handing_on])

    provider.script = script
    run = await client.respond("link0", "Go.", scope="chain").result()
    assert len(run.agents) == 6 and "depth limit of 5" in run.notices[0].text


async def test_a_prompt_holds_the_10_messages_before_the_turn(client, provider):
    roles = ["user", "assistant"] * 500
    await client.append_messages("c", [{"role": role, "content": str(n)} for n, role in enumerate(roles)])
    await client.respond("clerk", "1000", conversation_id="c").result()
    _, *messages = provider.requests[0]["messages"]
    assert [int(message["content"]) for message in messages] == [*range(990, 1001)]


async def test_a_prompt_holds_100_kb_of_a_tools_result(client, provider):
    provider.plays(Reply(calls=[("dump", {"size": 10_000_000})]), "Long.")
    run = await client.respond("clerk", "Go.").result()
    assert tool_replies(provider.requests[1]) == ["x" * 100_000 + "\n[Cut here: 9,900,000 more bytes.]"]
    assert len(run.agents[0].tool_uses[0].result.message) == 10_000_000
