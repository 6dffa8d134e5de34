"""The catalog on disk: one SQLite file that several processes may share.

Nothing in it is edited in place. A listing is filed under a hash of its server's name and identity,
and a vector under a hash of its model and text, so writers can only ever agree or miss each other.
Everything in it can be made again, which is why a damaged file is set aside and not repaired.
"""

import hashlib
import json
import threading
import zlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TypeVar

import apsw
from filelock import FileLock

from wirebook.errors import WirebookError
from wirebook.search.tools import Definition

T = TypeVar("T")

FORMAT_VERSION = 1
BUSY_TIMEOUT_MS = 10_000  # another process's write takes milliseconds; this allows for a stalled disk
# The oldest rows make way beyond these, so that years of changing servers cannot fill a disk.
MAX_LISTINGS = 10_000
MAX_VECTORS = 200_000  # two for each of 100,000 tools
MAX_USES = 1_000  # every search compares its query with each of them

SCHEMA = f"""
CREATE TABLE listings (key BLOB NOT NULL UNIQUE, tools BLOB NOT NULL, checksum INTEGER NOT NULL);
CREATE TABLE vectors (key BLOB NOT NULL UNIQUE, vector BLOB NOT NULL);
CREATE TABLE uses (audience BLOB NOT NULL, tool TEXT NOT NULL, query BLOB NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
"""

DAMAGE = (apsw.CorruptError, apsw.NotADBError, apsw.SQLError, UnicodeDecodeError, json.JSONDecodeError)


def digest(*parts: str) -> bytes:
    return hashlib.sha256(json.dumps(parts).encode()).digest()


class Store:
    def __init__(self, path: Path, report: Callable[[str], None]) -> None:
        self.path = path
        self._report = report
        self._lock = threading.Lock()
        self._db: apsw.Connection | None = None
        self._has_vector_functions = False

    def read_listing(self, server: str, identity: str) -> list[Definition] | None:
        def read(db: apsw.Connection) -> list[Definition] | None:
            sql = "SELECT tools, checksum FROM listings WHERE key = ?"
            for tools, checksum in db.execute(sql, (digest(server, identity),)).fetchall():
                # SQLite checks its own structure, but not our bytes.
                if not isinstance(tools, bytes) or zlib.crc32(tools) != checksum:
                    raise apsw.CorruptError("a listing has changed on disk")
                return list(json.loads(tools))
            return None

        return self._run(read)

    def write_listing(self, server: str, identity: str, definitions: list[Definition]) -> None:
        tools = json.dumps(definitions, separators=(",", ":")).encode()
        row = (digest(server, identity), tools, zlib.crc32(tools))

        def write(db: apsw.Connection) -> None:
            with db:
                db.execute("INSERT OR REPLACE INTO listings VALUES (?, ?, ?)", row)
                db.execute("DELETE FROM listings WHERE rowid <= last_insert_rowid() - ?", (MAX_LISTINGS,))

        self._run(write)

    def read_vectors(self, keys: Iterable[bytes], size: int) -> dict[bytes, bytes]:
        wanted = [(key, size) for key in keys]
        sql = "SELECT key, vector FROM vectors WHERE key = ? AND length(vector) = ?"
        return self._run(lambda db: dict(db.executemany(sql, wanted)))

    def write_vectors(self, vectors: Mapping[bytes, bytes]) -> None:
        def write(db: apsw.Connection) -> None:
            with db:
                db.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", vectors.items())
                db.execute("DELETE FROM vectors WHERE rowid <= last_insert_rowid() - ?", (MAX_VECTORS,))

        if vectors:
            self._run(write)

    def write_use(self, audience: bytes, tool: str, query: bytes) -> None:
        """Note that a tool served the query that has this vector. The query's text is not kept."""

        def write(db: apsw.Connection) -> None:
            row = (audience, json.dumps(tool), query)  # as JSON, which can spell any name
            with db:
                db.execute("DELETE FROM uses WHERE audience = ? AND tool = ? AND query = ?", row)
                db.execute("INSERT INTO uses VALUES (?, ?, ?)", row)
                db.execute("DELETE FROM uses WHERE rowid <= last_insert_rowid() - ?", (MAX_USES,))

        self._run(write)

    def nearest_uses(self, audience: bytes, query: bytes) -> dict[str, float]:
        """For each tool that has been used, the cosine of the nearest query that it served."""
        sql = "SELECT tool, 1 - min(vec_distance_cosine(query, ?)) FROM uses WHERE audience = ? GROUP BY tool"

        def read(db: apsw.Connection) -> dict[str, float]:
            if not self._has_vector_functions:
                import sqlite_vec  # type: ignore[import-untyped]  # not at the top, since it imports numpy

                db.enable_load_extension(True)
                db.load_extension(sqlite_vec.loadable_path())
                db.enable_load_extension(False)
                self._has_vector_functions = True
            return {json.loads(tool): cosine for tool, cosine in db.execute(sql, (query, audience))}

        return self._run(read)

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    def _run(self, action: Callable[[apsw.Connection], T]) -> T:
        with self._lock:
            try:
                try:
                    if self._db is None:
                        with self._file_lock():
                            self._db = self._connect()
                    return action(self._db)
                except DAMAGE:
                    return self._recover(action)
            except (apsw.Error, OSError) as error:
                raise WirebookError(
                    f"cannot use {self.path} ({error}). Check that its folder is writable and has room."
                ) from error

    def _recover(self, action: Callable[[apsw.Connection], T]) -> T:
        with self._file_lock():
            self._disconnect()
            try:  # another process may have replaced the file while we waited for the lock
                self._db = self._connect()
                return action(self._db)
            except DAMAGE:
                self._disconnect()
            aside = self.path.replace(f"{self.path}.damaged")
            for suffix in ("-wal", "-shm"):
                Path(f"{self.path}{suffix}").unlink(missing_ok=True)
            self._report(f"{self.path} was damaged. It is now {aside.name}, and a new one is being built.")
            self._db = self._connect()
            return action(self._db)

    def _file_lock(self) -> FileLock:
        """Held while the file is created or replaced, which SQLite's own locks do not cover."""
        return FileLock(f"{self.path}.lock", timeout=BUSY_TIMEOUT_MS / 1000)

    def _connect(self) -> apsw.Connection:
        db = apsw.Connection(str(self.path))
        try:
            db.set_busy_timeout(BUSY_TIMEOUT_MS)
            version = db.pragma("user_version")
            if version > FORMAT_VERSION:
                raise WirebookError(f"{self.path} is from a newer Wirebook. Upgrade, or delete the file.")
            db.pragma("journal_mode", "wal")  # readers never wait for a writer
            db.pragma("synchronous", "normal")  # a power cut may lose the last write, never the file
            if version == 0:
                with db:
                    db.execute(SCHEMA)
        except BaseException:
            db.close()
            raise
        return db

    def _disconnect(self) -> None:
        if self._db is not None:
            self._db.close()
            self._db = None
            self._has_vector_functions = False
