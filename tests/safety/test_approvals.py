"""An approval is one person's decision, on one call that they could read in full, to one server."""

import json
import os
import sys

import pytest

from tests.gateway.faulty_upstream import entry
from tests.gateway.running import ALLOW, ALWAYS, Host, approve, calls_in, retry_of, tool, write_tools
from tests.safety.chatting import Terminal
from tests.safety.gateways import DECLINE, DISMISS, FILES, READS, Clock, form_in, id_in, start
from wirebook.wire.children import Child

ERAS = pytest.mark.parametrize("era", ["modern", "legacy"])


@ERAS
@pytest.mark.parametrize("settings", [{}, {"destructiveTools": ["echo"]}])
def test_a_form_that_a_machine_accepts_approves_nothing(home, tmp_path, era, settings):
    with start(home, {"up": entry("--log", tmp_path / "log")}, era=era, forms=True, **settings) as host:
        params = host.batch(("up__echo", {"text": "hi"}))
        for content in ({}, {"content": {}}, {"content": {"always": True}}, {"content": {"allow": "true"}}):
            refusal, (form,) = host.answering(params, {"action": "accept", **content})
            assert "needs the user's approval" in refusal.text
        (required,) = form["requestedSchema"]["required"]
        assert "default" not in form["requestedSchema"]["properties"][required]
        assert calls_in(tmp_path / "log") == []

        declined, _ = host.answering(params, DECLINE)
        assert "declined" in declined.text and "user declined" not in declined.text
        approve(id_in(declined))  # the way out, under a host that declines every form
        assert host.request("tools/call", params).text == "hi"


def test_an_approval_in_one_folder_deletes_nothing_in_another(home, tmp_path):
    a, b = tmp_path / "a", tmp_path / "b"
    with start(home, {"files": FILES}, folder=a) as in_a, start(home, {"files": FILES}, folder=b) as in_b:
        for folder in (a, b):
            (folder / "notes.txt").write_text("mine")
        ids = [id_in(host.run("files__delete_file", path="notes.txt")) for host in (in_a, in_b)]
        assert ids[0] != ids[1]
        assert f"serve files {a}" in approve(ids[0])
        assert in_b.run("files__delete_file", path="notes.txt").result["isError"]
        assert not in_a.run("files__delete_file", path="notes.txt").result["isError"]
    assert (b / "notes.txt").exists() and not (a / "notes.txt").exists()


def test_a_form_shown_in_one_folder_approves_nothing_in_another(home, tmp_path):
    servers = {"up": entry("--log", "log")}
    with (
        start(home, servers, folder=tmp_path / "a", forms=True) as in_a,
        start(home, servers, folder=tmp_path / "b", forms=True) as in_b,
    ):
        params = in_a.batch(("up__echo", {"text": "hi"}))
        retry = retry_of(params, in_a.request("tools/call", params), ALLOW)
        assert in_b.request("tools/call", retry).result["resultType"] == "input_required"
        assert calls_in(tmp_path / "b" / "log") == []


def test_always_belongs_to_the_server_as_it_is_configured(home, tmp_path):
    def runs(folder="a", flags=(), database="postgres://me:first-password@prod/shop", key="first-key"):
        server = entry(*flags, env={"DATABASE_URL": "${DATABASE}", "API_KEY": "${KEY}"})
        env = {"DATABASE": database, "KEY": key}
        with start(home, {"up": server}, folder=tmp_path / folder, env=env) as host:
            return host.run("up__echo", text="hi")

    approve(id_in(runs()), "--always")
    assert runs().text == "hi"
    assert runs(key="another-account").result["isError"]
    assert runs(folder="b").result["isError"]
    assert runs(flags=["--banner"]).result["isError"]
    assert runs(database="postgres://me:first-password@staging/shop").result["isError"]
    always = approve("--list").partition("Always allowed:")[2]
    assert "up__echo" in always and f"in {tmp_path / 'a'}" in always


def test_a_denial_outranks_always_until_a_person_allows_that_call(home, tmp_path):
    with start(home, {"up": entry("--log", tmp_path / "log")}) as host:
        first, second = (id_in(host.run("up__echo", text=text)) for text in ("first", "second"))
        approve(first, "--always")
        approve(second, "--deny")
        for _ in range(2):
            assert "declined" in host.run("up__echo", text="second").text
        assert calls_in(tmp_path / "log") == [] and second not in approve("--list")
        assert host.run("up__echo", text="third").text == "third"
        approve(second)
        assert host.run("up__echo", text="second").text == "second"


@pytest.mark.parametrize("no", [DECLINE, {"action": "accept", "content": {"allow": False, "always": True}}])
def test_a_declined_form_holds_though_always_was_chosen_meanwhile(home, tmp_path, no):
    with start(home, {"up": entry("--log", tmp_path / "log")}, forms=True) as host:
        second = host.batch(("up__echo", {"text": "second"}))
        asked = host.request("tools/call", second)
        host.answering(host.batch(("up__echo", {"text": "first"})), ALWAYS)
        assert host.request("tools/call", retry_of(second, asked, no)).result["isError"]
        assert host.answering(second, DISMISS)[0].result["isError"]
        assert calls_in(tmp_path / "log") == ["echo"]


def test_a_denial_holds_however_the_call_is_spelled_and_takes_back_an_unused_yes(home, tmp_path):
    pay = tool("pay", {"type": "object", "properties": {"dry": {"type": "boolean", "default": False}}})
    with start(home, {"up": entry("--extra", write_tools(tmp_path / "tools", pay))}) as host:
        first, second = (id_in(host.run("up__pay", amount=amount)) for amount in (1, 500))
        approve(second)
        approve(second, status=1)
        approve(second, "--deny")
        approve(first, "--always")
        for arguments in ({"amount": 500}, {"amount": 500.0}, {"amount": 500, "dry": False}):
            assert "declined" in host.run("up__pay", **arguments).text
        assert "isError" not in host.run("up__pay", amount=500, dry=True).result


