"""The endpoint's answer to one request: a turn of many rounds, made to look like one reply."""

import json
import secrets
import time
from typing import Any

from starlette.types import Send

from wirebook.agent import chat_format
from wirebook.agent.events import Event, Json, Text, Usage
from wirebook.agent.loop import Outcome
from wirebook.agent.provider import ProviderError

BETWEEN_ROUNDS = "\n\n"  # or "Let me look." would run into "It has three lines."


def error_body(message: str, kind: str = "invalid_request_error") -> Json:
    return {"error": {"message": message, "type": kind, "param": None, "code": None}}


def _provider_error_body(error: ProviderError) -> Json:
    """The provider's own error, if it has the shape that clients read."""
    if isinstance(error.body, dict) and isinstance(error.body.get("error"), dict):
        return error.body
    return error_body(str(error), "provider_error")


async def _begin(send: Send, status: int, headers: dict[str, str]) -> None:
    raw = [(name.encode(), value.encode()) for name, value in headers.items()]
    await send({"type": "http.response.start", "status": status, "headers": raw})


async def send_json(send: Send, status: int, body: Any, headers: dict[str, str] | None = None) -> None:
    data = json.dumps(body).encode()
    described = {"content-type": "application/json", "content-length": str(len(data))}
    await _begin(send, status, described | (headers or {}))
    await send({"type": "http.response.body", "body": data})


class Answer:
    """One JSON body, sent when the turn is over. It holds the words of the last round only."""

    def __init__(self, send: Send) -> None:
        self._send = send

    async def hear(self, event: Event) -> None:
        pass

    def shown(self, outcome: Outcome) -> Json:
        """The message as the client will have it."""
        return outcome.reply.message

    async def finish(self, outcome: Outcome, extra: Json) -> None:
        reply = outcome.reply
        choice = {"message": reply.message | extra, "finish_reason": reply.finish_reason}
        body = reply.response | {"choices": [reply.response["choices"][0] | choice], "usage": _usage(outcome)}
        await send_json(self._send, 200, body)

    async def fail(self, error: ProviderError) -> None:
        headers = {"retry-after": error.retry_after} if error.retry_after else {}
        await send_json(self._send, error.status, _provider_error_body(error), headers)


class StreamedAnswer(Answer):
    """Server-sent events. The head waits for the first words, so that an early error keeps its status."""

    def __init__(self, send: Send, model: str, wants_usage: bool) -> None:
        super().__init__(send)
        self._model = model
        self._wants_usage = wants_usage
        # Each round has an id of its own at the provider. The client must see one.
        identity = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time())}
        self._envelope = identity | {"object": "chat.completion.chunk"}
        self._begun = False
        self._words: list[str] = []
        self._gap = ""

    async def hear(self, event: Event) -> None:
        if isinstance(event, Usage) and self._words:
            self._gap = BETWEEN_ROUNDS
        elif isinstance(event, Text):
            chunk = event.chunk or {"choices": [{"delta": {"content": event.text}}]}
            choice = chunk["choices"][0]
            if event.text:
                self._words.append(self._gap + event.text)
                self._gap = ""
                choice = choice | {"delta": choice["delta"] | {"content": self._words[-1]}}
            await self._chunk(choice, chunk)

    def shown(self, outcome: Outcome) -> Json:
        return outcome.reply.message | {"content": "".join(self._words)}

    async def finish(self, outcome: Outcome, extra: Json) -> None:
        # Calls are held back until they are whole: only then do we know whose they are.
        for index, call in enumerate(outcome.reply.message.get("tool_calls", [])):
            await self._chunk({"delta": {"tool_calls": [call | {"index": index}]}})
        await self._chunk({"delta": extra, "finish_reason": outcome.reply.finish_reason})
        if self._wants_usage:
            usage = {"model": self._model, "choices": [], "usage": _usage(outcome)}
            await self._event(json.dumps(self._envelope | usage))
        await self._event("[DONE]", last=True)

    async def fail(self, error: ProviderError) -> None:
        if self._begun:
            await self._event(json.dumps(_provider_error_body(error) | {"status": error.status}), last=True)
        else:
            await super().fail(error)

    async def _chunk(self, choice: Json, original: Json | None = None) -> None:
        choice = {"index": 0, "finish_reason": None} | choice
        if not self._begun:
            choice["delta"] = {"role": "assistant"} | choice["delta"]
        chunk = {"model": self._model} | (original or {}) | self._envelope | {"choices": [choice]}
        await self._event(json.dumps(chunk))

    async def _event(self, data: str, last: bool = False) -> None:
        if not self._begun:
            self._begun = True
            await _begin(self._send, 200, {"content-type": "text/event-stream", "cache-control": "no-store"})
        body = f"data: {data}\n\n".encode()
        await self._send({"type": "http.response.body", "body": body, "more_body": not last})


def _usage(outcome: Outcome) -> Json:
    """The sum over all rounds. A single round keeps the provider's further details."""
    if outcome.rounds == 1 and outcome.reply.usage:
        return dict(outcome.reply.response["usage"])
    return chat_format.write_usage(outcome.usage)
