"""The lab against a server that we did not write: npm's `server-everything`."""

import pytest

from tests.interop.node import npm_command
from wirebook import lab

pytestmark = pytest.mark.interop


def test_the_lab_drives_tools_progress_prompts_and_resources():
    with lab.start(npm_command("server-everything", "stdio"), era="auto") as server:
        assert "echo" in [tool["name"] for tool in server.request("tools/list").result["tools"]]
        assert "naïve" in server.call("echo", message="naïve").text

        slow = {"name": "trigger-long-running-operation", "arguments": {"duration": 0.2, "steps": 2}}
        watched = server.request("tools/call", {**slow, "_meta": {"progressToken": "t"}})
        progress = [note["params"] for note in watched.notifications if note["method"].endswith("progress")]
        assert [report["progress"] for report in progress] == [1, 2]

        assert server.request("prompts/list").result["prompts"]
        uri = server.request("resources/list").result["resources"][0]["uri"]
        assert server.request("resources/read", {"uri": uri}).result["contents"][0]["uri"] == uri
        assert "tools/call echo" in repr(lab.diagram(server))


def test_the_lab_fills_in_its_form():
    with lab.start(npm_command("server-everything", "stdio"), era="legacy") as server:
        server.request("tools/list")
        done = server.confirm("trigger-elicitation-request", {}, name="A reader")
    assert "A reader" in done.text
