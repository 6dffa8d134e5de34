"""`wirebook audit` as a user runs it."""

import json
import socket
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.audit.test_unruly_servers import unruly
from wirebook.audit import requirements
from wirebook.cli import main


@pytest.fixture
def run(capsys):
    def run(*words):
        code = main(["audit", *map(str, words)])
        return code, *capsys.readouterr()

    return run


def test_a_healthy_server_exits_0_in_a_real_process():
    words = [sys.executable, "-m", "wirebook", "audit", "--call", 'tool_0={"a": "x"}', "--", *unruly()]
    done = subprocess.run(words, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines()[-1].startswith("0 MUST broken, 0 SHOULD unmet")


def test_a_finding_gives_the_rule_the_exchange_and_the_fix(run, served):
    code, out, _ = run("--", *served("stdio", "worse"))
    assert code == 1
    for part in ("MUST   stamped", "caching#cacheable-results", '→ {"jsonrpc"', '← {"jsonrpc"', "Add both"):
        assert part in out
    assert "\x1b" not in out


def test_strict_fails_on_a_should_and_junit_agrees(run, served, tmp_path):
    url, path = served("http", "worse", "--lie", "tool-names"), tmp_path / "reports" / "audit.xml"
    for flags, expected in (([], 0), (["--strict"], 1)):
        code, out, _ = run(url, "--json", "--junit", path, *flags)
        document, suite = json.loads(out), ElementTree.parse(path).getroot()[0]
        assert code == document["exitCode"] == int(suite.get("failures")) == expected
        assert (document["broken"], document["warnings"]) == ([], ["tool-names"])
        assert len(document["checks"]) == int(suite.get("tests")) == len(requirements())
    assert run(url, "--strict", "--skip", "tool-names")[0] == 0


def test_credentials_are_sent_and_never_printed(run, served):
    url = served("http", "worse", "--lie", "tokens-verified", "--lie", "stamped")
    code, out, err = run(
        f"{url}?key=query-secret", "--json", "-H", "Authorization: Bearer head-secret.body-secret.seal"
    )
    assert code == 1
    assert {"stamped", "tokens-verified"} <= set(json.loads(out)["broken"])
    assert "[hidden]" in out
    assert "secret" not in out + err


def test_what_cannot_be_audited_exits_2_with_one_cause(run, served, tmp_path):
    with socket.socket() as closed:  # bound and not listening, so it is ours and refuses
        closed.bind(("127.0.0.1", 0))
        cases = {
            (f"http://127.0.0.1:{closed.getsockname()[1]}/mcp",): "cannot reach",
            (served("http", "reference").replace("/mcp", "/elsewhere"),): "HTTP 404",
            ("--", "no-such-program-anywhere"): "cannot start",
            ("--", sys.executable, "-c", "raise SystemExit('no API key')"): "no API key",
            ("--only", "stampd", "--", "x"): "did you mean stamped?",
            ("--timeout", "0", "--", "x"): "timeout",
            ("-H", "A: b", "--", "x"): "for a URL",
            ("--junit", tmp_path, "--", *unruly()): "cannot write",
            (): "name a server",
        }
        for words, cause in cases.items():
            code, _, err = run(*words)
            assert (code, cause in err, "Traceback" in err) == (2, True, False), err


def test_an_audit_that_cannot_begin_still_gives_json_and_junit(run, tmp_path):
    code, out, _ = run("--json", "--junit", tmp_path / "audit.xml", "--", "no-such-program-anywhere")
    assert code == json.loads(out)["exitCode"] == 2
    assert ElementTree.parse(tmp_path / "audit.xml").getroot()[0].get("errors") == "1"


@pytest.mark.parametrize("words", [("--call", "add={a:1}"), ("--call", "add=[1]"), ("-H", "no colon")])
def test_a_malformed_option_exits_2(run, words):
    with pytest.raises(SystemExit) as stop:
        run(*words, "--", "x")
    assert stop.value.code == 2


def test_the_list_has_every_requirement(run):
    assert [line.split()[0] for line in run("--list")[1].splitlines()] == [each.id for each in requirements()]
