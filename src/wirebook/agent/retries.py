"""Let a client's retry go on from where its turn failed, so that no tool runs twice.

The same body is no proof of a retry, for two conversations can open with the same words. So a turn
is resumed only for a request that says that it is one: by repeating its `Idempotency-Key`, or by
counting its tries, as OpenAI's client libraries do. Any other request is a new turn.
"""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from wirebook.agent import chat_format
from wirebook.agent.events import Json
from wirebook.agent.memory import Recalled

RESUME_SECONDS = 120  # a client's automatic retries come well within this
RETRY_COUNT = "x-stainless-retry-count"


class UnclearRetry(Exception):
    """Several turns failed on the same request, tools had run, and this retry could be any one's."""


@dataclass
class Failures:
    expires: float = 0.0
    turns: list[Recalled | None] = field(default_factory=list)  # None for one in which no tool ran


class Retries:
    def __init__(self) -> None:
        self._awaited: dict[str, Failures] = {}  # by the name that the retry will have

    def keep(self, request: Json, headers: Mapping[str, str], turn: Recalled) -> None:
        """Even a turn that ran nothing is noted, or its retry would be taken for another's."""
        self._expire()
        if name := _name(request, headers, tries_ahead=1):
            failures = self._awaited.setdefault(name, Failures())
            failures.expires = time.monotonic() + RESUME_SECONDS
            failures.turns.append(turn if len(turn.chat.messages) > turn.start else None)

    def resume(self, request: Json, headers: Mapping[str, str]) -> Recalled | None:
        self._expire()
        name = _name(request, headers) if self._awaited else None
        if name is None or name not in self._awaited:
            return None
        turns = self._awaited[name].turns
        if len(turns) > 1 and any(turns):
            raise UnclearRetry
        if len(turns) == 1:
            del self._awaited[name]
        return turns.pop()

    def _expire(self) -> None:
        now = time.monotonic()
        self._awaited = {name: each for name, each in self._awaited.items() if each.expires > now}


def _name(request: Json, headers: Mapping[str, str], tries_ahead: int = 0) -> str | None:
    """What this try of a request is known by, or a later one. None if the client gives no sign."""
    if key := headers.get("idempotency-key"):
        return chat_format.digest([request, key])
    try:
        return chat_format.digest([request, int(headers[RETRY_COUNT]) + tries_ahead])
    except (KeyError, ValueError):
        return None
