"""Upstreams' resources and prompts, gathered into one list of each.

They are chosen by a person or by the host, and never sit in the model's context unasked, so there
is nothing to search and nothing to hide. Prompts are renamed as tools are. A resource keeps its URI,
because tool results link to it, unless an earlier server in the configuration lists the same one.
"""

import asyncio
import logging
import re
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from wirebook.errors import WirebookError
from wirebook.gateway import tracing
from wirebook.gateway.batch import pause_if_asked, upstream_caller
from wirebook.gateway.names import public_name
from wirebook.gateway.progress import ProgressRelay
from wirebook.gateway.results import mended
from wirebook.gateway.types import Caller, Client, Json, Resume
from wirebook.gateway.upstreams import Upstream, UpstreamError, UpstreamRefused

if TYPE_CHECKING:
    from wirebook.gateway.core import Gateway

LIST_WAIT = 5.0  # seconds. One slow server must not hold back the lists of the others
RENAMED = re.compile(r"wirebook://([^/]*)/(.*)", re.DOTALL)

log = logging.getLogger(__name__)


class NotFound(WirebookError):
    """No upstream that the caller may use has such a resource or prompt."""


class Shelves:
    def __init__(self, gateway: "Gateway") -> None:
        self._gateway = gateway

    async def prompts(self, caller: Caller) -> list[Json]:
        listed = await self._gather("prompts/list", caller)
        return [prompt | {"name": public_name(upstream.name, prompt["name"])} for upstream, prompt in listed]

    async def resources(self, caller: Caller) -> list[Json]:
        return _distinct(await self._gather("resources/list", caller), "uri")

    async def templates(self, caller: Caller) -> list[Json]:
        return _distinct(await self._gather("resources/templates/list", caller), "uriTemplate")

    async def get_prompt(self, name: str, arguments: Json, client: Client, resume: Resume | None) -> Json:
        upstream, bare_name = await self._find_prompt(name, client.caller)
        return await _relay(
            upstream, "prompts/get", {"name": bare_name, "arguments": arguments}, client, resume
        )

    async def read(self, uri: str, client: Client, resume: Resume | None) -> Json:
        owners, their_uri = await self._find_resource(uri, client.caller)
        for upstream in owners:
            if resume and resume.state["server"] != upstream.name:
                continue
            try:
                result = await _relay(upstream, "resources/read", {"uri": their_uri}, client, resume)
            except UpstreamRefused:
                if len(owners) == 1:
                    raise
                continue
            for part in result.get("contents") or []:
                if isinstance(part, dict) and part.get("uri") == their_uri:
                    part["uri"] = uri
            return result
        raise NotFound(f"Resource not found: {uri}")

    async def complete(self, params: Json, client: Client) -> Json:
        reference = params["ref"]
        if reference["type"] == "ref/prompt":
            upstream, bare_name = await self._find_prompt(reference["name"], client.caller)
            owners, reference = [upstream], reference | {"name": bare_name}
        else:
            owners, uri = await self._find_resource(reference["uri"], client.caller)
            reference = reference | {"uri": uri}
        if not owners or "completions" not in owners[0].capabilities:
            return {"completion": {"values": []}}
        asked = {key: params[key] for key in ("argument", "context") if key in params}
        return await _relay(owners[0], "completion/complete", asked | {"ref": reference}, client, None)

    async def _find_prompt(self, name: str, caller: Caller) -> tuple[Upstream, str]:
        for upstream, prompt in await self._gather("prompts/list", caller):
            if public_name(upstream.name, prompt["name"]) == name:
                return upstream, prompt["name"]
        raise NotFound(f"Unknown prompt: {name}")

    async def _find_resource(self, uri: str, caller: Caller) -> tuple[list[Upstream], str]:
        """The upstreams that may have it, and its URI there."""
        offering = await self._offering("resources", caller)
        if renamed := RENAMED.fullmatch(uri):
            return [upstream for upstream in offering if upstream.name == unquote(renamed[1])], renamed[2]
        if len(offering) > 1:
            for upstream, resource in await self._gather("resources/list", caller):
                if resource["uri"] == uri:
                    return [upstream], uri
            templates = await self._gather("resources/templates/list", caller)
            fitting = [upstream for upstream, template in templates if _may_fit(template["uriTemplate"], uri)]
            return list(dict.fromkeys(fitting)) or offering, uri  # a link need not be in any list
        return offering, uri

    async def _offering(self, kind: str, caller: Caller) -> list[Upstream]:
        gateway = self._gateway
        await gateway.wait_briefly(lambda: bool(gateway.upstreams.pending))
        offering = [up for up in gateway.upstreams if up.state == "ready" and kind in up.capabilities]
        permitted = [up for up in offering if gateway.rules.permits_server(caller, up.name)]
        return sorted(permitted, key=lambda up: list(gateway.config.upstreams).index(up.name))

    async def _gather(self, method: str, caller: Caller) -> list[tuple[Upstream, Json]]:
        async def list_of(upstream: Upstream) -> list[tuple[Upstream, Json]]:
            try:
                return [
                    (upstream, mended(item))
                    for item in await asyncio.wait_for(upstream.list_all(method), LIST_WAIT)
                ]
            except (UpstreamError, TimeoutError) as error:
                log.warning("%s is left out of %s: %s", upstream.name, method, str(error) or "it is too slow")
                return []

        lists = await asyncio.gather(*map(list_of, await self._offering(method.partition("/")[0], caller)))
        return [entry for entries in lists for entry in entries]


def _distinct(listed: list[tuple[Upstream, Json]], key: str) -> list[Json]:
    by_address: dict[str, Json] = {}
    for upstream, item in listed:
        address = item[key]
        if address in by_address or RENAMED.fullmatch(address):
            address = f"wirebook://{quote(upstream.name, safe='')}/{address}"
        by_address[address] = item | {key: address}
    return list(by_address.values())


def _may_fit(template: str, uri: str) -> bool:
    """Only the fixed start is compared. The upstream has the last word."""
    return uri.startswith(template.partition("{")[0])


async def _relay(
    upstream: Upstream, method: str, params: Json, client: Client, resume: Resume | None
) -> Json:
    if resume:
        retry = {"inputResponses": resume.answers, "requestState": resume.state["requestState"]}
        params = params | {key: value for key, value in retry.items() if value}
    progress = ProgressRelay(client.progress) if client.progress else None
    on_progress = progress.receive if progress else None
    request = upstream.request(
        method, params, upstream_caller(client), on_progress=on_progress, meta=tracing.onward(client.trace)
    )
    result = await (progress.during(request) if progress else request)
    pause_if_asked(result, server=upstream.name)
    return mended(result)
