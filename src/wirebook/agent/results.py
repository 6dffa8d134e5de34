"""An MCP tool result as text, which is all that a tool message in a chat can hold."""

import json

from wirebook.agent.events import Json


def result_text(result: Json) -> str:
    blocks = result.get("content") or []
    parts = [_block_text(block) for block in blocks]
    # A server should repeat its structured result as text. Where it has, once is enough.
    if "structuredContent" in result and not any(block.get("type") == "text" for block in blocks):
        parts.append(json.dumps(result["structuredContent"], ensure_ascii=False))
    text = "\n".join(parts) or "(no output)"
    return f"Error: {text}" if result.get("isError") else text  # the chat format has no flag for it


def _block_text(block: Json) -> str:
    inner = block.get("resource") or block
    if "text" in inner:
        return str(inner["text"])
    facts = [str(inner[key]) for key in ("name", "uri", "mimeType", "description") if key in inner]
    omitted = "" if block.get("type") == "resource_link" else ", which cannot be shown here"
    return f"[{block.get('type')}: {' '.join(facts)}{omitted}]"
