"""`segue run`, `plan`, `ask` and `runs`, against a server."""

import json
import re
from pathlib import Path

import pytest
from google.protobuf.json_format import Parse

from segue import pb
from segue_services.gateway.http_provider import HttpProvider
from tests.support.provider import Reply, prompt_of

WRITTEN_PLAN = json.dumps(
    {"agents": [{"id": "solo", "role": "writer", "task": "Say ${HOME}", "depends_on": []}]}
)
HOSTILE = "\x1b]0;title\x07 \x1b[2J \x9b31m back\rspace [bold]x[/bold] ``` | 中文 😀"

pytestmark = pytest.mark.usefixtures("server")


def table(text):
    return [re.split(r"  +", line) for line in text.splitlines()]


async def test_run_prints_the_answer_and_then_each_agents_cost(cli, provider):
    provider.plays("The moon.", "A short draft.", "Tides follow the moon.")
    done = await cli("run", "--plan", "plan.yaml")

    answer, costs = done.out.split("\n\n")
    assert (done.status, answer) == (0, "Tides follow the moon.")
    assert table(costs)[1] == ["facts", "analyst", "done", "fake/fake-model", "10", "2", "$0.001400"]
    assert table(costs)[-1] == ["Total", "30", "9", "$0.004800"]
    assert "draft: done" in done.err


async def test_an_unknown_price_is_not_shown_as_zero(cli, connect, provider):
    await connect({"providers": {"fake": provider.config()}})
    done = await cli("run", "--plan", "plan.yaml")
    assert table(done.out)[-1][-1] == "unknown"
    assert "$" not in done.out + (await cli("usage")).out + (await cli("runs")).out


async def test_json_is_the_stored_run(cli, server):
    done = await cli("run", "--plan", "plan.yaml", "--json")
    assert done.json["usage"]["input_tokens"] == "30"
    assert (
        Parse(done.out, pb.Run()) == (await server.runs.get_run(pb.GetRunRequest(run_id=done.json["id"]))).run
    )


async def test_a_task_is_the_same_from_an_argument_a_file_or_a_pipe(cli, provider):
    saved = "\ufeffTwo\r\nlinés\r\n".encode()
    Path("task.txt").write_bytes(saved)
    provider.plays(WRITTEN_PLAN)
    for arguments in (["Two\nlinés"], ["--task-file", "task.txt"], ["-"], []):
        assert (await cli("run", *arguments, "--json", stdin=saved)).json["input"] == "Two\nlinés"


async def test_a_written_plan_is_saved_and_run(cli, provider):
    provider.plays(WRITTEN_PLAN, "Done.")
    assert (await cli("plan", "Explain tides", "-o", "saved.yaml")).status == 0
    done = await cli("run", "--plan", "saved.yaml", "--quiet")

    assert (done.out, len(provider.requests)) == ("Done.\n", 2)
    assert "Explain tides" in prompt_of(provider.requests[1])
    assert "Say ${HOME}" in prompt_of(provider.requests[1])


async def test_notices_are_shown(cli, provider):
    provider.plays("No plan here.")
    done = await cli("run", "Explain tides", "--json")
    assert done.json["notices"]
    assert all(f"Note: {notice['text']}" in done.err for notice in done.json["notices"])


async def test_continue_follows_up_on_the_latest_team(cli):
    assert "no earlier run" in (await cli("run", "--continue", "More")).err
    first = await cli("run", "--plan", "plan.yaml", "--json")
    await cli("ask", "Unrelated")
    second = await cli("run", "--continue", "More", "--json")
    assert second.json["conversation_id"] == first.json["conversation_id"]


async def test_fresh_skips_recall(cli, provider):
    await cli("memory", "remember", "Tides are measured in cubits here")
    await cli("run", "--plan", "plan.yaml", "--fresh")
    assert "cubits" not in json.dumps(provider.requests)
    await cli("run", "--plan", "plan.yaml")
    assert "cubits" in json.dumps(provider.requests)


async def test_a_folder_of_files_is_searched(cli, provider):
    Path("notes").mkdir()
    Path("notes/sea.txt").write_text("The spring tide reaches nine metres.")
    provider.plays(Reply(calls=[("search_documents", {"query": "spring tide"})]), "Nine.")
    await cli("ask", "How high?", "--file", "notes")
    assert "nine metres" in prompt_of(provider.requests[1])


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["run"], 2, "Give the task"),
        (["run", "--plan", "plan.yaml", "--max-tokens", "5"], 1, "budget"),
        (["run", "--plan", "plan.yaml", "--max-dollars", "0.00001"], 1, "budget"),
        (["run", "Go", "--max-dollars", "-1"], 1, "dollars"),
        (["run", "Go", "--provider", "nowhere"], 1, "nowhere"),
        (["run", "Go", "--plan", "tools.py"], 1, "tools.py:"),
        (["run", "bad \udcff byte"], 1, "not UTF-8"),
        (["ask", "nobody", "Hi"], 1, "nobody"),
        (["ask", "what", "is", "this"], 2, "quotes"),
        (["ask", "Hi", "--image", "plan.yaml"], 1, "image"),
        (["runs", "show"], 1, "no runs yet"),
        (["runs", "cancel", "run_0"], 1, "run_0"),
        (["rnu"], 2, "run"),
    ],
)
async def test_a_users_error_is_a_message_and_an_exit_status(cli, arguments, status, cause):
    done = await cli(*arguments)
    assert done.status == status
    assert cause in done.err.rpartition("Error: ")[2]


