"""Plain values in, typed values and errors out, for both clients."""

import asyncio
import base64
import inspect
import json
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pydantic
import pytest
import trustme

import segue
from segue import channel, errors, pb, values
from tests.support.ports import free_port
from tests.support.provider import Reply, prompt_of
from tests.support.servers import eventually


def public(kind):
    return {
        name: inspect.signature(method)
        for name, method in inspect.getmembers(kind, callable)
        if name[0] != "_"
    }


def test_both_clients_have_the_same_methods():
    assert public(segue.Client) == public(segue.AsyncClient)


def test_every_public_rpc_has_a_method():
    protos = "".join(path.read_text() for path in (Path(__file__).parents[2] / "protos").rglob("*.proto"))
    rpcs = re.findall(r"((?:  //.*\n)+)  rpc (\w+)", protos)
    wanted = {
        re.sub(r"(?<=.)(?=[A-Z])", "_", name).lower() for about, name in rpcs if "// Internal." not in about
    }
    assert wanted - public(segue.Client).keys() == {"connect"}  # which is segue.Worker


def test_importing_the_client_loads_no_server_library():
    code = (
        "import segue, sys; segue.Client, segue.AsyncClient, segue.embedded, segue.tool; print(*sys.modules)"
    )
    loaded = {
        name.partition(".")[0] for name in subprocess.getoutput(f"{sys.executable} -c '{code}'").split()
    }
    assert "grpc" in loaded
    assert not loaded & {"segue_services", "aiohttp", "sqlalchemy", "pydantic", "httpx", "rich"}


async def test_plain_values_reach_the_model(client, provider, tmp_path):
    class City(pydantic.BaseModel):
        name: str

    (tmp_path / "dot.png").write_bytes(b"\x89PNG")
    provider.plays('{"name": "Oslo"}')
    history = ["Hi", {"role": "assistant", "content": "Hello"}, "Where is this?"]
    settings = {"name": "fake/other", "temperature": 0, "stop": "END"}

    result = await client.generate(
        history,
        system="Be brief.",
        images=tmp_path / "dot.png",
        model=settings,
        output_schema=City,
        providers="fake",
    ).result()

    assert City.model_validate_json(result.text).name == "Oslo"
    (body,) = provider.requests
    assert (body["model"], body["temperature"], body["stop"]) == ("other", 0, ["END"])
    assert [message["role"] for message in body["messages"]] == ["system", "user", "assistant", "user"]
    assert base64.b64encode(b"\x89PNG").decode() in json.dumps(body["messages"][-1])


async def test_a_function_is_offered_as_a_tool(client, provider):
    @segue.tool
    def weather(city: str) -> str:
        """The weather."""

    provider.plays(Reply(calls=[("weather", {"city": "Oslo"})]))
    result = await client.generate(
        "Rain?", tools=[weather, {"name": "noop", "parameters": {"type": "object"}}]
    ).result()

    assert [call.name for call in result.tool_calls] == ["weather"]
    assert provider.requests[0]["tools"][0]["function"]["parameters"]["required"] == ["city"]


async def test_an_agents_life(client, provider):
    await client.create_agent(
        "poet", role="Rhymes.", persona={"voice": "søt"}, model="simple", max_dollars=0.07
    )
    with pytest.raises(errors.AlreadyExistsError):
        await client.create_agent("poet")
    kept = await client.create_agent("poet", role="Other.", on_clash="ignore")
    assert (kept.role, kept.model.tier, kept.budget.max_cost_nanos) == ("Rhymes.", pb.TIER_SIMPLE, 70_000_000)
    assert (await client.update_agent_tools("poet", add="add")).tools == ["add"]

    await client.respond("poet", "Hi").result()
    assert "søt" in prompt_of(provider.requests[0])
    await client.delete_agent("poet")
    assert [agent.name for agent in await client.list_agents()] == ["clerk"]


async def test_lists_go_over_pages_in_order(client):
    await client.append_messages("long", [str(n) for n in range(2100)])

    async def numbers(limit):
        return [int(m.message.parts[0].text) for m in await client.list_messages("long", limit=limit)]

    assert await numbers(None) == list(range(2100))
    assert await numbers(1500) == list(range(600, 2100))
    await client.delete_conversation("long")
    assert await client.list_conversations() == []


