"""A temporary folder for each kernel, so that no lesson touches the reader's files or Wirebook home."""

import tempfile
import textwrap
from functools import cache
from pathlib import Path


@cache
def _temporary() -> tempfile.TemporaryDirectory[str]:
    """The cache keeps it alive until Python exits, which is when it removes itself."""
    return tempfile.TemporaryDirectory(prefix="wirebook-lab-", ignore_cleanup_errors=True)


def root() -> Path:
    return Path(_temporary().name).resolve()


def folder(name: str) -> Path:
    """A scratch folder. The same name gives the same folder."""
    path = root() / name
    path.mkdir(parents=True, exist_ok=True)
    return path


def home() -> Path:
    """The `WIREBOOK_HOME` of every server that the lab starts."""
    return folder("home")


def write(name: str, text: str) -> Path:
    """Write a scratch file, such as a server to hand to `lab.start`. Common indentation is removed."""
    path = root() / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).removeprefix("\n"), encoding="utf-8", newline="\n")
    return path
