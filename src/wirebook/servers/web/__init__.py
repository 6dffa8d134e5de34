"""`wirebook serve web`: search the web, and read a page as text."""

from wirebook.servers.web.server import add_arguments, build

__all__ = ["add_arguments", "build"]