async def test_memories_belong_to_the_user_acted_for(client):
    user = client.as_user("zoë/1")
    memory = await user.remember("Prefers oolong tea", importance=0.9)

    assert [found.text for found in await user.recall("tea")] == [memory.text]
    assert await client.as_user("other").list_memories() == []
    await user.forget(memory.id)
    assert await user.list_memories() == []


async def test_runs_and_their_usage_are_listed(client):
    run = await client.respond("clerk", "Hi").result()
    now = datetime.now(UTC)

    assert [found.id for found in await client.list_runs(status="done", kind="turn")] == [run.id]
    assert await client.list_runs(status=["failed", "running"]) == []
    sums = await client.get_usage(["agent", "provider"], since=now - timedelta(hours=1))
    assert [(row.keys, row.usage) for row in sums.rows] == [(["clerk", "fake"], run.usage)]
    assert not (await client.get_usage("day", until=now - timedelta(hours=1))).rows
    assert [record.usage for record in await client.list_usage_records(run_id=run.id)] == [run.usage]


async def test_the_blocking_client_is_shared_by_threads_and_raises_typed_errors(server):
    with segue.Client(server.address) as client:
        calls = [asyncio.to_thread(client.call_tool, "add", {"a": n, "b": 1}) for n in range(4)]
        assert [result.data_json for result in await asyncio.gather(*calls)] == ["1", "2", "3", "4"]
        with pytest.raises(errors.AgentNotFoundError):
            await asyncio.to_thread(client.get_agent, "nobody")
    with pytest.raises(errors.ConfigError, match="closed"):
        client.list_tools()


async def test_address_and_key_come_from_the_environment(server, monkeypatch):
    monkeypatch.setenv("SEGUE_ADDRESS", server.address)
    monkeypatch.setenv("SEGUE_API_KEY", server.api_key + "\r\n")
    async with segue.AsyncClient() as client:
        assert (await client.check_provider("fake")).ok
    for wrong in ("wrong", "wröng"):
        async with segue.AsyncClient(api_key=wrong) as client:
            with pytest.raises(errors.UnauthenticatedError):
                await client.list_providers()


def test_the_key_file_is_never_chosen_for_another_machine(home):
    (home / "api_key").write_text("secret\n")
    for address in ("127.0.0.1:1", "localhost:1", "[::1]:1", "https://localhost:1"):
        assert channel.find_api_key(None, address) == "secret"
    for address in ("segue.example:1", "192.0.2.1:1", "localhost.example:1"):
        assert channel.find_api_key(None, address) == ""


def test_an_absent_server_is_named():
    address = f"127.0.0.1:{free_port()}"
    with (
        segue.Client(address, retry_seconds=0.1) as client,
        pytest.raises(errors.UnavailableError, match=address),
    ):
        client.respond("clerk", "Hi").result()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda client: client.generate("Hi", model="gpt"), "simple, medium, complex, expert"),
        (lambda client: client.generate("Hi", model={"temprature": 1}), "temprature"),
        (lambda client: client.generate({"role": "robot", "content": "Hi"}), "system, user, assistant"),
        (lambda client: client.run_task("Go", plan=[{"id": "a", "needs": []}]), "needs"),
        (lambda client: client.run_task("Go", max_dollars=float("nan")), "dollars"),
        (lambda client: client.run_task("Go", files="no-such.pdf"), "Cannot read no-such.pdf"),
        (lambda client: client.respond("a", "Hi", images=__file__), "not named as an image"),
        (lambda client: client.create_agent("a", persona={1, 2}), "no JSON form"),
    ],
)
def test_a_bad_value_is_refused_before_anything_is_sent(call, cause):
    with pytest.raises(errors.InvalidRequestError, match=cause):
        call(segue.Client(f"127.0.0.1:{free_port()}"))


