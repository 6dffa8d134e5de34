"""The fixtures that the official conformance suite calls, on the same hosting as all our servers.

The suite fixes their names and shapes. Passing it tests the hosting, which is all that is shared.
"""

from wirebook.servers.conformance.server import add_arguments, build

__all__ = ["add_arguments", "build"]
