"""Tools that live in another process."""

import asyncio
import json
from collections import Counter
from contextlib import AsyncExitStack, aclosing, asynccontextmanager

import pytest
from prometheus_client import REGISTRY

import segue
from segue import errors, pb
from segue.tools import load_tools
from segue_services.core.schemas import checker
from segue_services.toolhost.workers import cluster
from tests.support.ports import free_port
from tests.support.servers import Process, eventually
from tests.tools.support import ORDER, SAMPLES, call, tools_of, worker_process


def worker_of(server, *tools, key=None, **options):
    return segue.Worker(
        tools or load_tools(SAMPLES), server.address, api_key=key or server.api_key, **options
    )


def says(answer, **options):
    return segue.tool(name="say", **options)(lambda: answer)


async def workers_of(server):
    return (await server.toolhost.list_tools(pb.ListToolsRequest())).workers


async def hold(server, folder):
    """A call that has reached its tool."""
    held = asyncio.create_task(call(server, "hold", folder=str(folder)))
    await eventually(lambda: list(folder.glob("started-*")))
    return held


@asynccontextmanager
async def bare_worker(server, *tools):
    """A worker as another language would write it. Yields what the server sends it."""

    async def requests():
        yield pb.ConnectRequest(hello=pb.WorkerHello(tools=tools))
        await asyncio.Event().wait()

    async with aclosing(server.toolhost.connect(requests())) as responses:
        assert (await anext(responses)).ready
        yield responses


async def test_tools_belong_to_the_keys_tenant(host):
    server = await host()
    acme = server.acting(key=await server.create_key("acme"))
    async with worker_of(server, says("acme's"), key=await server.create_key("acme", "worker"), name="one"):
        assert [(w.name, w.tools) for w in await workers_of(acme)] == [("one", ["say"])]
        assert REGISTRY.get_sample_value("segue_tool_workers", {"tenant": "acme"}) == 1
        assert not await workers_of(server)
        with pytest.raises(errors.ToolNotFoundError):
            await call(server, "say")
        async with worker_of(server, says("ours")):
            assert [(await call(who, "say")).message for who in (acme, server)] == ["acme's", "ours"]
    assert "say" not in await tools_of(acme)


async def test_a_bad_offer_is_refused(host):
    server = await host(python=[SAMPLES])
    for tools, error in [
        ([pb.Tool(name="echo")], errors.AlreadyExistsError),
        ([pb.Tool(name="read_page")], errors.AlreadyExistsError),
        ([pb.Tool(name="delegate")], errors.AlreadyExistsError),
        ([], errors.InvalidRequestError),
        ([pb.Tool(name="a b")], errors.InvalidRequestError),
        ([pb.Tool(name="a")] * 2, errors.InvalidRequestError),
        ([pb.Tool(name="a", parameters_json='{"type": "strin"}')], errors.InvalidRequestError),
        ([pb.Tool(name="a", parameters_json="[" * 10_000)], errors.InvalidRequestError),
        ([pb.Tool(name="a", timeout_seconds=float("nan"))], errors.InvalidRequestError),
    ]:
        with pytest.raises(error):
            async with bare_worker(server, *tools):
                pass
    with pytest.raises(errors.AlreadyExistsError, match="shared tool"):
        await worker_of(server).serve()
    with pytest.raises(errors.InvalidRequestError, match=r"1,000 tools .* has 1,001"):
        await worker_of(server, *(segue.tool(name=f"t{n}")(lambda: "") for n in range(1001))).serve()


async def test_a_json_schema_is_checked_and_its_defaults_filled_before_the_call(host, site):
    elsewhere = await site({"/schema": "{}"})
    properties = {
        "unit": {"enum": ["C", "F"], "default": "C"},
        "code": {"pattern": "^(a+)+$"},
        "remote": {"$ref": f"{elsewhere.url}/schema"},
    }
    server, tool = await host(), pb.Tool(name="heat", parameters_json=json.dumps({"properties": properties}))
    async with bare_worker(server, tool) as responses:
        assert "not one of" in (await call(server, "heat", unit="K")).message
        assert "does not match" in (await call(server, "heat", code="a" * 100 + "!")).message
        assert "points outside" in (await call(server, "heat", remote=1)).message
        assert not elsewhere.asked
        pending = asyncio.create_task(call(server, "heat", code="aa"))
        sent = (await anext(responses)).call
        assert json.loads(sent.request.arguments_json) == {"code": "aa", "unit": "C"}
        pending.cancel()
        assert (await anext(responses)).cancel_id == sent.id


