"""Awkward text comes back unchanged from each RPC, on both databases."""

import asyncio
import json
import sys

import openai
import pytest
from click.testing import CliRunner

import segue
from segue import errors, pb
from segue_services.cli import segue as command_group
from segue_services.config.files import load_agents
from segue_services.config.writer import agent_as_yaml
from segue_services.core.messages import text_of
from tests.clients.calls import post
from tests.support.provider import Reply, prompt_of
from tests.support.runs import tool_replies
from tests.tools.test_mcp import SERVER as MCP_SERVER

SCRIPTS = "Ελληνικά кириллица עברית العربية हिन्दी ไทย 한국어 日本語 𐌲𐌿𐍄 👩‍👩‍👧 🇳🇴 e\u0301 é İß"
CONTROLS = "".join(map(chr, [*range(0x20), *range(0x7F, 0xA0)])) + "\r\n\u2028\u202e\ufeff\uffff\U0010ffff"
SYNTAX = "'\"\\ \\u0000 %_ %s {0} ${HOME} :name $1 <b> ``` data: [DONE]"
TEXT = f"marker {SCRIPTS} {CONTROLS} {SYNTAX} {'長' * 2000} end"
LONG = f"{TEXT} {'x' * 30_000} end"
NAME = f"{SCRIPTS} %_\\'"  # an id may hold anything but control characters
RESPOND = "/segue.v1.AgentRunnerService/Respond"
CHAT = "/v1/chat/completions"
FIELDS = ("conversation_id", "request_id", "scope", "providers")
REFUSALS = errors.InvalidRequestError | errors.NotFoundError | errors.AgentNotFoundError

pytestmark = pytest.mark.usefixtures("each_database")


@segue.tool
def echo(text: str, context: segue.ToolContext) -> segue.ToolResult:
    """Gives its text back."""
    return segue.ToolResult(message=text, data={text: [context.user_id, dict(context.metadata)]})


@segue.tool(approval="staff")
def guarded() -> str:
    """Waits for a person."""
    return "ran"


async def test_replies_teams_and_exports(serve, provider, monkeypatch):
    provider.plays(Reply(LONG, reasoning=TEXT))
    server = await serve()
    async with segue.AsyncClient(server.address) as client:
        assert (await client.generate(LONG, system=TEXT).result()).text == LONG
        assert [message["content"] for message in provider.requests[0]["messages"]] == [TEXT, LONG]

        plan = [{"id": NAME, "task": TEXT}, {"id": "next", "task": "Go on.", "depends_on": NAME}]
        run = await client.run_task(TEXT, plan=plan, conversation_id=NAME, request_id=NAME).result()
        assert (run.input, run.plan.agents[0].task, run.output) == (TEXT, TEXT, LONG)
        assert LONG in prompt_of(provider.requests[2])
        assert await client.get_run(run.id) == run
        assert "".join([piece async for piece in client.watch_run(run.id).text()]) == LONG
        (listed,) = await client.list_runs(conversation_id=NAME, query=CONTROLS)
        assert listed.input and TEXT.startswith(listed.input)
        assert [NAME] in [row.keys for row in (await client.get_usage("agent")).rows]

        provider.plays(json.dumps({"agents": [{"id": "a", "role": "writer", "task": TEXT}]}))
        assert (await client.create_plan(TEXT)).plan.agents[0].task == TEXT

    monkeypatch.setenv("SEGUE_ADDRESS", server.address)

    async def printed(*words):
        return (await asyncio.to_thread(CliRunner().invoke, command_group, words)).stdout_bytes.decode()

    assert json.loads(await printed("runs", "show", run.id, "--json"))["output"] == LONG
    assert f"## Answer\n\n{LONG}\n" in await printed("runs", "export", run.id)
    assert NAME in await printed("usage", "--by", "agent", "--csv")


