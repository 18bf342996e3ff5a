"""RPCs over HTTP, and the rest of the HTTP port."""

import asyncio
import base64
import gzip
import json
import struct

import pytest
from prometheus_client import REGISTRY

from segue import pb
from segue_services.serving.http import bodies, console
from segue_services.serving.permissions import ROLES
from segue_services.serving.rpcs import RPCS
from tests.clients.calls import http, opening, post
from tests.support.provider import Reply
from tests.support.servers import eventually

GENERATE = "/segue.v1.GatewayService/Generate"
LIST_RUNS = "/segue.v1.RunService/ListRuns"
REMEMBER = "/segue.v1.MemoryService/Remember"
RESPOND = "/segue.v1.AgentRunnerService/Respond"
CHAT = "/v1/chat/completions"
HELLO = {"messages": [{"role": "ROLE_USER", "parts": [{"text": "Hello"}]}]}
STREAMS = {
    GENERATE: HELLO,
    CHAT: {"model": "medium", "messages": [{"role": "user", "content": "Hello"}], "stream": True},
}


def envelope(message):
    data = json.dumps(message).encode()
    return struct.pack(">BI", 0, len(data)) + data


def unwrap(data):
    while data:
        flags, size = struct.unpack_from(">BI", data)
        yield flags, json.loads(data[5 : 5 + size])
        data = data[5 + size :]


def detail_of(error):
    [detail] = error["details"]
    assert detail["type"] == "segue.v1.Error"
    return pb.Error.FromString(base64.b64decode(detail["value"] + "=="))


async def test_every_rpc_has_grpcs_access_rules(serve):
    server = await serve()
    for rpc in RPCS:
        stranger, operator = await post(server, rpc.path, {}, key="wrong"), await post(server, rpc.path, {})
        if rpc.client_streams:
            assert operator.json["code"] == "unimplemented"
            continue
        assert (stranger.status, detail_of(stranger.json).reason) == (401, pb.ERROR_REASON_UNAUTHENTICATED)
        assert operator.status in ((200, 400, 404) if ROLES[rpc.name] else (403,)), rpc.name
        assert operator.status == 200 or detail_of(operator.json).message == operator.json["message"]


async def test_json_and_binary_reach_the_same_users_data(serve):
    server = await serve()
    text, user = 'Zoë likes 🌊 and "quotes".', {"segue-user-id": "zo%C3%AB"}
    stored = await post(server, REMEMBER, {"memory": {"text": text}}, **user)
    path, binary = "/segue.v1.MemoryService/ListMemories", "application/proto"
    listed = await post(server, path, b"", content_type=binary, **user)
    [memory] = pb.ListMemoriesResponse.FromString(listed.body).memories
    assert (memory.id, memory.text, listed.headers["content-type"]) == (
        stored.json["memory"]["id"],
        text,
        binary,
    )
    assert (await post(server, path, {"page_size": 5})).json == {}


async def test_a_stream_in_envelopes_and_in_lines(serve):
    server = await serve()
    wrapped = await post(server, GENERATE, envelope(HELLO), content_type="application/connect+json")
    *frames, end = unwrap(wrapped.body)
    assert end == (2, {})
    for messages in ([message for _, message in frames], (await post(server, GENERATE, HELLO)).lines):
        assert "".join(m["textDelta"]["text"] for m in messages if "textDelta" in m) == "Hello there."
        assert messages[-1]["result"]["usage"]["inputTokens"] == "10"


async def test_a_streams_errors(serve, provider):
    provider.plays(Reply("Half of it", cut_after=2))
    server = await serve({"providers": {"fake": provider.config(retries=0)}})
    late = detail_of((await post(server, GENERATE, HELLO)).lines[-1]["error"])
    assert (late.reason, late.raw_output) == (pb.ERROR_REASON_PROVIDER, "Half of")

    request = {"agent": "nobody", "message": HELLO["messages"][0]}
    bare = await post(server, RESPOND, request)
    assert (bare.status, detail_of(bare.json).reason) == (404, pb.ERROR_REASON_AGENT_NOT_FOUND)
    for key, status, code in ((None, 200, "not_found"), ("", 401, "unauthenticated")):
        wrapped = await post(server, RESPOND, envelope(request), key, "application/connect+json")
        [(flags, end)] = unwrap(wrapped.body)
        assert (wrapped.status, flags, end["error"]["code"]) == (status, 2, code)


