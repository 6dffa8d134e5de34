"""A throwaway catalog over a file of tools, which leaves the user's own catalog and history alone."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from wirebook.search.catalog import Catalog
from wirebook.search.files import read_tools

PATIENCE_SECONDS = 20  # between words on how far the indexing has come


def tell(line: str) -> None:
    print(f"wirebook: {line}", file=sys.stderr)


@contextmanager
def catalog_of(tools: Path, model: str | None = None, *, quiet: bool = False) -> Iterator[Catalog]:
    """The tools in this file, fully indexed."""
    servers = read_tools(tools)
    with (
        TemporaryDirectory() as folder,
        Catalog(Path(folder, "catalog.db"), model=model, report=tell) as catalog,
    ):
        for server, definitions in servers.items():
            catalog.replace(server, definitions)
        while not catalog.wait(PATIENCE_SECONDS):
            if not quiet and (index := catalog.index()):
                tell(f"embedded {index.embedded.sum():,} of {len(index.tools):,} tools")
        yield catalog
