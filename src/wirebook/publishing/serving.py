"""Showing the built pages to this machine's browser, and to nobody else."""

import contextlib
import functools
import sys
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from wirebook.errors import WirebookError

USUAL_PORT = 8642  # the same from run to run, so that bookmarks and the chosen theme last


class _Pages(SimpleHTTPRequestHandler):
    def end_headers(self) -> None:
        self.send_header("Cache-Control", "no-cache")  # the next build changes the pages under the same names
        super().end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        """A reader has no use for a line per request."""

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # the reader turned the page before it had loaded
            super().handle()


class PageServer(ThreadingHTTPServer):
    allow_reuse_address = sys.platform != "win32"  # there it would share a port that is in use
    request_queue_size = 64  # a page asks for its styles, scripts and fonts all at once

    def __init__(self, site: Path, port: int) -> None:
        super().__init__(("127.0.0.1", port), functools.partial(_Pages, directory=str(site)))
        self.url = f"http://127.0.0.1:{self.server_port}/"


def listen(site: Path, port: int | None) -> PageServer:
    """A server on the chosen port. With none chosen: the usual one, or any if that is taken."""
    try:
        return PageServer(site, USUAL_PORT if port is None else port)
    except (OSError, OverflowError) as error:
        if port is None:
            return PageServer(site, 0)
        raise WirebookError(f"cannot listen on port {port} ({error}). Choose another with --port.") from None
