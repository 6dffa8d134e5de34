"""Replacing a file whole, so that a crash or a full disk leaves the old one as it was."""

import os
import secrets
import shutil
from functools import partial
from pathlib import Path

OWNER_ONLY = 0o600
ANYONE = 0o666  # less the umask, as for any new file


def replace_file(path: Path, content: bytes, mode_if_new: int = ANYONE) -> None:
    """Write beside the file and rename. It keeps its permissions, and a symbolic link stays a link."""
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".wirebook-{secrets.token_hex(4)}")
    exists = target.exists()
    try:
        with open(draft, "xb", opener=partial(os.open, mode=OWNER_ONLY if exists else mode_if_new)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if exists:
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
