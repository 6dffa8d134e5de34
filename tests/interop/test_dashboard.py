"""The dashboard in Chromium, beside a real `wirebook gateway` that an MCP client is using."""

import json
import shlex
import socket
import sys
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.gateway.faulty_upstream import entry
from tests.interop.browser import PATIENCE_MS, accessibility_faults, chromium, scrolls_sideways, watched_page
from wirebook.wire.children import Child
from wirebook.wire.client import Client
from wirebook.wire.stdio import StdioLink

pytestmark = pytest.mark.interop
expect.set_options(timeout=PATIENCE_MS)

WAIT = 120
MARKUP = "<img src=x onerror=alert(1)> <b>stays text</b>"


def start_gateway(home, port=0):
    extra = home / "extra.json"
    extra.write_text(
        json.dumps([{"name": "marked", "description": MARKUP, "inputSchema": {"type": "object"}}])
    )
    settings = {
        "mcpServers": {"up": entry("--extra", extra), "broken": {"command": "no-such-program"}},
        "autoApprove": ["echo", "mutate"],
        "destructiveTools": ["pid"],
        "embeddingModel": "none",
        "approvalDialog": False,
        "dashboard": {"enabled": True, "port": port},
    }
    (home / "config.json").write_text("// my own note\n" + json.dumps(settings, indent=2))
    child = Child([sys.executable, "-m", "wirebook", "gateway"], env={"WIREBOOK_HOME": str(home)})
    return child, Client(StdioLink(child), capabilities={}, timeout=WAIT)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    home = tmp_path_factory.mktemp("dashboard")
    child, client = start_gateway(home)
    with client, chromium() as browser:
        address = child.wait_for_stderr(r"Dashboard at ((\S+/)\?token=\S+)", WAIT)
        page, faults = watched_page(browser, address[2])
        page.goto(address[1])
        expect(page.locator("#tools")).to_contain_text("up__echo")
        yield SimpleNamespace(page=page, faults=faults, client=client, config=home / "config.json")
        assert faults == []


def call(client, tool, **arguments):
    def meta_call(name, arguments):
        return client.request("tools/call", {"name": name, "arguments": arguments})

    handle = json.loads(meta_call("request_tools", {"query": tool}).text)["handle"]
    return meta_call("batch_call", {"handle": handle, "calls": [{"tool": tool, "args": arguments}]})


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_servers_are_added_restarted_and_removed(running):
    page, servers = running.page, running.page.locator("#servers")
    expect(servers).to_contain_text("no program 'no-such-program'")
    page.get_by_text("Add a server").click()
    page.get_by_label("Name", exact=True).fill("second")
    page.get_by_label("Command or URL").fill(shlex.join([entry()["command"], *entry()["args"]]))
    press(page, "Add and start")
    expect(page.locator("#tools")).to_contain_text("second__echo")

    with page.expect_response("**/restart-server") as restarted:
        press(page, "Restart second")
    assert restarted.value.ok

    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Remove second")
    expect(servers).not_to_contain_text("second")
    assert running.config.read_text().startswith("// my own note")


def test_a_tool_is_found_shown_as_text_and_pinned(running):
    page = running.page
    page.get_by_label("Search the tools").fill("marked")
    expect(page.locator("#tools li")).to_have_count(1)
    expect(page.locator("#tools")).to_contain_text(MARKUP)
    press(page, "Pin up__marked")
    expect(page.locator("#tools")).to_contain_text("pinned")
    assert "up__marked" in [tool["name"] for tool in running.client.request("tools/list").result["tools"]]
    page.get_by_label("Search the tools").fill("")


def test_a_waiting_call_is_approved_and_traced(running):
    assert call(running.client, "up__pid").result["isError"]
    press(running.page, "Allow once up__pid")
    expect(running.page.locator("#waiting")).to_be_hidden()
    assert call(running.client, "up__pid").text.isdigit()
    expect(running.page.locator("#trace")).to_contain_text("up__pid took")


def test_a_changed_tool_is_reviewed_on_a_page_that_suits_everyone(running):
    page = running.page
    call(running.client, "up__mutate")
    call(running.client, "up__pid")
    expect(page.locator("#quarantined .added").last).to_contain_text("description")
    expect(page.locator("#tokens")).to_contain_text("Saved so far")
    page.set_viewport_size({"width": 390, "height": 800})
    assert not scrolls_sideways(page)
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert accessibility_faults(page) == []

    assert call(running.client, "up__echo", text="hi").result["isError"]
    press(page, "Approve the change to up__echo")
    expect(page.locator("#quarantined")).to_be_hidden()
    assert call(running.client, "up__echo", text="hi").text == "hi"


def test_a_port_in_use_does_not_stop_the_gateway(home):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        child, client = start_gateway(home, taken.getsockname()[1])
        with client:
            child.wait_for_stderr("dashboard.port", WAIT)
            assert call(client, "up__echo", text="still here").text == "still here"
