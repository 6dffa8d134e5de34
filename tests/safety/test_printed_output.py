"""What the terminal server and the command line print is what happened, under any locale."""

import json
import os
import subprocess
import sys

import pytest

from tests.safety.serving import serving

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs sh and the C locale")

ASCII = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0", "PYTHONIOENCODING": ""}


@pytest.fixture(scope="module")
def use(tmp_path_factory):
    with serving("terminal", tmp_path_factory.mktemp("work"), home=tmp_path_factory.mktemp("home")) as use:
        yield use


def test_long_output_is_cut_between_characters(use):
    text = use("run_terminal_command", command="printf a; yes € | head -n 20000 | tr -d '\\n'; printf z")
    assert "\ufffd" not in text and f"{60_000 - 3 * text.count('€'):,} bytes left out" in text


def test_a_job_that_was_killed_does_not_pass_for_done(use):
    assert "killed" in use("run_terminal_command", command="sleep 300 &")
    assert use("run_terminal_command", command="echo done & wait") == "done\n"


def test_a_signal_is_not_called_an_exit_code(use):
    assert "signal 9" in use("run_terminal_command", fails=True, command="kill -9 $$")


@pytest.mark.parametrize("query", ["greet", "greet Zoë"])
def test_a_search_prints_under_an_ascii_locale(tmp_path, query):
    tool = {"server": "people", "name": "greet", "description": "Greet Zoë.", "inputSchema": {}}
    (catalog := tmp_path / "tools.jsonl").write_text(json.dumps(tool))
    command = [sys.executable, "-m", "wirebook", "search", "--catalog", catalog, query]
    done = subprocess.run(command, env=os.environ | ASCII, capture_output=True, timeout=120)
    assert (done.returncode, done.stdout) == (0, b"people/greet  Greet Zo\\xeb.\n"), done.stderr
