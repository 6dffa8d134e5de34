"""Noticing that a tool is no longer the one that it was.

A server can earn trust with a harmless tool and later rewrite its description, which the model
reads as instructions. So each definition is recorded when it is first seen, and any other is held
until a person accepts the difference. A record is kept even when its tool goes away: leaving and
coming back must not be a way to be new. Nor must a store that restarts empty, so a running gateway
writes back what it last knew to be trusted.

Two configurations in one home may each have a server called `db`. Accepting the second one's tool
must not take the trust from the first, so a record remembers what other configurations relied on.
"""

import difflib
import json
import logging
import secrets
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from wirebook.errors import WirebookError
from wirebook.gateway.display import readable
from wirebook.gateway.state import CHANGED, TRUSTED, update
from wirebook.gateway.tools import Tool, canonical, digest_of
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
    def __init__(self, store: Store, configuration: Path | None = None) -> None:
        self._store = store
        self._origin = digest_of(str(configuration))[:8]  # short, since every record carries it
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
        changed = {tool.name: tool for tool in tools if not self._trusts(trusted[tool.bare_name], tool)}
        await self._report(server, changed.values(), trusted)
        for tool in tools:
            tool.quarantined = tool.name in changed
            self._last_trusted[tool.name] = trusted[tool.bare_name] if tool.quarantined else tool

    def _trusts(self, record: Json, tool: Tool) -> bool:
        return tool.digest in (record["sha256"], self._our_own(record)["sha256"])

    def _our_own(self, record: Json) -> Json:
        own: Json = record.get("others", {}).get(self._origin, record)
        return own

    def _first_record(self, tool: Tool) -> Json:
        known = self._last_trusted.get(tool.name, tool)
        return self._record(known) if isinstance(known, Tool) else known

    async def holds(self, tool: Tool) -> bool:
        """Whether this definition awaits a decision. The store knows, wherever the decision is made."""
        return await self._store.get(CHANGED, _key(tool.name, tool.digest)) is not None

    async def changes(self) -> list[Change]:
        return [Change(**change) for change in (await self._store.items(CHANGED)).values()]

    async def accept(self, id: str) -> Change:
        change = next((change for change in await self.changes() if change.id == id), None)
        if change is None:
            raise WirebookError(f"No change has the id {id!r}. `wirebook approve` lists those that wait.")

        def with_change(records: Json | None) -> Json:
            old = dict((records or {}).get(change.bare_name, change.before))
            others = old.pop("others", {}) | {old["origin"]: old}
            others.pop(change.after["origin"], None)
            return (records or {}) | {change.bare_name: change.after | {"others": others}}

        await update(self._store, TRUSTED, change.server, with_change)
        await self._store.delete(CHANGED, _key(change.name, change.after["sha256"]))
        return change

    async def _report(self, server: str, changed: Collection[Tool], trusted: Json) -> None:
        """Make these the changes that wait for a person. Another configuration's are left alone."""
        current = {_key(tool.name, tool.digest): tool for tool in changed}
        reported = await self._store.items(CHANGED)
        for key, old in reported.items():
            if key not in current and (old["server"], old["after"]["origin"]) == (server, self._origin):
                await self._store.delete(CHANGED, key)
        for key, tool in current.items():
            before, after = self._our_own(trusted[tool.bare_name]), self._record(tool)
            change = Change(secrets.token_hex(4), tool.name, server, tool.bare_name, before, after)
            if key not in reported and await self._store.add(CHANGED, key, vars(change)):
                log.warning(
                    "%s has changed, and is hidden until you review it with `wirebook approve`.", tool.name
                )

    def _record(self, tool: Tool) -> Json:
        # The definition is kept for the diff. As text, because reading a record then builds no tree.
        return {"sha256": tool.digest, "definition": canonical(tool.definition), "origin": self._origin}


def _key(name: str, digest: str) -> str:
    return f"{name} {digest}"