BAD_REQUESTS = [
    (b"{", "not JSON"),
    (b"[]", "JSON object"),
    (b'{"agent": "\\ud800"}', "not JSON"),
    (b'{"agent": "\xff"}', "not JSON"),
    (b'{"agnet": "a"}', "agnet"),
    (b'{"agent": 5}', "agent"),
    (b'{"message": 5}', "message"),
    (b'{"historyLimit": 1e30}', "historyLimit"),
    (b'{"files": [{"data": 5}]}', "data"),
    (b'{"files": [null]}', "files"),
    (b'{"files": [{"name": "a.txt", "data": "SECRET, in plain words"}]}', "File.data must be base64"),
    (b'{"message": {"parts": [{"image": {"data": "data:image/png;base64,AAAAA"}}]}}', "must be base64"),
    (b'{"metadata": "SECRET"}', "metadata"),
    (b'{"metadata": {"token": ["SECRET"]}}', "metadata"),
    (b'{"agent": ' + b"[" * 100 + b"]" * 100 + b"}", "limits.nesting"),
    (b"[" * 100_000 + b"]" * 100_000, "limits.nesting"),
]


async def test_a_bad_request_is_told_its_fault(serve):
    server = await serve()
    for body, cause in BAD_REQUESTS:
        reply = await post(server, RESPOND, body)
        assert (reply.status, cause in reply.json["message"]) == (400, True), (body[:50], reply.body)
        assert b"SECRET" not in reply.body
    assert (await post(server, LIST_RUNS, b"\xff", content_type="application/proto")).status == 400
    form = await post(server, LIST_RUNS, b"{}", content_type="application/x-www-form-urlencoded")
    assert (form.status, "application/json" in form.json["message"]) == (415, True)
    [(_, end)] = unwrap((await post(server, RESPOND, b"{}", content_type="application/connect+json")).body)
    assert "envelope" in end["error"]["message"]


async def test_a_body_may_be_gzipped(serve):
    server, packed = await serve(), gzip.compress(b"{}")
    cases = [
        ("gzip", packed, 200),
        ("gzip", b"{}", 400),
        ("gzip", packed[:-1], 400),
        ("gzip", packed * 2, 400),
    ]
    for encoding, body, status in [*cases, ("br", b"{}", 400)]:
        assert (await post(server, LIST_RUNS, body, **{"content-encoding": encoding})).status == status


@pytest.mark.parametrize("ending", ["\x01", "\nmore", "x" * 9000])
async def test_a_broken_header_is_not_quoted(serve, caplog, ending):
    server = await serve()
    server.api_key = f"SECRET{ending}"
    with opening(server, LIST_RUNS, "{}") as connection, connection.makefile("rb") as file:
        reply = (await asyncio.to_thread(file.read)).decode()
    assert " 400 " in reply and "header" in reply
    assert "SECRET" not in reply + caplog.text


async def test_only_values_count_towards_the_limit_on_values(serve):
    server = await serve({"limits": {"request_values": 10}})
    assert (
        await post(server, REMEMBER, {"memory": {"text": '\\",[{\\' * 100, "source": "," * 20}})
    ).status == 200
    assert (await post(server, LIST_RUNS, {"statuses": [1] * 9})).status == 200
    for statuses in [1] * 10, ["RUN_STATUS_DONE"] * 100:
        reply = await post(server, LIST_RUNS, {"query": "\\", "statuses": statuses})
        assert (reply.status, "limits.request_values" in reply.json["message"]) == (413, True)


@pytest.mark.parametrize("path", [REMEMBER, CHAT])
async def test_a_body_over_the_limit_is_refused(serve, path):
    server = await serve({"limits": {"request_bytes": 1000}})
    large = b" " * 999 + b"{}"

    async def chunked():
        yield large

    assert (await post(server, path, large[1:])).status == 400
    assert (await post(server, path, chunked())).status == 413
    assert (await post(server, path, gzip.compress(large), **{"content-encoding": "gzip"})).status == 413
    with opening(server, path, "", length=10**12) as connection:
        assert (await asyncio.to_thread(connection.recv, 12)) == b"HTTP/1.1 413"


async def test_a_body_that_stops_is_given_up(serve, monkeypatch):
    monkeypatch.setattr(bodies, "STALL_SECONDS", 0.1)
    with opening(await serve(), LIST_RUNS, "{", length=2) as connection:
        assert (await asyncio.to_thread(connection.recv, 12)) == b"HTTP/1.1 400"


