"""Tools for models that have no native calls."""

import json

import jsonschema
import pytest

from segue import pb
from tests.gateway.support import Raw, ask, chunk, refuses, says, sse, user
from tests.support.provider import prompt_of

SCHEMA = {"type": "object", "properties": {"n": {"$ref": "#/$defs/N"}}, "$defs": {"N": {"type": "integer"}}}
TOOLS = [pb.Tool(name="double", description="Doubles a number.", parameters_json=json.dumps(SCHEMA))]
CALL = '{"tool": "double", "arguments": {"n": 2}}'


@pytest.mark.parametrize("held_to_schema", [False, True])
async def test_replies_are_read_however_they_are_split(held_to_schema, start, raw):
    server = await start({"plain": raw.config(abilities={"tools": False, "json_schema": held_to_schema})})
    cases = [
        (CALL, "", 1),
        (f"```json\n{CALL}\n```", "", 1),
        (f"Let me see.\n{CALL}\n{CALL}\nResult: 5", "Let me see.\n", 2),
        ('<tool_call>\n{"name": "double", "arguments": {"n": 2}}</tool_call>', "", 1),
        *(
            (text, text, 0)
            for text in ["It is 4.", '{"name": "Ann"}', "```py\nx = {}\n```", f"Write {CALL}.", "{"]
        ),
    ]
    if held_to_schema:
        cases.append((json.dumps({"answer": 'A "4"\n\\ é 😀'}, indent=1), 'A "4"\n\\ é 😀', 0))
    for reply, text, calls in cases:
        for pieces in ([reply], reply):
            raw.plays(Raw([*(sse(chunk(piece)) for piece in pieces), sse(chunk(finish="stop"))]))
            result = (await ask(server.gateway, tools=TOOLS)).result
            assert result.text == text, reply
            assert [(c.name, c.arguments_json) for c in result.tool_calls] == [("double", '{"n": 2}')] * calls


async def test_a_cut_call_is_dropped(start, raw):
    raw.plays(says(CALL[:-4]))
    gateway = (await start({"plain": raw.config(abilities={"tools": False})})).gateway
    result = (await ask(gateway, tools=TOOLS)).result
    assert (result.text, list(result.tool_calls), result.finish_reason) == ("", [], pb.FINISH_REASON_LENGTH)


async def test_a_model_that_turns_out_to_lack_tools_gets_them_in_its_prompt(pair, raw):
    raw.script = lambda body: refuses(400, "smol does not support tools") if "tools" in body else says(CALL)
    result = (await ask(pair, tools=TOOLS, tool_choice=pb.TOOL_CHOICE_REQUIRED)).result
    assert (result.provider, result.finish_reason) == ("first", pb.FINISH_REASON_TOOL_CALLS)
    assert "Doubles a number." in prompt_of(raw.requests[-1])
    held_to = jsonschema.Draft202012Validator(raw.requests[-1]["response_format"]["json_schema"]["schema"])
    assert held_to.is_valid(json.loads(CALL))
    assert not any(map(held_to.is_valid, [{"answer": "4"}, {"tool": "double", "arguments": {"n": "2"}}]))

    reply = pb.Message(
        role=pb.ROLE_TOOL, parts=[{"tool_reply": {"call_id": result.tool_calls[0].id, "text": "4"}}]
    )
    raw.plays(says("It is 4."))
    history, last_round = [user("Hi."), result.message, reply], {"tool_choice": pb.TOOL_CHOICE_NONE}
    answer = await ask(pair, *history, tools=TOOLS, allowed_providers=["first"], **last_round)
    assert answer.result.text == "It is 4."
    assert [m["content"] for m in raw.requests[-1]["messages"]] == ["Hi.", CALL, "Result of double:\n4"]


async def test_tools_whose_definitions_share_a_name_keep_their_own(start, raw):
    gateway = (await start({"plain": raw.config(abilities={"tools": False, "json_schema": True})})).gateway
    spell = pb.Tool(name="spell", parameters_json=json.dumps(SCHEMA | {"$defs": {"N": {"type": "string"}}}))
    await ask(gateway, tools=[*TOOLS, spell])

    held_to = jsonschema.Draft202012Validator(raw.requests[-1]["response_format"]["json_schema"]["schema"])
    calls = [{"tool": tool, "arguments": {"n": n}} for tool in ("double", "spell") for n in (2, "two")]
    assert [held_to.is_valid(call) for call in calls] == [True, False, False, True]
