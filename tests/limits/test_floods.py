"""Input that is endless, or far larger than it looks, ends with a clear error under a cap."""

import asyncio
import itertools
import json
import re
import sys
import zlib
from contextlib import AsyncExitStack

import grpc
import pytest

from segue import errors, pb
from segue.channel import headers
from tests.clients.calls import http, opening, post
from tests.gateway.support import Raw, RawProvider, chunk, sse, user
from tests.limits.caps import MB, capped
from tests.limits.test_slow_clients import NARROW
from tests.support.servers import eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")

PROVIDER = RawProvider
SETTINGS = {"agents": {"clerk": {}}, "tools": {"web": {"allow": ["127.0.0.1"]}}}
GENERATE = "/segue.v1.GatewayService/Generate"
CHAT = "/v1/chat/completions"
GZIP = {"content-encoding": "gzip"}
WORDS = "eight more words that go on and on "


def bomb(megabytes):
    """The start of a gzip stream of that many letters."""
    packer = zlib.compressobj(wbits=16 + zlib.MAX_WBITS)
    first, further = (packer.compress(b"a" * MB) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + further * megabytes


def endless(piece, **headers):
    return Raw(itertools.repeat(piece * (MB // 16 // len(piece))), headers=headers)


@pytest.mark.parametrize("path", [GENERATE, CHAT])
@pytest.mark.parametrize(
    ("body", "limit"),
    [
        (lambda: b" " * 33 * MB, "request_bytes"),
        (lambda: b'{"messages": [' + b"{}," * 10 * MB + b"{}]}", "request_values"),
        (lambda: b'{"stop": [' + b'"ab",' * 6 * MB + b'""]}', "request_values"),
        (lambda: b"[" * 100_000, "nesting"),
    ],
    ids=["large", "many objects", "many texts", "deep"],
)
@pytest.mark.filterwarnings("ignore:Sending a large body")
async def test_an_http_request_past_a_limit(process, usual_cap, path, body, limit):
    assert f"limits.{limit}".encode() in (await post(process, path, body())).body


@pytest.mark.parametrize(("key", "status"), [(None, 413), ("wrong", 401)])
@pytest.mark.filterwarnings("ignore:Sending a large body")
async def test_a_compressed_http_request_of_20_gb(process, key, status):
    with capped(process.child.pid, seconds=2):
        assert (await post(process, GENERATE, bomb(20_000), key, **GZIP)).status == status
        assert (await post(process, "/segue.v1.RunService/ListRuns", {})).status == 200
        await asyncio.sleep(0.3)  # for any work on what is left of the body


@pytest.mark.parametrize(
    ("megabytes", "key", "code"),
    [(320, "", "RESOURCE_EXHAUSTED"), (60, "wrong", "UNAUTHENTICATED"), (31, "", "RESOURCE_EXHAUSTED")],
)
async def test_a_compressed_grpc_request(process, usual_cap, megabytes, key, code):
    empty_messages = b"\n\0" * (megabytes * MB // 2)
    async with grpc.aio.insecure_channel(process.address, compression=grpc.Compression.Gzip) as channel:
        call = channel.unary_stream(GENERATE)(empty_messages, metadata=headers(key or process.api_key))
        assert (await call.code()).name == code


@pytest.mark.filterwarnings("ignore:Sending a large body")
async def test_a_binary_http_request_of_empty_messages(process, usual_cap):
    body, kind = b"\n\0" * 15 * MB, "application/connect+proto"
    reply = await post(process, GENERATE, b"\0" + len(body).to_bytes(4) + body, content_type=kind)
    assert b"limits.request_values" in reply.body


async def test_a_workers_hello_of_empty_tools(process, usual_cap):
    tool = pb.WorkerHello(tools=[pb.Tool()]).SerializeToString()
    hello = pb.ConnectRequest(hello=pb.WorkerHello.FromString(tool * 1000)).SerializeToString()
    async with grpc.aio.insecure_channel(process.address, compression=grpc.Compression.Gzip) as channel:
        connect = channel.stream_stream("/segue.v1.ToolHostService/Connect")
        call = connect(iter([hello * 15_000]), metadata=headers(process.api_key))  # repeats are merged
        assert "limits.request_values" in await call.details()


@pytest.mark.parametrize(
    ("piece", "kind"),
    [
        (b"x", errors.ProviderError),
        (f"data: {WORDS}\n".encode(), errors.ProviderError),
        (b"data:1234\n", errors.ProviderError),
        (sse(chunk(WORDS)), errors.LimitError),
        (sse(chunk(reasoning_content=WORDS)), errors.LimitError),
        (sse(chunk(tool_calls=[{"index": 0, "function": {"arguments": WORDS}}])), errors.LimitError),
        (sse(*(chunk(tool_calls=[{"id": id}]) for id in "ab")), errors.LimitError),
    ],
    ids=["one line", "one event", "tiny lines", "text", "reasoning", "arguments", "calls"],
)
async def test_an_endless_reply(client, process, usual_cap, piece, kind):
    process.provider.plays(endless(piece))
    with pytest.raises(kind, match=r"limits\.provider_event_bytes"):
        await client.generate("Go.").result()


@pytest.mark.parametrize(
    "reply",
    [Raw(itertools.repeat(b"x" * MB), 500), Raw(bomb(2000), headers=GZIP), Raw(bomb(2000), 500, GZIP)],
    ids=["endless error", "compressed reply", "compressed error"],
)
async def test_a_providers_huge_answer_is_a_short_error(client, process, usual_cap, reply):
    process.provider.plays(reply)
    with pytest.raises(errors.ProviderError) as caught:
        await client.generate("Go.").result()
    assert len(str(caught.value)) < 2000


async def test_an_endless_reply_ends_a_run_at_its_budget(client, process, usual_cap):
    process.provider.plays(endless(sse(chunk(WORDS))))
    run = await client.respond("clerk", "Go.").result()
    assert "budget of 2,000,000 tokens" in run.error.message


@pytest.mark.parametrize(
    "page",
    [
        endless(b"<p>More words.</p>", **{"content-type": "text/html"}),
        Raw(bomb(2000), headers={"content-type": "text/plain", **GZIP}),
    ],
    ids=["endless", "compressed"],
)
async def test_a_page_is_cut(client, process, page):
    process.provider.plays(page)
    with capped(process.child.pid, megabytes=600, seconds=20):  # with the converter's process
        result = await client.call_tool("read_page", {"url": process.provider.url})
    assert "bytes were downloaded" in result.message and len(result.message) < 20_000


@pytest.mark.parametrize("path", [None, GENERATE, CHAT], ids=["grpc", "connect", "openai"])
async def test_clients_that_never_read_hold_their_providers_back(process, path):
    clients, sent, piece = 10, [], sse(chunk("x" * 50_000))
    process.provider.script = lambda body: Raw(sent.append(None) or piece for _ in itertools.count())

    async def stands_still():
        before = len(sent)
        await asyncio.sleep(0.3)
        return len(process.provider.requests) == clients and len(sent) == before

    async def open_streams():
        metrics = (await http(process, "GET", "/metrics")).body.decode()
        return float(re.search(r'segue_open_streams{method="Generate".* (.*)', metrics)[1])

    async def all_closed():
        return not await open_streams()

    request = pb.GenerateRequest(messages=[user("Go.")])
    bodies = {
        GENERATE: {"messages": [{"parts": [{"text": "Go."}]}]},
        CHAT: {"model": "medium", "messages": [{"role": "user", "content": "Go."}], "stream": True},
    }
    async with AsyncExitStack() as stack:
        stack.enter_context(capped(process.child.pid, megabytes=300))
        channel = await stack.enter_async_context(grpc.aio.insecure_channel(process.address, NARROW))
        for _ in range(clients):
            if path:
                stack.enter_context(opening(process, path, json.dumps(bodies[path])))
            else:
                generate = channel.unary_stream(GENERATE)
                stack.callback(
                    generate(request.SerializeToString(), metadata=headers(process.api_key)).cancel
                )
        await eventually(stands_still)
        # Read on regardless, each reply would have ended at its limit.
        assert await open_streams() == clients
    await eventually(all_closed)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("k0: &a0 x\n" + "".join(f"k{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60)), "aliases"),
        (f"agents: {{a: {{persona: [&key {'x' * 100_000}, {'{*key : 1}, ' * 5000}]}}}}", "aliases"),
        ("a: &x 1\nb: [" + "*x," * MB + "]", "200,000 keys and values"),
        ("home: '" + "${A:-" * 100_000 + "'", "must end with }"),
    ],
    ids=["doubling aliases", "aliases as keys", "wide", "open variables"],
)
async def test_a_config_that_would_grow(tmp_path, content, cause):
    (tmp_path / "segue.yaml").write_text(f"providers: {{none: {{}}}}\n{content}")
    command = sys.executable, "-m", "segue_services.cli", "serve", "--port", "0", "--http-port", "0"
    child = await asyncio.create_subprocess_exec(*command, cwd=tmp_path, stderr=asyncio.subprocess.PIPE)
    with capped(child.pid, seconds=15):
        _, message = await child.communicate()
    assert child.returncode and cause in message.decode()
