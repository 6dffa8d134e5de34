"""Keeps secrets out of logs and error messages, by remembering each one that the process has used."""

import json
import logging
import re
from urllib.parse import quote

MASK = "[redacted]"
SHORTEST_SECRET = 4  # masking anything shorter would blot out ordinary words and numbers
SECRET_NAME = re.compile(r"key|token|secret|passw|auth|credential|cookie|(?<![a-z])(pat|dsn)(?![a-z])", re.I)
URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")

_spellings: list[str] = []  # longest first, so that a secret that contains another is masked whole


def remember_secret(value: str) -> None:
    """Mask `value` from now on: as it is, line by line, and as JSON or a URL would spell it."""
    global _spellings
    forms = {value, json.dumps(value)[1:-1], quote(value, safe="", errors="replace"), *value.splitlines()}
    worth_masking = {form.strip() for form in forms if len(form.strip()) >= SHORTEST_SECRET}
    _spellings = sorted(worth_masking.union(_spellings), key=len, reverse=True)


def remember_if_secret(name: str, value: str) -> None:
    """People paste keys straight into a configuration. Know them by their name, or their place in a URL."""
    if SECRET_NAME.search(name):
        remember_secret(value)
        remember_secret(re.sub(r"^(Bearer|Basic|token) ", "", value, flags=re.I))
    for password in URL_PASSWORD.findall(value):
        remember_secret(password)


def redact(text: str) -> str:
    for spelling in _spellings:
        text = text.replace(spelling, MASK)
    return text


class RedactingFormatter(logging.Formatter):
    """Masks the finished record, so that tracebacks and other libraries' messages are covered too."""

    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))
