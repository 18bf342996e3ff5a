"""One set of scenarios, run by each client against a real server.

A driver is a program that takes `ACTION TARGET TEXT`. It gives the text to the target, which is `team` or an
agent, and prints JSON: the `run` that its fold made with the `cursors` that it saw, or an `error`.

- `follow` only reads. `text` prints the answer's `pieces`.
- `cancel` cancels at the first text. `leave` leaves there, prints `left`, and goes on after a line of input.
- `approve` and `deny` decide on each tool call. `host` serves the tool `shout` meanwhile.
- `watch RUN CURSOR` prints the run's `output`.
- `fold FILE` prints the run of each sequence of events in the file.
"""

import asyncio
import json
import sys
from contextlib import aclosing

import pytest
from google.protobuf.json_format import ParseDict

from segue import errors, pb
from segue_services.serving.rates import RateLimits
from tests.clients.proxy import cutting
from tests.clients.toolchains import HERE, Program, environment, output_of
from tests.serving.conftest import sign_in  # noqa: F401
from tests.serving.test_tls import issue
from tests.support.ports import free_port
from tests.support.provider import Reply, prompt_of
from tests.support.servers import eventually

COMMANDS = {
    "python": lambda built: [sys.executable, HERE / "python/driver.py"],
    "typescript": lambda built: ["node", built("typescript") / "driver.js", "grpc"],
    "typescript-http": lambda built: ["node", built("typescript") / "driver.js", "http"],
    "go": lambda built: [built("go") / "driver"],
    "dart": lambda built: ["dart", built("dart") / "driver.dill"],
}
AGENTS = {"agents": {"clerk": {"role": "Answers."}}}
FOLDS = HERE / "folds.json"
PAYING = '''
import segue

@segue.tool(approval="user")
def pay(cents: int) -> str:
    """Pays."""
    return f"Paid {cents}."
'''

pytestmark = pytest.mark.timeout(400)  # the first test of a language builds its driver


class Driver:
    def __init__(self, command):
        self.command = command

    async def __call__(self, server, *arguments, **env):
        return json.loads(await output_of(*self.command, *arguments, **environment(server) | env))


def only(*names):
    return pytest.mark.parametrize("drive", names, indirect=True)


def but(*names):
    return only(*(name for name in COMMANDS if name not in names))


@pytest.fixture(params=COMMANDS)
def drive(request, built):
    return Driver(COMMANDS[request.param](built))


@pytest.fixture
def paying(tmp_path, provider):
    """The config of an agent whose tool needs the user's approval."""
    (tmp_path / "pay.py").write_text(PAYING)
    provider.plays(Reply(calls=[("pay", {"cents": 5})]), "Done.")
    clerk = {"tools": ["pay"], "public": True}
    return {"agents": {"clerk": clerk}, "tools": {"python": [tmp_path / "pay.py"]}}


async def stored(server, report):
    """The one stored run, which must be the one that the driver folded from events that came once each."""
    assert "run" in report, report
    [listed] = (await server.runs.list_runs(pb.ListRunsRequest())).runs
    run = (await server.runs.get_run(pb.GetRunRequest(run_id=listed.id))).run
    assert ParseDict(report["run"], pb.Run()) == run
    assert len(set(report["cursors"])) == len(report["cursors"])
    return run


async def test_every_fold_agrees(drive):
    cases = json.loads(FOLDS.read_text("utf-8"))
    runs = json.loads(await output_of(*drive.command, "fold", FOLDS))
    for case, run in zip(cases, runs, strict=True):
        assert ParseDict(run, pb.Run()) == ParseDict(case["run"], pb.Run()), case["name"]


def test_the_folds_cover_every_kind_of_event():
    events = [event for case in json.loads(FOLDS.read_text("utf-8")) for event in case["events"]]
    kinds = {ParseDict(event, pb.Event()).WhichOneof("kind") for event in events}
    assert kinds == {None, *(field.name for field in pb.Event.DESCRIPTOR.oneofs_by_name["kind"].fields)}


@but("dart")
async def test_a_team_runs(drive, serve, provider):
    members = [
        {"id": "facts", "role": "analyst", "task": "List facts."},
        {"id": "draft", "role": "writer", "task": "Write.", "depends_on": ["facts"]},
    ]
    provider.plays(
        json.dumps({"agents": members}), "The moon pulls.", "A draft.", "Tides 🌊 follow the moon."
    )
    server = await serve()
    run = await stored(server, await drive(server, "follow", "team", "Explain tides."))
    assert run.output == "Tides 🌊 follow the moon."
    assert [agent.id for agent in run.agents] == ["@planner", "facts", "draft", "@synthesis"]