async def test_a_failed_turn_exits_with_1_and_json_still_holds_the_run(cli, provider):
    provider.plays(Reply("It broke", status=500))
    done = await cli("ask", "Hi", "--json")
    assert (done.status, done.json["error"]["reason"]) == (1, "ERROR_REASON_PROVIDER")
    assert "It broke" in done.err


async def test_ask_continues_a_conversation_and_sends_images(cli, provider):
    Path("dot.png").write_bytes(b"\x89PNG")
    assert (await cli("ask", "clerk", "My cat is Miso", "--image", "dot.png")).out == "Hello there.\n"
    await cli("ask", "--continue", stdin="Its name?")
    await cli("ask", "A new start")

    first, second, third = map(json.dumps, provider.requests)
    assert ("image/png" in first, "Miso" in second, "Miso" in third) == (True, True, False)


async def test_ask_has_an_agent_when_none_is_defined_and_does_not_guess_among_several(cli, connect):
    await connect({})
    assert (await cli("ask", "Hi")).out == "Hello there.\n"
    await connect({"agents": {"clerk": {}, "poet": {}}})
    assert "--agent: clerk, poet" in (await cli("ask", "Hi")).err


async def test_without_a_terminal_a_call_waits_and_the_way_out_is_printed(cli, provider):
    provider.plays(Reply(calls=[("pay", {"amount": 1}), ("pay", {"amount": 2})]), "Settled.")
    paused = await cli("ask", "Pay", "--json")
    assert (paused.status, paused.json["status"]) == (3, "RUN_STATUS_NEEDS_APPROVAL")
    assert "Several calls wait" in (await cli("runs", "approve", paused.json["id"])).err

    first, second = (line.split()[1:] for line in paused.err.splitlines() if line.startswith("  segue "))
    assert (await cli(*first, "--reason", "Too little")).status == 2  # which must not allow it
    await cli(*first, "--deny", "--reason", "Too little")
    await cli(*second)

    assert (await cli("runs", "watch")).out == "Settled.\n"
    assert Path("paid.txt").read_text() == "2\n"
    assert "Too little" in prompt_of(provider.requests[1])


async def test_allow_approves_ahead(cli, provider):
    provider.plays(Reply(calls=[("pay", {"amount": 7})]), "Paid.")
    assert (await cli("ask", "Pay", "--allow", "pay")).out == "Paid.\n"
    assert Path("paid.txt").read_text() == "7\n"


async def test_runs_are_listed_shown_and_cancelled(cli, provider):
    provider.plays("Fine.", Reply(calls=[("pay", {"amount": 1})]))
    done, paused = [(await cli("ask", text, "--json")).json["id"] for text in ("First", "Second")]

    assert [row[0] for row in table((await cli("runs")).out)] == ["Run", paused, done]
    assert [run["id"] for run in (await cli("runs", "list", "--status", "done", "--json")).json] == [done]
    assert "Fine." in (await cli("runs", "show", done)).out
    assert (await cli("runs", "cancel", paused)).out == f"Run {paused}: cancelled\n"
    assert (await cli("runs", "watch", paused)).status == 1


async def test_escapes_stay_text_on_screen_and_survive_in_json_and_exports(cli, provider):
    provider.plays(Reply(calls=[("noisy", {"text": HOSTILE}), (HOSTILE, {})]), HOSTILE)
    asked = await cli("ask", HOSTILE)
    conversation = (await cli("conversations", "--json")).json[0]["id"]
    commands = [["runs"], ["runs", "show"], ["conversations"], ["conversations", "show", conversation]]

    for done in [asked, *[await cli(*command) for command in commands]]:
        assert "\\x1b]0;title" in done.out
        assert not re.search("[\x1b\x07\x9b\r]", done.out + done.err)
    assert (await cli("runs", "show", "--json")).json["output"] == HOSTILE
    await cli("runs", "export", "-o", "run.md")
    assert f"````text\n{HOSTILE}\n````" in Path("run.md").read_bytes().decode()


async def test_an_export_holds_the_answer_each_agents_work_and_the_cost(cli, provider):
    provider.plays("The moon.", "A short draft.", "Tides **follow** the moon.")
    await cli("run", "--plan", "plan.yaml")
    text = (await cli("runs", "export")).out

    assert text.startswith("# Explain tides\n")
    assert "## Answer\n\nTides **follow** the moon.\n" in text
    assert "### facts\n\nTask: Find the facts.\n\n```text\nThe moon.\n```" in text
    assert "| Total |  |  |  | 30 | 9 | $0.004800 |" in text


async def test_a_providers_notice_is_shown_once(cli, server, monkeypatch):
    monkeypatch.setattr(HttpProvider, "notice", "This model is small.")
    assert (await cli("run", "--plan", "plan.yaml")).err.count("This model is small.") == 1
    assert (await cli("plan", "Explain tides")).err.count("This model is small.") == 1


async def test_a_lone_word_that_names_an_agent_is_not_the_message(cli, server, provider):
    await cli("ask", "clerk", stdin="Piped in")
    await cli("ask", "Hello")
    assert [body["messages"][-1]["content"] for body in provider.requests] == ["Piped in", "Hello"]


async def test_no_plan_is_paid_for_that_cannot_be_saved(cli, server, provider):
    done = await cli("plan", "Explain tides", "--output", "missing/plan.yaml")
    assert (done.status, provider.requests) == (2, [])
    assert "missing does not exist" in done.err


async def test_the_plain_assistant_answers_to_its_name(cli, connect):
    await connect({})
    assert (await cli("ask", "assistant", "Hi")).out == "Hello there.\n"
