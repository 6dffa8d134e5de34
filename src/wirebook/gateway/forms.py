"""The gateway's own questions, as the params of an `elicitation/create`, and what their answers mean.

Some hosts accept a form by themselves if it has nothing to fill in. So each of ours has a required
field with no default, and an answer without that field is no answer.
"""

import unicodedata
from collections.abc import Iterator

from wirebook.gateway.approvals import Decision
from wirebook.gateway.display import readable, visible
from wirebook.gateway.types import Json

# A question is never cut short, since the part left out could be the part that does harm. One that is
# longer than this is left to `wirebook approve` and the dashboard.
MAX_FORM_CHARS = 100_000

# Claude Code shows four lines of a message, each cut at the terminal's edge, and does not scroll it. It does
# scroll a list of choices. These widths are what is left of 80 columns.
CUTS_MESSAGES = ("claude-code",)
MESSAGE_LINES, MESSAGE_COLUMNS, CHOICE_COLUMNS = 4, 74, 40


def approval_message(name: str, arguments: Json) -> str:
    """The shortest arguments come first, so that a long one cannot push another out of sight."""
    lines = [f"{visible(repr(key)[1:-1])}: {readable(value)}" for key, value in arguments.items()]
    heading = f"Allow {name} to run{' with these arguments' if arguments else ''}?"
    return "\n".join([heading, *sorted(lines, key=len)])


def approval_form(name: str, arguments: Json, may_remember: bool) -> Json:
    always = {"always": {"type": "boolean", "title": "Always allow", "description": name, "default": False}}
    return _form(approval_message(name, arguments), "Allow this call", always if may_remember else {})


def update_form(server: str, diff: str) -> Json:
    return _form(f"Trust these new and changed tools of {server}?\n{diff}", "Trust them all", {})


def _form(message: str, title: str, more: Json) -> Json:
    fields = {"allow": {"type": "boolean", "title": title}, **more}
    schema = {"type": "object", "properties": fields, "required": ["allow"]}
    return {"mode": "form", "message": message, "requestedSchema": schema}


def readable_in(host: str, form: Json) -> Json:
    """The form, with its whole message again as a list to scroll through if this host would cut it."""
    if host not in CUTS_MESSAGES:
        return form
    lines = form["message"].splitlines()
    if len(lines) <= MESSAGE_LINES and all(sum(map(_width, line)) <= MESSAGE_COLUMNS for line in lines):
        return form
    pieces = [piece for line in lines for piece in _choices(line)]
    choices = [f"{number} {piece}" for number, piece in enumerate(pieces, start=1)]  # no two may be alike
    schema = form["requestedSchema"]
    fields = {"text": {"type": "string", "title": "Read all of it", "enum": choices}, **schema["properties"]}
    return form | {"requestedSchema": schema | {"properties": fields}}


def _choices(line: str) -> Iterator[str]:
    """The line in pieces that fit, ending at a space where one is near. The host escapes quotes again."""
    piece, room = "", CHOICE_COLUMNS
    for character in line:
        width = 2 if character in '"\\' else _width(character)
        if width > room or (room < CHOICE_COLUMNS // 5 and piece.endswith(" ")):
            yield piece
            piece, room = "", CHOICE_COLUMNS
        piece, room = piece + character, room - width
    yield piece


def _width(character: str) -> int:
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def answer_for(decision: Decision) -> Json:
    if decision == "deny":
        return {"action": "decline"}
    return {"action": "accept", "content": {"allow": True, "always": decision == "always"}}


def decision_in(answer: object) -> Decision | None:
    match answer:
        case {"action": "accept", "content": {"allow": True, "always": True}}:
            return "always"
        case {"action": "accept", "content": {"allow": True}}:
            return "once"
        case {"action": "accept", "content": {"allow": False}} | {"action": "decline"}:
            return "deny"
    return None
