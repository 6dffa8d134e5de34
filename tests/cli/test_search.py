"""`wirebook search`, in each of its forms."""

import json

import pytest

from tests.search.samples import MAIL, tool, write_lines
from wirebook.cli import main
from wirebook.servers.services import mcp_servers


@pytest.fixture
def tools(tmp_path):
    rows = [*MAIL, tool("flash", "Flash the \x1b[5m lamp.")]
    return str(write_lines(tmp_path / "tools.jsonl", [{"server": "mail", **row} for row in rows]))


def test_files_give_a_run_with_each_query_once(tools, tmp_path, home, capsys):
    queries = write_lines(
        tmp_path / "queries.jsonl", [{"query": q} for q in ("send mail", "jazz", "send mail")]
    )
    assert main(["search", "--catalog", tools, "--queries", str(queries), "--limit", "1"]) == 0
    assert [json.loads(line) for line in capsys.readouterr().out.splitlines()] == [
        {"query": "send mail", "ranked": ["mail/send_email"]},
        {"query": "jazz", "ranked": []},
    ]
    assert list(home.iterdir()) == []


def test_a_description_cannot_drive_the_terminal(tools, capsys):
    assert main(["search", "--catalog", tools, "--limit", "1", "lamp"]) == 0
    assert capsys.readouterr().out == "mail/flash  Flash the \\u001b[5m lamp.\n"


def test_the_plain_form_searches_the_gateways_servers(home, capsys):
    config = {"mcpServers": mcp_servers(["mail", "weather"]), "embeddingModel": "none"}
    (home / "config.json").write_text(json.dumps(config))
    assert main(["search", "--json", "--limit", "1", "send", "an", "email"]) == 0
    [found] = json.loads(capsys.readouterr().out)["tools"]
    assert found["name"] == "mail__send_email" and "to" in found["inputSchema"]["properties"]
    assert main(["search", "jazz"]) == 1
    assert "No tool fits" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "give a query"),
        (["--queries", "q.jsonl"], "give a query"),
        (["mail", "--limit", "0"], "--limit"),
        (["mail"], "no servers to search"),
        (["mail", "--catalog", "missing.jsonl"], "missing.jsonl"),
    ],
)
def test_a_mistake_gets_one_line(words, cause, capsys):
    assert main(["search", *words]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
