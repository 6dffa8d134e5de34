"""Vectors for tools, each computed once: look in the catalog, then the shared cache, then ask the model."""

from collections.abc import Callable, Sequence

import numpy as np

from wirebook.errors import WirebookError
from wirebook.search.model import Model, Vectors
from wirebook.search.store import Store, digest


class Unwanted(Exception):
    """Whoever asked for the vectors has gone."""


class VectorSource:
    def __init__(
        self, model: Model, stores: Sequence[Store], report: Callable[[str], None], wanted: Callable[[], bool]
    ) -> None:
        self._wanted = wanted
        self.model = model
        self._stores = list(stores)
        self._report = report

    def get(self, texts: Sequence[str]) -> Vectors:
        """One row for each text."""
        keys = [digest(self.model.name, text) for text in texts]
        found = self._find(dict(zip(keys, texts, strict=True)), self._stores)
        joined = b"".join(found[key] for key in keys)
        return np.frombuffer(joined, dtype="<f4").reshape(len(texts), self.model.dimensions)

    def _find(self, texts: dict[bytes, str], stores: list[Store]) -> dict[bytes, bytes]:
        """What the first store lacks comes from the next, or at last the model, and is written back."""
        if not texts:
            return {}
        if not stores:
            return {key: self._compute(text) for key, text in texts.items()}
        store, *further = stores
        try:
            found = store.read_vectors(texts, size=4 * self.model.dimensions)
            fresh = self._find({key: text for key, text in texts.items() if key not in found}, further)
            store.write_vectors(fresh)
        except WirebookError as error:  # a full disk costs the next start some time, and nothing else
            self._report(str(error))
            self._stores = [other for other in self._stores if other is not store]
            return self._find(texts, further)
        return found | fresh

    def _compute(self, text: str) -> bytes:
        if not self._wanted():
            raise Unwanted
        return self.model.embed([text]).astype("<f4").tobytes()