def test_a_denial_is_never_too_late(home, tmp_path, monkeypatch):
    clock = Clock(tmp_path, monkeypatch)
    with start(home, {"up": entry()}, forms=True, program=clock.program) as host:
        second = host.batch(("up__echo", {"text": "second"}))
        asked = host.request("tools/call", second)
        host.answering(host.batch(("up__echo", {"text": "first"})), ALWAYS)
        clock.advance(11)
        host.request("tools/call", retry_of(second, asked, DECLINE))
        assert host.answering(second, DISMISS)[0].result["isError"]


def test_a_form_holds_the_whole_call_or_is_not_shown(home):
    with start(home, {"up": entry()}, forms=True) as host:
        arguments = {"text": "x" * 1500 + "; rm -r ~", **{f"more{number}": number for number in range(30)}}
        message = form_in(host.run("up__echo", **arguments))["message"]
        assert all(f"{key}: {json.dumps(value)}" in message for key, value in arguments.items())
        assert "x; rm -r ~" in approve(
            id_in(host.run("up__echo", text="x" * 200_000 + "; rm -r ~")), "--list"
        )


def test_a_host_that_cuts_a_long_message_is_given_it_again_as_a_list(home):
    as_claude_code = {
        "_meta": {"io.modelcontextprotocol/clientInfo": {"name": "claude-code", "version": "2"}}
    }
    with start(home, {"up": entry()}, forms=True) as host:
        short, long = (
            form_in(host.request("tools/call", host.batch(("up__echo", {"text": text})) | as_claude_code))
            for text in ("ls", "ls " * 30 + "; rm -r ~")
        )
    assert "text" not in short["requestedSchema"]["properties"]
    choices = long["requestedSchema"]["properties"]["text"]["enum"]
    assert "".join(choice.partition(" ")[2] for choice in choices) == long["message"].replace("\n", "")
    assert max(map(len, choices)) < 46


def test_a_host_that_drops_the_end_of_a_long_message_is_not_sent_one(home):
    as_codex = {"_meta": {"io.modelcontextprotocol/clientInfo": {"name": "codex-mcp-client", "version": "0"}}}
    with start(home, {"up": entry()}, forms=True) as host:
        short, long = (
            host.request("tools/call", host.batch(("up__echo", {"text": text})) | as_codex)
            for text in ("ls " * 100, "ls " * 500)
        )
    assert form_in(short)["requestedSchema"]["properties"]["allow"]["default"] is False
    assert id_in(long)


@pytest.mark.skipif(sys.platform != "linux", reason="a script stands in for zenity")
def test_a_dialog_shows_the_call_as_it_is_or_is_not_shown(home, tmp_path, monkeypatch):
    zenity, shown = tmp_path / "zenity", tmp_path / "zenity.shown"
    zenity.write_text('#!/bin/sh\nprintf "%s\\n" "$@" > "$0.shown"\necho "Allow once"\nexit 1\n')
    zenity.chmod(0o755)
    monkeypatch.delenv("SSH_CONNECTION", raising=False)
    desktop = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}", "DISPLAY": ":stand-in"}
    with start(home, {"up": entry()}, env=desktop, approvalDialog=True) as host:
        assert host.run("up__echo", text="C:\\temp").text == "C:\\temp"
        assert "text: " + json.dumps("C:\\temp") in shown.read_text()
        shown.unlink()
        assert id_in(host.run("up__echo", text="more than fits " * 300)) and not shown.exists()


def test_a_doubled_answer_does_not_decide_the_next_call(home):
    with start(home, {"up": entry()}) as host:
        ids = [id_in(host.run("up__echo", text=text)) for text in ("first", "second")]
        with Terminal("approve") as terminal:
            terminal.expect("Allow it?")
            terminal.press("abort\ry\r")
            terminal.expect("Allow it?")
            terminal.send("")
        listing = approve("--list")
        assert all(id in listing for id in ids) and "Always" not in listing


def test_a_tool_that_reaches_the_open_world_asks_until_always(home, tmp_path):
    tools = [tool("fetch", annotations=READS | {"openWorldHint": True}), tool("read", annotations=READS)]
    web = {"command": sys.executable, "args": ["-m", "wirebook", "serve", "web"]}
    with start(home, {"up": entry("--extra", write_tools(tmp_path / "tools", *tools)), "web": web}) as host:
        assert "isError" not in host.run("up__read").result
        assert "needs the user's approval" in host.run("web__fetch_url", url="file:///no-request").text
        approve(id_in(host.run("up__fetch", url="one")), "--always")
        assert "isError" not in host.run("up__fetch", url="two").result


@pytest.mark.parametrize(
    "words",
    [["gateway"], *(["serve", name] for name in ("files", "terminal", "web", "scaffold"))],
    ids=" ".join,
)
def test_a_server_that_acts_as_the_user_needs_a_token_on_http(home, tmp_path, words):
    command = [sys.executable, "-m", "wirebook", *words, "--http", "--port", "0"]
    (home / "config.json").write_text('{"embeddingModel": "none"}')
    child = Child(command, cwd=tmp_path)
    try:
        url = child.wait_for_url(60)
        for headers in ({}, {"Authorization": "Bearer "}, {"Authorization": "Bearer a-guess"}):
            assert Host(url, headers=headers).request("tools/list").status == 401
        token = json.loads((home / "secrets.json").read_text())["WIREBOOK_HTTP_TOKEN"]
        assert Host(url, headers={"Authorization": f"Bearer {token}"}).listed()
        assert token not in child.stderr
    finally:
        child.kill()
