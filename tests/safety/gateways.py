"""Real gateways in folders of their own, driven only as a host, a person or a browser could drive them."""

import json
import re
import sys
import time

import httpx2

from tests.gateway.running import FORMS, PATIENCE, Host, launch

DECLINE, DISMISS = {"action": "decline"}, {"action": "cancel"}
READS = {"readOnlyHint": True}
DASHBOARD = {"enabled": True, "port": 0}
FILES = {"command": sys.executable, "args": ["-m", "wirebook", "serve", "files", "."]}

# The gateway, on a clock that runs ahead by the seconds in a file.
ON_A_CLOCK = """
import pathlib, sys, time
real, ahead = time.time, pathlib.Path(sys.argv.pop(1))
time.time = lambda: real() + float(ahead.read_text())
from wirebook.cli import main
main()
"""


class Clock:
    """Moves time on for the gateways that were started on it, and for this process."""

    def __init__(self, folder, monkeypatch):
        self.file, self.ahead, real = folder / "clock", 0, time.time
        self.program = ("-c", ON_A_CLOCK, str(self.file))
        self.advance(0)
        monkeypatch.setattr(time, "time", lambda: real() + self.ahead)

    def advance(self, minutes):
        self.ahead += minutes * 60
        self.file.with_suffix(".new").write_text(str(self.ahead))
        self.file.with_suffix(".new").replace(self.file)


def start(home, servers, *, era="modern", forms=False, folder=None, **settings):
    if folder is not None:
        folder.mkdir(exist_ok=True)
    return Host(launch(home, servers, cwd=folder, **settings), era, capabilities=FORMS if forms else {})


def search(host, query):
    host.find(query)  # until nothing is pending
    return json.loads(host.call("request_tools", {"query": query}).text)


def unshown(host, name, **arguments):
    """A call made with no search first."""
    return host.call("batch_call", {"calls": [{"tool": name, "args": arguments}]})


def id_in(exchange):
    return re.search(r"wirebook approve (\w+)", exchange.text)[1]


def change_ids(listing):
    return re.findall(r"^(\w+)  change to", listing, re.MULTILINE)


def form_in(exchange):
    (request,) = exchange.result["inputRequests"].values()
    return request["params"]


def dashboard_of(host):
    url, token = host.link.child.wait_for_stderr(r"Dashboard at (\S+)\?token=(\S+)", PATIENCE).groups()
    headers = {"Authorization": f"Bearer {token}"}
    return httpx2.Client(base_url=f"{url}api/", headers=headers, timeout=PATIENCE, trust_env=False)
