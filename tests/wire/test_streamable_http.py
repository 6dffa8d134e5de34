import socket
import threading
from contextlib import contextmanager

import pytest

from wirebook.wire.client import Client
from wirebook.wire.errors import NoAnswer, ServerGone, Unreachable, WireError
from wirebook.wire.streamable_http import HttpLink

STREAM = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"


@contextmanager
def canned(response, *, hang_up=True):
    """A client, and every byte that its one connection carried to a server with one fixed response."""
    heard = bytearray()
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def serve():
            with listener.accept()[0] as connection:
                heard.extend(connection.recv(65536))
                connection.sendall(response)
                if hang_up:
                    connection.shutdown(socket.SHUT_WR)
                while chunk := connection.recv(65536):
                    heard.extend(chunk)

        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        yield Client(HttpLink(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp")), heard
        thread.join(30)
        assert not thread.is_alive(), "the client left its connection open"


def test_the_recorded_request_is_the_one_that_was_sent():
    with canned(b"HTTP/1.1 403 Forbidden\r\n\r\nno") as (client, heard):
        exchange = client.request("tools/call", {"name": "é"}, headers={"mcp-method": None, "HOST": "other"})
    sent = exchange.frames[0]
    head = "".join(f"{name}: {value}\r\n" for name, value in sent.head.headers)
    assert heard == f"{sent.head.start_line}\r\n{head}\r\n".encode() + sent.raw
    assert (sent.head.get("Mcp-Method"), sent.head.get("Host")) == (None, "other")
    assert (exchange.status, exchange.body, exchange.answer) == (403, b"no", None)


def test_a_stream_can_be_watched_and_is_cancelled_by_hanging_up():
    with canned(STREAM + b':\n\ndata: {"method": "tick"}\n\n', hang_up=False) as (client, _):
        exchange = client.begin("slow").wait_for("tick")
        with pytest.raises(NoAnswer):
            exchange.wait(0.05)
        assert exchange.cancel().ended


def test_a_dropped_connection_is_an_error():
    with canned(b"") as (client, _), pytest.raises(ServerGone):
        client.request("x")


def test_a_closed_port_is_named():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # bound and not listening, so it refuses
        address = f"127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(Unreachable, match=address):
            Client(HttpLink(f"http://{address}/mcp")).request("x")
        with pytest.raises(WireError, match="cannot carry"):
            Client(HttpLink(f"http://{address}/mcp")).request("x", headers={"X": "a\r\nY: b"})


@pytest.mark.parametrize("url", ["localhost:8787", "ftp://127.0.0.1/", "http://127.0.0.1:port/", "http://"])
def test_what_is_no_http_address_is_refused(url):
    with pytest.raises(Unreachable, match="no HTTP address"):
        HttpLink(url)
