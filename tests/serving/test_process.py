"""`segue serve` as a process: start-up, ports, logs and signals."""

import asyncio
import json
import logging
import os
import pty
import re
import socket
import stat
import sys
import time

import psutil
import pytest

from segue import errors, pb
from segue.channel import headers, open_channel
from segue_services.config import Config
from segue_services.config.serving import ServerConfig
from segue_services.core.caller import Caller, acting_as
from segue_services.core.messages import text_message
from segue_services.serving import logs
from segue_services.serving.embedded import open_embedded
from tests.serving.support import BY_NAME, call, get
from tests.support.provider import Reply
from tests.support.servers import Process, eventually, stubs


@pytest.fixture
def config_file(tmp_path, provider):
    path = tmp_path / "segue.yaml"
    path.write_text(json.dumps({"providers": {"fake": provider.config()}}))
    return path


async def test_a_first_start_is_private_and_shows_a_signed_in_link_on_a_terminal(config_file, home):
    ours, theirs = pty.openpty()
    arguments = "serve", "--config", config_file, "--port", "0", "--http-port", "0"
    child = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "segue_services.cli", *arguments, stdout=theirs
    )
    os.close(theirs)
    try:
        shown = ""
        while "api_key" not in shown:
            shown += (await asyncio.to_thread(os.read, ours, 4096)).decode()
        url, key = re.search(r"(http://127.0.0.1:\d+)/#key=(\w+)", shown).groups()
        assert (home / "api_key").read_text().strip() == key
        assert stat.S_IMODE((home / "api_key").stat().st_mode) == 0o600
        assert (await get(f"{url}/metrics", key))[0] == 200
        hosts = [c.laddr.ip for c in psutil.Process(child.pid).net_connections() if c.status == "LISTEN"]
        assert [host.removeprefix("::ffff:") for host in hosts] == ["127.0.0.1"] * 2
    finally:
        child.terminate()
        assert await child.wait() == 0
        os.close(ours)


async def test_sigterm_refuses_new_calls_and_lets_an_open_one_finish(config_file, provider):
    go_on = asyncio.Event()

    async def script(body):
        await go_on.wait()
        return Reply("All of it.")

    async def is_unready():
        return (await get(f"{process.http_url}/readyz"))[0] == 503

    provider.script = script
    process = await Process(config_file, ["gateway"], env={"SEGUE_API_KEY": "operator-key\n"}).start()
    try:
        async with open_channel(process.address) as channel:
            client = stubs(channel, "", headers("operator-key"))
            hello = [text_message(pb.ROLE_USER, "Hello?")]
            generating = asyncio.create_task(call(client, BY_NAME["Generate"], messages=hello))
            await eventually(lambda: provider.open_streams)
            exiting = asyncio.create_task(process.terminate())
            await eventually(is_unready)
            with pytest.raises(errors.UnavailableError):
                await call(client, BY_NAME["ListProviders"])
            go_on.set()
            assert (await generating)[-1].result.text == "All of it."
        assert await exiting == 0
        assert "operator-key" not in process.output and "Traceback" not in process.output
    finally:
        await process.kill()


@pytest.mark.parametrize(
    ("setting", "hint"), [("port", "--port"), ("http_port", "--http-port"), ("probe_port", "probe_port")]
)
async def test_a_taken_port_is_explained_even_when_its_owner_would_share(serve, setting, hint):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(errors.ConfigError, match=f"127.0.0.1:{port}: Address already in use. .*{hint}"):
            await serve({"server": {setting: port}}, services=["memory"])


async def test_embedded_serves_on_loopback_with_a_key_of_its_own(provider, home):
    config = Config.model_validate({"providers": {"fake": provider.config()}, "server": {"host": "0.0.0.0"}})
    async with (
        open_embedded(config) as one,
        open_embedded(config) as other,
        open_channel(one.address) as channel,
    ):
        assert one.config.server.host == "127.0.0.1" and not (home / "api_key").exists()
        await call(stubs(channel, "", headers(one.api_key)), BY_NAME["ListRuns"])
        with pytest.raises(errors.UnauthenticatedError):
            await call(stubs(channel, "", headers(other.api_key)), BY_NAME["ListRuns"])


@pytest.fixture
def log_of_a_fault(capsys, monkeypatch):
    def log(**settings):
        monkeypatch.setattr(logging.root, "handlers", [])
        logs.configure_logs(ServerConfig(**settings))
        prompt = "the user's words"
        with acting_as(Caller("shop", run_id="run_1")):
            try:
                raise ValueError(prompt)
            except ValueError:
                logging.getLogger("segue_services.test").exception(
                    "Tool %s failed.", "a\x1b[2J\nforged\udcff"
                )
        return capsys.readouterr().err

    yield log
    logging.getLogger("segue_services").setLevel(logging.NOTSET)
    logging.captureWarnings(False)


def test_a_log_line_has_the_run_and_the_stack_but_no_exceptions_text(log_of_a_fault):
    line = json.loads(log_of_a_fault())
    assert (line["level"], line["tenant"], line["run_id"]) == ("error", "shop", "run_1")
    assert "test_process.py" in line["exception"] and line["exception"].endswith("ValueError\n")
    assert "the user's words" in json.loads(log_of_a_fault(log_level="debug"))["exception"]


def test_text_in_a_log_line_stays_text(log_of_a_fault):
    assert (
        log_of_a_fault(log_format="text")
        .splitlines()[0]
        .endswith(r"Tool a\x1b[2J\nforged\udcff failed. tenant=shop run_id=run_1")
    )


async def test_the_refusal_of_a_two_way_call_reaches_a_busy_client_and_a_silent_one(config_file):
    async def busy():
        time.sleep(0.02)  # so that the loop misses an early refusal
        yield pb.ConnectRequest()

    async def silent():
        yield await asyncio.Future()

    process = await Process(config_file).start()
    try:
        async with open_channel(process.address) as channel:
            toolhost = stubs(channel, process.address, headers("wrong")).toolhost
            for requests in [busy] * 10 + [silent]:
                with pytest.raises(errors.UnauthenticatedError):
                    await anext(toolhost.connect(requests()))
    finally:
        await process.kill()
