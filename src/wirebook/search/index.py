"""The tools in memory, one row each: their terms, their vectors and their exact names."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from wirebook.search.documents import fields, passages
from wirebook.search.lexical import FieldTerms, LexicalIndex, field_terms
from wirebook.search.model import Vectors, unit
from wirebook.search.tools import Tool
from wirebook.search.vectors import VectorSource

SEPARATOR = re.compile("(?=(/|__))")  # every place to cut, since either half may hold one too
MAX_SERVER_CHARACTERS = 200  # further into a query than this, a slash is only a slash
NAME_SHARE = 0.3  # of a tool's vector; the rest comes from its whole text
ROWS_PER_COPY = 1_000  # copying all at once would hold a third matrix in memory


class Index:
    """A fixed set of one or more tools. Their vectors arrive later, through `embed`."""

    def __init__(self, tools: Sequence[Tool], earlier: "Index | None" = None) -> None:
        self.tools = tools
        self._terms: dict[Tool, FieldTerms] = {}
        self._named: defaultdict[str, list[int]] = defaultdict(list)
        self._of_server: defaultdict[str, list[int]] = defaultdict(list)
        known = earlier._terms if earlier else {}
        for row, tool in enumerate(tools):
            self._terms[tool] = known.get(tool) or field_terms(fields(tool))
            self._named[tool.name].append(row)
            self._of_server[tool.server].append(row)
        self.lexical = LexicalIndex([self._terms[tool] for tool in tools])
        self.embedded = np.zeros(len(tools), dtype=bool)
        self.vectors: Vectors | None = None
        if earlier is not None:
            self._keep_vectors(earlier)

    def named(self, name: str) -> list[int]:
        """The rows of the tools that go by this `name`, `server/name` or `server__name`."""
        rows = list(self._named.get(name, []))
        for joint in SEPARATOR.finditer(name[:MAX_SERVER_CHARACTERS]):
            server, bare = name[: joint.start()], name[joint.end(1) :]
            rows += [row for row in self._named.get(bare, []) if self.tools[row].server == server]
        return rows

    def rows_of(self, server: str) -> list[int]:
        return self._of_server.get(server, [])

    def cosines(self, vector: Vectors, otherwise: Vectors) -> Vectors:
        """How near each tool is to the vector. A tool that has none yet gets its score from `otherwise`."""
        embedded = self.embedded.copy()  # first, since another thread may be filling rows
        if self.vectors is None:
            return otherwise
        # vecdot stays on this thread. A matrix product wakes others, which is slower on a busy machine.
        return np.where(embedded, np.vecdot(self.vectors, vector), otherwise)

    def missing(self, limit: int | None = None) -> list[int]:
        """The rows that have no vector yet."""
        return list(np.flatnonzero(~self.embedded)[:limit].tolist())

    def embed(self, rows: list[int], source: VectorSource) -> None:
        texts = [text for row in rows for text in passages(fields(self.tools[row]))]
        both = source.get(texts)
        self._set_vectors(rows, unit(NAME_SHARE * both[0::2] + (1 - NAME_SHARE) * both[1::2]))

    def _set_vectors(self, rows: list[int], vectors: Vectors) -> None:
        if self.vectors is None:
            self.vectors = np.zeros((len(self.tools), vectors.shape[1]), dtype=np.float32)
        self.vectors[rows] = vectors
        self.embedded[rows] = True  # last, so that a search in another thread never trusts half a row

    def _keep_vectors(self, earlier: "Index") -> None:
        done = {earlier.tools[row]: row for row in np.flatnonzero(earlier.embedded).tolist()}
        kept = [row for row, tool in enumerate(self.tools) if tool in done]
        if earlier.vectors is None:
            return
        for start in range(0, len(kept), ROWS_PER_COPY):
            rows = kept[start : start + ROWS_PER_COPY]
            self._set_vectors(rows, earlier.vectors[[done[self.tools[row]] for row in rows]])
