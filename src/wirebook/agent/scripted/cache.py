"""A simulated prompt cache. Like the real ones, it matches an exact prefix of an earlier request."""

import bisect
from array import array

CACHED_PRICE = 0.1  # a cached token costs about a tenth of a fresh one
MAX_REMEMBERED = 2_000  # requests; more than any benchmark here sends between two uses of a prefix


def cost(prompt: int, cached: int) -> float:
    """What a prompt costs, in fresh tokens."""
    return prompt - cached + cached * CACHED_PRICE


class PrefixCache:
    """By default every token of a shared prefix counts, as on a local llama.cpp server.

    Hosted providers cache only long prefixes, in blocks: try `PrefixCache(minimum=1024, block=128)`.
    """

    def __init__(self, minimum: int = 0, block: int = 1) -> None:
        self.minimum = minimum
        self.block = block
        self._seen: list[array[int]] = []  # sorted, so the longest shared prefix is with a neighbour

    def read(self, tokens: list[int]) -> int:
        """How many of a request's tokens were cached. The request is remembered for the next."""
        if len(self._seen) >= MAX_REMEMBERED:
            self.clear()
        request = array("I", tokens)
        place = bisect.bisect(self._seen, request)
        neighbours = self._seen[max(place - 1, 0) : place + 1]
        shared = max((_shared_length(request, other) for other in neighbours), default=0)
        self._seen.insert(place, request)
        return shared - shared % self.block if shared >= self.minimum else 0

    def clear(self) -> None:
        """Forget everything, as a provider does after some idle minutes."""
        self._seen.clear()


def _shared_length(one: "array[int]", other: "array[int]") -> int:
    """By halving, since a request may have half a million tokens."""
    lengths = range(1, min(len(one), len(other)) + 1)
    return bisect.bisect(lengths, False, key=lambda length: one[:length] != other[:length])
