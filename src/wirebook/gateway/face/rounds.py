"""Putting a paused request's questions to the client, in the way of its era.

An earlier client is sent a request, while its own stays open. A 2026-07-28 client is answered
`input_required`, and retries. Its `requestState` is a random key to the pause, which waits in the
store. Taking it out is atomic, so a confirmation works once, on whichever replica it arrives.
"""

import secrets
from functools import partial

import anyio
from mcp.shared.exceptions import MCPError
from mcp.shared.message import ServerMessageMetadata
from mcp_types import INVALID_PARAMS, ElicitRequest, ElicitResult
from pydantic import ValidationError

from wirebook.gateway.core import Gateway
from wirebook.gateway.questions import Attempt, answering
from wirebook.gateway.state import PAUSED, owned
from wirebook.gateway.tools import digest_of
from wirebook.gateway.types import Caller, Client, Json, Pause, Question, Resume
from wirebook.hosting.asking import is_modern
from wirebook.hosting.callers import Context

ANSWER_SECONDS = 10 * 60  # for a person to answer


async def see_through(attempt: Attempt, ctx: Context, client: Client, gateway: Gateway) -> Json:
    """The request's result, or for a modern client the `input_required` that leads to it."""
    if not is_modern(ctx):
        return await answering(attempt, partial(_elicit, ctx), gateway)

    params = ctx.params or {}
    resume = None
    if (ticket := params.get("requestState")) is not None:
        state = await gateway.store.take(PAUSED, _key(ctx, client.caller, ticket))
        if state is None:
            reason = "it has expired, has been used, or belongs to another request. Make the call anew"
            raise MCPError(INVALID_PARAMS, f"Invalid requestState: {reason}.")
        resume = Resume(state, params.get("inputResponses") or {})
    try:
        return await attempt(resume)
    except Pause as pause:
        ticket = secrets.token_urlsafe()
        await gateway.store.put(PAUSED, _key(ctx, client.caller, ticket), pause.state, ANSWER_SECONDS)
        questions = {"inputRequests": pause.requests} if pause.requests else {}
        return {"resultType": "input_required", **questions, "requestState": ticket}


def _key(ctx: Context, caller: Caller, ticket: str) -> str:
    """With other arguments, or from another caller, the same ticket finds nothing."""
    params = ctx.params or {}
    request = [ctx.method, params.get("name"), params.get("uri"), params.get("arguments") or {}]
    return owned(caller, digest_of([request, ticket]))


async def _elicit(ctx: Context, question: Question) -> Json:
    params = dict(question.params)
    if params.get("mode") == "url":
        params.setdefault("elicitationId", secrets.token_hex(8))  # required until 2026-07-28
    on_this_request = ServerMessageMetadata(related_request_id=ctx.request_id)
    with anyio.move_on_after(ANSWER_SECONDS):
        try:
            request = ElicitRequest.model_validate({"params": params})
            answer = await ctx.session.send_request(request, ElicitResult, metadata=on_this_request)
            return answer.model_dump(by_alias=True, mode="json", exclude_none=True)
        except (MCPError, ValidationError):
            pass  # a question that could not be put was not answered
    return {"action": "cancel"}
