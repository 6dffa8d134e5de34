"""A tool as text: the fields that words are matched against, and the passages that are embedded."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from wirebook.search.tools import Tool
from wirebook.search.words import spell_out

# What a tool is for is said early. The limit keeps one enormous definition from stalling the index.
MAX_FIELD_CHARACTERS = 2_000
MAX_SCHEMA_DEPTH = 3


class Fields(NamedTuple):
    server: str
    name: str
    description: str
    parameters: str


def clean(value: Any) -> str:
    """Text on one line. JSON can hold half a surrogate pair, which no tokenizer accepts."""
    if not isinstance(value, str):
        return ""
    return " ".join(value[:MAX_FIELD_CHARACTERS].encode(errors="replace").decode().split())


def fields(tool: Tool) -> Fields:
    definition = tool.definition
    return Fields(
        server=spell_out(clean(tool.server)),
        name=spell_out(clean(tool.name)),
        description=f"{clean(definition.get('title'))} {clean(definition.get('description'))}".strip(),
        parameters=clean(" ".join(schema_text(definition.get("inputSchema"), MAX_SCHEMA_DEPTH))),
    )


def schema_text(schema: Any, depth: int) -> Iterator[str]:
    """The names, descriptions and choices in a JSON Schema, which may be of any shape or none."""
    if not isinstance(schema, dict) or depth == 0:
        return
    yield clean(schema.get("description"))
    if isinstance(choices := schema.get("enum"), list):
        yield from map(clean, choices)
    if isinstance(properties := schema.get("properties"), dict):
        for name, member in properties.items():
            yield spell_out(clean(name))
            yield from schema_text(member, depth - 1)
    yield from schema_text(schema.get("items"), depth - 1)


def passages(text: Fields) -> tuple[str, str]:
    """The name alone, which a long description would drown, and the whole tool."""
    return f"{text.server} {text.name}", f"{text.server} {text.name}: {text.description} {text.parameters}"
