"""What the configuration says of a tool: is it disabled or pinned, who may use it, is a person asked?"""

import fnmatch
import re
from collections.abc import Iterable
from enum import Enum, auto

from wirebook.gateway.config import Config
from wirebook.gateway.names import SEPARATOR
from wirebook.gateway.tools import Tool
from wirebook.gateway.types import Caller


class Asking(Enum):
    NEVER = auto()
    UNTIL_ALWAYS = auto()  # until the person says "always" for this tool
    EVERY_TIME = auto()


class Patterns:
    """A setting's list of tools: full names, bare names and globs."""

    def __init__(self, patterns: Iterable[str]) -> None:
        patterns = list(patterns)
        self._any = _compile(patterns)
        # An upstream chooses its own bare names. Calling a tool `files__read` must not win it
        # what was granted to `files__*`, so a pattern that names a server never meets a bare name.
        self._bare = _compile([pattern for pattern in patterns if SEPARATOR not in pattern])

    def cover(self, tool: Tool) -> bool:
        as_typed = tool.server + SEPARATOR + tool.bare_name
        return bool(
            self._any.match(tool.name) or self._any.match(as_typed) or self._bare.match(tool.bare_name)
        )

    def cover_bare_name(self, tool: Tool) -> bool:
        return bool(self._any.match(tool.bare_name))

    def cover_server(self, server: str) -> bool:
        return bool(self._any.match(f"{server}{SEPARATOR}*"))


def _compile(patterns: list[str]) -> re.Pattern[str]:
    matches_nothing = "(?!)"
    return re.compile("|".join(map(fnmatch.translate, patterns)) or matches_nothing)


class Rules:
    def __init__(self, config: Config) -> None:
        self.pinned = Patterns(config.pinned_tools)
        self._disabled = Patterns(config.disabled_tools) if config.disabled_tools else None
        self._of_server = {
            name: (
                Patterns(spec.disabled_tools),
                None if spec.enabled_tools is None else Patterns(spec.enabled_tools),
            )
            for name, spec in config.upstreams.items()
            if spec.disabled_tools or spec.enabled_tools is not None
        }
        self._destructive = Patterns(config.destructive_tools)
        self._approved = Patterns(config.auto_approve)
        self._scopes = {scope: Patterns(patterns) for scope, patterns in config.scopes.items()}

    def disables(self, tool: Tool) -> bool:
        disabled, enabled = self._of_server.get(tool.server, (None, None))
        if enabled is not None and not (enabled.cover_bare_name(tool) or enabled.cover(tool)):
            return True
        return any(
            each.cover(tool) or each.cover_bare_name(tool) for each in (self._disabled, disabled) if each
        )

    def asking(self, tool: Tool) -> Asking:
        if self._destructive.cover(tool) or self._destructive.cover_bare_name(tool):
            return Asking.EVERY_TIME
        if self._approved.cover(tool):
            return Asking.NEVER
        if tool.hints.get("destructiveHint"):
            return Asking.EVERY_TIME
        # To read a URL is to send it, with whatever the model has been talked into putting there.
        is_harmless = tool.hints.get("readOnlyHint") and not tool.hints.get("openWorldHint")
        return Asking.NEVER if is_harmless else Asking.UNTIL_ALWAYS

    def permits(self, caller: Caller, tool: Tool) -> bool:
        """Once any scope is configured, a token opens only the tools that its scopes name."""
        if caller.scopes is None or not self._scopes:
            return True
        return not caller.scopes.isdisjoint(self.scopes_for(tool))

    def permits_server(self, caller: Caller, server: str) -> bool:
        """Resources and prompts go with a scope that names all of a server's tools."""
        if caller.scopes is None or not self._scopes:
            return True
        return any(self._scopes[scope].cover_server(server) for scope in caller.scopes & self._scopes.keys())

    def scopes_for(self, tool: Tool) -> list[str]:
        return [scope for scope, patterns in self._scopes.items() if patterns.cover(tool)]
