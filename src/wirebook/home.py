"""Where Wirebook keeps things. Nothing is written into the folder that it runs from."""

import os
from pathlib import Path

import platformdirs


def home_folder() -> Path:
    """The user's own state: configuration, secrets, catalog, approvals. Made on first use."""
    chosen = os.environ.get("WIREBOOK_HOME")
    folder = Path(chosen).expanduser() if chosen else platformdirs.user_data_path("wirebook", appauthor=False)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder.resolve()


def cache_folder() -> Path:
    """What can be fetched or computed again, such as models. Every home shares it."""
    return platformdirs.user_cache_path("wirebook", appauthor=False, ensure_exists=True)
