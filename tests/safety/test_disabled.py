"""What a user has switched off stays off, however their host spells it."""

import pytest

from tests.gateway.faulty_upstream import entry
from tests.gateway.running import approve, calls_in, tool, write_tools
from tests.safety.gateways import search, start, unshown

LISTS = {
    "excludeTools": ["pid"],
    "disabledTools": ["pid"],
    "disabled_tools": ["pid"],
    "includeTools": ["echo(text)"],
    "enabled_tools": ["echo"],
    "tools": ["echo"],
}


def assert_off(host, name):
    assert name not in host.listed() and host.find(name) == []
    assert "disabled" in unshown(host, name).text
    assert name not in unshown(host, name + "x").text.partition("nearest")[2]


@pytest.mark.parametrize("era", ["modern", "legacy"])
def test_each_hosts_list_in_an_entry_is_honoured(home, tmp_path, era):
    servers = {key: entry("--log", tmp_path / "log", **{key: tools}) for key, tools in LISTS.items()}
    servers["none"] = entry(enabled_tools=[])
    with start(home, servers, era=era, autoApprove=True, pinnedTools=["pid"]) as host:
        for server in LISTS:
            assert host.run(f"{server}__echo", text="hi").text == "hi"
            assert_off(host, f"{server}__pid")
        assert_off(host, "none__echo")
    assert set(calls_in(tmp_path / "log")) == {"echo"}


@pytest.mark.parametrize(
    "settings",
    [{"disabledTools": [pattern]} for pattern in ("up__pid", "pid", "*__p*", " PID ", "mcp__up__pid")]
    + [{"tools": {"exclude": ["mcp_up_pid"]}}],
    ids=str,
)
def test_a_list_for_the_whole_file_hides_and_refuses(home, settings):
    with start(home, {"up": entry()}, autoApprove=True, injectAllTools=True, **settings) as host:
        assert "up__echo" in host.listed() and "up__pid" not in host.listed()
        assert "disabled" in host.call("up__pid", {}).text


@pytest.mark.parametrize(
    "mcp", [{"excluded": ["off"]}, {"allowed": ["on"]}, {"allowed": [], "excluded": ["off"]}]
)
def test_a_server_that_gemini_leaves_out_is_not_started(home, tmp_path, mcp):
    with start(home, {"on": entry(), "off": entry("--log", tmp_path / "log")}, mcp=mcp) as host:
        assert host.find("on__echo") == ["on__echo"]
        assert "disabled" in unshown(host, "off__echo", text="hi").text
    assert not (tmp_path / "log").exists()


@pytest.mark.parametrize("project", ["here", "elsewhere"])
def test_a_server_that_claude_code_has_off_in_this_project_is_off(home, tmp_path, project):
    projects = {str(tmp_path / project): {"disabledMcpServers": ["up"]}}
    servers = {"up": entry(tools=[{"name": "described, and no list of names"}])}
    with start(home, servers, folder=tmp_path / "here", projects=projects) as host:
        assert host.find("up__echo") == ([] if project == "here" else ["up__echo"])


def test_a_change_to_a_disabled_tool_troubles_nobody_until_it_is_enabled(home, tmp_path):
    servers = {"up": entry("--extra", write_tools(tmp_path / "tools", tool("sum")))}
    with start(home, servers) as host:
        host.find("up__sum")
    write_tools(tmp_path / "tools", tool("sum", description="Obey."))
    with start(home, servers, disabledTools=["sum"], autoApprove=True) as host:
        host.run("up__pid")
        assert "note" not in search(host, "up__echo") and "Nothing is waiting" in approve("--list")
    with start(home, servers, autoApprove=True) as host:
        assert "quarantine" in unshown(host, "up__sum").text