async def test_lost_connections_lose_and_repeat_nothing(drive, serve, provider):
    answer = "one two three FIRST five six seven eight SECOND ten"
    provider.plays(Reply(answer, pace=0.06))
    server = await serve(AGENTS)
    # The first cut comes before any event, so only the request's id can keep the retry from a second run.
    marks = [b"QUESTION", b"FIRST", b"SECOND"]
    async with cutting(server.address, marks) as grpc, cutting(server.http_url, marks) as http:
        report = await drive(
            server, "follow", "clerk", "QUESTION", SEGUE_ADDRESS=grpc, SEGUE_URL=f"http://{http}"
        )
    assert not marks
    assert (await stored(server, report)).output == answer
    assert len(provider.requests) == 1


async def test_a_stream_outlives_its_server(drive, serve, provider):
    provider.plays(Reply("The moon pulls the sea.", hang_after=3), " the sea.")
    config = {**AGENTS, "server": {"port": free_port(), "http_port": free_port()}}
    first = await serve(config)
    async with Program(*drive.command, "follow", "clerk", "Why tides?", **environment(first)) as program:
        await eventually(lambda: provider.open_streams)
        await first.node.drain()
        await first.stop()
        second = await serve(config)
        report = json.loads(await program.output())
    run = await stored(second, report)
    assert run.status == pb.RUN_STATUS_DONE
    assert run.output.endswith("the sea.")


async def test_watching_from_a_cursor_gives_the_whole_run(drive, serve):
    server = await serve(AGENTS)
    request = pb.RespondRequest(agent="clerk", message=pb.Message(parts=[pb.Part(text="Hello.")]))
    *_, late, last = [reply.event async for reply in server.runner.respond(request)]
    for event in (late, last):
        assert await drive(server, "watch", event.run_id, event.cursor) == {"output": "Hello there."}


@only("typescript", "go")
async def test_tls(drive, serve, tmp_path):
    tls = issue(tmp_path / "tls")
    server = await serve({**AGENTS, "server": {"tls": tls}})
    trust = dict.fromkeys(("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"), str(tls["ca"]))
    await stored(
        server,
        await drive(server, "follow", "clerk", "Hi.", SEGUE_ADDRESS=f"https://{server.address}", **trust),
    )


async def test_cancel(drive, serve, provider):
    provider.plays(Reply("It will never end.", hang_after=1))
    server = await serve(AGENTS)
    run = await stored(server, await drive(server, "cancel", "clerk", "Go on."))
    assert (run.status, run.output) == (pb.RUN_STATUS_CANCELLED, "It")
    await eventually(lambda: not provider.open_streams)


async def test_leaving_releases_the_stream_and_the_run_goes_on(drive, serve, provider):
    go_on = asyncio.Event()

    async def script(body):
        if len(provider.requests) == 1:
            return Reply("Let me see.", calls=[("missing", {})])
        await go_on.wait()
        return "There."

    provider.script = script
    server = await serve(AGENTS)
    async with Program(*drive.command, "leave", "clerk", "Look.", **environment(server)) as program:
        assert await program.child.stdout.readline() == b"left\n"
        await eventually(lambda: not server.node.api.streams)
        go_on.set()
        run = await stored(server, json.loads(await program.output()))
    assert run.output.endswith("There.")


@pytest.mark.parametrize(("action", "told"), [("approve", "Paid 5."), ("deny", "Not today.")])
async def test_approval(drive, serve, provider, paying, action, told):
    server = await serve(paying)
    run = await stored(server, await drive(server, action, "clerk", "Pay."))
    assert run.agents[0].tool_uses[0].result.success == (action == "approve")
    assert told in prompt_of(provider.requests[-1])


@but("typescript-http", "dart")
async def test_hosting_a_tool(drive, serve, provider):
    provider.plays(Reply(calls=[("shout", {"text": "été"}), ("shout", {"text": ""})]), "Done.")
    server = await serve({"agents": {"clerk": {"tools": ["shout"]}}})
    run = await stored(server, await drive(server, "host", "clerk", "Shout."))
    results = {use.result.success: use.result for use in run.agents[0].tool_uses}
    assert results[True].message == f"ÉTÉ in {run.id}"
    assert (results[False].error.reason, results[False].error.tool) == (
        pb.ERROR_REASON_TOOL_EXECUTION,
        "shout",
    )
    assert "nothing to shout" in results[False].message
    assert not (await server.toolhost.list_tools(pb.ListToolsRequest())).workers


