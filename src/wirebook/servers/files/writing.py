"""The tools that change files. A file is replaced whole or not at all, and a move overwrites nothing."""

import errno
import os
import shutil
from pathlib import Path

from wirebook.hosting.folders import Folders
from wirebook.hosting.replacing import replace_file
from wirebook.hosting.tools import ToolError
from wirebook.servers.files.reading import MAX_FILE_BYTES, not_text, require_file, require_text


class Writing:
    def __init__(self, folders: Folders) -> None:
        self._folders = folders

    def write_file(self, path: str, content: str) -> str:
        """Create a text file, or overwrite one with new content. Missing folders are created."""
        real = self._writable(path)
        data = content.encode()
        replace_contents(real, data)
        return f"Wrote {len(data)} bytes to {path}."

    def append_file(self, path: str, content: str) -> str:
        """Add text to the end of a file, such as a log, keeping what is there. Creates it if missing."""
        with self._writable(path).open("ab") as file:
            return f"Appended {file.write(content.encode())} bytes to {path}."

    def edit_file(self, path: str, old_text: str, new_text: str, replace_all: bool = False) -> str:
        """Change part of a text file, by replacing an exact piece of its text. The rest stays as it is."""
        real = self._folders.resolve(path)
        require_file(real, MAX_FILE_BYTES)
        try:
            text = require_text(real, real.read_bytes().decode())
        except UnicodeDecodeError:
            raise not_text(real) from None
        if "\r\n" in text and text.count("\r\n") == text.count("\n"):
            # A model writes \n whatever the file uses.
            old_text, new_text = with_crlf(old_text), with_crlf(new_text)
        found = text.count(old_text)
        if found == 0:
            raise ToolError(f"old_text is not in {path}. Read the file, and copy the text exactly.")
        if found > 1 and not replace_all:
            raise ToolError(
                f"old_text is in {path} {found} times. Include more around it, or set replace_all."
            )
        if len(text) + found * (len(new_text) - len(old_text)) > MAX_FILE_BYTES:
            raise ToolError(f"The edit would make {path} larger than {MAX_FILE_BYTES} bytes.")
        replace_contents(real, text.replace(old_text, new_text).encode())
        return f"Replaced {found} {'occurrence' if found == 1 else 'occurrences'} in {path}."

    def create_directory(self, path: str) -> str:
        """Make a new folder, and any missing folders above it. It is no error if it exists."""
        self._folders.resolve(path).mkdir(parents=True, exist_ok=True)
        return f"The folder {path} exists."

    def move_file(self, source: str, destination: str) -> str:
        """Move or rename a file or folder. Refuses to overwrite anything."""
        old, new = self._removable(source), self._entry(destination)
        old.lstat()
        if os.path.lexists(new):
            raise ToolError(f"{destination} already exists. Give the full new path, or delete it first.")
        if new.is_relative_to(old):
            raise ToolError(f"{source} cannot be moved into itself.")
        new.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(old, new)
        return f"Moved {source} to {destination}."

    def delete_file(self, path: str) -> str:
        """Permanently delete a file, or an empty folder. There is no trash to restore it from."""
        entry = self._removable(path)
        if entry.is_dir() and not entry.is_symlink():
            entry.rmdir()
        else:
            entry.unlink()
        return f"Deleted {path}."

    def _writable(self, path: str) -> Path:
        real = self._folders.resolve(path)
        if real.exists():
            require_file(real)
        real.parent.mkdir(parents=True, exist_ok=True)
        return real

    def _entry(self, path: str) -> Path:
        """Like `resolve`, except that a link means the link itself, and not what it points to."""
        given = Path(path)
        if os.path.islink(self._folders.roots[0] / os.path.expanduser(given)):  # noqa: PTH111, PTH114
            return self._folders.resolve(given.parent) / given.name
        return self._folders.resolve(path)

    def _removable(self, path: str) -> Path:
        entry = self._entry(path)
        if any(root.is_relative_to(entry) for root in self._folders.roots):
            raise ToolError(f"{path} is, or holds, one of the allowed folders. It stays where it is.")
        if self._folders.holds_home(entry):
            raise ToolError(f"{path} leads to Wirebook's own home folder, which no tool may touch.")
        return entry


def with_crlf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\n", "\r\n")


def replace_contents(real: Path, data: bytes) -> None:
    if real.exists() and not os.access(real, os.W_OK):  # a rename would not notice
        raise PermissionError(errno.EACCES, "The file is read-only", str(real))
    replace_file(real, data)
