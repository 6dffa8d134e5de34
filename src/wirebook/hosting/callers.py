"""Who is asking. Whatever a server keeps for someone is filed under their `Caller.id`."""

from dataclasses import dataclass
from typing import Any

from mcp.server import ServerRequestContext

Context = ServerRequestContext[Any, Any]

CALLER_KEY = "wirebook.caller"  # where the authorization layer leaves the caller, in the ASGI scope


@dataclass(frozen=True)
class Caller:
    id: str
    scopes: frozenset[str] = frozenset()
    authenticated: bool = True

    def may(self, scope: str) -> bool:
        return scope in self.scopes or not self.authenticated


# Without authorization a server is reachable only from its own machine, whose user may do anything.
LOCAL = Caller("local", authenticated=False)


def caller_of(ctx: Context) -> Caller:
    """The one whose token came with this request. What a client says of itself counts for nothing."""
    if ctx.request is None:
        return LOCAL
    caller: Caller = ctx.request.scope.get(CALLER_KEY, LOCAL)
    return caller
