"""A server as they were before 2026-07-28, by hand: it does nothing until it has been greeted."""

import json
import sys
from typing import Any

VERSION = "2025-11-25"
GREET = {"name": "greet", "description": "Greet the client by name.", "inputSchema": {"type": "object"}}

session: dict[str, Any] = {}  # what the client said in the handshake; every later request leans on it


def answer(method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        session["client"] = params["clientInfo"]["name"]
        about = {"name": "session-era", "version": "1.0.0"}
        return {"result": {"protocolVersion": VERSION, "capabilities": {"tools": {}}, "serverInfo": about}}
    if method == "ping":
        return {"result": {}}
    if not session:
        return {"error": {"code": -32600, "message": "Not initialized"}}
    if method == "tools/list":
        return {"result": {"tools": [GREET]}}
    if method != "tools/call":
        return {"error": {"code": -32601, "message": "Method not found"}}
    if params.get("name") != "greet":
        return {"error": {"code": -32602, "message": "Unknown tool"}}
    return {"result": {"content": [{"type": "text", "text": f"Hello, {session['client']}."}]}}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin.buffer):
        if "id" in request:
            reply = answer(request["method"], request.get("params", {}))
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
