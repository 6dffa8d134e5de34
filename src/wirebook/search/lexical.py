"""Search by words: BM25F, which is BM25 over documents that have several fields."""

import math
import sys
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, count

import numpy as np

from wirebook.search.documents import Fields
from wirebook.search.model import Vectors
from wirebook.search.words import terms

FIELD_WEIGHTS = {"server": 2.0, "name": 2.0, "description": 1.0, "parameters": 1.0}
SATURATION = 1.2  # BM25's k1: how soon repeating a word stops helping
LENGTH_PENALTY = 0.75  # BM25's b: how far a long field is marked down

FieldTerms = tuple[tuple[str, ...], ...]  # in the order of Fields


def field_terms(text: Fields) -> FieldTerms:
    return tuple(tuple(map(sys.intern, terms(field))) for field in text)


class LexicalIndex:
    """For each term, the tools that have it and what it earns each. A query only adds those up."""

    def __init__(self, documents: Sequence[FieldTerms]) -> None:
        self._size = size = len(documents)
        numbering: defaultdict[str, int] = defaultdict(count().__next__)
        occurrences, worths = [], []
        for field, column in zip(Fields._fields, zip(*documents, strict=True), strict=True):
            lengths = np.array([len(words) for words in column])
            dilution = 1 - LENGTH_PENALTY + LENGTH_PENALTY * lengths / max(lengths.mean(), 1)
            term = np.fromiter(map(numbering.__getitem__, chain.from_iterable(column)), dtype=np.int64)
            # One number for each (term, tool), so that a single sort groups them by term.
            occurrences.append(term * size + np.repeat(np.arange(size), lengths))
            worths.append(np.repeat(FIELD_WEIGHTS[field] / dilution, lengths))

        distinct, place = np.unique(np.concatenate(occurrences), return_inverse=True)
        frequency = np.bincount(place, weights=np.concatenate(worths))
        term, self._rows = np.divmod(distinct, size)
        holders = np.bincount(term)
        rarity = np.log(1 + (size - holders + 0.5) / (holders + 0.5))
        gains = rarity[term] * frequency * (SATURATION + 1) / (frequency + SATURATION)

        # Rarity grows as ln(size). Dividing by that keeps a score in scale with a cosine at any size.
        self._gains = (gains / (10 * math.log(size + 2))).astype(np.float32)
        self._starts = np.concatenate([[0], np.cumsum(holders)])
        self._numbers = dict(numbering)

    def scores(self, query: str) -> Vectors:
        """A score for every tool: 0 if it has none of the query's words."""
        scores = np.zeros(self._size, dtype=np.float32)
        for term in dict.fromkeys(terms(query)):
            if (number := self._numbers.get(term)) is not None:
                span = slice(self._starts[number], self._starts[number + 1])
                scores[self._rows[span]] += self._gains[span]
        return scores
