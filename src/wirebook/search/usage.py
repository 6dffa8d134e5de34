"""Learning from use: a tool that served a query ranks higher for queries like it.

Unguarded, this buries every tool that has not been used yet. So only a near query counts, a tool
gains from its nearest query alone, however often it was used, and users do not share a history.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from wirebook.errors import WirebookError
from wirebook.search.queries import plain
from wirebook.search.store import Store, digest

if TYPE_CHECKING:
    from wirebook.search.model import Model, Vectors

NEAR = 0.5  # the cosine at which an earlier query starts to count
GREATEST_LIFT = 0.25  # for the very same query: enough to reorder look-alikes, and no more


class Usage:
    def __init__(self, store: Store, report: Callable[[str], None]) -> None:
        self._store: Store | None = store
        self._report = report

    def record(self, model: "Model | None", user: str, query: str, tool_id: str) -> None:
        if model is None or (store := self._store) is None:
            return
        try:
            store.write_use(digest(model.name, user), tool_id, model.embed_query(plain(query)).tobytes())
        except WirebookError as error:
            self._give_up(error)

    def lifts(self, model: "Model | None", user: str, vector: "Vectors") -> dict[str, float]:
        """What to add to the score of each tool, by id, for a query that has this vector."""
        if model is None or (store := self._store) is None:
            return {}
        try:
            nearest = store.nearest_uses(digest(model.name, user), vector.tobytes())
        except WirebookError as error:
            self._give_up(error)
            return {}
        slope = GREATEST_LIFT / (1 - NEAR)
        return {tool: slope * (cosine - NEAR) for tool, cosine in nearest.items() if cosine > NEAR}

    def _give_up(self, error: WirebookError) -> None:
        """Search works without a history, so carry on without one."""
        self._store = None
        self._report(str(error))
