"""The token log: one line of JSON for each request to a provider: counts and tool names, never words."""

import json
import logging
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

from wirebook.errors import WirebookError
from wirebook.home import home_folder

log = logging.getLogger("wirebook.agent")

VERSION = 1


def log_path() -> Path:
    return home_folder() / "tokens.jsonl"


@dataclass(frozen=True)
class Entry:
    time: str  # UTC, ISO 8601
    model: str
    round: int  # 1 for the first request of a turn
    prompt_tokens: int
    cached_tokens: int
    completion_tokens: int
    estimated: bool
    tools: list[str]
    saved_tokens: int  # what listing every tool would have added to this prompt, by our own count


def append(entry: Entry) -> None:
    """One write to a file opened for appending, so that several gateways can share the log."""
    line = json.dumps({"version": VERSION} | asdict(entry)).encode() + b"\n"
    try:
        with log_path().open("a+b", buffering=0) as file:
            if file.tell():
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":  # a line that was cut short must not spoil this one
                    line = b"\n" + line
            file.write(line)
    except OSError as error:  # the answer matters more than its receipt
        log.warning("The token log was not written: %s", error)


@dataclass
class Totals:
    turns: int = 0
    requests: int = 0
    prompt_tokens: int = 0
    cached_tokens: int = 0
    completion_tokens: int = 0
    saved_tokens: int = 0
    tools_sent: int = 0
    estimated_requests: int = 0

    def add(self, entry: Entry) -> None:
        self.turns += entry.round == 1
        self.requests += 1
        self.prompt_tokens += entry.prompt_tokens
        self.cached_tokens += entry.cached_tokens
        self.completion_tokens += entry.completion_tokens
        self.saved_tokens += entry.saved_tokens
        self.tools_sent += len(entry.tools)
        self.estimated_requests += entry.estimated


@dataclass
class Summary:
    total: Totals = field(default_factory=Totals)
    models: dict[str, Totals] = field(default_factory=dict)
    unreadable_lines: int = 0


def summarize(since: str = "") -> Summary:
    """The log's sums, from a UTC date or time in ISO form on."""
    summary = Summary()
    for entry in _entries():
        if entry is None:
            summary.unreadable_lines += 1
        elif entry.time >= since:
            summary.total.add(entry)
            summary.models.setdefault(entry.model, Totals()).add(entry)
    return summary


def _entries() -> Iterator[Entry | None]:
    """Each line's entry; None for one that was cut short, as by a full disk."""
    if log_path().exists():
        with log_path().open("rb") as file:
            yield from (_parse(line) for line in file if line.strip())


def _parse(line: bytes) -> Entry | None:
    try:
        fields = json.loads(line)
        if fields.pop("version") > VERSION:
            raise WirebookError(
                f"{log_path()} was written by a newer Wirebook. Upgrade, or move the file away."
            )
        entry = Entry(**fields)
        Totals().add(entry)  # fails unless the counts are numbers
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    return entry if isinstance(entry.time, str) and isinstance(entry.model, str) else None
