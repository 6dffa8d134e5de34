"""Writes a small file so that neither a crash nor a second writer can lose what was in it."""

import hashlib
import os
import tempfile
from contextlib import AbstractContextManager
from pathlib import Path

from wirebook.home import home_folder

OWNER_ONLY = 0o600
LOCK_TIMEOUT = 30.0  # a holder rewrites a few kilobytes, so a longer wait means that it is stuck


def lock_path(path: Path) -> Path:
    """Locks live in the home folder, so that none is left beside a user's own files."""
    folder = home_folder() / "locks"
    folder.mkdir(exist_ok=True)
    return folder / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:32]


def locked(path: Path) -> AbstractContextManager[object]:
    """Hold this while reading `path` in order to change it."""
    from filelock import FileLock  # slow to import, and most runs write nothing

    return FileLock(lock_path(path), timeout=LOCK_TIMEOUT)


def replace_file(path: Path, content: bytes, mode: int = OWNER_ONLY) -> None:
    """Readers see the old content or the new, never a part. A symbolic link stays a link."""
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.chmod(mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
