"""From a query to its best tools: score by words, score by meaning, and add the two."""

from collections.abc import Callable
from itertools import islice

import numpy as np

from wirebook.search.documents import clean
from wirebook.search.index import Index
from wirebook.search.model import Model
from wirebook.search.tools import Hit, Tool

EXACT_NAME_BONUS = 2.0
NOTHING_FITS = 0.2


def rank(
    index: Index, model: Model | None, query: str, limit: int, allow: Callable[[Tool], bool]
) -> list[Hit]:
    query = clean(query)
    scores = index.lexical.scores(query)
    floor = 0.0
    if model is not None and index.vectors is not None and query:
        scores += np.where(index.embedded, index.vectors @ model.embed([query])[0], scores)
        floor = NOTHING_FITS if index.embedded.all() else 0.0
    scores[index.named(query)] += EXACT_NAME_BONUS
    rows = (row for row in np.argsort(-scores, kind="stable") if allow(index.tools[row]))
    hits = [Hit(index.tools[row], float(scores[row])) for row in islice(rows, limit) if scores[row] > 0]
    return hits if hits and hits[0].score > floor else []
