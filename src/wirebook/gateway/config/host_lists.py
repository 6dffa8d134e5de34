"""What is switched off in a host stays off behind the gateway. Each host spells it in its own way."""

from pathlib import Path
from typing import Any

from wirebook.gateway.config.jsonc import Keys, read_document
from wirebook.gateway.config.reading import Reader

# In a server's entry: Cline, Roo Code, Kiro and Windsurf; Codex; Gemini CLI.
DENY_LISTS = ("disabledTools", "disabled_tools", "excludeTools")
ALLOW_LISTS = ("enabledTools", "enabled_tools", "includeTools")

# Elsewhere in the file: Gemini CLI; Claude Code.
DENIED_SERVERS = (("mcp", "excluded"), ("disabledMcpServers",), ("disabledMcpjsonServers",))
ALLOWED_SERVERS = ("mcp", "allowed")
DENIED_TOOLS = (("excludeTools",), ("tools", "exclude"))
FILE_KEYS = ("disabledMcpServers", "disabledMcpjsonServers", "excludeTools", "tools")


def with_enablement_file(file: dict[str, Any], path: Path | None) -> dict[str, Any]:
    """Gemini CLI's `/mcp disable` writes to a file of its own, beside the settings."""
    beside = path.with_name("mcp-server-enablement.json") if path else None
    states = read_document(beside).root.value if beside and beside.is_file() else None
    if not isinstance(states, dict):
        return file
    off = [
        name for name, state in states.items() if isinstance(state, dict) and not state.get("enabled", True)
    ]
    return file | {"disabledMcpServers": [*file.get("disabledMcpServers", ()), *off]}


def with_host_lists(
    reader: Reader, file: dict[str, Any], name: str, entry: dict[str, Any], keys: Keys
) -> dict[str, Any]:
    """The entry, with all that its file switches off said in our words, so that it can stand alone."""

    def words(holder: Any, path: Keys, place: Keys = ()) -> tuple[str, ...] | None:
        for key in path:
            holder = holder.get(key) if isinstance(holder, dict) else None
        return None if holder is None else reader.convert(tuple[str, ...], holder, (*place, *path))

    ours = {key: value for key, value in entry.items() if key not in DENY_LISTS + ALLOW_LISTS}

    allowed = words(file, ALLOWED_SERVERS)  # to Gemini CLI an empty one allows all
    denied = [each.strip().lower() for path in DENIED_SERVERS for each in words(file, path) or ()]
    if entry.get("enabled") is False or name.lower() in denied or (allowed and name not in allowed):
        ours["disabled"] = True

    disabled = [tool for key in DENY_LISTS for tool in words(entry, (key,), keys) or ()]
    for tool in (tool for path in DENIED_TOOLS for tool in words(file, path) or ()):
        disabled.append(tool.removeprefix(f"mcp_{name}_"))  # Gemini CLI's name for this server's tool
    if disabled:
        ours["disabledTools"] = list(dict.fromkeys(disabled))

    if isinstance(entry.get("tools"), list):  # Copilot CLI. To other hosts that key is a table of settings
        entry = entry | {"enabledTools": ours.pop("tools")}
    for key in ALLOW_LISTS:
        if (listed := words(entry, (key,), keys)) is not None:
            # Gemini CLI lets a name be followed by its arguments in brackets.
            names = [tool.partition("(")[0] for tool in listed]
            ours["enabledTools"] = [tool for tool in names if tool in ours.get("enabledTools", names)]
    return ours
