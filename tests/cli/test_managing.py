"""The commands for agents, tools, memory, providers, usage and set-up."""

import csv
import io
import subprocess
import sys
from pathlib import Path

import pytest

from segue_services.cli import COMMANDS
from segue_services.cli.text import csv_cell
from tests.support.ports import free_port


async def test_agents_are_applied_changed_shown_and_deleted(cli, server):
    Path("poet.yaml").write_text("name: poet\nrole: Rhymes.\npersona_file: voice.txt\n")
    Path("voice.txt").write_text("Gentle.\n")

    assert (await cli("agents", "apply", "poet.yaml")).out == "Created poet.\n"
    assert "--on-clash replace" in (await cli("agents", "apply", "poet.yaml")).err
    assert (await cli("agents", "apply", "poet.yaml", "--on-clash", "replace")).out == "Replaced poet.\n"
    assert (await cli("agents", "tools", "poet", "--add", "pay", "--add", "noisy")).out == "pay\nnoisy\n"
    assert (await cli("agents", "tools", "poet", "--remove", "pay")).out == "noisy\n"
    assert "persona: Gentle.\n" in (await cli("agents", "show", "poet")).out
    assert "poet" in (await cli("agents")).out
    await cli("agents", "delete", "poet")
    assert [agent["name"] for agent in (await cli("agents", "--json")).json] == ["clerk"]


async def test_tools_are_listed_and_called(cli, server):
    assert ["pay", "python", "staff", "Pays."] in [
        line.split() for line in (await cli("tools")).out.splitlines()
    ]
    assert (await cli("tools", "call", "noisy", '{"text": "echo"}')).out.endswith("echo\n")
    assert (await cli("tools", "call", "noisy", '{"text": 5}')).status == 1
    assert (await cli("tools", "call", "noisy", "text=5")).status == 2
    assert (await cli("tools", "workers", "--json")).json == []


async def test_workers_are_looked_for_only_on_a_server(cli, project):
    assert "Set SEGUE_ADDRESS" in (await cli("tools", "workers")).err


async def test_a_refusal_speaks_the_command_lines_words(cli, server, monkeypatch):
    assert "There is no provider 'fak'" in (await cli("ask", "Hi", "--provider", "fak")).err
    monkeypatch.setenv("SEGUE_API_KEY", await server.create_key(role="worker"))
    assert "The role worker may not do this" in (await cli("runs")).err


async def test_memories_and_conversations_are_kept_by_user(cli, server):
    memory = (await cli("memory", "remember", "Likes oolong", "--user", "ada")).out.strip()
    conversation = (await cli("ask", "Hi", "--user", "ada", "--json")).json["conversation_id"]

    assert "Likes oolong" in (await cli("memory", "recall", "oolong", "--user", "ada")).out
    assert "Hello there." in (await cli("conversations", "show", conversation, "--user", "ada")).out
    assert (await cli("memory", "forget", memory, "--user", "bob")).status == 1
    await cli("memory", "forget", memory, "--user", "ada")
    await cli("conversations", "delete", conversation, "--user", "ada")
    assert (await cli("memory", "--user", "ada")).err == "No memories.\n"
    assert (await cli("conversations", "--user", "ada")).err == "No conversations.\n"


async def test_usage_agrees_as_a_table_json_and_csv(cli, server):
    await cli("ask", "Hi", "--user", "=1+1")
    by = ("usage", "--by", "user", "--by", "model")

    assert (await cli(*by)).out.splitlines()[1].split() == ["=1+1", "fake-model", "1", "10", "2", "$0.001400"]
    assert (await cli(*by, "--json")).json["total"]["cost_nanos"] == "1400000"
    (row,) = csv.DictReader(io.StringIO((await cli(*by, "--csv")).out))
    assert (row["user"], row["input_tokens"], row["cost_dollars"]) == ("'=1+1", "10", "0.001400000")
    day = (await cli("usage", "--json")).json["rows"][0]["keys"][0]
    assert (await cli("usage", "--since", day, "--until", day, "--json")).json["rows"]
    assert (await cli("usage", "--until", "2001-01-01")).err == "No model calls.\n"


@pytest.mark.parametrize("text", ["=A1", "+1", "-1", "@SUM(A1)", " =A1", "\t1", "\r=A1"])
def test_a_formula_stays_text(text):
    assert csv_cell(text) == f"'{text}"


async def test_providers_and_doctor_name_the_one_that_fails(cli, connect, project, provider):
    await connect(project)
    assert [(await cli(command)).status for command in ("providers", "doctor")] == [0, 0]

    down = provider.config(base_url=f"http://127.0.0.1:{free_port()}/v1")
    await connect(
        {"providers": {"up": provider.config(), "down": down}, "agents": {"a": {"tools": ["gone"]}}}
    )
    listed, examined = await cli("providers", "--json"), await cli("doctor")

    assert [(each["name"], each["ok"]) for each in listed.json] == [("up", True), ("down", False)]
    assert (listed.status, examined.status) == (1, 1)
    assert "FAIL provider down" in examined.out
    assert "gone" in examined.out


async def test_doctor_names_a_faulty_config_store_or_key(cli, connect, project, monkeypatch):
    Path("typo.yaml").write_text("agent: {}\n")
    assert (
        "FAIL config: typo.yaml:1: agent: Unknown key" in (await cli("doctor", "--config", "typo.yaml")).out
    )
    Path("redis.yaml").write_text(f"redis_url: redis://:hunter22@127.0.0.1:{free_port()}\n")
    found = (await cli("doctor", "--config", "redis.yaml")).out
    assert "FAIL stores: Redis" in found
    assert "hunter22" not in found
    await connect(project)
    monkeypatch.setenv("SEGUE_API_KEY", "wrong")
    assert (await cli("doctor")).out.startswith("FAIL server")


@pytest.mark.parametrize("name", COMMANDS)
async def test_each_command_has_help(cli, name):
    assert (await cli(name, "--help")).out.startswith(f"Usage: segue {name} ")


def test_help_imports_no_server_or_model_library():
    command = [sys.executable, "-X", "importtime", "-m", "segue_services.cli", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    loaded = {line.split()[-1].partition(".")[0] for line in imports}
    assert {name for name in loaded - sys.stdlib_module_names if name[0] != "_"} <= {
        "click",
        "segue_services",
        "package",  # the last word of the header
        "org",  # looked for by the standard library
        "sitecustomize",
        "usercustomize",
    }


async def test_a_backward_range_is_refused_in_the_options_own_words(cli, project):
    done = await cli("usage", "--since", "2027-02-01", "--until", "2027-01-31")
    assert (done.status, "--until must not be before --since" in done.err) == (2, True)
