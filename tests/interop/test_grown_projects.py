"""Projects that somebody has worked in, changed by the scaffolder and then really run."""

import contextlib
import secrets
import sqlite3
import sys

import pytest

from tests.interop.postgres import free_port
from tests.interop.test_stacks import run, web_app
from tests.safety.grown_projects import ROUTE, add_route, add_table, released_project
from tests.scaffold.projects import Scaffold

pytestmark = [pytest.mark.interop, pytest.mark.timeout(1800)]

HERE = {"projectDir": "demo"}
SECRET = secrets.token_urlsafe(32)
ACCOUNT = {"username": "author", "password": secrets.token_urlsafe()}
OWN_ROUTES = {
    "fastapi": """\
    from fastapi import APIRouter, WebSocket

    router, mounted = APIRouter(), FastAPI()
    router.get("/routed")(reports)
    router.get("/api/users")(reports)
    mounted.get("/inner")(reports)
    app.include_router(router)
    app.mount("/mounted", mounted)
    app.add_route("/plain", lambda request: JSONResponse({}))

    @app.websocket("/live")
    async def live(socket: WebSocket) -> None:
        await socket.accept()

""",
    "flask": """\
    from flask import Blueprint

    router = Blueprint("own", __name__)
    for path in ("/routed", "/api/users", "/mounted/inner", "/plain"):
        router.get(path)(reports)
    app.register_blueprint(router)

""",
}
OWN_PATHS = ("/reports", "/routed", "/api/users", "/mounted/inner", "/plain")
KNOCK = """
from starlette.testclient import TestClient, WebSocketDenialResponse
from demo.app import create_app
from demo.store import open_store

with open_store() as store:
    try:
        TestClient(create_app(store)).websocket_connect("/live").__enter__()
    except WebSocketDenialResponse as denial:
        print(denial.status_code)
"""


@pytest.fixture
def server(tmp_path):
    with Scaffold(tmp_path, tmp_path / "home", timeout=900) as server:
        yield server


def install(root):
    run(sys.executable, "-m", "uv", "sync", "--extra=dev", f"--python={sys.executable}", cwd=root)


def started(root):
    install(root)
    env = {"API_KEY": SECRET, "JWT_SECRET": SECRET, "PORT": str(free_port()), "HOST": "127.0.0.1"}
    return web_app([str(root / ".venv/bin/demo")], root, {**env, "DATABASE_URL": "sqlite:///notes.db"})


def query(root, statement):
    with contextlib.closing(sqlite3.connect(root / "notes.db")) as database, database:
        return database.execute(statement).fetchall()


def passes_its_checks(server):
    report = server.call("bfs_check_project", **HERE, timeoutSeconds=900)
    assert report["ok"], [target for target in report["targets"] if target["status"] != "passed"]


@pytest.mark.parametrize("app", ["fastapi", "flask"])
def test_auth_guards_the_users_own_routes(server, app):
    server.do("bfs_plan_project", projectName="demo", app=app, database="sqlite", frontend="jinja")
    root = server.folder / "demo"
    add_route(root, ROUTE + OWN_ROUTES[app])
    for auth in ("api-key", "jwt"):
        server.do("bfs_plan_stack_update", **HERE, auth=auth)
        with started(root) as http:
            assert {http.get(path).status_code for path in OWN_PATHS} == {401}
            assert {http.get(path).status_code for path in ("/", "/health")} == {200}
            form = {"token": SECRET} if auth == "api-key" else {**ACCOUNT, "new": "yes"}
            token = http.post("/sign-in", data=form).cookies["token"]
            assert {http.get(path).status_code for path in OWN_PATHS} == {200}
            assert http.get("/reports", headers={"Origin": "https://elsewhere.example"}).status_code == 403
            http.cookies.clear()
            assert http.get("/reports", headers={"Authorization": f"Bearer {token}"}).status_code == 200
    if app == "fastapi":
        assert "401" in run(root / ".venv/bin/python", "-c", KNOCK, cwd=root, env={"JWT_SECRET": SECRET})


def test_rows_outlive_the_parts_of_a_released_project(server):
    root = released_project(server.folder)
    add_table(root, "0003", after="0002")
    add_route(root)
    with started(root) as http:
        http.post("/api/users", json=ACCOUNT).raise_for_status()
    query(root, "INSERT INTO orders VALUES (7)")

    server.do("bfs_plan_part_removal", **HERE, target="auth")
    with started(root):
        passes_its_checks(server)
    kept = ["src/demo/models.py"]  # it holds the user's model
    server.do("bfs_plan_part_removal", **HERE, target="database", keep=kept)
    with started(root) as http:
        assert http.get("/api/notes").json() == []

    server.do("bfs_plan_addition", **HERE, database="sqlite", auth="jwt", keep=kept)
    with started(root) as http:
        assert http.get("/reports").status_code == 401
        http.post("/api/tokens", json=ACCOUNT).raise_for_status()
    assert query(root, "SELECT id FROM orders") == [(7,)]


def test_accounts_are_added_after_the_users_own_migration(server):
    server.do("bfs_plan_project", projectName="demo", app="flask", database="sqlite")
    root = server.folder / "demo"
    add_table(root, "0002", after="0001")
    with started(root):
        query(root, "INSERT INTO orders VALUES (7)")
    server.do("bfs_plan_addition", **HERE, auth="jwt")
    with started(root) as http:
        http.post("/api/users", json=ACCOUNT).raise_for_status()
    assert query(root, "SELECT id FROM orders") == [(7,)]


def test_a_project_passes_its_checks_beside_the_migrations_of_a_removed_database(server):
    server.do("bfs_plan_project", projectName="demo", app="typer", database="sqlite")
    server.do("bfs_plan_part_removal", **HERE, target="database")
    install(server.folder / "demo")
    passes_its_checks(server)
