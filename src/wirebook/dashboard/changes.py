"""What the page's buttons do. A change is made in the user's file, around what they wrote, and reloaded."""

import re
import shlex
import sys
from pathlib import Path
from typing import cast, get_args

from wirebook.errors import WirebookError
from wirebook.gateway.approvals import Decision
from wirebook.gateway.config import (
    add_to_setting,
    load_config,
    parse_config,
    read_secrets,
    remove_from_setting,
    remove_setting,
    set_setting,
    upstreams_key,
    write_secret,
)
from wirebook.gateway.config.redaction import SECRET_NAME
from wirebook.gateway.config.secrets import REFERENCE
from wirebook.gateway.config.settings import SERVER_KEYS
from wirebook.gateway.core import Gateway
from wirebook.gateway.tools import Tool
from wirebook.gateway.types import Json

PAIR = re.compile(r"\s*([\w-]+)\s*[=:]\s*(.*?)\s*")  # NAME=value, or Name: value


async def add_server(gateway: Gateway, asked: Json) -> None:
    path, name, target = _file(gateway), _text(asked, "name"), _text(asked, "target")
    if name in load_config(path).upstreams:
        raise WirebookError(f"There is already a server named {name}. Choose another name.")
    is_remote = target.startswith(("http://", "https://"))
    entry: Json = {"url": target} if is_remote else _command(target)
    values, secrets = _set_secrets_aside(name, _pairs(str(asked.get("variables") or "")))
    if values:
        entry["headers" if is_remote else "env"] = values
    parse_config({"mcpServers": {name: entry}})  # refuse a bad entry before any secret is stored
    for secret, value in secrets.items():
        write_secret(secret, value)
    set_setting(path, (upstreams_key(path), name), entry)
    await gateway.reload(load_config(path))


async def remove_server(gateway: Gateway, asked: Json) -> None:
    path, name = _file(gateway), _server(gateway, asked)
    for group in (*((key,) for key in SERVER_KEYS), ("mcp", "servers")):
        remove_setting(path, (*group, name))
    await gateway.reload(load_config(path))


async def restart_server(gateway: Gateway, asked: Json) -> None:
    await gateway.restart(_server(gateway, asked))


async def pin(gateway: Gateway, asked: Json) -> None:
    add_to_setting(_file(gateway), ("pinnedTools",), _tool(gateway, asked).name)
    await gateway.reload(load_config(_file(gateway)))


async def unpin(gateway: Gateway, asked: Json) -> None:
    path, tool = _file(gateway), _tool(gateway, asked)
    remove_from_setting(path, ("pinnedTools",), tool.name)
    if [each.bare_name for each in gateway.catalog.all()].count(tool.bare_name) == 1:
        remove_from_setting(path, ("pinnedTools",), tool.bare_name)
    await gateway.reload(load_config(path))
    if gateway.is_pinned(tool):
        raise WirebookError(
            f"{tool.name} is pinned by an entry that covers more. Edit pinnedTools in {path}."
        )


async def decide(gateway: Gateway, asked: Json) -> None:
    decision = asked.get("decision")
    if decision not in get_args(Decision):
        raise WirebookError("The decision must be once, always or deny.")
    await gateway.approvals.decide(_text(asked, "id"), cast(Decision, decision))


async def accept_change(gateway: Gateway, asked: Json) -> None:
    await gateway.quarantine.accept(_text(asked, "id"))


def _text(asked: Json, key: str) -> str:
    value = asked.get(key)
    if not isinstance(value, str) or not value.strip():
        raise WirebookError(f"The {key} is missing.")
    return value.strip()


def _file(gateway: Gateway) -> Path:
    if gateway.config.path is None:
        raise WirebookError("This gateway was started without a configuration file, so nothing can be saved.")
    return gateway.config.path


def _server(gateway: Gateway, asked: Json) -> str:
    if (name := asked.get("name")) not in list(gateway.config.upstreams):
        raise WirebookError(f"There is no server named {name}.")
    return str(name)


def _tool(gateway: Gateway, asked: Json) -> Tool:
    name = _text(asked, "name")
    if tool := next((tool for tool in gateway.catalog.all() if tool.name == name), None):
        return tool
    raise WirebookError(f"There is no tool named {name}.")


def _command(line: str) -> Json:
    """Split as a shell would. On Windows a backslash is part of a path, not an escape."""
    try:
        command, *args = shlex.split(line.replace("\\", "\\\\") if sys.platform == "win32" else line)
    except ValueError as error:
        raise WirebookError(f"The command cannot be read: {error}.") from None
    return {"command": command, "args": args}


def _pairs(text: str) -> dict[str, str]:
    pairs = {}
    for number, line in enumerate(text.splitlines(), start=1):
        if pair := PAIR.fullmatch(line):
            pairs[pair[1]] = pair[2]
        elif line.strip():
            raise WirebookError(f"Line {number} of the variables must be like NAME=value.")
    return pairs


def _set_secrets_aside(server: str, values: dict[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """The values with a reference in place of each secret, and the secrets. A configuration gets shared."""
    kept = dict(values)
    secrets: dict[str, str] = {}
    for name, value in values.items():
        if value and SECRET_NAME.search(name) and not REFERENCE.search(value):
            secret = re.sub(r"[^A-Z0-9]", "_", f"MCP_{server}_{name}".upper())
            taken = read_secrets() | secrets
            while taken.get(secret, value) != value:  # another configuration may depend on that one
                secret += "_"
            secrets[secret], kept[name] = value, f"${{{secret}}}"
    return kept, secrets
