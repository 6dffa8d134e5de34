"""Small servers that misbehave in one way each, as source for `python -c`."""

import sys

from wirebook.wire.children import Child
from wirebook.wire.client import Client
from wirebook.wire.stdio import StdioLink

PRELUDE = """
import json, sys, time
def say(**message): print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
requests = map(json.loads, sys.stdin)
"""


def command(script):
    return [sys.executable, "-S", "-c", PRELUDE + script]


def connect(script, **link_options):
    return Client(StdioLink(Child(command(script)), **link_options))
