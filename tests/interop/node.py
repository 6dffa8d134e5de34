"""Finding the npm packages that `npm ci` has installed beside this file."""

import json
import shutil
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
NODE_MODULES = HERE / "node_modules"


def program(name):
    """The path of a program on PATH. A missing one fails the test: a skip would hide it."""
    path = shutil.which(name)
    assert path, f"{name} is not on PATH, and the interop tests need it"
    return path


def npm_command(package, *arguments):
    """The command that runs a @modelcontextprotocol package, such as "server-everything"."""
    folder = NODE_MODULES / "@modelcontextprotocol" / package
    assert folder.is_dir(), f"{package} is not installed. Run `npm ci` in {HERE}"
    scripts = json.loads((folder / "package.json").read_text(encoding="utf-8"))["bin"]
    script = scripts if isinstance(scripts, str) else next(iter(scripts.values()))
    return [program("node"), str(folder / script), *map(str, arguments)]


def run_script(name, *arguments, timeout=120):
    """Run one of our scripts in this folder, and return the JSON that it prints."""
    command = [program("node"), str(HERE / name), *map(str, arguments)]
    finished = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=timeout)
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)
