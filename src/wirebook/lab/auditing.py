"""`lab.audit`: the auditor, for whatever `lab.start` can start, with a report that displays itself."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wirebook.lab import scratch
from wirebook.lab.launch import Target, command_for, start
from wirebook.lab.server import Server
from wirebook.wire.streamable_http import HttpLink

if TYPE_CHECKING:
    from wirebook.lab.views.report import Audit


def audit(
    target: Target | Server,
    *flags: str | Path,
    http: bool = False,
    env: Mapping[str, str] | None = None,
    **options: Any,
) -> "Audit":
    """Audit a name, a file, a command, a URL, or a server that the lab is running on HTTP.

    The options are those of `wirebook.audit.audit`, such as `only=["stamped"]`, `headers={...}` and
    `calls=[Call("echo", {"message": "hi"})]`.
    """
    from wirebook import audit as auditor  # only now, since most chapters never audit
    from wirebook.lab.views.report import Audit

    with ExitStack() as stack:
        if isinstance(target, Server):
            own = target.link.headers if isinstance(target.link, HttpLink) else {}
            report = auditor.audit(target.url, **{"headers": own, **options})
        elif isinstance(target, str) and "://" in target:
            report = auditor.audit(target, **options)
        elif http:
            report = auditor.audit(
                stack.enter_context(start(target, *flags, http=True, env=env)).url, **options
            )
        else:
            defaults = {"WIREBOOK_HOME": str(scratch.home()), "MCP_TRANSPORT": "stdio"}
            report = auditor.audit(command_for(target, *flags), env={**defaults, **(env or {})}, **options)
    return Audit(**vars(report))
