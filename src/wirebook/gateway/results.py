"""Building the results that the gateway gives in its own voice."""

import json
from typing import Any

from wirebook.gateway.types import Json

# No spaces and no \u escapes: a model pays for both.
compact = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def text_result(text: str) -> Json:
    return {"content": [text_block(text)]}


def error_result(text: str) -> Json:
    """An error that the model can read and act on, as opposed to one in the protocol."""
    return {"content": [text_block(text)], "isError": True}


def blocks_with_structure(result: Json) -> list[Json]:
    """A result's blocks, and its structured content too if they do not already say the same."""
    blocks: list[Json] = result["content"]
    structured = result.get("structuredContent")
    if structured is None or any(_restates(block.get("text"), structured) for block in blocks):
        return blocks
    return [*blocks, text_block(compact(structured))]


def _restates(text: Any, structured: Any) -> bool:
    if not isinstance(text, str):
        return False
    if isinstance(structured, dict) and list(structured.values()) == [text]:  # {"result": text}
        return True
    try:
        return bool(json.loads(text) == structured)
    except (ValueError, RecursionError):
        return False
