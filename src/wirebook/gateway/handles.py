"""Working sets named by a handle, for requests that belong to no session.

Revision 2026-07-28 has no sessions, and one process may serve many conversations at once. What a
server must remember, it names, and the model carries the name from call to call like any other
argument. The set itself is in the store, so any replica can honour it.
"""

import secrets
from typing import Any

from wirebook.gateway.conversation import Conversation
from wirebook.gateway.state import HANDLES, owned, update
from wirebook.gateway.tools import Tool
from wirebook.gateway.working_set import WorkingSet

HANDLE_SECONDS = 24 * 60 * 60  # from its last change. After that, one refusal hands the model a new one
HANDLE_BYTES = 9  # 72 bits, in twelve characters: beyond guessing, and cheap for a model to copy


def new_handle() -> str:
    return secrets.token_urlsafe(HANDLE_BYTES)


class HandleConversation(Conversation):
    """Lives for one request."""

    async def take_up(self, handle: str | None) -> None:
        # A handle that is unknown, expired or another caller's names nothing. It is never adopted:
        # two models that both made up "default" would otherwise share a set.
        rows = await self.gateway.store.get(HANDLES, owned(self.caller, handle)) if handle else None
        if rows is not None:
            self.handle, self.working_set = handle, WorkingSet(rows)

    async def remember(self, names: list[str]) -> None:
        def with_names(rows: list[Any] | None) -> list[Any]:
            working_set = WorkingSet(rows or ())
            working_set.add(names, asked=True)
            return working_set.rows()

        self.handle = self.handle or new_handle()
        key = owned(self.caller, self.handle)
        self.working_set = WorkingSet(
            await update(self.gateway.store, HANDLES, key, with_names, HANDLE_SECONDS)
        )

    def why_unshown(self) -> str:
        lack = "you had not been shown it" if self.handle else "the handle is missing, unknown or expired"
        return f"{lack}. Check your arguments against its schema, and use batch_call with this handle."

    async def used(self, tool: Tool) -> None:
        if self.working_set.touch(tool.name):
            await self.remember([tool.name])
