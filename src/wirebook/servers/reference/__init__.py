"""The reference server: the book's worked answer. It claims no more than it can prove."""

from wirebook.servers.reference.server import add_arguments, build

__all__ = ["add_arguments", "build"]
