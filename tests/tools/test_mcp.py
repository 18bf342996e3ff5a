"""Real MCP servers."""

import asyncio
import json
import sys
from pathlib import Path

import psutil
import pytest

from segue import errors, pb
from tests.support.ports import free_port
from tests.support.servers import eventually
from tests.tools.support import call, tools_of

SERVER = Path(__file__).with_name("mcp_server.py")


def running():
    children = psutil.Process().children()
    return [c for c in children if c.status() != psutil.STATUS_ZOMBIE and SERVER.name in c.cmdline()]


async def test_stdio_from_another_programs_file(host, tmp_path, monkeypatch):
    monkeypatch.setenv("PROVIDER_SECRET", "marked")
    (tmp_path / SERVER.name).write_text(SERVER.read_text())
    entry = {"command": sys.executable, "args": [SERVER.name], "env": {"GIVEN": "yes"}, "autoApprove": []}
    servers = {"math": entry, "off": {"command": "none", "disabled": True}}
    (tmp_path / "mcp.json").write_text(json.dumps({"globalShortcut": "", "mcpServers": servers}))
    options = {"math": {"tenants": ["default"]}, "math_header": {"approval": "staff"}}
    server = await host(mcp_files=[tmp_path / "mcp.json"], options=options, worker_wait=60)

    tools = await tools_of(server, "math_add", "math_fail", "math_header")
    assert (tools["math_add"].description, tools["math_add"].origin) == ("Adds two numbers.", "mcp")
    assert (tools["math_add"].idempotent, tools["math_fail"].idempotent) == (True, False)
    assert tools["math_header"].approver == pb.APPROVER_STAFF
    assert not await tools_of(server.acting(key=await server.create_key("acme")), "math_add")
    assert await call(server, "math_add", a=2) == pb.ToolResult(success=True, data_json='{"sum": 3}')
    assert (await call(server, "math_add", a="x")).error.reason == pb.ERROR_REASON_INVALID_REQUEST
    assert (await call(server, "math_misdescribed", text="a")).message == (
        "The tool cannot be called, since its schema is broken: True is not of type 'array'."
    )
    assert (await call(server, "math_fail")).error.reason == pb.ERROR_REASON_TOOL_EXECUTION
    assert (await call(server, "math_env_get", name="GIVEN")).message == "yes"
    assert (await call(server, "math_env_get", name="PROVIDER_SECRET")).message == "unset"

    assert (await call(server, "math_die")).outcome_unknown
    assert (await call(server, "math_add", a=1)).success
    assert running()
    await server.stop()
    assert not running()


async def test_long_names_stay_apart_and_a_result_is_given_once(host):
    server = await host(mcpServers={"s": {"command": sys.executable, "args": [str(SERVER)]}})
    long = {tool.description: name for name, tool in (await tools_of(server)).items() if len(name) == 64}
    assert long.keys() == {"first", "second"}
    assert await call(server, long["second"], text="hi") == pb.ToolResult(success=True, message="HI")
    assert await call(server, "s_stray") == pb.ToolResult(success=True, data_json='{"n": "7"}')
    for count in (1, 2):
        result = await call(server, "s_rows", count=count)
        assert result.message == ""
        assert json.loads(result.data_json) == {"result": [{"n": n} for n in range(count)]}


async def test_http_with_headers_and_a_server_that_starts_late(host, caplog):
    port = free_port()
    entry = {"type": "http", "url": f"http://127.0.0.1:{port}/mcp?key=marked", "headers": {"x-key": "k1"}}
    server = await host(mcpServers={"web": entry})
    assert not await tools_of(server, "web_add")
    child = await asyncio.create_subprocess_exec(sys.executable, SERVER, str(port))
    try:
        await eventually(lambda: tools_of(server, "web_add"), seconds=90)
        assert (await call(server, "web_header", name="x-key")).message == "k1"
    finally:
        child.kill()
        await child.wait()
    result = await call(server, "web_add", a=1)
    assert result.error.reason == pb.ERROR_REASON_TOOL_EXECUTION
    assert "MCP server web is out of reach" in caplog.text
    assert "marked" not in caplog.text + str(result)


async def test_a_missing_program_is_reported_and_spares_the_other_tools(host, caplog):
    server = await host(mcpServers={"gone": {"command": "no-such-program"}})
    assert "read_page" in await tools_of(server)
    assert "No such file or directory" in caplog.text
    with pytest.raises(errors.ToolNotFoundError):
        await call(server, "gone_add")
