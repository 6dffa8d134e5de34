"""Ways to alter a `requestState`.

A changed character often makes unsigned state unreadable, and its refusal then proves nothing. So
where the state is JSON, plain or in Base64, we also change one value and encode it again.
"""

import base64
import json
from collections.abc import Callable, Iterator

from wirebook.audit.values import is_number, mapping

FIELDS_TRIED = 4
TAIL = 6  # this far from the end is inside a signature, and clear of Base64's padding


def alterations(state: str) -> Iterator[tuple[str, str]]:
    """Each altered state, after a few words on how it differs."""
    for at in dict.fromkeys((len(state) // 5, len(state) // 2, max(len(state) - TAIL, 0))):
        other = "1" if state[at : at + 1] == "0" else "0"
        yield "one character changed", state[:at] + other + state[at + 1 :]
    for part in dict.fromkeys([state, *state.split(".")[:3]]):
        for field, altered in _with_one_field_changed(part):
            yield f"its field {field!r} changed", state.replace(part, altered, 1)


def _with_one_field_changed(text: str) -> Iterator[tuple[str, str]]:
    def to_base64(plain: str) -> str:
        encode = base64.b64encode if {"+", "/"} & set(text) else base64.urlsafe_b64encode
        padded = encode(plain.encode()).decode()
        return padded.rstrip("=") if len(text) % 4 else padded

    encode: Callable[[str], str] = str if text.startswith("{") else to_base64
    try:
        fields = mapping(json.loads(text if encode is str else base64.urlsafe_b64decode(f"{text}==")))
    except ValueError:
        return
    changeable = [key for key, value in fields.items() if isinstance(value, str) or is_number(value)]
    for key in changeable[:FIELDS_TRIED]:
        value = fields[key]
        changed = value + 1 if is_number(value) else ("1" if value[:1] == "0" else "0") + value[1:]
        yield key, encode(json.dumps({**fields, key: changed}, separators=(",", ":")))
