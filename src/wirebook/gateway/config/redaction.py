"""Keeps secrets out of logs and error messages, by remembering each one that the process has used.

Masking is for prose. A password may well be `postgres`, so a name, an id or anything that is up for
approval must never be passed through it, and in prose the names of servers and tools are spared.
"""

import json
import logging
import re
from collections.abc import Iterable
from urllib.parse import quote, unquote

from wirebook.credentials import Secret

MASK = "[redacted]"
SHORTEST_SECRET = 4  # masking anything shorter would blot out ordinary words and numbers
SEPARATORS = re.compile(r"[\s;&@\"']+")

_spellings: frozenset[str] = frozenset()  # replaced and never altered, since any thread may be reading
_servers: frozenset[str] = frozenset()


def remember_secret(value: str) -> None:
    """Mask `value` from now on: as it is, line by line, and as JSON or a URL would spell it."""
    global _spellings
    in_a_url = quote(value, safe="", errors="replace")
    forms = {value, json.dumps(value)[1:-1], in_a_url, unquote(value), *value.splitlines()}
    _spellings |= {form.strip() for form in forms if len(form.strip()) >= SHORTEST_SECRET}


def remember_secrets(text: str, secrets: Iterable[Secret]) -> None:
    for secret in secrets:
        value = text[secret.start : secret.end]
        remember_secret(value)
        if not value.startswith("-----"):  # a key in PEM is known by its lines
            remember_secret(SEPARATORS.split(value)[0])  # in `KEY=abc node app.js` the value ends sooner
        if "cookie" in secret.name.lower():
            for cookie in value.split(";"):
                remember_secret(cookie.partition("=")[2])


def remember_server(name: str) -> None:
    global _servers
    _servers |= {name}


def redact(text: str, spare_names: bool = True) -> str:
    """Turn `spare_names` off for what a server wrote, in which such a word may be the password itself."""
    found = sorted(span for spelling in _spellings if spelling in text for span in _spans(spelling, text))
    if found and spare_names and _servers:
        servers = "|".join(map(re.escape, sorted(_servers, key=len, reverse=True)))
        # After `=` or `:` a word is a value, and not a name.
        names = re.finditer(rf"(?<![\w=:-])(?:{servers})(?:__[\w-]+)?(?![\w@-])", text)
        spared = {place for name in names for place in range(*name.span())}
        found = [span for span in found if not spared.issuperset(range(*span))]
    pieces, done = [], 0
    for start, end in found:
        if start >= done:
            pieces += [text[done:start], MASK]
        done = max(done, end)  # secrets that overlap are masked as one
    return "".join(pieces) + text[done:]


def _spans(spelling: str, text: str) -> Iterable[tuple[int, int]]:
    return (found.span() for found in re.finditer(re.escape(spelling), text))


class RedactingFormatter(logging.Formatter):
    """Masks the finished record, so that tracebacks and other libraries' messages are covered too."""

    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))
