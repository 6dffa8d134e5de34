"""What the tools answer, as JSON."""

from typing import Any

from wirebook.scaffold.catalog import Part
from wirebook.scaffold.plan import MAX_REVIEW_BYTES, Plan
from wirebook.scaffold.stack import Stack

CONFLICT_SHOWN_CHARACTERS = 4000  # enough to recognise the place; the file itself has the rest


def described(stack: Stack) -> dict[str, Any]:
    return {
        "effectiveStack": stack.model_dump(mode="json"),
        "stackPartSpecs": stack.specs(),
        "graphSummary": stack.summary(),
    }


def option(part: Part) -> dict[str, Any]:
    rules = [f"{rule.category} is {' or '.join(rule.options)}" for rule in part.requires]
    return {"option": part.option, "summary": part.summary, "requires": rules}


def planned(plan: Plan, token: str | None, apply_tool: str) -> dict[str, Any]:
    show_diffs = plan.reviewable
    return {
        "projectDir": str(plan.root),
        **described(plan.stack),
        "files": [
            {"path": change.path, "action": change.action, **({"diff": change.diff} if show_diffs else {})}
            for change in plan.changes
        ],
        "updatesManifest": plan.manifest_change is not None,
        "conflicts": [
            {"path": path, "reason": conflict.reason, "shown": _clipped(conflict.shown)}
            for path, conflict in plan.conflicts.items()
        ],
        "warnings": plan.warnings,
        "acknowledge": list(plan.acknowledgements),
        "reviewToken": token,
        "next": _next_step(plan, apply_tool),
    }


def applied(plan: Plan, transaction_id: str) -> dict[str, Any]:
    return {
        "projectDir": str(plan.root),
        **described(plan.stack),
        "transactionId": transaction_id,
        "files": [{"path": change.path, "action": change.action} for change in plan.changes],
        "next": "Nothing was installed. Set up as README.md says, then call bfs_check_project.",
    }


def _next_step(plan: Plan, apply_tool: str) -> str:
    if plan.conflicts:
        return (
            "Conflicts block this plan, so it has no token. Settle each in its file and plan again, "
            "or name the file in `keep` to leave it as it is."
        )
    if not plan.reviewable:
        return (
            f"The diffs are over {MAX_REVIEW_BYTES // 1024} KiB, too large to review, so there is no token. "
            "Change fewer parts at once, or shorten the very long lines in these files."
        )
    if not plan.writes:
        return "Nothing would change."
    flags = "".join(f", {flag}: true" for flag in plan.acknowledgements)
    return f"Review the files. Then call {apply_tool} with the same arguments{flags} and this reviewToken."


def _clipped(text: str) -> str:
    if len(text) <= CONFLICT_SHOWN_CHARACTERS:
        return text
    return f"{text[:CONFLICT_SHOWN_CHARACTERS]}\n[{len(text) - CONFLICT_SHOWN_CHARACTERS} more characters]"