def doubling(levels):
    """A schema of a few lines, whose `$ref`s have 2 ** levels paths."""
    steps = {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(levels)}
    return {"$ref": "#/$defs/0", "$defs": steps | {str(levels): {}}}


async def test_a_check_that_would_take_hours_ends_and_holds_up_no_other_tenant(host, monkeypatch):
    monkeypatch.setattr(checker, "SECONDS", 1)
    monkeypatch.setattr(checker, "SECONDS_A_MIB", 0)
    backtracks, word = "^(a+)+$", "a" * 60 + "!"
    slow = {
        "names": ({"patternProperties": {backtracks: {}}}, {word: 1}),
        "dialect": (
            {
                "properties": {
                    "a": {"$schema": "http://json-schema.org/draft-07/schema#", "pattern": backtracks}
                }
            },
            {"a": word},
        ),
        "refs": (doubling(60), {}),
        "unique": ({"properties": {"a": {"uniqueItems": True}}}, {"a": [{"n": n} for n in range(30_000)]}),
    }
    tools = [pb.Tool(name=name, parameters_json=json.dumps(schema)) for name, (schema, _) in slow.items()]
    spelt = json.dumps(slow["names"][0]).replace("pattern", r"\u0070attern")
    tools, slow["spelt"] = [*tools, pb.Tool(name="spelt", parameters_json=spelt)], slow["names"]
    server = await host(python=[SAMPLES])
    acme = server.acting(key=await server.create_key("acme"))
    async with bare_worker(server, *tools):
        calls = [
            asyncio.create_task(call(server, name, **arguments)) for name, (_, arguments) in slow.items()
        ]
        assert (await call(acme, "order", **ORDER)).success
        assert not all(each.done() for each in calls)
        for result in await asyncio.gather(*calls):
            assert (result.error.reason, result.outcome_unknown) == (pb.ERROR_REASON_LIMIT, False)
            assert "took over 1 s" in result.message
    long_to_read = {"required": [{"n": n} for n in range(30_000)], "allOf": [{}] * 100_000}
    with pytest.raises(errors.InvalidRequestError, match="took over 1 s"):
        async with bare_worker(server, pb.Tool(name="a", parameters_json=json.dumps(long_to_read))):
            pass


async def test_odd_schemas_and_values_fail_the_call_with_their_cause(host):
    server = await host({"limits": {"request_bytes": 100_000}})
    for schema, arguments, cause in [
        ({"patternProperties": {"(": {}}}, '{"a": 1}', "its schema is broken"),
        ({"$ref": "#/minimum", "minimum": 1}, "{}", "its schema is broken"),
        ({}, '{"a": 1e999}', "Bad arguments"),
        ({"additionalProperties": {"type": "string"}}, r'{"\ud800": 1}', "surrogate"),
        (
            {"properties": {"a": {"items": {"properties": {"b": {"default": "x" * 10_000}}}}}},
            json.dumps({"a": [{}] * 1000}),
            "too much memory",
        ),
    ]:
        async with bare_worker(server, pb.Tool(name="odd", parameters_json=json.dumps(schema))):
            request = pb.CallToolRequest(name="odd", arguments_json=arguments)
            assert cause in (await server.toolhost.call_tool(request)).result.message


async def test_workers_share_the_load_and_the_newest_defines_a_tool(host):
    server = await host()
    async with worker_of(server, says("a")), worker_of(server, says("b")):
        assert Counter([(await call(server, "say")).message for _ in range(10)]) == {"a": 5, "b": 5}
        async with worker_of(server, says("new", idempotent=True)):
            assert (await tools_of(server))["say"].idempotent
            assert {(await call(server, "say")).message for _ in range(4)} == {"new"}


async def test_a_call_waits_for_a_worker_that_reconnects_after_a_restart(host):
    config = {"server": {"port": free_port()}}
    server = await host(config)
    async with worker_of(server, says("back")):
        await server.stop()
        assert (await call(await host(config, worker_wait=30), "say")).message == "back"


