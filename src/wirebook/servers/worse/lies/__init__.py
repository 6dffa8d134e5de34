"""Every lie, by name. A module's public functions are its lies, bar `careless`, which is the default."""

import inspect

from wirebook.servers.worse.lies import calls, envelope, extensions, features, framing, http, lists, streams
from wirebook.servers.worse.turn import Lie

LIES: dict[str, Lie] = {
    name.replace("_", "-"): function
    for module in (framing, envelope, lists, features, calls, streams, http, extensions)
    for name, function in inspect.getmembers(module, inspect.isfunction)
    if function.__module__ == module.__name__ and not name.startswith("_") and function is not lists.careless
}
