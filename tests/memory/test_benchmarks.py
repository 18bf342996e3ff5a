"""The benchmarks run, and notice a lost token."""

import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.script import Script
from benchmarks.survey import commands, paths, rpcs


def test_subjects_print_their_tables():
    command = [sys.executable, "-m", "benchmarks", "--quick", "--no-peers", "turns", "wire_apis"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "| short turn: segue | " in done.stdout and "| ollama-chat | " in done.stdout


def test_every_rpc_path_and_command_has_a_case_that_times_it(monkeypatch):
    for table, label, cases in (
        (rpcs.REQUESTS, "Forget", lambda: rpcs.rpc_cases(None, internal=False)),
        (paths.PATHS, "/metrics", lambda: paths.path_cases(None)),
        (commands.COMMANDS, "runs export", commands.command_cases),
    ):
        assert label in cases()
        monkeypatch.delitem(table, label)
        with pytest.raises(RuntimeError, match=label):
            cases()


@pytest.mark.parametrize("text", ["w0 w1", "w0 w2 w1", "w0 w1 w1 w2"])
def test_a_lost_moved_or_repeated_token_fails_the_check(text):
    Script(3).check("w0 w1 w2")
    with pytest.raises(RuntimeError, match="Expected 3 tokens"):
        Script(3).check(text)
