"""The cache on disk: one SQLite table of checksummed JSON, shared by tests, tables and processes."""

import json
import os
import sqlite3
import threading
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ci_plugins.errors import StorageError

FORMAT_VERSION = 1
_APPLICATION_ID = b"CIPL"  # at offset 68 of an SQLite header
_FLUSH_SECONDS = 0.25
_BUSY_SECONDS = 120

_lock = threading.RLock()
_open_files: "weakref.WeakSet[CacheFile]" = weakref.WeakSet()


class CacheFile:
    """Writes wait for a timer. Its thread is no daemon, so the last batch is written at exit."""

    _connection: sqlite3.Connection | None
    _pending: dict[bytes, tuple[bytes, int]]

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        self._forget()
        with _lock:
            for other in list(_open_files):
                other.flush()
            self._check()
            _open_files.add(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path,)

    def get(self, key: bytes) -> Any:
        with self._database() as database:
            row = self._pending.get(key)
            row = row or database.execute("SELECT value, crc FROM answers WHERE key = ?", (key,)).fetchone()
            if row and (not isinstance(row[0], bytes) or zlib.crc32(key + row[0]) != row[1]):
                raise sqlite3.DatabaseError("an entry fails its checksum")
        return json.loads(row[0]) if row else None

    def put(self, key: bytes, value: Any) -> None:
        text = json.dumps(value).encode()
        with _lock:
            if not self._pending:
                timer = threading.Timer(_FLUSH_SECONDS, self.flush)
                timer.daemon = False
                timer.start()
            self._pending[key] = text, zlib.crc32(key + text)

    def flush(self) -> None:
        with _lock:
            batch, self._pending = self._pending, {}
            if batch:
                with self._database() as database, database:
                    database.execute("BEGIN IMMEDIATE")
                    rows = ((key, *row) for key, row in batch.items())
                    database.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?, ?)", rows)

    def _forget(self) -> None:
        self._connection, self._pending = None, {}

    def _check(self) -> None:
        header = b""
        with self._reporting():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if self.path.exists():  # SQLite may write to a database that it opens, so look first
                with self.path.open("rb") as file:
                    header = file.read(100)
        if header and not (header.startswith(b"SQLite format 3\0") and header[68:72] == _APPLICATION_ID):
            raise StorageError(f"{self.path} is not a ci-plugins cache, and was left alone. Choose another path.")
        with self._database() as database:
            if database.execute("PRAGMA user_version").fetchone()[0] == 0:
                database.executescript(
                    f"""BEGIN IMMEDIATE;
                    PRAGMA application_id = {int.from_bytes(_APPLICATION_ID, "big")};
                    PRAGMA user_version = {FORMAT_VERSION};
                    CREATE TABLE IF NOT EXISTS answers (key BLOB PRIMARY KEY, value BLOB, crc INTEGER) WITHOUT ROWID;
                    COMMIT;"""
                )
            if (version := database.execute("PRAGMA user_version").fetchone()[0]) != FORMAT_VERSION:
                raise StorageError(
                    f"The cache {self.path} has format version {version}, and this release reads version "
                    f"{FORMAT_VERSION}. Upgrade ci-plugins, or choose another path."
                )
            if database.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
                raise sqlite3.DatabaseError("it is corrupt")

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        with _lock, self._reporting():
            if self._connection is None:
                self._connection = sqlite3.connect(
                    self.path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
                )
                weakref.finalize(self, self._connection.close)
            yield self._connection

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise StorageError(
                f"The cache {self.path} cannot be used ({error}), and was left alone. "
                "Choose another path, or delete the file if it is corrupt."
            ) from None


def _after_fork() -> None:
    """A child must not use its parent's connections, and has none of its timers."""
    for file in _open_files:
        file._forget()
    _lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_after_fork)
