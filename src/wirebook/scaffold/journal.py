"""The record of one transaction: `.wirebook/transactions/ID.STATE.json`.

It is written once, before the first file is touched. Its state is part of its name, so a change of
state is one rename, which a crash cannot leave half done:

    pending ──► applied ──► recovering ──► recovered
       └───────────────────────▲
"""

import re
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from wirebook.errors import WirebookError
from wirebook.scaffold import disk
from wirebook.scaffold.manifest import STATE_FOLDER, read_record

JOURNALS = f"{STATE_FOLDER}/transactions"
FILE_NAME = re.compile(r"(tx-[0-9a-f-]+)\.(pending|applied|recovering|recovered)\.json")
JOURNALS_KEPT = 20  # how many applies can be undone, newest first


class Step(BaseModel):
    """One file: its whole content before, to restore it, and its hash after, to recognise it."""

    path: disk.ProjectPath
    before: str | None
    mode: int | None = Field(ge=0, le=0o7777)
    after_sha256: str | None


class Journal(BaseModel):
    version: Literal[1] = 1
    operation: str
    made_root: bool
    made_folders: list[disk.ProjectPath]
    steps: list[Step]


@dataclass(frozen=True)
class Entry:
    """A journal on disk, known by its name alone."""

    root: Path
    id: str
    state: str

    @property
    def path(self) -> str:
        return f"{JOURNALS}/{self.id}.{self.state}.json"

    @property
    def unfinished(self) -> bool:
        return self.state in ("pending", "recovering")

    def read(self) -> Journal:
        fix = "Check the project's files against version control, then delete this journal."
        journal = read_record(self.root, self.path, Journal, fix)
        if journal is None:
            raise WirebookError(f"Transaction {self.id} has just changed state. Try again.")
        return journal

    def become(self, state: str) -> "Entry":
        moved = Entry(self.root, self.id, state)
        (self.root / self.path).replace(self.root / moved.path)
        disk.sync_folder(self.root / JOURNALS)
        return moved


def entries(root: Path) -> list[Entry]:
    """The project's transactions, oldest first."""
    names = (FILE_NAME.fullmatch(file.name) for file in sorted((root / JOURNALS).glob("*.json")))
    return [Entry(root, name[1], name[2]) for name in names if name]


def unfinished(root: Path) -> Entry | None:
    return next((entry for entry in entries(root) if entry.unfinished), None)


def begin(root: Path, journal: Journal) -> Entry:
    for old in entries(root)[: -(JOURNALS_KEPT - 1)]:
        (root / old.path).unlink()
    # The time comes first so that names sort by age.
    entry = Entry(root, f"tx-{datetime.now(UTC):%Y%m%d-%H%M%S%f}-{secrets.token_hex(2)}", "pending")
    # Only its owner may read it: it holds copies of files that may have been private.
    disk.write(root / entry.path, journal.model_dump_json(), mode=0o600)
    disk.sync_folder(root / JOURNALS)
    disk.sync_folder(root / STATE_FOLDER)
    return entry
