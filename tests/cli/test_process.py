"""A real `segue` process: with no server, under signals, and at a terminal."""

import asyncio
import json
import os
import pty
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.provider import Reply, prompt_of
from tests.support.servers import eventually


class Terminal:
    def __init__(self):
        self.near, self.far = pty.openpty()
        self._written = b""
        asyncio.get_running_loop().add_reader(self.near, self._read)

    def _read(self):
        with suppress(OSError):
            self._written += os.read(self.near, 1 << 16)

    @property
    def text(self):
        return self._written.decode(errors="replace")

    async def shows(self, text, times=1):
        await eventually(lambda: self.text.count(text) >= times)

    def type(self, text):
        os.write(self.near, text.encode())


@pytest.fixture
async def terminal():
    terminal = Terminal()
    yield terminal
    asyncio.get_running_loop().remove_reader(terminal.near)
    os.close(terminal.near)
    os.close(terminal.far)


async def test_json_is_alone_on_standard_output_whatever_tools_print(spawn, project, provider):
    provider.plays(Reply(calls=[("noisy", {})]), "Done 😀")
    done = await (await spawn("ask", "Go", "--json")).outcome()

    assert (done.status, done.json["output"]) == (0, "Done 😀")
    assert "printed by a tool" in done.err
    assert "printed by its child" in done.err


async def test_ctrl_c_cancels_the_run(spawn, project, provider):
    provider.plays(Reply("Begun and never ended", hang_after=1))
    child = await spawn("run", "--plan", "plan.yaml", "--json")
    await eventually(lambda: provider.open_streams)
    child.send_signal(signal.SIGINT)
    done = await child.outcome()

    assert (done.status, done.json["status"]) == (130, "RUN_STATUS_CANCELLED")
    assert "Traceback" not in done.err


async def test_a_paused_run_goes_on_in_the_command_that_approves_it(spawn, project, provider):
    provider.plays(Reply(calls=[("pay", {"amount": 5})]), "Paid.")
    paused = await (await spawn("ask", "Pay")).outcome()
    assert (paused.status, Path("paid.txt").exists()) == (3, False)

    done = await (await spawn(*paused.err.splitlines()[-1].split()[1:])).outcome()
    assert (done.status, done.out, Path("paid.txt").read_text()) == (0, "Paid.\n", "5\n")


async def test_a_killed_commands_run_is_resumed_on_request(spawn, project, provider):
    Path("segue.yaml").write_text(json.dumps(project | {"runs": {"takeover_seconds": 1}}))
    provider.plays("The moon.", Reply(hang_after=0, text="never"), "A draft.", "The answer.")
    child = await spawn("run", "--plan", "plan.yaml")
    run_id = (await child.stderr.readline()).split()[1].decode()
    await eventually(lambda: len(provider.requests) == 2)
    child.kill()

    done = await (await spawn("runs", "resume", run_id, "--quiet")).outcome()
    assert (done.status, done.out, len(provider.requests)) == (0, "The answer.\n", 4)


async def test_a_terminal_shows_agents_live_and_obeys_none_of_their_escapes(
    spawn, server, provider, terminal
):
    provider.plays(Reply("\x1b]0;title\x07[red]so far never", hang_after=2))
    child = await spawn("run", "--plan", "plan.yaml", terminal=terminal.far)
    for text in ("Executing", "thinking", "for facts", "\\x1b]0;title\\x07[red]so far"):
        await terminal.shows(text)
    child.send_signal(signal.SIGINT)

    assert await child.wait() == 130
    await terminal.shows("Total")
    assert "\x1b]" not in terminal.text
    assert terminal.text.rfind("\x1b[?25h") > terminal.text.rfind("\x1b[?25l")  # the cursor is back


async def test_a_chat_asks_for_each_approval_at_the_terminal(spawn, server, provider, terminal):
    provider.plays(Reply(calls=[("pay", {"amount": 1}), ("pay", {"amount": 2})]), "Settled.", "Goodbye.")
    child = await spawn("ask", terminal=terminal.far)
    terminal.type("Pay both\ny\ny\n")  # what is typed ahead allows nothing
    for times, answer in enumerate(["y\n", "Too much\n"], 1):
        await terminal.shows("Allow it?", times)
        terminal.type(answer)
    await terminal.shows("Settled.")
    terminal.type("Thanks\n\x04")

    assert await child.wait() == 0
    assert Path("paid.txt").read_text() == "1\n"
    assert "Too much" in prompt_of(provider.requests[2])


async def test_ctrl_c_cancels_the_planning(spawn, project, provider):
    provider.plays(Reply("Begun and never ended", hang_after=1))
    child = await spawn("plan", "Explain tides")
    await eventually(lambda: provider.open_streams)
    child.send_signal(signal.SIGINT)

    assert (await child.outcome()).status == 130
    (run,) = (await (await spawn("runs", "--json")).outcome()).json
    assert run["status"] == "RUN_STATUS_CANCELLED"


async def test_ctrl_c_stops_a_servers_planning(spawn, server, provider):
    provider.plays(Reply("Begun and never ended", hang_after=1))
    child = await spawn("plan", "Explain tides")
    await eventually(lambda: provider.open_streams)
    child.send_signal(signal.SIGINT)

    assert (await child.outcome()).status == 130
    await eventually(lambda: not provider.open_streams)


async def test_records_are_read_without_loading_a_tool(cli, project, capfd):
    await cli("ask", "Hello you")
    Path("tools.py").write_text("raise RuntimeError('loaded')")
    for command in "runs", "runs show", "runs export", "usage", "conversations", "memory remember this":
        capfd.readouterr()
        assert (await cli(*command.split())).status == 0, command
        assert capfd.readouterr().out, command
    assert "loaded" in (await cli("tools")).err
