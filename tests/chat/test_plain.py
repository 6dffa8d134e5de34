"""The line client, in a pipe and on a terminal."""

import io
import os
import queue
import signal
import subprocess
import sys
import threading

import pytest

from wirebook.agent.tokenlog import summarize
from wirebook.cli import main


@pytest.fixture
def piped(monkeypatch, capsys):
    def piped(text):
        monkeypatch.setattr("sys.stdin", io.StringIO(text))
        return main(["chat"]), *capsys.readouterr()

    return piped


def test_replies_go_to_stdout_and_the_rest_to_stderr(config_file, piped):
    code, out, err = piped("\ufeffhello\r\n\necho\n")
    assert (code, out) == (0, "Hello **there**, from a script.\nGot [red]plain\\u001b[2J\n")
    assert "→ up__echo" in err and "\x1b" not in err
    assert summarize().total.requests == 3


def test_a_piped_line_is_no_approval(config_file, piped):
    _, out, _ = piped("pid\ny\n")
    assert out.startswith("Got Error") and "wirebook approve" in out


def test_with_no_provider_a_pipe_is_told_what_to_run(piped):
    code, _, err = piped("hello\n")
    assert code == 1 and "wirebook setup" in err


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_person_approves_and_interrupts(config_file):
    keyboard, terminal = os.openpty()
    command = [sys.executable, "-m", "wirebook", "chat", "--plain"]
    chat = subprocess.Popen(command, stdin=terminal, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    lines = queue.Queue()
    threading.Thread(target=lambda: [lines.put(line.decode()) for line in chat.stdout], daemon=True).start()

    def until(text, typed=""):
        os.write(keyboard, typed.encode())
        while text not in (line := lines.get(timeout=120)):
            pass
        return line

    try:
        until("Allow up__pid?", "pid\n")
        assert until("Got", "y\n").split()[-1].isdigit()
        until("→ up__sleep", "sleep\n")
        chat.send_signal(signal.SIGINT)
        until("Interrupted")
        until("Hello", "hello\n/exit\n")
        assert chat.wait(120) == 0
    finally:
        chat.kill()
        os.close(keyboard)
        os.close(terminal)