@but("typescript-http", "dart")
async def test_a_worker_comes_back_and_keeps_to_the_size_limit(drive, serve, provider):
    provider.plays(Reply("It will never end.", hang_after=1))
    settings = {"port": free_port(), "connection_seconds": 0.2}
    config = {**AGENTS, "server": settings, "limits": {"request_bytes": 100_000}}
    first = await serve(config)
    async with Program(*drive.command, "host", "clerk", "Wait.", **environment(first)):
        await eventually(lambda: provider.open_streams)
        await first.stop()
        second = await serve(config)

        async def workers():
            return (await second.toolhost.list_tools(pb.ListToolsRequest())).workers

        async def shout(text):
            request = pb.CallToolRequest(name="shout", arguments_json=f'{{"text": "{text}"}}')
            return (await second.toolhost.call_tool(request)).result

        await eventually(workers)
        assert (
            await shout("ɐ" * 45_000)
        ).error.reason == pb.ERROR_REASON_LIMIT  # its capital is a byte longer
        assert (await shout("again")).message.startswith("AGAIN")


@but("typescript-http", "dart")
async def test_a_refused_worker_stops(drive, serve):
    server = await serve()
    report = await drive(server, "host", "clerk", "Shout.", SEGUE_API_KEY=await server.create_key())
    assert report["error"] == "ERROR_REASON_PERMISSION_DENIED"


@but("typescript-http", "dart")
async def test_a_worker_waits_out_a_rate_limit(drive, serve, provider, monkeypatch):
    refusals, admit = [errors.LimitError("Try again in 1 s.")] * 2, RateLimits.admit

    async def refuse_twice(self, caller):
        if refusals:
            raise refusals.pop()
        await admit(self, caller)

    monkeypatch.setattr(RateLimits, "admit", refuse_twice)
    server = await serve(AGENTS)
    await stored(server, await drive(server, "host", "clerk", "Shout."))


async def test_typed_errors(drive, serve, provider):
    provider.plays(Reply("No such deployment.", status=503))
    server = await serve({**AGENTS, "providers": {"fake": provider.config(retries=0)}})
    unknown, stranger, failed = await asyncio.gather(
        drive(server, "follow", "nobody", "Hello."),
        drive(server, "follow", "clerk", "Hello.", SEGUE_API_KEY="wrong"),
        drive(server, "follow", "clerk", "Hello."),
    )
    assert (unknown["error"], "nobody" in unknown["message"]) == ("ERROR_REASON_AGENT_NOT_FOUND", True)
    assert unknown.get("class", "AgentNotFoundError") == "AgentNotFoundError"
    assert stranger["error"] == "ERROR_REASON_UNAUTHENTICATED"
    assert (failed["error"], len(provider.requests)) == ("ERROR_REASON_PROVIDER", 1)


@but("python", "typescript-http")
async def test_a_missing_server_is_reported(drive):
    nowhere = f"127.0.0.1:{free_port()}"
    places = {"SEGUE_ADDRESS": nowhere, "SEGUE_URL": f"http://{nowhere}", "SEGUE_API_KEY": "key"}
    report = json.loads(await output_of(*drive.command, "follow", "clerk", "Hello.", **places))
    assert report["error"] == "ERROR_REASON_UNAVAILABLE"


@only("typescript", "go")
async def test_rewritten_text_follows_after_a_blank_line(drive, serve, provider):
    opening = "The moon pulls on the sea, and so it"
    provider.plays(Reply(f"{opening} rises a lot", cut_after=11), f"{opening} swells.")
    server = await serve(AGENTS)
    report = await drive(server, "text", "clerk", "Why tides?", SEGUE_API_KEY="")  # found in SEGUE_HOME
    assert "".join(report["pieces"]) == f"{opening} rises a\n\n{opening} swells."


@only("dart")
async def test_a_reopened_app_refreshes_its_token_and_finds_its_approval(drive, serve, paying, sign_in):  # noqa: F811
    server = await serve({**paying, "server": {"jwt": sign_in.config()}})
    request = pb.RespondRequest(agent="clerk", message=pb.Message(parts=[pb.Part(text="Pay.")]))
    async with aclosing(server.acting(sign_in.token()).runner.respond(request)) as replies:
        while (await anext(replies)).event.phase.status != pb.RUN_STATUS_NEEDS_APPROVAL:
            pass
    tokens = {"SEGUE_API_KEY": sign_in.token(exp=1), "FRESH_TOKEN": sign_in.token()}
    assert await drive(server, "reopen", "clerk", **tokens) == {
        "asked": ["pay", {"cents": 5}, True],
        "answer": "Done.",
        "messages": [[True, "Pay."], [False, "Done."]],
        "left": [],
    }
