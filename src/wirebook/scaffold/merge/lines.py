"""The line merge. Each side's changes are edits to ranges of the base; edits that meet must agree."""

import difflib
from dataclasses import dataclass

from wirebook.scaffold.merge.endings import lines_of
from wirebook.scaffold.merge.outcome import Conflict, side_by_side

# Matching blank lines too gives the best edits, in time that grows with the square of their number.
MAX_LINES_MATCHED_EXACTLY = 2000


@dataclass(frozen=True, order=True)
class Edit:
    """Lines `start` to `end` of the base become `lines`. An insertion has `start == end`."""

    start: int
    end: int
    lines: list[str]
    yours: bool


def merge_lines(base: str, yours: str, new: str) -> str:
    original = lines_of(base)
    edits = _edits(original, lines_of(yours), yours=True) + _edits(original, lines_of(new), yours=False)
    merged: list[str] = []
    clashes: list[str] = []
    position = 0
    for group in _groups(sorted(edits)):
        start, end = group[0].start, max(edit.end for edit in group)
        was = "".join(original[start:end])
        your_text = _edited(original, start, end, [edit for edit in group if edit.yours])
        new_text = _edited(original, start, end, [edit for edit in group if not edit.yours])
        if was != your_text != new_text != was:
            clashes.append(f"@@ baseline line {start + 1}\n" + side_by_side(was, your_text, new_text))
        merged += [*original[position:start], new_text if your_text == was else your_text]
        position = end
    if clashes:
        raise Conflict("You and the template changed the same lines.", "".join(clashes))
    return "".join(merged + original[position:])


def _edits(base: list[str], side: list[str], *, yours: bool) -> list[Edit]:
    matcher = difflib.SequenceMatcher(None, base, side, autojunk=len(side) > MAX_LINES_MATCHED_EXACTLY)
    return [
        Edit(start, end, side[side_start:side_end], yours)
        for tag, start, end, side_start, side_end in matcher.get_opcodes()
        if tag != "equal"
    ]


def _groups(edits: list[Edit]) -> list[list[Edit]]:
    groups: list[list[Edit]] = []
    for edit in edits:
        if groups and any(_meet(earlier, edit) for earlier in groups[-1]):
            groups[-1].append(edit)
        else:
            groups.append([edit])
    return groups


def _meet(first: Edit, second: Edit) -> bool:
    """Edits to neighbouring lines are independent, with three exceptions."""
    if second.start != first.end:
        return second.start < first.end
    if first.start == second.end:  # two insertions at one place: nothing says which goes first
        return True
    if any(line.strip() and line in second.lines for line in first.lines):  # it would be there twice
        return True
    # An indented line added below a block that is taken away would join whatever stands above it.
    return not first.lines and second.start == second.end and second.lines[0].startswith((" ", "\t"))


def _edited(base: list[str], start: int, end: int, edits: list[Edit]) -> str:
    lines: list[str] = []
    for edit in edits:
        lines += base[start : edit.start] + edit.lines
        start = edit.end
    return "".join(lines + base[start:end])
