"""The tools that read a file. Their docstrings are their descriptions, so they are written for a model."""

import base64
import mimetypes
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TextIO

from mcp_types import ImageContent

from wirebook.errors import WirebookError
from wirebook.hosting.folders import Folders
from wirebook.hosting.tools import ToolError

MAX_FILE_BYTES = 10 * 1024 * 1024  # for an image, an edit or a search: in base64 it still fits a message
MAX_READ_CHARACTERS = 1_000_000  # in one answer. That is already more than most models can take
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


def require_file(real: Path, limit: int | None = None) -> None:
    size = real.stat().st_size
    if not real.is_file():  # reading a pipe or a device might never end
        raise ToolError(f"{real} is not a regular file. For a folder, use list_directory.")
    if limit is not None and size > limit:
        raise ToolError(f"{real} has {size} bytes, and this tool takes at most {limit}.")


def not_text(real: Path) -> ToolError:
    return ToolError(
        f"{real} is not UTF-8 text. If it is text, save it as UTF-8; if a picture, use read_image."
    )


def require_text(real: Path, text: str) -> str:
    if "\0" in text:  # valid UTF-8, but only UTF-16 and binary files have it
        raise not_text(real)
    return text


def skip_lines(file: TextIO, count: int) -> bool:
    """Whether there were that many. A huge line is skipped in pieces, so it need not fit in memory."""
    while count and (piece := file.readline(MAX_READ_CHARACTERS)):
        count -= piece.endswith(("\n", "\r"))
    return count == 0


class Reading:
    def __init__(self, folders: Folders) -> None:
        self._folders = folders

    def read_file(self, path: str, first_line: int = 1, line_count: int | None = None) -> str:
        """Read the contents of a text file: all of it, or a range of its lines."""
        return self._read(path, int(first_line), line_count and int(line_count), MAX_READ_CHARACTERS)

    def read_multiple_files(self, paths: list[str]) -> str:
        """Read several text files at once, to compare them. One that fails does not stop the rest."""
        sections = []
        room = MAX_READ_CHARACTERS
        for path in paths:
            try:
                text = self._read(path, 1, None, room)
                room -= len(text)
            except (WirebookError, OSError) as error:
                text = f"(not read: {error})"
            sections.append(f"==> {path} <==\n{text}")
        return "\n\n".join(sections)

    def read_image(self, path: str) -> list[ImageContent]:
        """Look at a picture, photo or screenshot in a PNG, JPEG, GIF or WebP file."""
        real = self._folders.resolve(path)
        require_file(real, MAX_FILE_BYTES)
        kind = "image/webp" if real.suffix.lower() == ".webp" else mimetypes.guess_type(real)[0]
        if kind not in IMAGE_TYPES:
            raise ToolError(f"{real} is not named as a PNG, JPEG, GIF or WebP file.")
        return [ImageContent(data=base64.b64encode(real.read_bytes()).decode(), mime_type=kind)]

    def get_file_info(self, path: str) -> dict[str, Any]:
        """Get the size, type, permissions and time of last change of a file or folder, without reading it."""
        real = self._folders.resolve(path)
        status = real.stat()
        return {
            "path": printable(real),
            "type": "directory" if real.is_dir() else "file",
            "size": status.st_size,
            "modified": datetime.fromtimestamp(status.st_mtime, UTC).isoformat(timespec="seconds"),
            "permissions": f"{status.st_mode & 0o777:03o}",
        }

    def _read(self, path: str, first_line: int, line_count: int | None, room: int) -> str:
        real = self._folders.resolve(path)
        require_file(real)
        lines: list[str] = []
        try:
            with real.open(encoding="utf-8-sig", newline="") as file:
                if not skip_lines(file, first_line - 1):
                    raise ToolError(f"{real} ends before line {first_line}.")
                while len(lines) != line_count and (line := file.readline(room + 1)):
                    room -= len(line)
                    if room < 0:
                        raise ToolError(
                            f"That is more than {MAX_READ_CHARACTERS} characters. Read {real} in parts, "
                            f"with first_line and line_count: {len(lines)} lines fit."
                        )
                    lines.append(line)
        except UnicodeDecodeError:
            raise not_text(real) from None
        return require_text(real, "".join(lines))


def printable(name: str | Path) -> str:
    """A name as one line of valid text. On Linux it can hold newlines, and bytes that are not text."""
    text = str(name)
    return text if text.isprintable() else repr(text)
