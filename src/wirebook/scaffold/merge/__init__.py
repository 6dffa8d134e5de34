"""Three-way merges of one file: the `base` that was rendered, `yours` on disk, the `new` rendering.

What only one side changed is taken from that side. What both changed differently is a `Conflict`.
"""

import ast
import warnings
from pathlib import PurePosixPath

from wirebook.scaffold.merge.endings import in_the_style_of, plain
from wirebook.scaffold.merge.lines import merge_lines
from wirebook.scaffold.merge.outcome import Conflict, Merged
from wirebook.scaffold.merge.tables import merge_package_json, merge_pyproject

__all__ = ["Conflict", "Merged", "merge_file", "plain"]

MAX_LINES = 10_000  # at worst, comparing two texts takes time in the square of their lines
BY_STRUCTURE = {"pyproject.toml": merge_pyproject, "package.json": merge_package_json}


def merge_file(path: str, base: str, on_disk: str, new: str) -> Merged:
    """The file with the template's changes made, in the line endings that it has. Raises `Conflict`."""
    yours = plain(on_disk)
    if yours.count("\n") > MAX_LINES:
        raise Conflict(f"The template changes this file, but it has more than {MAX_LINES:,} lines.")
    if yours in (base, new):
        merged = Merged(new)
    elif merge_by_structure := BY_STRUCTURE.get(PurePosixPath(path).name):
        merged = merge_by_structure(base, yours, new)
    else:
        merged = Merged(merge_lines(base, yours, new))
        if path.endswith(".py") and not _is_python(merged.text) and _is_python(yours):
            raise Conflict("Your edit and the template's change do not make valid Python together.")
    return Merged(in_the_style_of(on_disk, merged.text), merged.notes)


def _is_python(text: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # the last two: nested too deeply
        return False
    return True
