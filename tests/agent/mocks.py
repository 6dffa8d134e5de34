"""A loopback HTTP server that answers what a test tells it to, and the pieces of a provider's answers."""

import json
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WAIT = 60  # seconds: a bound on every wait, not a measure of anything


@dataclass
class Canned:
    """`body` is JSON, bytes, or a generator of bytes that is sent piece by piece."""

    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Seen:
    path: str
    headers: dict
    body: object


class Mock(ThreadingHTTPServer):
    """Each request takes the next of `answers`: a `Canned`, or a function from the body to one."""

    def __init__(self, *answers, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.answers = list(answers)
        self.seen = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.hung_up = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    @property
    def requests(self):
        return [seen.body for seen in self.seen]

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):
            raise


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = json.loads(raw) if raw else None
        self.server.seen.append(Seen(self.path, dict(self.headers), body))
        answer = self.server.answers.pop(0) if self.server.answers else refusal(418, "no answer is left")
        answer = answer(body) if callable(answer) else answer
        pieces = json.dumps(answer.body).encode() if isinstance(answer.body, dict | list) else answer.body
        self.send_response(answer.status)
        for name, value in ({"Content-Type": "application/json"} | answer.headers).items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(ConnectionError):
            for piece in [pieces] if isinstance(pieces, bytes) else pieces:
                self.wfile.write(piece)
            return
        self.server.hung_up.set()

    do_POST = do_GET

    def log_message(self, *args):
        pass


def refusal(status, message, **headers):
    return Canned({"error": {"message": message, "code": "from_the_provider"}}, status, headers)


def call(name, call_id="call_1", **arguments):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}


def chunk(finish_reason=None, **delta):
    return {
        "id": "x",
        "model": "m",
        "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}],
    }


def stream(events):
    lines = (f"data: {each if isinstance(each, str) else json.dumps(each)}\n\n".encode() for each in events)
    return Canned(lines, headers={"Content-Type": "text/event-stream"})


USAGE = {"prompt_tokens": 100, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 40}}


def says(text=None, *calls, usage=USAGE):
    """A reply in whichever form the request asks for."""

    def answer(request):
        finish_reason = "tool_calls" if calls else "stop"
        if request.get("stream"):
            fragments = [chunk(tool_calls=[each | {"index": index}]) for index, each in enumerate(calls)]
            ending = [chunk(finish_reason), {"choices": [], "usage": usage}, "[DONE]"]
            return stream([chunk(role="assistant", content=text), *fragments, *ending])
        message = {"role": "assistant", "content": text, "tool_calls": list(calls) or None}
        choice = {"index": 0, "message": message, "finish_reason": finish_reason}
        return Canned({"id": "x", "model": "m", "choices": [choice], "usage": usage, "region": "moon"})

    return answer