async def test_a_worker_may_start_before_the_server_has_written_its_key(host, caplog):
    port = free_port()
    worker = segue.Worker([says("early")], f"127.0.0.1:{port}")
    serving = asyncio.create_task(worker.serve())
    await eventually(lambda: "Trying again" in caplog.text)
    assert (await call(await host({"server": {"port": port}}, worker_wait=30), "say")).message == "early"
    worker.drain()
    await serving


async def test_a_worker_leaves_a_stopping_replica_while_its_call_finishes(host, tmp_path, caplog):
    old = await host()
    async with worker_of(old):
        held = await hold(old, tmp_path)
        draining = asyncio.create_task(old.node.drain())
        await eventually(lambda: "Trying again" in caplog.text)
        assert not held.done()
        (tmp_path / "go").touch()
        assert (await held).success
        await draining


async def test_a_worker_that_never_connected_drains_at_once():
    worker = segue.Worker([says("a")], f"127.0.0.1:{free_port()}", api_key="key")
    asyncio.get_running_loop().call_later(0.1, worker.drain)
    await asyncio.wait_for(worker.serve(), 30)


async def test_sigterm_finishes_the_calls_under_way(host, tmp_path):
    server = await host()
    async with worker_process(server) as child:
        assert "Serving order, echo" in child.first_line
        held = await hold(server, tmp_path)
        child.terminate()
        await eventually(lambda: gone(server))
        (tmp_path / "go").touch()
        assert ((await held).data_json, await child.wait()) == (str(child.pid), 0)


async def gone(server):
    return not await workers_of(server)


async def test_a_death_in_mid_call_leaves_the_outcome_unknown_and_repeats_nothing(host, tmp_path):
    server = await host()
    async with worker_process(server) as child:
        held = await hold(server, tmp_path)
        async with worker_of(server):
            child.kill()
            result = await held
    assert (result.outcome_unknown, result.error.reason) == (True, pb.ERROR_REASON_TOOL_EXECUTION)
    assert [note.read_text() for note in tmp_path.glob("started-*")] == [str(child.pid)]


async def test_a_wrong_key_ends_the_command(host):
    async with worker_process(await host(), key="wrong") as child:
        said = child.first_line + (await child.stderr.read()).decode()
        assert (await child.wait(), said.splitlines()[-1][:6]) == (1, "Error:")


@pytest.fixture
def clustered(redis_url, postgres_url, monkeypatch):
    monkeypatch.setattr(cluster, "BEAT_SECONDS", 0.4)
    return {"redis_url": redis_url, "database_url": postgres_url}


async def test_a_worker_serves_every_replica_through_a_flush_and_an_outage(
    host, clustered, redis_server, tmp_path
):
    near, far = await host(clustered), await host(clustered)
    async with worker_of(near):
        await eventually(lambda: workers_of(far))
        assert not await workers_of(far.acting(key=await far.create_key("acme")))
        redis_server.flush()
        assert (await call(far, "echo", text="hi")).message == "hi"
        assert (await call(far, "hang", folder=str(tmp_path))).outcome_unknown
        await eventually((tmp_path / "cancelled").exists)

        held = await hold(far, tmp_path)
        redis_server.stop()
        (tmp_path / "go").touch()
        during = asyncio.create_task(call(far, "echo", text="late"))
        assert (await call(near, "echo", text="near")).success
        await asyncio.to_thread(redis_server.start)
        assert ((await held).success, (await during).message) == (True, "late")
    await eventually(lambda: gone(far))


async def test_a_replica_that_dies_loses_its_calls_and_its_workers(host, clustered, tmp_path):
    far, file = await host(clustered), tmp_path / "segue.yaml"
    file.write_text(json.dumps(far.settings))
    near = Process(file, ["toolhost"])
    async with AsyncExitStack() as stack:
        stack.push_async_callback(near.kill)
        await near.start()
        await stack.enter_async_context(worker_of(near, key=far.api_key))
        await eventually(lambda: workers_of(far))
        held = await hold(far, tmp_path)
        await near.kill()
        async with worker_of(far):
            assert all([(await call(far, "echo", text="hi")).success for _ in range(3)])
        assert (await held).outcome_unknown
        assert await gone(far)
