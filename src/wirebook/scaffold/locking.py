"""One writer at a time in a project. The system frees the lock when its holder dies, however it dies."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from wirebook.errors import WirebookError
from wirebook.scaffold import disk, journal
from wirebook.scaffold.manifest import MANIFEST, STATE_FOLDER

LOCK = f"{journal.JOURNALS}/lock"
IGNORE_FILE = f"{journal.JOURNALS}/.gitignore"
LOCK_WAIT_SECONDS = 10  # an apply takes milliseconds, so a holder this slow is stuck


@contextmanager
def locked(root: Path) -> Iterator[None]:
    if obstacle := disk.look(root, LOCK).obstacle:
        raise WirebookError(f"{root / LOCK} {obstacle}. Remove what is in the way.")
    (root / journal.JOURNALS).mkdir(parents=True, exist_ok=True)
    try:
        with filelock.FileLock(root / LOCK, timeout=LOCK_WAIT_SECONDS):
            if not (root / IGNORE_FILE).exists():
                disk.write(root / IGNORE_FILE, "*\n")  # journals belong to this copy of the project
            yield
    except filelock.Timeout:
        raise WirebookError(
            f"Another apply holds the lock of {root}. Nothing was written. Plan again when it has finished."
        ) from None


def is_locked(root: Path) -> bool:
    if disk.look(root, LOCK).text is None:
        return False
    try:
        with filelock.FileLock(root / LOCK, blocking=False):
            return False
    except filelock.Timeout:
        return True


def unfinished_and_running(root: Path) -> tuple[journal.Entry | None, bool]:
    """For a reader, who holds no lock: the unfinished transaction, and whether its writer is alive."""
    entry = journal.unfinished(root)
    if entry is None or is_locked(root):
        return entry, entry is not None
    # The lock is free because the writer has died, or because it finished just now.
    return (entry if journal.unfinished(root) == entry else None), False


def clear_if_unused(root: Path, remove_root: bool) -> None:
    """A create that failed or was undone leaves no project, so its bookkeeping goes too."""
    if (root / MANIFEST).exists() or any(entry.state != "recovered" for entry in journal.entries(root)):
        return
    if disk.look(root, LOCK).obstacle or is_locked(root):
        return
    shutil.rmtree(root / journal.JOURNALS, ignore_errors=True)
    disk.remove_if_empty(root / STATE_FOLDER)
    if remove_root:
        disk.remove_if_empty(root)