async def test_agents_tools_and_approvals(serve, provider):
    provider.plays(Reply(calls=[("echo", {"text": TEXT}), ("guarded", {})]), "Done.")
    server = await serve()
    async with (
        segue.AsyncClient(server.address, user=NAME) as client,
        segue.Worker([echo, guarded], server.address),
    ):
        result = await client.call_tool("echo", {"text": LONG}, metadata={TEXT: TEXT})
        assert (result.message, json.loads(result.data_json)) == (LONG, {LONG: [NAME, {TEXT: TEXT}]})

        await client.create_agent("clerk", role=TEXT, persona={TEXT: TEXT}, tools=[echo, guarded])
        (agent,) = await client.list_agents()
        assert (agent.role, json.loads(agent.persona_json)) == (TEXT, {TEXT: TEXT})
        assert await client.get_agent("clerk") == agent

        stream = client.respond("clerk", TEXT)
        async for event in stream:
            if event.HasField("approval_request"):
                await client.approve_tool(event.run_id, event.approval_request.id, allow=False, reason=TEXT)
        use = (await client.get_run(stream.run_id)).agents[0].tool_uses[0]
        assert json.loads(use.call.arguments_json)["text"] == use.result.message == TEXT
        assert [TEXT in reply for reply in tool_replies(provider.requests[-1])] == [True, True]
        assert [row.keys for row in (await client.get_usage("user")).rows] == [[NAME]]


async def test_conversations_memories_documents_and_errors(connect, provider):
    client = await connect({"agents": {"clerk": {"tools": ["search_documents"]}}})
    await client.append_messages(NAME, [LONG, {"role": "assistant", "content": TEXT}])
    assert [text_of(stored.message) for stored in await client.list_messages(NAME)] == [LONG, TEXT]
    (listed,) = await client.list_conversations()
    assert listed.id == NAME and listed.last_text and TEXT.startswith(listed.last_text)

    memory = await client.remember(TEXT, source=CONTROLS)
    for (found,) in await client.list_memories(), await client.recall(TEXT):
        assert (found.id, found.text, found.source) == (memory.id, TEXT, CONTROLS)

    provider.plays(
        Reply(calls=[("search_documents", {"query": f"marker {CONTROLS} {SYNTAX}"})]), Reply(TEXT, status=400)
    )
    file = pb.File(name=f"{SCRIPTS}.txt", data=f"marker {SCRIPTS} {SYNTAX}".encode())
    run = await client.respond("clerk", "Look.", conversation_id=NAME, files=file).result()
    assert [message["content"] for message in provider.requests[0]["messages"][1:3]] == [LONG, TEXT]
    assert file.data.decode() in run.agents[0].tool_uses[0].result.message
    assert "Ελληνικά" in (await client.get_run(run.id)).error.message


async def test_a_name_that_no_store_can_hold_is_the_callers_fault(connect):
    client = await connect({"agents": {"clerk": {}}})
    for name in "a\0b", "長" * 5000:
        calls = [
            *(client.get_run(name), client.cancel_run(name), client.resume_run(name)),
            *(client.watch_run(name).result(), client.approve_tool(name, name)),
            *(client.list_runs(conversation_id=name), client.get_usage(run_id=name)),
            *(client.list_usage_records(run_id=name), client.check_provider(name)),
            *(client.create_agent(name), client.get_agent(name), client.delete_agent(name)),
            *(client.create_agent("a", scope=name), client.get_agent("a", scope=name)),
            *(client.list_agents(scope=name), client.update_agent_tools(name, add="read_page")),
            *(client.append_messages(name, "Hi"), client.list_messages(name)),
            *(client.delete_conversation(name), client.forget(name)),
            client.remember("A fact.", conversation_id=name),
            client.respond(name, "Hi").result(),
            *(client.respond("clerk", "Hi", **{field: name}).result() for field in FIELDS),
            *(client.run_task("Go.", **{field: name}).result() for field in FIELDS),
        ]
        outcomes = await asyncio.gather(*calls, return_exceptions=True)
        faults = {
            place: outcome
            for place, outcome in enumerate(outcomes)
            if isinstance(outcome, Exception) and not isinstance(outcome, REFUSALS)
        }
        assert not faults


async def test_rpcs_over_http(serve, provider):
    provider.plays(Reply(LONG, reasoning=TEXT))
    server, message = await serve({"agents": {"clerk": {}}}), {"role": "ROLE_USER", "parts": [{"text": LONG}]}
    for ascii_only in True, False:
        body = json.dumps({"agent": "clerk", "message": message}, ensure_ascii=ascii_only).encode()
        lines = (
            (await post(server, RESPOND, body)).body.decode().splitlines()
        )  # also at U+2028, as httpx does
        events = [json.loads(line)["event"] for line in lines]
        assert provider.requests[-1]["messages"][-1]["content"] == LONG
        assert "".join(event["textDelta"]["text"] for event in events if "textDelta" in event) == LONG
        run = (await post(server, "/segue.v1.RunService/GetRun", {"runId": events[0]["runId"]})).json["run"]
        assert (run["input"], run["output"]) == (LONG, LONG)

    provider.plays(Reply(TEXT, status=400))
    refusal = await post(server, "/segue.v1.GatewayService/Generate", {"messages": [message]})
    assert "Ελληνικά" in refusal.json["message"]


