"""`${NAME}` in a configuration: from the environment first, then from `secrets.json` in the home folder."""

import json
import os
import re
import stat
import sys
from collections.abc import Mapping
from pathlib import Path

from wirebook.errors import WirebookError
from wirebook.gateway.config.jsonc import read_document
from wirebook.gateway.config.locks import locked
from wirebook.gateway.config.redaction import remember_secret
from wirebook.home import home_folder
from wirebook.hosting.replacing import OWNER_ONLY, replace_file

# ${NAME}; ${env:NAME} and ${input:name} as VS Code and Cursor write it; ${NAME:-default} as Claude Code does.
REFERENCE = re.compile(r"\$\{(?:env:|input:)?(?P<name>[A-Za-z_][\w.-]*|/)(?::-(?P<default>[^{}]*))?\}")
NOT_SECRET = frozenset({"HOME", "USER", "USERNAME", "USERPROFILE", "APPDATA", "PATH", "PWD", "TMPDIR"})


class MissingSecret(WirebookError):
    """A `${NAME}` has no value."""


def secrets_path() -> Path:
    return home_folder() / "secrets.json"


def read_secrets() -> dict[str, str]:
    path = secrets_path()
    if not path.exists():
        return {}
    if sys.platform != "win32" and path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        raise WirebookError(f"{path} is open to other users, so it is not used. Run: chmod 600 '{path}'")
    return _read(path)


def _read(path: Path) -> dict[str, str]:
    secrets = read_document(path).root.value
    if not isinstance(secrets, dict) or not all(isinstance(value, str) for value in secrets.values()):
        raise WirebookError(f'{path} must hold names and their text, such as {{"GITHUB_TOKEN": "..."}}')
    return secrets


def write_secret(name: str, value: str | None) -> None:
    """Store a secret where only this user can read it. `None` removes it."""
    path = secrets_path()
    with locked(path):
        secrets = _read(path) if path.exists() else {}
        if value is None:
            secrets.pop(name, None)
        else:
            remember_secret(value)
            secrets[name] = value
        if path.exists():
            path.chmod(OWNER_ONLY)
        replace_file(path, json.dumps(secrets, indent=2).encode() + b"\n", OWNER_ONLY)


def expand(text: str, plain: Mapping[str, str] | None = None) -> str:
    """`text` with each reference replaced. Names in `plain` come first, and their values are no secret."""

    def value_of(reference: re.Match[str]) -> str:
        name = reference["name"]
        if plain is not None and name in plain:
            return plain[name]
        value = os.environ.get(name) or read_secrets().get(name)
        if value:
            if name not in NOT_SECRET:
                remember_secret(value)
            return value
        if reference["default"] is None:
            raise MissingSecret(f"{name} is not set. Set it in the environment, or in {secrets_path()}")
        return reference["default"]

    return REFERENCE.sub(value_of, text)
