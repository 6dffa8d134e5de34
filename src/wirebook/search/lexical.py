"""Search by words: BM25F, which is BM25 over documents that have several fields."""

import math
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain, count

import numpy as np

from wirebook.search.documents import Fields
from wirebook.search.model import Vectors
from wirebook.search.words import terms

FIELD_WEIGHTS = (2.0, 2.0, 1.0, 0.5)  # in the order of Fields
SATURATION = 1.2  # BM25's k1: how soon repeating a word stops helping
LENGTH_PENALTY = 0.75  # BM25's b: how far a long field is marked down

FieldTerms = tuple[tuple[str, ...], ...]


def field_terms(text: Fields) -> FieldTerms:
    return tuple(tuple(map(sys.intern, terms(field))) for field in text)


class LexicalIndex:
    """For each term, the tools that have it and what it earns each. A query only adds those up."""

    def __init__(self, documents: Sequence[FieldTerms]) -> None:
        self.size = size = len(documents)
        numbering: defaultdict[str, int] = defaultdict(count().__next__)
        pairs, weights = [], []
        for field, weight in enumerate(FIELD_WEIGHTS):
            column = [document[field] for document in documents]
            lengths = np.array([len(words) for words in column], dtype=np.int64)
            average = max(lengths.sum() / max(size, 1), 1)
            worth = weight / (1 - LENGTH_PENALTY + LENGTH_PENALTY * lengths / average)
            term = np.fromiter(map(numbering.__getitem__, chain.from_iterable(column)), dtype=np.int64)
            # One number for each (term, tool), so that a single sort groups them by term.
            pairs.append(term * size + np.repeat(np.arange(size), lengths))
            weights.append(np.repeat(worth, lengths))
        distinct, place = np.unique(np.concatenate(pairs), return_inverse=True)
        frequency = np.bincount(place, weights=np.concatenate(weights))
        term, self._rows = np.divmod(distinct, max(size, 1))
        holders = np.bincount(term)
        rarity = np.log(1 + (size - holders + 0.5) / (holders + 0.5))
        self._gains = rarity[term] * frequency * (SATURATION + 1) / (frequency + SATURATION)
        self._starts = np.concatenate([[0], np.cumsum(holders)])
        self._numbers = dict(numbering)

    def scores(self, query: str) -> Vectors:
        """A score for every tool, scaled to be added to a cosine. Rarity grows as ln(size)."""
        scores = np.zeros(self.size, dtype=np.float32)
        for term in Counter(terms(query)):
            if (number := self._numbers.get(term)) is not None:
                span = slice(self._starts[number], self._starts[number + 1])
                scores[self._rows[span]] += self._gains[span]
        return scores / (10 * math.log(self.size + 2))
