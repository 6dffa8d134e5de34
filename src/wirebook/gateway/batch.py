"""Running calls in order, each through the gates, until one fails or has to ask a person.

A pause carries the results so far. The retry starts from them, so no step ever runs twice.
"""

import time
from collections.abc import Awaitable
from typing import TYPE_CHECKING

from wirebook.errors import WirebookError
from wirebook.gateway import tracing, upstreams
from wirebook.gateway.gates import NoSuchTool, NotShown
from wirebook.gateway.pages import READ_PAGE
from wirebook.gateway.progress import ProgressRelay
from wirebook.gateway.results import blocks_with_structure, error_result, text_block, well_formed
from wirebook.gateway.tools import Tool
from wirebook.gateway.types import Client, Json, Pause, Refusal, Resume

if TYPE_CHECKING:
    from wirebook.gateway.conversation import Conversation


class Batch:
    def __init__(self, conversation: "Conversation", client: Client) -> None:
        self._conversation = conversation
        self._gateway = conversation.gateway
        self._client = client
        self._names: list[str] = []
        self._progress = ProgressRelay(client.progress) if client.progress else None

    async def run(self, calls: list[Json], resume: Resume | None) -> Json:
        """The result for the model. Raises Pause."""
        results: list[Json] = list(resume.state["results"]) if resume else []
        self._names = [call["tool"] for call in calls]
        for call in calls[len(results) :]:
            name, arguments = call["tool"], call.get("args") or {}
            try:
                results.append(await self._step(name, arguments, resume))
            except Pause as pause:
                pause.state |= {"results": results, "tool": name, "arguments": arguments}
                raise
            resume = None  # the answers were for that step alone
            if results[-1].get("isError"):
                break

        config = self._gateway.config
        result = results[0] if len(calls) == 1 else combine(calls, results)
        is_a_page = len(calls) == 1 and calls[0]["tool"] == READ_PAGE
        if is_a_page or config.inject_all_tools:  # with no meta-tools, nothing could turn the page
            return result
        return await self._gateway.pages.first(result, config.result_page_chars, self._client.caller)

    async def _step(self, name: str, arguments: Json, resume: Resume | None) -> Json:
        gateway, conversation = self._gateway, self._conversation
        try:
            if name == READ_PAGE:
                return await gateway.pages.read(arguments, self._client.caller)
            try:
                tool = await gateway.gates.admit(
                    name, arguments, conversation.working_set, self._client, resume
                )
            except Refusal as refusal:
                gateway.events.emit("refusal", tool=name, gate=refusal.gate)
                return error_result(await self._explain(refusal))
            await conversation.used(tool)
            return await self._send(tool, arguments, resume)
        except WirebookError as error:  # from the store or the upstream. It says whether the call was sent
            return error_result(str(error))

    async def _send(self, tool: Tool, arguments: Json, resume: Resume | None) -> Json:
        upstream = self._gateway.upstreams[tool.server]
        answers_upstream = resume is not None and resume.state["kind"] == "upstream"
        # Gates wait, for the store or for a person. From here to the wire nothing does.
        is_live = upstream.tools.get(tool.bare_name) is tool.definition
        if not is_live or (resume and answers_upstream and resume.state["digest"] != tool.digest):
            return error_result(f"{tool.name} was not run: it changed while the call was waiting.")
        retry: Json = {}
        if resume and answers_upstream:
            retry = {"input_responses": resume.answers or None, "request_state": resume.state["requestState"]}

        def send(trace: Json | None) -> Awaitable[Json]:
            on_progress = self._progress.receive if self._progress else None
            sender = upstream_caller(self._client)
            return upstream.call_tool(
                tool.bare_name, arguments, sender, on_progress=on_progress, meta=trace, **retry
            )

        trace = self._client.trace
        started, failed = time.perf_counter(), True
        try:
            call = tracing.traced(tool, send, trace) if self._gateway.is_traced else send(trace)
            result = await (self._progress.during(call) if self._progress else call)
            failed = bool(result.get("isError"))
        finally:
            milliseconds = (time.perf_counter() - started) * 1000
            self._gateway.events.emit("call", tool=tool.name, ms=milliseconds, error=failed)
        pause_if_asked(result, server=tool.server, digest=tool.digest)
        if not failed:
            self._gateway.served(tool, self._client.caller)
        return well_formed(result, tool.name)

    async def _explain(self, refusal: Refusal) -> str:
        """Gate 1 gives the model what it lacked, so that its next turn can succeed."""
        if isinstance(refusal, NotShown):
            return await self._conversation.explain_unshown(refusal.tool, self._names)
        if isinstance(refusal, NoSuchTool):
            return await self._conversation.explain_unknown(refusal.name)
        return str(refusal)


def upstream_caller(client: Client) -> upstreams.Caller:
    """An upstream is told that it may ask a person only if our own client could show the question."""
    capabilities = {} if client.elicitation is None else {"elicitation": client.elicitation}
    return upstreams.Caller(client.person, capabilities)


def pause_if_asked(result: Json, **state: str) -> None:
    if result.get("resultType") == "input_required":
        asked = {"kind": "upstream", "requestState": result.get("requestState")}
        raise Pause(result.get("inputRequests") or {}, asked | state)


def combine(calls: list[Json], results: list[Json]) -> Json:
    """Several results as one. After a failure it opens by saying which calls ran."""
    labels = [f"{number} {call['tool']}" for number, call in enumerate(calls, start=1)]
    content = []
    for label, result in zip(labels, results, strict=False):
        content += [text_block(f"[{label}]"), *blocks_with_structure(result)]
    if not results[-1].get("isError"):
        return {"content": content}
    failed = len(results) - 1
    ran, not_run = ", ".join(labels[:failed]) or "none", ", ".join(labels[failed + 1 :]) or "none"
    summary = f"Stopped at call {labels[failed]}. Ran, do not repeat: {ran}. Not run: {not_run}."
    return {"content": [text_block(summary), *content], "isError": True}
