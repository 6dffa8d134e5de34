"""The gateway's own questions, as the params of an `elicitation/create`, and what their answers mean.

Some hosts accept a form by themselves if it has nothing to fill in. So each of ours has a required
field with no default, and an answer without that field is no answer.
"""

from wirebook.gateway.approvals import Decision
from wirebook.gateway.display import readable, visible
from wirebook.gateway.types import Json

# A question is never cut short, since the part left out could be the part that does harm. One that is
# longer than this is left to `wirebook approve` and the dashboard.
MAX_FORM_CHARS = 100_000


def approval_message(name: str, arguments: Json) -> str:
    """The shortest arguments come first, so that a long one cannot push another out of sight."""
    lines = [f"{visible(repr(key)[1:-1])}: {readable(value)}" for key, value in arguments.items()]
    heading = f"Allow {name} to run{' with these arguments' if arguments else ''}?"
    return "\n".join([heading, *sorted(lines, key=len)])


def approval_form(name: str, arguments: Json, may_remember: bool) -> Json:
    always = {"always": {"type": "boolean", "title": f"Always allow {name}", "default": False}}
    return _form(approval_message(name, arguments), "Allow this call", always if may_remember else {})


def update_form(server: str, diff: str) -> Json:
    message = (
        f"The server {server} has changed its tools. A model will read this text, if you trust it.\n{diff}"
    )
    return _form(message, "Trust these definitions", {})


def _form(message: str, title: str, more: Json) -> Json:
    fields = {"allow": {"type": "boolean", "title": title}, **more}
    schema = {"type": "object", "properties": fields, "required": ["allow"]}
    return {"mode": "form", "message": message, "requestedSchema": schema}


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
