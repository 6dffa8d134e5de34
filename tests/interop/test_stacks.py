"""Generated projects, for real: installed, checked by `bfs_check_project`, then started and used.

By default a few stacks that between them use every option. WIREBOOK_STACKS=all runs every core stack.

Each project is made at the same path, and one environment is synced to hold exactly its dependencies.
So bytecode and mypy's cache carry over from stack to stack, and an undeclared dependency still fails.
"""

import contextlib
import json
import os
import secrets
import shutil
import subprocess
import sys
import time
import zipfile

import httpx2
import pytest
import yaml

from tests.interop.node import NODE_MODULES, program
from tests.interop.postgres import free_port, new_database, running_postgres
from tests.scaffold.projects import Scaffold
from wirebook.scaffold.catalog import all_parts, options
from wirebook.scaffold.render import render
from wirebook.scaffold.stack import Stack, core_stacks
from wirebook.wire.children import Child
from wirebook.wire.client import Client
from wirebook.wire.stdio import StdioLink

pytestmark = [pytest.mark.interop, pytest.mark.timeout(1800), pytest.mark.xdist_group("stacks")]

NAME = "a-name-of-the-greatest-permitted-length0"  # so that no line which holds it is too long
ADDONS = tuple(options("addons"))
SUBSET = [
    Stack(app="fastapi", database="postgres", auth="jwt", frontend="vite-react", addons=ADDONS),
    Stack(app="flask", database="sqlite", auth="api-key", frontend="jinja"),
    Stack(app="mcp-server"),
    Stack(app="typer"),
]
STACKS = core_stacks() if os.environ.get("WIREBOOK_STACKS") == "all" else SUBSET
COMMAND_SECONDS = 900  # a first install fetches every package
START_SECONDS = 120


def label(stack):
    return "-".join(option for category, option in stack.choices() if category != "addons")


def run(*command, cwd=None, env=None):
    environment = {**os.environ, **(env or {})}
    done = subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=COMMAND_SECONDS
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    """A scaffold server, with the environment that its checks need."""
    folder = tmp_path_factory.mktemp("stacks")
    with running_postgres() as url:
        env = {
            "TEST_DATABASE_URL": url,
            "MYPY_CACHE_DIR": str(folder / "mypy"),
            "PYTHONPYCACHEPREFIX": str(folder / "bytecode"),
            "PYTHONDONTWRITEBYTECODE": "",
            "UV_PROJECT_ENVIRONMENT": str(folder / "venv"),
        }
        with Scaffold(folder, folder / "home", env=env, timeout=COMMAND_SECONDS) as server:
            server.env = env
            yield server


def install(bench, root):
    run(
        sys.executable,
        "-m",
        "uv",
        "sync",
        "--extra=dev",
        f"--python={sys.executable}",
        cwd=root,
        env=bench.env,
    )
    (root / ".venv").symlink_to(bench.folder / "venv")
    if (root / "frontend").exists():
        shared = bench.folder / "npm"  # every stack has the same package.json
        if not (shared / "node_modules").exists():
            shared.mkdir(exist_ok=True)
            shutil.copy(root / "frontend/package.json", shared)
            run(program("npm"), "install", cwd=shared)
        (root / "frontend/node_modules").symlink_to(shared / "node_modules")


def test_the_subset_uses_every_option():
    assert {choice for stack in SUBSET for choice in stack.choices()} == {
        (part.category, part.option) for part in all_parts()
    }


@pytest.mark.parametrize("stack", STACKS, ids=label)
def test_a_stack_installs_passes_its_checks_and_runs(bench, stack):
    root = bench.folder / NAME
    shutil.rmtree(root, ignore_errors=True)
    bench.do("bfs_plan_project", projectName=NAME, **stack.model_dump())
    install(bench, root)

    report = bench.call("bfs_check_project", projectDir=NAME, timeoutSeconds=COMMAND_SECONDS)
    failures = [f"{one['name']}:\n{one['output']}" for one in report["targets"] if one["status"] != "passed"]
    assert report["ok"], "\n\n".join(failures)
    assert report["python"].startswith(str(root))

    secret = secrets.token_urlsafe(32)
    env = {
        **bench.env,
        "API_KEY": secret,
        "JWT_SECRET": secret,
        "PORT": str(free_port()),
        "HOST": "127.0.0.1",
    }
    env["DATABASE_URL"] = "sqlite:///notes.db"
    if stack.database == "postgres":
        env["DATABASE_URL"] = new_database(env["TEST_DATABASE_URL"], label(stack))
    use = {"typer": use_command_line, "mcp-server": use_mcp_server}.get(stack.app, use_web_app)
    text = f"a note in {label(stack)}"
    assert text in use([str(root / ".venv/bin" / NAME)], root, env, stack, text)


