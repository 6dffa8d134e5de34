"""Showing a person text that a model or an upstream wrote, when a decision hangs on it."""

import json
from typing import Any


def visible(text: str) -> str:
    """With every unseen character spelled out, even harmless ones: a model can read zero-width text."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else c.encode("unicode_escape").decode() for c in text)


def readable(value: Any) -> str:
    return visible(json.dumps(value, indent=2, ensure_ascii=False))
