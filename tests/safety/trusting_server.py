"""A stdio server that keeps every rule for well-formed requests, and trusts each type that it is sent."""

import json
import sys
import traceback


def say(text, **more):
    return {"content": [{"type": "text", "text": text}], **more}


def count_words(arguments):
    if not isinstance(arguments.get("text"), str):
        return say("`text` must be a string.", isError=True)
    return say(str(len(arguments["text"].split())))


RUN = {"count_words": count_words}
TOOLS = [
    {
        "name": "count_words",
        "description": "Count the words in a text.",
        "inputSchema": {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
    }
]

VERSION, KEY = "2026-07-28", "io.modelcontextprotocol/"
STAMP = {"ttlMs": 60000, "cacheScope": "public"}  # the same for every caller, and fixed while we run
CAPABILITIES = {"tools": {}}


def call_tool(params):
    if params.get("name") not in RUN:
        raise Refusal(-32602, f"Unknown tool: {params.get('name')}")
    return RUN[params["name"]](params.get("arguments", {}))


METHODS = {
    "server/discover": lambda params: {"supportedVersions": [VERSION], "capabilities": CAPABILITIES, **STAMP},
    "tools/list": lambda params: {"tools": TOOLS, **STAMP},
    "tools/call": call_tool,
}


def handle(method, params):
    meta = params.get("_meta", {})
    version = meta.get(KEY + "protocolVersion")
    if version is None or KEY + "clientCapabilities" not in meta:
        raise Refusal(-32602, f"This server speaks {VERSION}: send protocolVersion and clientCapabilities")
    if version != VERSION:
        raise Refusal(-32022, "Unsupported protocol version", supported=[VERSION], requested=version)
    if method not in METHODS:
        raise Refusal(-32601, "Method not found")
    if "cursor" in params:  # we never give one, so any is invalid
        raise Refusal(-32602, "Invalid cursor")
    sender = {KEY + "serverInfo": {"name": "words", "version": "1.0"}}
    return {"resultType": "complete", "_meta": sender, **METHODS[method](params)}


class Refusal(Exception):
    def __init__(self, code, message, **data):
        self.error = {"code": code, "message": message, **({"data": data} if data else {})}


def reply_to(line):
    try:
        request = json.loads(line)
    except ValueError:
        return {"id": None, "error": Refusal(-32700, "Not JSON").error}
    if not isinstance(request, dict) or not isinstance(request.get("method"), str):
        return {"id": None, "error": Refusal(-32600, "Not a request").error}
    if "id" not in request:  # not `request.get("id")`: 0 is an id
        return None
    try:
        return {"id": request["id"], "result": handle(request["method"], request.get("params", {}))}
    except Refusal as refusal:
        return {"id": request["id"], "error": refusal.error}
    except Exception:
        traceback.print_exc()  # to stderr, for you; the client is told no more than this
        return {"id": request["id"], "error": Refusal(-32603, "Internal error").error}


for line in sys.stdin.buffer:  # bytes, which `json` reads as UTF-8 on every platform
    if reply := reply_to(line):
        print(json.dumps({"jsonrpc": "2.0", **reply}), flush=True)
