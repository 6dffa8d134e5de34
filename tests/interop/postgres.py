"""A PostgreSQL server of the tests' own, on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def program_folder():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))  # Debian keeps these off PATH
    initdb = shutil.which("initdb") or (debian and debian[-1])
    assert initdb, "PostgreSQL's initdb was not found, and the interop tests need it"
    return Path(initdb).resolve().parent


def new_database(url, name):
    """Make an empty database on the server at `url`, and return its own URL."""
    subprocess.run([program_folder() / "createdb", f"--maintenance-db={url}", name], check=True, timeout=120)
    return f"{url.rpartition('/')[0]}/{name}"


@contextmanager
def running_postgres():
    """Yields its URL. PostgreSQL refuses to run as root, so root runs it as `nobody`."""
    programs, port = program_folder(), free_port()
    user = "nobody" if os.name == "posix" and os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:  # not under pytest's folder, which `nobody` cannot enter
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            done = subprocess.run(command, cwd=folder, user=user, capture_output=True, text=True, timeout=120)
            assert done.returncode == 0, done.stdout + done.stderr

        run("initdb", "--username=tests", "--auth=trust", "--no-sync", "--encoding=UTF8", "--locale=C")
        settings = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off"
        run("pg_ctl", "start", "--wait", "--log=log", "-o", settings)
        try:
            yield f"postgresql://tests@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")
