"""Where the gateway's shared state lives: in the store, which outlasts a process and serves every replica.

The format's version is part of each space's name, so a later format can never misread this one.
"""

from collections.abc import Callable
from typing import Any

from wirebook.gateway.config import Config, expand
from wirebook.gateway.tools import canonical
from wirebook.gateway.types import Caller
from wirebook.hosting.store import Store, open_store, shared_store

HANDLES = "gateway.v1.handles"
PAUSED = "gateway.v1.paused"
PAGES = "gateway.v1.pages"
TRUSTED = "gateway.v1.trusted"
CHANGED = "gateway.v1.changed"
WAITING = "gateway.v1.waiting"
ALLOWED = "gateway.v1.allowed"
ALWAYS = "gateway.v1.always"


def store_for(config: Config) -> Store:
    return open_store(expand(config.state_store)) if config.state_store else shared_store()


def owned(caller: Caller, *parts: str | int) -> str:
    """A key that begins with its owner. Another caller's request cannot even spell it."""
    return canonical([caller.id, *parts])


async def update(
    store: Store, space: str, key: str, change: Callable[[Any], Any], ttl: float | None = None
) -> Any:
    """Replace a value with `change(value)`, starting over if another writer got there first."""
    while True:
        before = await store.get(space, key)
        after = change(before)
        if after is before or await store.swap(space, key, before, after, ttl):
            return after