@pytest.mark.parametrize("path", STREAMS)
async def test_hanging_up_releases_a_quiet_stream(serve, provider, path):
    provider.plays(Reply("Half of it", hang_after=1))
    server = await serve()
    with opening(server, path, json.dumps(STREAMS[path])):
        await eventually(lambda: provider.open_streams)
    await eventually(lambda: not provider.open_streams and not server.node.api.streams)


@pytest.mark.parametrize("path", STREAMS)
async def test_never_reading_releases_a_stream(serve, provider, monkeypatch, path):
    monkeypatch.setattr(bodies, "STALL_SECONDS", 0.2)
    provider.plays(Reply(f"{'x' * 200_000} " * 100, hang_after=99))
    server = await serve()
    with opening(server, path, json.dumps(STREAMS[path])):
        await eventually(lambda: provider.requests)
        await eventually(lambda: not provider.open_streams and not server.node.api.streams)


async def test_large_messages_come_whole(serve, provider):
    text = "é" * 300_000
    provider.plays(text)
    server = await serve({"agents": {"clerk": {}}})
    request = {"agent": "clerk", "message": {"parts": [{"text": "a" * 100_000}]}}
    run = (await post(server, RESPOND, request)).lines[-1]["event"]["finished"]["run"]
    assert run["output"] == text
    assert (await post(server, "/segue.v1.RunService/GetRun", {"run_id": run["id"]})).json["run"] == run


@pytest.mark.parametrize("origins", [[], ["https://other.example"], ["https://App.example/"], ["*"]])
async def test_cross_origin_calls_need_their_origin_listed(serve, origins):
    server = await serve({"server": {"cors_origins": origins}})
    allowed = "https://app.example" if origins and "other" not in origins[0] else None
    asking = {"origin": "https://app.example", "access-control-request-headers": "authorization"}
    for path in (GENERATE, CHAT):
        preflight = await http(server, "OPTIONS", path, key="", **asking)
        assert preflight.headers.get("access-control-allow-headers") == (allowed and "authorization")
        replies = [await post(server, path, STREAMS[path], key, **asking) for key in (None, "wrong")]
        assert {reply.headers.get("access-control-allow-origin") for reply in (preflight, *replies)} == {
            allowed
        }


async def test_metrics_need_an_operator_unless_opened(serve):
    server = await serve()
    await post(server, GENERATE, HELLO)
    assert (await http(server, "GET", "/metrics", key="")).status == 401
    assert (await http(server, "GET", "/metrics", key=await server.create_key())).status == 403
    assert b"segue_tokens_total{" in (await http(server, "GET", "/metrics")).body
    opened = await serve({"server": {"open_metrics": True}})
    assert b"segue_cost_dollars_total{" in (await http(opened, "GET", "/metrics", key="")).body


async def test_a_stranger_is_counted_and_told_before_the_body_is_read(serve):
    server = await serve()
    labels = {"service": "runs", "method": "ListRuns", "code": "UNAUTHENTICATED"}
    before = REGISTRY.get_sample_value("segue_rpcs_total", labels) or 0
    server.api_key = "wrong \udcff"  # not even UTF-8
    with opening(server, LIST_RUNS, "{", length=1000) as connection:
        assert (await asyncio.to_thread(connection.recv, 12)) == b"HTTP/1.1 401"
    assert REGISTRY.get_sample_value("segue_rpcs_total", labels) == before + 1


async def test_probes(serve):
    server = await serve()
    assert (await http(server, "GET", "/readyz", key="")).status == 200
    await server.node.drain()
    assert [(await http(server, "GET", path, key="")).status for path in ("/readyz", "/healthz")] == [
        503,
        200,
    ]


async def test_the_console_needs_no_key_and_nothing_beside_it_is_served(serve, monkeypatch, tmp_path):
    monkeypatch.setattr(console, "STATIC", tmp_path / "static")
    console.STATIC.mkdir()
    (console.STATIC / "index.html").write_text("<p>Console")
    (tmp_path / "beside.txt").write_text("private")
    server = await serve()
    page = await http(server, "GET", "/", key="")
    assert (page.body, page.headers["content-type"]) == (b"<p>Console", "text/html")
    policy = page.headers["content-security-policy"]
    assert policy.startswith("default-src 'none'")
    assert "unsafe" not in policy
    assert (await http(server, "GET", "/", **{"if-none-match": page.headers["etag"]})).status == 304
    assert (await http(server, "GET", "/..%2fbeside.txt")).status == 404
