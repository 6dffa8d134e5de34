"""Merges by structure, for the two files that list dependencies: key by key, and package by name.

A line merge would call it a conflict when both sides add a dependency at the end of one list, and
would list a package twice when they add it at different places.
"""

import json
import re
import tomllib
from collections.abc import Callable, MutableMapping
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from wirebook.scaffold.merge.outcome import Conflict, Merged, side_by_side

Table = MutableMapping[str, Any]

REQUIREMENT_LISTS = re.compile(
    r"project\.dependencies|project\.optional-dependencies\..+|build-system\.requires"
)
# Stricter than a comment has to be, so that a '#' inside a string is not taken for one.
COMMENT = re.compile(r"""^(?:[^#"'\n]|"[^"\n]*"|'[^'\n]*')*(#.*)$""", re.MULTILINE)


def merge_pyproject(base: str, yours: str, new: str) -> Merged:
    document = _parsed(tomlkit.parse, yours)  # tomlkit keeps the user's comments and layout
    notes = _merge_table(_parsed(tomllib.loads, base), document, tomllib.loads(new), "")
    merged = tomlkit.dumps(document)
    lost = set(COMMENT.findall(yours)) - set(COMMENT.findall(base)) - set(COMMENT.findall(merged))
    if lost:
        raise Conflict("The template takes away an entry that carries your comment.", "\n".join(sorted(lost)))
    return Merged(merged, tuple(notes))


def merge_package_json(base: str, yours: str, new: str) -> Merged:
    document = _parsed(json.loads, yours)
    notes = _merge_table(_parsed(json.loads, base), document, json.loads(new), "")
    indent = re.search(r"^[ \t]+", yours, re.MULTILINE)
    merged = json.dumps(document, indent=indent[0] if indent else 2, ensure_ascii=False)
    return Merged(merged + "\n", tuple(notes))


def _parsed(parse: Callable[[str], Any], text: str) -> Table:
    try:
        document = parse(text)
    except (ValueError, TOMLKitError, RecursionError) as error:
        raise Conflict(f"The file cannot be parsed: {error}.") from None
    if not isinstance(document, dict):
        raise Conflict("The file does not hold an object.")
    return document


def _merge_table(base: Table, yours: Table, new: Table, prefix: str) -> list[str]:
    """Make the template's changes in `yours`. None stands for a key that is not there."""
    notes: list[str] = []
    for key in {**base, **new}:
        place = prefix + key
        was, mine, wanted = base.get(key), yours.get(key), new.get(key)
        if wanted in (was, mine):
            continue
        if isinstance(mine, dict) and isinstance(wanted, dict) and isinstance(was, dict | None):
            notes += _merge_table(was or {}, mine, wanted, f"{place}.")
        elif REQUIREMENT_LISTS.fullmatch(place) and all(map(_is_requirement_list, (was, mine, wanted))):
            notes += _merge_requirements(base[key], yours[key], new[key], place)
        elif mine == was and wanted is None:
            del yours[key]
        elif mine == was:
            yours[key] = wanted
        else:
            notes.append(_settle(place, was, mine, wanted))
    return notes


def _merge_requirements(base: list[str], yours: list[str], new: list[str], place: str) -> list[str]:
    notes: list[str] = []
    for name in sorted({package_of(requirement) for requirement in base + new}):
        # A package may be listed more than once, under different markers.
        was, mine, wanted = (_entries(name, side) for side in (base, yours, new))
        if wanted in (was, mine):
            continue
        if mine != was:
            notes.append(_settle(f"{name} in {place}", was or None, mine or None, wanted or None))
            continue
        positions = [index for index, entry in enumerate(yours) if package_of(entry) == name]
        additions = [entry for entry in new if package_of(entry) == name]
        if positions and additions:  # in place, so that a comment on that line stays
            yours[positions.pop(0)] = additions.pop(0)
        for index in reversed(positions):
            del yours[index]
        for entry in additions:
            later = (index for index, other in enumerate(yours) if package_of(other) > name)
            yours.insert(next(later, len(yours)), entry)
    return notes


def _settle(what: str, was: object, mine: object, wanted: object) -> str:
    """Both sides changed one entry. Only if both rewrote it is there no safe reading."""
    if mine is None:
        return f"You removed {what}, and it stays removed. The template now has {wanted}."
    if wanted is None:
        return f"The template no longer has {what}. You changed it, so it stays."
    if was is None:
        return f"You already have {what} as {mine}, and it stays. The template asks for {wanted}."
    raise Conflict(
        f"You and the template both changed {what}.", side_by_side(f"{was}\n", f"{mine}\n", f"{wanted}\n")
    )


def package_of(requirement: str) -> str:
    """The name in `Psycopg[binary]>=3`, normalised as package indexes do it."""
    name = re.split(r"[^\w.-]", requirement.strip(), maxsplit=1)[0]
    return re.sub(r"[-_.]+", "-", name).lower()


def _entries(name: str, requirements: list[str]) -> list[str]:
    return [str(entry).replace(" ", "").lower() for entry in requirements if package_of(entry) == name]


def _is_requirement_list(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(entry, str) for entry in value)
