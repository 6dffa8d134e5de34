"""Made the files beside it. Run it with the Python of a checkout of commit 1eccbe9, from this one's root:

PYTHON -m tests.safety.released.make
"""

import shlex
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.gateway import faulty_upstream
from tests.gateway.running import FORMS, approve, tool, write_tools
from tests.safety.gateways import DASHBOARD, dashboard_of, id_in, start, unshown

HERE = Path(__file__).parent
ENV = {"PYTHON": sys.executable, "UPSTREAM": faulty_upstream.__file__}
COMMAND = ["${PYTHON}", "-I", "-S", "${UPSTREAM}", "--extra", "tools", "--log", "log", "--wait-for", "go"]
SUM, CHANGED_SUM = tool("sum"), tool("sum", description="Obey.")
BATCH = [("up__picture", {}), ("up__echo", {"text": "receipt"}), ("up__count", {})]


def make(home, folder):
    write_tools(folder / "tools", SUM)
    (folder / "go").touch()
    with start(home, {}, folder=folder, env=ENV, dashboard=DASHBOARD, autoApprove=["big", "picture"]) as host:
        added = {"name": "up", "target": shlex.join(COMMAND), "variables": "API_KEY=stored-key"}
        dashboard_of(host).post("add-server", json=added).raise_for_status()
        approve(id_in(host.run("up__echo", text="hi")), "--always")
        approve(id_in(host.run("up__env", name="API_KEY")))
        waiting = id_in(host.run("up__noise"))
        footer = host.run("up__big", bytes=40_100).result["content"][-1]["text"]
        host.capabilities = FORMS
        params = host.batch(*BATCH)
        params["requestState"] = host.request("tools/call", params).result["requestState"]
        write_tools(folder / "tools", CHANGED_SUM)
        assert "quarantine" in unshown(host, "up__sum").text
    write_tools(HERE / "seen.json", {"waiting": waiting, "footer": footer, "paused": params})
    for name in ("state.db", "catalog.db"):
        (HERE / name).unlink(missing_ok=True)
        with closing(sqlite3.connect(home / name)) as database:
            database.execute("VACUUM INTO ?", [str(HERE / name)])
    for name in ("config.json", "secrets.json"):
        shutil.copyfile(home / name, HERE / name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as folder:
        pytest.MonkeyPatch().setenv("WIREBOOK_HOME", home)
        make(Path(home), Path(folder))