@pytest.mark.parametrize("model", ["medium", "agent/clerk", "team"])
async def test_chat_completions(serve, provider, model):
    plan = json.dumps({"agents": [{"id": "a", "role": "writer", "task": "Go."}]})
    provider.script = lambda body: plan if prompt_of(body).startswith("You plan") else LONG
    server, last = await serve({"agents": {"clerk": {}}}), f"{LONG} \x1f\n"
    said = {"system": f"system {TEXT}", "assistant": f"assistant {TEXT}", "user": last}
    messages = [{"role": role, "content": text} for role, text in said.items()]
    async with openai.AsyncOpenAI(base_url=f"{server.http_url}/v1", api_key=server.api_key) as client:
        whole = await client.chat.completions.create(model=model, messages=messages)
        chunks = await client.chat.completions.create(model=model, messages=messages, stream=True)
        streamed = "".join([chunk.choices[0].delta.content or "" async for chunk in chunks])
    raw = await post(server, CHAT, {"model": model, "messages": messages, "stream": True})
    assert all(line.startswith("data: ") for line in raw.body.decode().splitlines() if line)
    assert whole.choices[0].message.content == streamed == LONG
    assert all(text in prompt_of(provider.requests[-1]) for text in said.values())


async def test_a_tool_loop_in_chat_completions(serve, provider):
    provider.plays(Reply(calls=[("echo", {TEXT: TEXT})]))
    server, function = await serve(), {"name": "echo", "description": TEXT, "parameters": {"title": TEXT}}
    request = {
        "model": "medium",
        "messages": [{"role": "user", "content": "Go."}],
        "tools": [{"function": function}],
    }
    message = (await post(server, CHAT, request)).json["choices"][0]["message"]
    (call,) = message["tool_calls"]
    assert json.loads(call["function"]["arguments"]) == {TEXT: TEXT}

    request["messages"] += [message, {"role": "tool", "tool_call_id": call["id"], "content": LONG}]
    await post(server, CHAT, request)
    sent = provider.requests[-1]
    offered = sent["tools"][0]["function"]
    assert (offered["description"], offered["parameters"]["title"], tool_replies(sent)) == (
        TEXT,
        TEXT,
        [LONG],
    )


async def test_half_a_character_in_json_is_refused(serve, provider):
    server = await serve({"agents": {"clerk": {}}})
    for text in "\ud83d", "\ude00", "a\ud83d\ud83db":
        for path, body in (
            (RESPOND, {"agent": "clerk", "message": {"parts": [{"text": text}]}}),
            (CHAT, {"model": "medium", "messages": [{"role": "user", "content": text}]}),
        ):
            reply = await post(server, path, body)
            assert (reply.status, b"surrogate" in reply.body) == (400, True)
    assert not provider.requests


async def test_an_mcp_tool(connect, provider):
    entry = {"command": sys.executable, "args": [str(MCP_SERVER)]}
    tools = {"mcpServers": {"mcp": entry}, "worker_wait": 60}
    client = await connect({"tools": tools, "agents": {"clerk": {"tools": ["mcp_shout"]}}})
    line = f"{TEXT} {'x' * 1_000_000}"
    assert (await client.call_tool("mcp_shout", {"text": line})).message == line.upper()

    provider.plays(
        Reply(calls=[("mcp_shout", {"text": "half \ud83d"}), ("mcp_shout", {"text": TEXT})]), "Done."
    )
    run = await client.respond("clerk", "Go.").result()
    assert (run.output, tool_replies(provider.requests[-1])) == ("Done.", [TEXT.upper()])
    for arguments, cause in ('{"text": "half \\ud83d"}', "surrogate"), ('{"text": "a", "n": 1e999}', "range"):
        request = pb.CallToolRequest(name="mcp_shout", arguments_json=arguments)
        result = (await client._call(request, pb.CallToolResponse)).result
        assert cause in result.message and not result.outcome_unknown


def test_an_agent_as_yaml(tmp_path):
    persona = {TEXT: [LONG], "<<": "a", "": "b", "1": "c"}
    agent = pb.Agent(name="clerk", role=LONG, scope="global", persona_json=json.dumps(persona))
    (tmp_path / "agent.yaml").write_bytes(agent_as_yaml(agent).encode())
    (read,) = load_agents(tmp_path / "agent.yaml")
    assert (read.role, json.loads(read.persona_json)) == (LONG, persona)