def test_a_folder_gives_its_documents_and_nothing_hidden(tmp_path):
    for name in (
        "docs/a.TXT",
        "docs/sub/a.pdf",
        "docs/.env.txt",
        "docs/.git/x.md",
        "docs/a.exe",
        "out/a.TXT",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    (tmp_path / "docs/link.txt").symlink_to(tmp_path / "out/a.TXT")

    assert [file.name for file in values.files(tmp_path / "docs")] == ["docs/a.TXT", "docs/sub/a.pdf"]
    with pytest.raises(errors.InvalidRequestError, match="Two files are named"):
        values.files([tmp_path / "docs/a.TXT", tmp_path / "out/a.TXT"])


async def test_embedded_needs_no_server_and_takes_this_programs_tools(provider):
    notes = []

    @segue.tool
    def note(text: str) -> None:
        """Keeps a note."""
        notes.append(text)

    provider.plays(Reply(calls=[("note", {"text": "milk"})]), "Noted.")
    async with segue.embedded({"providers": {"fake": provider.config()}}, tools=[note]) as client:
        await client.create_agent("clerk", tools=[note])
        assert (await client.respond("clerk", "Note milk").result()).output == "Noted."
    assert notes == ["milk"]


def test_embedded_raises_what_keeps_it_from_starting(tmp_path):
    config = {"tools": {"python": [tmp_path / "gone.py"]}}
    with pytest.raises(errors.ConfigError, match=r"gone\.py"), segue.embedded(config):
        pass


async def test_mutual_tls_is_set_up_from_the_environment(serve, tmp_path, monkeypatch):
    authority, files = trustme.CA(), {name: tmp_path / f"{name}.pem" for name in ("ca", "cert", "key")}
    identity = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(files["ca"])
    identity.cert_chain_pems[0].write_to_path(files["cert"])
    identity.private_key_pem.write_to_path(files["key"])
    server = await serve({"server": {"tls": files | {"mutual": True}}})

    with (
        segue.Client(server.address, tls=segue.Tls(files["ca"]), retry_seconds=0) as anonymous,
        pytest.raises(errors.UnavailableError),
    ):
        await asyncio.to_thread(anonymous.list_agents)
    for name, path in files.items():
        monkeypatch.setenv(f"SEGUE_TLS_{name.upper()}", str(path))
    with segue.Client(server.address) as client:
        assert await asyncio.to_thread(client.list_agents) == []


async def test_a_newcomers_slips_say_what_to_give(client):
    for slip, advice in [
        (lambda: client.respond("clerk", None), "A message is text"),
        (lambda: client.respond("clerk", "Hi", max_dollars="$5"), "must be a number"),
        (lambda: client.respond("clerk", "Hi", metadata={"age": 7}), "must be strings. See 'age'"),
        (lambda: client.run_task("Go", plan="plan.yaml"), "a list of dicts"),
        (lambda: client.generate("Hi", model="gpt-4o"), "as provider/model, or a tier: simple"),
        (lambda: client.generate("Hi", output_schema=dict), "or a pydantic model"),
        (lambda: client.generate("Hi", tools=[len]), "len is no tool"),
        (lambda: segue.Worker([len]), "len is no tool"),
        (lambda: segue.tool("name"), "options by name"),
    ]:
        with pytest.raises(errors.SegueError, match=advice):
            slip()
    assert (await client.create_agent("one", tools=segue.tool(name="add")(lambda: 1))).tools == ["add"]
    with pytest.raises(errors.ConfigError, match="one event loop"):
        await asyncio.to_thread(asyncio.run, client.list_agents())


async def test_listed_tools_can_be_given_to_an_agent(client):
    listed = [tool for tool in await client.list_tools() if tool.name == "add"]
    agent = await client.create_agent("adder", role="Adds.", tools=listed)
    assert agent.tools == ["add"]


@pytest.mark.parametrize("by_its_caller", [True, False])
async def test_a_cancelled_planning_stops_and_is_not_begun_again(client, provider, by_its_caller):
    provider.plays(Reply("Begun and never ended", hang_after=1))
    planning = asyncio.create_task(client.create_plan("Explain tides"))
    await eventually(lambda: provider.open_streams)
    (run,) = await client.list_runs(kind="plan")
    if by_its_caller:
        planning.cancel()
    else:
        await client.cancel_run(run.id)
        with pytest.raises(errors.ConfigError, match="cancelled"):
            await asyncio.wait_for(planning, 10)
    await eventually(lambda: not provider.open_streams)
    assert (await client.watch_run(run.id).result()).status == pb.RUN_STATUS_CANCELLED
    assert len(provider.requests) == 1
