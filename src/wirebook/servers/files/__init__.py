"""A file server confined to the folders that it is given, symbolic links included."""

from wirebook.servers.files.server import add_arguments, build

__all__ = ["add_arguments", "build"]
