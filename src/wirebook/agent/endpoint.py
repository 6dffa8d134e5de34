"""An OpenAI-compatible endpoint in front of a provider. A client gains tools by changing its base URL."""

import json
import secrets
import sys

import anyio
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from wirebook.agent import chat_format
from wirebook.agent.answers import Answer, StreamedAnswer, error_body, send_json
from wirebook.agent.events import Json
from wirebook.agent.loop import Agent
from wirebook.agent.memory import Memory, Recalled
from wirebook.agent.provider import Provider, ProviderError
from wirebook.agent.recording import Recorder
from wirebook.agent.retries import Retries, UnclearRetry
from wirebook.errors import WirebookError
from wirebook.gateway.config import Config, expand, redact, remember_secret, write_secret
from wirebook.gateway.config.secrets import secrets_path
from wirebook.gateway.core import Gateway
from wirebook.hosting.asgi import Guard, listen, serve_app, url_of

TOKEN_NAME = "WIREBOOK_ENDPOINT_TOKEN"
MAX_REQUEST_BYTES = 32 * 2**20  # a full context window and several images
CHAT, MODELS = "/v1/chat/completions", "/v1/models"
UNCLEAR_RETRY = (
    "Several requests with this body failed after tools had run, and this retry could belong to any. "
    "Check what the tools did before asking again. Send an Idempotency-Key to keep such requests apart."
)


class Refused(Exception):
    """The request is at fault, and goes no further."""

    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers


class Endpoint:
    """The ASGI app."""

    def __init__(self, agent: Agent, token: str) -> None:
        self._agent = agent
        self._token = token
        self._memory = Memory()
        self._retries = Retries()
        self._recorder = Recorder(agent.gateway)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        request = Request(scope, receive)
        try:
            self._check_token(request)
            if (request.method, scope["path"]) == ("POST", CHAT):
                await self._chat(request, send)
            elif (request.method, scope["path"]) == ("GET", MODELS):
                await send_json(send, 200, {"object": "list", "data": await self._agent.provider.models()})
            else:
                raise Refused(404, f"This endpoint serves POST {CHAT} and GET {MODELS}.")
        except Refused as refusal:
            await send_json(send, refusal.status, error_body(str(refusal)), refusal.headers)
        except UnclearRetry:
            await send_json(send, 409, error_body(UNCLEAR_RETRY), {"x-should-retry": "false"})
        except ProviderError as error:
            await Answer(send).fail(error)
        except ClientDisconnect:
            pass

    def _check_token(self, request: Request) -> None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not secrets.compare_digest(token.encode(), self._token.encode()):
            advice = f"llmProxy.authToken, or else {TOKEN_NAME} in secrets.json"
            raise Refused(
                401, f"Use the endpoint's token as the API key: {advice}.", {"www-authenticate": "Bearer"}
            )

    async def _chat(self, request: Request, send: Send) -> None:
        body = await _read_body(request)
        recalled = self._retries.resume(body, request.headers) or self._memory.recall(body)

        async def cancel_if_the_client_leaves() -> None:
            while (await request.receive())["type"] != "http.disconnect":
                pass
            group.cancel_scope.cancel()

        async with anyio.create_task_group() as group:
            group.start_soon(cancel_if_the_client_leaves)
            await self._turn(body, request.headers, recalled, send)
            group.cancel_scope.cancel()

    async def _turn(self, body: Json, headers: Headers, recalled: Recalled, send: Send) -> None:
        model = body.get("model") or self._agent.provider.model or ""
        wants_usage = bool((body.get("stream_options") or {}).get("include_usage"))
        answer = StreamedAnswer(send, model, wants_usage) if body.get("stream") else Answer(send)
        try:
            outcome = await self._agent.run(
                recalled.chat, self._recorder.turn(model, answer.hear), options=body
            )
        except BaseException as error:
            self._retries.keep(body, headers, recalled)
            if not isinstance(error, WirebookError):
                raise
            await answer.fail(error if isinstance(error, ProviderError) else ProviderError(str(error), 500))
        else:
            await answer.finish(outcome, self._memory.remember(recalled, answer.shown(outcome)))


async def _read_body(request: Request) -> Json:
    too_large = Refused(413, f"A request may hold at most {MAX_REQUEST_BYTES // 2**20} MiB.")
    if int(request.headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
        raise too_large
    data = bytearray()
    async for piece in request.stream():
        data += piece
        if len(data) > MAX_REQUEST_BYTES:
            raise too_large
    try:
        body: Json = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise Refused(400, f"The body is not JSON: {error}") from None
    if problem := chat_format.problem_with(body):
        raise Refused(400, problem)
    return body


def endpoint_token(config: Config) -> str:
    """The configured token, or else one made on first use and kept, so that clients outlive a restart."""
    token = expand(config.llm_proxy.auth_token or f"${{{TOKEN_NAME}:-}}").strip()
    if not token:
        token = secrets.token_urlsafe(32)
        write_secret(TOKEN_NAME, token)
    remember_secret(token)
    return token


async def serve(gateway: Gateway) -> None:
    """Serve until cancelled. If the endpoint cannot start, say why and return: the gateway goes on."""
    settings = gateway.config.llm_proxy
    try:
        async with Provider.from_config(gateway.config) as provider:
            # The port first: of two gateways that start together, only the one that gets it makes a token.
            with listen(settings.host, settings.port, setting="llmProxy.port") as listener:
                app = Endpoint(Agent(gateway, provider), endpoint_token(gateway.config))
                # Hosts keep stderr in their logs, so the token itself is never printed.
                where = "llmProxy.authToken" if settings.auth_token else f"{TOKEN_NAME} in {secrets_path()}"
                _say(f"Chat endpoint at {url_of(listener)}/v1 (its API key is {where})")
                await serve_app(Guard(app, hosts=[settings.host], same_origin=True), listener)
    except WirebookError as error:
        _say(f"The chat endpoint is off: {redact(str(error))}")


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
