"""What is searched, and what a search returns."""

from dataclasses import dataclass
from typing import Any

Definition = dict[str, Any]  # `name`, and usually `description` and `inputSchema`; other keys ride along

# A hit further than this behind the best is seldom the wanted one. The manual has the measurement.
SHORTLIST_MARGIN = 0.2


@dataclass(frozen=True, slots=True, eq=False)
class Tool:
    server: str
    name: str
    definition: Definition

    @property
    def id(self) -> str:
        return f"{self.server}/{self.name}"


@dataclass(frozen=True, slots=True)
class Hit:
    tool: Tool
    score: float  # about 0.3 for a weak match and above 1 for a strong one


@dataclass(frozen=True, slots=True)
class Results:
    hits: list[Hit]  # best first; empty when nothing fits
    pending: list[str]  # servers with tools that could be matched only by their words

    @property
    def shortlist(self) -> list[Hit]:
        """The hits that are close to the best: one when the ranking is sure, all when it is not."""
        return [hit for hit in self.hits if hit.score >= self.hits[0].score - SHORTLIST_MARGIN]
