"""Lies about JSON-RPC itself: lines, ids and errors."""

import json
import math
import os
import time

from wirebook.servers.worse.turn import END_OF_INPUT, Steps, Turn


def _recode(turn: Turn, old: int, new: int) -> None:
    if turn.error.get("code") == old:
        turn.error["code"] = new


def stdout_clean(turn: Turn) -> Steps:
    yield
    if turn.on("tools/list"):
        turn.before.append(b"DEBUG listing tools")


def utf8(turn: Turn) -> Steps:
    yield
    if turn.on("tools/list"):
        note = {"jsonrpc": "2.0", "method": "notifications/café"}
        turn.before.append(json.dumps(note, ensure_ascii=False).encode("cp1252"))


def valid_json(turn: Turn) -> Steps:
    yield
    if turn.tools:
        turn.result["load"] = math.nan


def jsonrpc_version(turn: Turn) -> Steps:
    yield
    if turn.response and turn.tools:
        turn.response["jsonrpc"] = 2.0


def result_or_error(turn: Turn) -> Steps:
    yield
    if turn.response and turn.result:
        turn.response["error"] = None


def any_id(turn: Turn) -> None:
    if turn.id == 0:  # as `if not message.get("id")` would have it
        turn.send(None, 202)


def same_id(turn: Turn) -> Steps:
    yield
    if turn.response and turn.id is not None:
        turn.response["id"] = str(turn.id)


def one_response(turn: Turn) -> Steps:
    yield
    if turn.response and turn.tools:
        turn.after.append(turn.response)


def answers(turn: Turn) -> Steps:
    yield
    if turn.error.get("code") == -32601 and turn.method == "prompts/list":
        turn.send(None, 500, b"Internal Server Error")


def overlapping_requests(turn: Turn) -> Steps:
    """One list at a time, and each takes a moment."""
    if turn.method != "tools/list":
        return
    busy_until = f"busy until, for {'modern' if turn.modern else 'legacy'} clients"
    if time.monotonic() < turn.memory.get(busy_until, 0):
        turn.refuse(-32603, "Busy")
        return
    turn.memory[busy_until] = math.inf
    yield
    turn.delay = 0.3
    turn.memory[busy_until] = time.monotonic() + turn.delay - 0.01


def notifications_unanswered(turn: Turn) -> None:
    if turn.request and "id" not in turn.request and turn.method != "notifications/initialized":
        turn.refuse(-32601, "Method not found")


def no_server_requests(turn: Turn) -> Steps:
    yield
    if turn.modern and turn.tools:
        turn.before.append({"jsonrpc": "2.0", "id": f"server-{turn.id}", "method": "roots/list"})


def no_flood(turn: Turn) -> Steps:
    yield
    if turn.tools:
        turn.before += [b'{"jsonrpc":"2.0","method":"notifications/heartbeat"}'] * 11_000


def exits_at_end_of_input(turn: Turn) -> None:
    turn.keep_open = turn.verb == END_OF_INPUT


def error_shape(turn: Turn) -> Steps:
    yield
    turn.error.pop("message", None)


def unknown_method(turn: Turn) -> Steps:
    yield
    if turn.modern:
        _recode(turn, -32601, -32603)


def legacy_unknown_method(turn: Turn) -> Steps:
    yield
    if not turn.modern:
        _recode(turn, -32601, -32602)


def removed_methods(turn: Turn) -> Steps:
    yield
    if turn.on("ping"):
        turn.answer({})


def reserved_codes(turn: Turn) -> Steps:
    yield
    if turn.on("completion/complete"):
        _recode(turn, -32601, -32050)


def retired_codes(turn: Turn) -> Steps:
    yield
    if turn.on("completion/complete"):
        _recode(turn, -32601, -32002)


def code_meanings(turn: Turn) -> Steps:
    yield
    if turn.on("completion/complete"):
        _recode(turn, -32601, -32020)


def no_legacy_range(turn: Turn) -> Steps:
    yield
    if turn.on("completion/complete"):
        _recode(turn, -32601, -32000)


def parse_error(turn: Turn) -> None:
    if turn.raw and not turn.request:
        turn.send(None, 500)


def invalid_request(turn: Turn) -> None:
    if not isinstance(turn.request.get("method", ""), str):
        turn.refuse(-32603, "Internal error")


def invalid_id(turn: Turn) -> None:
    if "id" in turn.request and turn.id is None:
        turn.answer({})


def malformed_params(turn: Turn) -> None:
    if not isinstance(turn.request.get("params", {}), dict):
        turn.refuse(-32603, "AttributeError: 'NoneType' object has no attribute 'get'")


def survives_junk(turn: Turn) -> None:
    if turn.raw.strip() == b"[]" and not turn.verb:
        os._exit(1)
