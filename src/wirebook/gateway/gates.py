"""The five checks between a model's call and an upstream. Every face and every path comes through `admit`.

1. Hallucination  the tool exists, and this conversation was shown it
2. Precondition   its upstream is running, and the caller's token has the scope
3. Quarantine     its live definition is the one that is trusted
4. Arguments      they fit its schema
5. Approval       a person has allowed it, unless it only reads

Each gate can only refuse. A fault, such as a store that does not answer, is an exception, and so
stops the call too.
"""

from collections.abc import Container
from typing import TYPE_CHECKING

from wirebook.gateway.approvals import Decision, approval_form, approval_message
from wirebook.gateway.dialog import Dialogs
from wirebook.gateway.names import MAX_LENGTH, SEPARATOR
from wirebook.gateway.rules import Asking
from wirebook.gateway.tools import Tool
from wirebook.gateway.types import LOCAL, Caller, Client, Json, Pause, Refusal, Resume
from wirebook.gateway.upstreams import Upstream, UpstreamError
from wirebook.hosting.arguments import argument_problems

if TYPE_CHECKING:
    from wirebook.gateway.core import Gateway

APPROVAL_KEY = "approval"  # of our question, in `inputRequests`


class NoSuchTool(Refusal):
    def __init__(self, name: str) -> None:
        self.name = name[: 2 * MAX_LENGTH]
        super().__init__("hallucination", f"There is no tool named {self.name}.")


class NotShown(Refusal):
    def __init__(self, tool: Tool) -> None:
        self.tool = tool
        super().__init__("hallucination", f"{tool.name} was not run: you had not been shown it.")


class Gates:
    def __init__(self, gateway: "Gateway") -> None:
        self._gateway = gateway
        self._dialogs = Dialogs()

    async def admit(
        self, name: str, arguments: Json, shown: Container[str], client: Client, resume: Resume | None
    ) -> Tool:
        """The tool, if the call may be sent. Raises Refusal if not, and Pause to ask a person."""
        tool = self._gateway.catalog.get(name) or await self._wait_for(name, client.caller)
        await self._check_preconditions(tool, client.caller)
        tool = await self._check_definition(tool)
        # Gate 1's refusal gives the model the definition, so it waits until that is known to be safe.
        self._check_shown(tool, shown)
        self._check_arguments(tool, arguments)
        await self._check_approval(tool, arguments, client, resume)
        return tool

    async def _wait_for(self, name: str, caller: Caller) -> Tool:
        if upstream := self.absent_server(name, caller):
            await _wait_until_ready(upstream, name)
        if tool := await self._gateway.wait_for(name):
            return tool
        raise NoSuchTool(name)

    def absent_server(self, name: str, caller: Caller) -> Upstream | None:
        """The upstream that a name points to, if it is not running and so cannot say what tools it has."""
        upstream = self._gateway.upstreams.get(name.partition(SEPARATOR)[0])
        if upstream is None or upstream.state == "ready":
            return None
        return upstream if self._gateway.rules.permits_server(caller, upstream.name) else None

    def _check_shown(self, tool: Tool, shown: Container[str]) -> None:
        gateway = self._gateway
        if not (tool.name in shown or gateway.is_pinned(tool) or gateway.config.inject_all_tools):
            raise NotShown(tool)

    async def _check_preconditions(self, tool: Tool, caller: Caller) -> None:
        rules = self._gateway.rules
        if not rules.permits(caller, tool):
            needed = " or ".join(rules.scopes_for(tool))
            reason = f"needs a token with the scope {needed}" if needed else "is open to no scope"
            raise Refusal("precondition", f"{tool.name} was not run: it {reason}.")
        upstream = self._gateway.upstreams.get(tool.server)
        if upstream is None:
            raise NoSuchTool(tool.name)
        if upstream.state != "ready":
            await _wait_until_ready(upstream, tool.name)

    async def _check_definition(self, known: Tool) -> Tool:
        """The tool as its upstream defines it at this moment, if that definition is trusted."""
        gateway, catalog = self._gateway, self._gateway.catalog
        upstream = gateway.upstreams[known.server]
        if upstream.needs_check():
            await upstream.check_tools()
        if not catalog.is_current(upstream):
            await catalog.adopt(upstream)
        tool = catalog.get(known.name)
        if tool is None:
            raise NoSuchTool(known.name)
        if await gateway.quarantine.holds(tool) != tool.quarantined:
            await catalog.review_again(tool.server)
        if tool.quarantined:
            raise Refusal(
                "quarantine",
                f"{tool.name} was not run: its definition has changed, and it is in quarantine. "
                "Ask the user to review the change with `wirebook approve` in their own terminal.",
            )
        if tool.problem is not None:
            raise Refusal("arguments", f"{tool.name} is blocked: {tool.problem}.")
        return tool

    def _check_arguments(self, tool: Tool, arguments: Json) -> None:
        if wrong := argument_problems(tool.validator, arguments):
            raise Refusal("arguments", f"{tool.name} was not run. Invalid arguments: {wrong}")

    async def _check_approval(
        self, tool: Tool, arguments: Json, client: Client, resume: Resume | None
    ) -> None:
        approvals, caller = self._gateway.approvals, client.caller
        asking = self._gateway.rules.asking(tool)
        if asking is Asking.NEVER or (resume and resume.state["kind"] == "upstream"):
            return  # an upstream can only have asked something of a call that was already let through
        may_remember = asking is Asking.UNTIL_ALWAYS
        if may_remember and await approvals.is_remembered(caller, tool):
            return
        if await approvals.spend(caller, tool, arguments):
            return

        decision = await self._ask(tool, arguments, may_remember, client, resume)
        if decision == "deny":
            raise Refusal("approval", f"{tool.name} was not run: the user declined. Do not try it again.")
        if decision is None:
            waiting_id = await approvals.leave_waiting(caller, tool, arguments, may_remember)
            raise Refusal(
                "approval",
                f"{tool.name} was not run: it needs the user's approval. Ask them to run "
                f"`wirebook approve {waiting_id}` in their own terminal, then repeat the same call.",
            )
        if decision == "always" and may_remember:
            await approvals.remember(caller, tool.name, tool.digest)

    async def _ask(
        self, tool: Tool, arguments: Json, may_remember: bool, client: Client, resume: Resume | None
    ) -> Decision | None:
        """Ask in the best way that there is. None if there is no way, or no answer."""
        if resume and resume.state["digest"] == tool.digest and APPROVAL_KEY in resume.answers:
            return _decision_in(resume.answers[APPROVAL_KEY])
        if client.shows_forms:
            form = approval_form(tool.name, arguments, may_remember)
            state = {"kind": "approval", "digest": tool.digest, "mayRemember": may_remember}
            raise Pause({APPROVAL_KEY: {"method": "elicitation/create", "params": form}}, state)
        if client.caller != LOCAL or not self._gateway.config.approval_dialog:
            return None  # a remote caller is not the person at this desktop
        decision = await self._dialogs.ask(approval_message(tool.name, arguments), may_remember)
        if decision is not None:
            await self._check_definition(tool)  # the person took a while, and the tool may have changed
        return decision


async def _wait_until_ready(upstream: Upstream, name: str) -> None:
    """A server that is starting, or starting again, gets its chance."""
    try:
        await upstream.wait_ready()
    except UpstreamError as error:
        raise Refusal("precondition", f"{name} was not run: {error}") from None


def _decision_in(answer: object) -> Decision | None:
    match answer:
        case {"action": "accept", "content": {"always": True}}:
            return "always"
        case {"action": "accept"}:
            return "once"
        case {"action": "decline"}:
            return "deny"
    return None
