"""What people have allowed, and the calls that wait for them to decide.

An approval names the caller, the tool's definition and the exact arguments, and using it removes
it. "Always" names the caller and the definition, so a tool that changes has to ask again.
"""

import secrets
from dataclasses import dataclass
from typing import Literal

from wirebook.errors import WirebookError
from wirebook.gateway.display import readable, visible
from wirebook.gateway.events import Events
from wirebook.gateway.state import ALLOWED, ALWAYS, WAITING, owned, update
from wirebook.gateway.tools import Tool, digest_of
from wirebook.gateway.types import Caller, Json
from wirebook.hosting.store import Store

DECISION_SECONDS = 15 * 60  # to decide, and again to retry. A stale yes should not lie in wait
VALUE_SHOWN = 1000  # characters of each argument in a prompt: a dialog has to fit on the screen
ARGUMENTS_SHOWN = 20

Decision = Literal["once", "always", "deny"]


@dataclass(frozen=True)
class Waiting:
    id: str
    caller: str
    tool: str
    digest: str
    arguments: Json
    may_remember: bool


class Approvals:
    def __init__(self, store: Store, events: Events | None = None) -> None:
        self._store = store
        self._events = events or Events()

    async def is_remembered(self, caller: Caller, tool: Tool) -> bool:
        record = await self._store.get(ALWAYS, owned(caller, tool.name))
        return record is not None and record["digest"] == tool.digest

    async def remember(self, caller: Caller, name: str, digest: str) -> None:
        record = {"caller": caller.id, "tool": name, "digest": digest}
        await self._store.put(ALWAYS, owned(caller, name), record)

    async def remembered(self) -> list[Json]:
        return list((await self._store.items(ALWAYS)).values())

    async def forget(self, name: str) -> None:
        """Take back every "always" for a tool."""
        records = [record for record in await self.remembered() if record["tool"] == name]
        if not records:
            raise WirebookError(
                f"{name!r} is not always allowed. `wirebook approve` lists the tools that are."
            )
        for record in records:
            await self._store.delete(ALWAYS, owned(Caller(record["caller"]), name))

    async def spend(self, caller: Caller, tool: Tool, arguments: Json) -> bool:
        """Use up the approval for this very call, if there is one."""
        key = _call_key(caller.id, tool.name, tool.digest, arguments)
        return await self._store.take(ALLOWED, key) is not None

    async def leave_waiting(self, caller: Caller, tool: Tool, arguments: Json, may_remember: bool) -> str:
        """Note a refused call for a person to decide. A repeat of the call keeps its id."""
        call = Waiting(secrets.token_hex(4), caller.id, tool.name, tool.digest, arguments, may_remember)
        key = _call_key(caller.id, tool.name, tool.digest, arguments)
        noted = await update(self._store, WAITING, key, lambda old: old or vars(call), DECISION_SECONDS)
        self._events.emit("approval", id=noted["id"], tool=tool.name)
        return str(noted["id"])

    async def waiting(self) -> list[Waiting]:
        return [Waiting(**call) for call in (await self._store.items(WAITING)).values()]

    async def decide(self, id: str, decision: Decision) -> Waiting:
        gone = WirebookError(
            f"No call with the id {id!r} is waiting. `wirebook approve` lists those that are."
        )
        call = next((call for call in await self.waiting() if call.id == id), None)
        if call is None:
            raise gone
        if decision == "always" and not call.may_remember:
            raise WirebookError(f"{call.tool} is destructive, so it asks every time. Approve it just once.")
        key = _call_key(call.caller, call.tool, call.digest, call.arguments)
        if await self._store.take(WAITING, key) is None:  # someone else has just decided
            raise gone
        if decision == "once":
            await self._store.put(ALLOWED, key, True, DECISION_SECONDS)
        elif decision == "always":
            await self.remember(Caller(call.caller), call.tool, call.digest)
        return call


def _call_key(caller_id: str, name: str, digest: str, arguments: Json) -> str:
    return digest_of([caller_id, name, digest, arguments])


def approval_message(name: str, arguments: Json) -> str:
    """Each argument is cut on its own, so that a long one cannot push another out of sight."""
    lines = [f"Allow {name} to run{' with these arguments' if arguments else ''}?"]
    for key, value in list(arguments.items())[:ARGUMENTS_SHOWN]:
        line = f"{visible(repr(key)[1:-1])}: {readable(value)}"
        hidden = len(line) - VALUE_SHOWN
        lines.append(f"{line[:VALUE_SHOWN]}… ({hidden:,} more characters)" if hidden > 0 else line)
    if len(arguments) > ARGUMENTS_SHOWN:
        lines.append(f"… and {len(arguments) - ARGUMENTS_SHOWN:,} more arguments")
    return "\n".join(lines)


def approval_form(name: str, arguments: Json, may_remember: bool) -> Json:
    """The params of the `elicitation/create` that asks. To accept it is to approve."""
    always = {"type": "boolean", "title": f"Always allow {name}", "default": False}
    schema = {"type": "object", "properties": {"always": always} if may_remember else {}}
    return {"mode": "form", "message": approval_message(name, arguments), "requestedSchema": schema}
