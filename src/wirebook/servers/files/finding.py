"""The tools that list and search. A walk follows no symbolic link, so it cannot leave, or go round."""

import os
import time
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from wirebook.hosting.folders import Folders
from wirebook.servers.files.reading import MAX_FILE_BYTES, printable

MAX_RESULTS = 1000  # lines in one answer
MAX_EXCERPT = 200  # characters of a matching line: a minified file is all one line
WALK_TIME = 20.0  # seconds. Other calls wait their turn meanwhile
NOT_ENTERED = frozenset({".git", "node_modules", ".venv", "__pycache__"})  # unless a walk starts in one


class OutOfTime(Exception):
    pass


class Finding:
    def __init__(self, folders: Folders) -> None:
        self._folders = folders

    def list_allowed_directories(self) -> str:
        """List the folders that this server may work in. Everything outside them is refused."""
        return "\n".join(map(printable, self._folders.roots))

    def list_directory(self, path: str = ".") -> str:
        """List the files and folders directly inside a folder. Folders end with / and links with @."""
        return self.directory_tree(path, depth=1)

    def directory_tree(self, path: str = ".", depth: int = 3) -> str:
        """Show the structure of a folder or project as an indented tree of its files and subfolders."""
        entries = self._walk(self._folders.resolve(path), depth)
        return report(("  " * level + label(entry) for level, entry in entries), "The folder is empty.")

    def search_files(self, pattern: str, path: str = ".") -> str:
        """Find files and folders by name, anywhere below a folder. Skips .git, node_modules and .venv."""
        top = self._folders.resolve(path)
        glob = pattern.casefold().replace("**/", "*")
        if not any(character in glob for character in "*?["):
            glob = f"*{glob}*"

        def matches() -> Iterator[str]:
            for _, entry in self._walk(top):
                subject = Path(entry.path).relative_to(top).as_posix() if "/" in glob else entry.name
                if fnmatchcase(subject.casefold(), glob):
                    yield self._usable(entry.path)

        return report(matches(), f"No name matches {pattern}.")

    def search_text(self, text: str, path: str = ".", case_sensitive: bool = False) -> str:
        """Search inside UTF-8 files for a word or phrase, like grep, giving the file and line of each match.

        Skips .git, node_modules, .venv and files over 10 MB.
        """
        top = self._folders.resolve(path)
        fold = str if case_sensitive else str.lower
        wanted = fold(text)

        def files() -> Iterable[Path]:
            if top.is_file():
                return [top]
            return (Path(entry.path) for _, entry in self._walk(top) if entry.is_file(follow_symlinks=False))

        def matches() -> Iterator[str]:
            for file in files():
                content = searchable_text(file)
                if wanted not in fold(content):
                    continue
                for number, line in enumerate(content.split("\n"), start=1):
                    if (column := fold(line).find(wanted)) >= 0:
                        start = max(0, column - MAX_EXCERPT // 2)
                        yield f"{self._usable(file)}:{number}: {line[start : start + MAX_EXCERPT].strip()}"

        return report(matches(), f"No file contains {text}.")

    def _walk(self, top: Path, depth: int | None = None) -> Iterator[tuple[int, os.DirEntry[str]]]:
        """Each entry below `top` with its level, a folder just before its contents."""
        deadline = time.monotonic() + WALK_TIME
        waiting = [(0, entry) for entry in _last_first(top)]
        while waiting:
            if time.monotonic() > deadline:
                raise OutOfTime
            level, entry = waiting.pop()
            yield level, entry
            if level + 1 != depth and self._may_enter(entry):
                try:
                    waiting += [(level + 1, child) for child in _last_first(entry.path)]
                except OSError:
                    continue  # unreadable, or gone since it was listed

    def _may_enter(self, entry: os.DirEntry[str]) -> bool:
        if entry.name in NOT_ENTERED or not entry.is_dir(follow_symlinks=False):
            return False
        folder = Path(entry.path)
        # A Windows junction is a link that `is_dir` does not own up to, but `resolve` does.
        return folder.resolve() == folder and not self._folders.is_home(folder)

    def _usable(self, path: str | Path) -> str:
        """The shortest form of a path that the other tools would take."""
        first = self._folders.roots[0]
        return printable(Path(path).relative_to(first) if Path(path).is_relative_to(first) else path)


def _last_first(folder: str | Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        return sorted(entries, key=lambda entry: entry.name, reverse=True)


def label(entry: os.DirEntry[str]) -> str:
    mark = "@" if entry.is_symlink() else "/" if entry.is_dir() else ""
    return printable(entry.name) + mark


def searchable_text(file: Path) -> str:
    try:
        too_large = file.stat().st_size > MAX_FILE_BYTES
        content = "" if too_large else file.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""
    return "" if "\0" in content else content


def report(lines: Iterable[str], when_none: str) -> str:
    """The lines, and if they are not all there is, a last one that says so."""
    shown: list[str] = []
    try:
        for line in lines:
            if len(shown) == MAX_RESULTS:
                shown.append(f"(Stopped at {MAX_RESULTS} lines. There are more: ask for something narrower.)")
                break
            shown.append(line)
    except OutOfTime:
        shown.append(f"(Stopped after {WALK_TIME:g} seconds. There may be more: try a smaller folder.)")
    return "\n".join(shown) or when_none
