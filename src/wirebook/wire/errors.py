"""What can go wrong on the wire. Each type says whose fault it is."""

from typing import Any

from wirebook.errors import WirebookError


class WireError(WirebookError):
    """No answer could be had from the server."""


class Unreachable(WireError):
    """The command would not start, or nothing listens at the URL."""


class ServerGone(WireError):
    """The server exited, or dropped the connection, before it answered."""


class NoAnswer(WireError):
    """The server is there, and stayed silent for longer than we would wait."""


class Junk(WireError):
    """The server wrote something on stdout that is no JSON-RPC message."""


class Flood(WireError):
    """The server sent more than we will hold in memory."""


class Refusal(WirebookError):
    """The wire worked: the server's answer is a JSON-RPC error, and a result was asked for."""

    def __init__(self, error: dict[str, Any]) -> None:
        super().__init__(f"the server answered with error {error.get('code')!r}: {error.get('message')!r}")
        self.error = error
