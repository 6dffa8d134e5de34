"""From a query to its best tools.

1. Each tool scores its cosine with the query, plus its BM25F, plus a little if it served a like query.
2. If even the best score is low, nothing fits.
3. If it is only middling, the server that the conversation last used gets the benefit of the doubt.
4. Each step of a request that has several gets a place near the top for its own best tool.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from wirebook.search import queries
from wirebook.search.index import Index
from wirebook.search.model import Model, Vectors
from wirebook.search.tools import SHORTLIST_MARGIN, Hit, Tool

# Below this, the best tool is no better than what small talk draws from any catalog.
# It suits the default model; the manual has the measurement.
NOTHING_FITS = 0.25
FEW_TOOLS, MANY_TOOLS = 16, 320  # it was measured on the second; below the first it falls no further
PLAIN_FIT = 0.5  # a request that matches this well needs no help from its conversation
CLAUSE_FIT = 0.45  # a clause that matches less well is context, not a step
IMPLIED_FIT = 0.8  # a step that nobody asked for needs a tool that plainly does it
CLAUSE_SHARE = 0.7  # the rest is the whole request's score, which tells "send it" what "it" is
FIRST_LOOK = 64  # tools sorted at first; more only if too few of them are allowed


def floor_for(tools: int) -> float:
    """The best of N chance scores grows as the root of ln N, so a small catalog has a lower floor."""
    return NOTHING_FITS * min(1.0, math.sqrt(math.log(max(tools, FEW_TOOLS)) / math.log(MANY_TOOLS)))


@dataclass(frozen=True)
class Ranker:
    index: Index
    model: Model | None
    allow: Callable[[Tool], bool]
    favourites: Callable[[Vectors], Mapping[str, float]]  # a lift for tools, by id, given the query's vector

    def rank(self, query: str, limit: int, near: str | None = None) -> list[Hit]:
        text = queries.plain(query)
        by_words = self.index.lexical.scores(text)
        scores = by_words.copy()
        if self.model is not None and text:
            vector = self.model.embed_query(text)
            scores += self.index.cosines(vector, otherwise=by_words)
            for tool_id, lift in self.favourites(vector).items():
                scores[self.index.named(tool_id)] += lift
        if named := [row for row in self.index.named(query.strip()) if self.allow(self.index.tools[row])]:
            # Namesakes stay close together, so that none of them drops off the shortlist.
            scores[named] = scores.max() + 1 + scores[named] / 100
        elif self._something_fits(scores):
            if near is not None:
                self._stay_near(near, scores)
            self._seat_steps(text, scores)
        else:
            return []
        return [Hit(self.index.tools[row], float(scores[row])) for row in self._best(scores, limit)]

    def _stay_near(self, server: str, scores: Vectors) -> None:
        """A follow-up such as "open it" matches nothing well, and most likely means the server just used.

        The lift shrinks as the best match grows, so a request plainly about something else gets none.
        """
        scores[self.index.rows_of(server)] += max(0.0, PLAIN_FIT - float(scores.max()))

    def _something_fits(self, scores: Vectors) -> bool:
        for row in self._best(scores, 1):
            if self.model is None or not self.index.embedded[row]:
                return True  # it shares a word with the query, and there is nothing else to go by
            return bool(scores[row] >= floor_for(len(scores)))
        return False

    def _seat_steps(self, text: str, scores: Vectors) -> None:
        """Lift each step's best tool into the shortlist. Else one step's look-alikes take every place."""
        steps = [(clause, CLAUSE_SHARE, CLAUSE_FIT) for clause in queries.clauses(text)]
        steps += [(step, 1.0, IMPLIED_FIT) for step in queries.implied_steps(text)]
        seated = []
        for step, share, fit in steps:
            own = self._step_scores(step)
            seated += [row for row in self._best(share * own + (1 - share) * scores, 1) if own[row] >= fit]
        leaders = scores[self._best(scores, 2)]
        seat = max(leaders[-1], leaders[0] - SHORTLIST_MARGIN / 2)
        for place, row in enumerate(seated, start=1):
            scores[row] = max(scores[row], seat - place / 1000)

    def _step_scores(self, step: str) -> Vectors:
        by_words = self.index.lexical.scores(step)
        if self.model is None:
            return 2 * by_words  # as `Index.cosines` guesses for a tool that has no vector
        vector = self.model.embed([queries.keywords(step)])[0]
        return by_words + self.index.cosines(vector, otherwise=by_words)

    def _best(self, scores: Vectors, limit: int) -> list[int]:
        """The rows of the best allowed tools that scored at all, best first."""
        look = max(FIRST_LOOK, limit)
        while True:
            cutoff = np.partition(scores, -look)[-look] if look < len(scores) else 0
            rows = np.flatnonzero((scores >= cutoff) & (scores > 0))
            best: list[int] = []
            for row in rows[np.argsort(-scores[rows], kind="stable")].tolist():
                if len(best) < limit and self.allow(self.index.tools[row]):
                    best.append(row)
            if len(best) >= limit or cutoff <= 0:
                return best
            look *= 16