def use_command_line(command, root, env, stack, text):
    run(*command, "add", text, cwd=root, env=env)
    return run(*command, "list", cwd=root, env=env)


def use_mcp_server(command, root, env, stack, text):
    run(sys.executable, "-m", "wirebook", "audit", "--strict", "--", *command, cwd=root, env=env)
    with Client(StdioLink(Child(command, cwd=root, env=env)), timeout=START_SECONDS) as client:
        client.request("tools/call", {"name": "add_note", "arguments": {"text": text}})
        return client.request("tools/call", {"name": "list_notes"}).text


@contextlib.contextmanager
def web_app(command, root, env):
    child = Child(command, cwd=root, env=env)
    try:
        with httpx2.Client(base_url=f"http://127.0.0.1:{env['PORT']}", trust_env=False, timeout=60) as http:
            deadline = time.monotonic() + START_SECONDS
            while True:
                with contextlib.suppress(httpx2.ConnectError):
                    http.get("/health").raise_for_status()
                    break
                assert child.process.poll() is None and time.monotonic() < deadline, child.stderr
                time.sleep(0.1)
            yield http
    finally:
        child.kill()


def use_web_app(command, root, env, stack, text):
    with web_app(command, root, env) as http:
        assert http.get("/api/notes").status_code == (200 if stack.auth == "none" else 401)
        token = env["API_KEY"]
        if stack.auth == "jwt":
            account = {"username": label(stack), "password": secrets.token_urlsafe()}
            http.post("/api/users", json=account).raise_for_status()
            token = http.post("/api/tokens", json=account).json()["token"]
        if stack.frontend != "none":
            assert f"<title>{NAME}</title>" in http.get("/").text
        for asset in root.glob("src/*/built/assets/*"):
            assert http.get(f"/assets/{asset.name}").content == asset.read_bytes()
        http.headers["Authorization"] = f"Bearer {token}"
        http.post("/api/notes", json={"text": text}).raise_for_status()
        return http.get("/api/notes").text


def written(folder, stack):
    for path, text in render("notes", "", stack.changed({"addons": ADDONS})).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8")
    return folder


@pytest.mark.parametrize("stack", SUBSET, ids=label)
def test_the_dockerfile_the_workflow_and_the_units_pass_their_linters(tmp_path, stack):
    root = written(tmp_path, stack)
    linter = NODE_MODULES / "dockerfile-utils/bin/dockerfile-utils"
    assert json.loads(run(program("node"), linter, "lint", "--json", "Dockerfile", cwd=root)) == []
    run(program("actionlint"), ".github/workflows/ci.yml", cwd=root)
    assert yaml.safe_load((root / ".pre-commit-config.yaml").read_text())["repos"][0]["hooks"]

    # systemd-analyze also wants the program to exist, so the unit is pointed at one that does.
    service = root / "deploy/notes.service"
    service.write_text(service.read_text().replace("/opt/notes/.venv/bin/notes", sys.executable))
    assert "notes." not in run(program("systemd-analyze"), "verify", *root.glob("deploy/*"))


@pytest.mark.parametrize("stack", SUBSET, ids=label)
def test_the_dockerfile_copies_enough_to_build_the_wheel(tmp_path, stack):
    """No image is built here. This replays the build stage's COPY lines, and builds from those alone."""
    root, stage = written(tmp_path / "project", stack), tmp_path / "stage"
    stage.mkdir()
    lines = (root / "Dockerfile").read_text().splitlines()
    for line in lines:
        if line.startswith("COPY ") and "--from" not in line and "frontend" not in line:
            for source in line.split()[1:-1]:
                (shutil.copytree if source.endswith("/") else shutil.copy)(root / source, stage / source)
    run(sys.executable, "-m", "uv", "build", "--wheel", f"--python={sys.executable}", cwd=stage)
    with zipfile.ZipFile(next(stage.glob("dist/*.whl"))) as wheel:
        sources = {file.relative_to(root / "src").as_posix() for file in root.glob("src/**/*.*")}
        assert sources <= set(wheel.namelist())
