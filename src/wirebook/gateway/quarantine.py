"""Noticing that a tool is no longer the one that it was.

A server can earn trust with a harmless tool and later rewrite its description, which the model
reads as instructions. So each definition is recorded when it is first seen, and any other is held
until a person accepts the difference. A record is kept even when its tool goes away: leaving and
coming back must not be a way to be new. Nor must a store that restarts empty, so a running gateway
writes back what it last knew to be trusted.
"""

import difflib
import json
import logging
import secrets
from collections.abc import Collection
from dataclasses import dataclass

from wirebook.errors import WirebookError
from wirebook.gateway.display import readable
from wirebook.gateway.state import CHANGED, TRUSTED, update
from wirebook.gateway.tools import Tool, canonical
from wirebook.gateway.types import Json
from wirebook.hosting.store import Store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Change:
    id: str  # random, and new for each definition, so that a person accepts the very diff they read
    name: str
    server: str
    bare_name: str
    before: Json
    after: Json

    @property
    def diff(self) -> str:
        old, new = (readable(json.loads(r["definition"])).splitlines() for r in (self.before, self.after))
        return "\n".join(difflib.unified_diff(old, new, "trusted", "now", lineterm=""))


class Quarantine:
    def __init__(self, store: Store) -> None:
        self._store = store
        # By name. A trusted tool stands for its own record, which spares a second copy of each definition.
        self._last_trusted: dict[str, Tool | Json] = {}

    async def review(self, server: str, tools: Collection[Tool]) -> None:
        """Trust the tools that are new, and set `quarantined` on those that differ from their record."""

        def with_newcomers(records: Json | None) -> Json:
            records = records or {}
            new = {
                tool.bare_name: self._first_record(tool) for tool in tools if tool.bare_name not in records
            }
            return records | new if new else records

        trusted = await update(self._store, TRUSTED, server, with_newcomers)
        changed = {t.name: t for t in tools if trusted[t.bare_name]["sha256"] != t.digest}
        reported = {change.name: change for change in await self.changes() if change.server == server}
        for name in reported.keys() - changed.keys():
            await self._store.delete(CHANGED, name)
        for name, tool in changed.items():
            if name not in reported or reported[name].after["sha256"] != tool.digest:
                await self._report(tool, trusted[tool.bare_name])
        for tool in tools:
            tool.quarantined = tool.name in changed
            self._last_trusted[tool.name] = trusted[tool.bare_name] if tool.quarantined else tool

    def _first_record(self, tool: Tool) -> Json:
        known = self._last_trusted.get(tool.name, tool)
        return _record(known) if isinstance(known, Tool) else known

    async def holds(self, tool: Tool) -> bool:
        """Whether this definition awaits a decision. The store knows, wherever the decision is made."""
        change = await self._store.get(CHANGED, tool.name)
        return change is not None and change["after"]["sha256"] == tool.digest

    async def changes(self) -> list[Change]:
        return [Change(**change) for change in (await self._store.items(CHANGED)).values()]

    async def accept(self, id: str) -> Change:
        change = next((change for change in await self.changes() if change.id == id), None)
        if change is None:
            raise WirebookError(f"No change has the id {id!r}. `wirebook approve` lists those that wait.")
        accepted = {change.bare_name: change.after}
        await update(self._store, TRUSTED, change.server, lambda records: (records or {}) | accepted)
        await self._store.delete(CHANGED, change.name)
        return change

    async def _report(self, tool: Tool, trusted: Json) -> None:
        change = Change(secrets.token_hex(4), tool.name, tool.server, tool.bare_name, trusted, _record(tool))
        await self._store.put(CHANGED, tool.name, vars(change))
        log.warning("%s has changed, and is hidden until you review it with `wirebook approve`.", tool.name)


def _record(tool: Tool) -> Json:
    # The definition is kept for the diff. As text, because reading a record then builds no tree.
    return {"sha256": tool.digest, "definition": canonical(tool.definition)}
