"""The cache on disk: one SQLite table of checksummed JSON, shared by tests, tables and processes."""

import atexit
import json
import os
import sqlite3
import threading
import warnings
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ci_plugins.errors import CIPluginsWarning, StorageError

FORMAT_VERSION = 1
_APPLICATION_ID = b"CIPL"  # at offset 68 of an SQLite header
_FLUSH_SECONDS = 0.25
_BUSY_SECONDS = 120

_lock = threading.RLock()
_open_files: weakref.WeakSet[CacheFile] = weakref.WeakSet()


class CacheFile:
    """Writes wait for a timer. Its thread is no daemon, so the last batch is written at exit.

    A foreign or corrupt file is refused. A file that cannot be written only costs time, so the work
    goes on: writing stops with one warning, and the answers that the file holds are still read.
    """

    _connection: sqlite3.Connection | None
    _pending: dict[bytes, tuple[bytes, int]]

    def __init__(self, path: str | os.PathLike[str], warns: bool = True) -> None:
        self.path = Path(path).expanduser().absolute()
        self._warns = warns
        self._failure: str | None = None
        self._forget()
        with _lock:
            for other in list(_open_files):
                other._write()
            self._exists = self._open()
            _open_files.add(self)
        self._warn_once()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path, False)  # a worker leaves the warning to the process that sent it

    def get(self, key: bytes) -> Any:
        if not self._exists:
            return None
        row = None
        with _lock, self._refusing(), self._surviving(sqlite3.OperationalError):
            query = "SELECT value, crc FROM answers WHERE key = ?"
            row = self._pending.get(key) or self._database().execute(query, (key,)).fetchone()
            if row and (not isinstance(row[0], bytes) or zlib.crc32(key + row[0]) != row[1]):
                raise sqlite3.DatabaseError("an entry fails its checksum")
        return json.loads(row[0]) if row else None

    def put(self, key: bytes, value: Any) -> None:
        if self._failure:
            self._warn_once()
            return
        text = json.dumps(value).encode()
        with _lock:
            if not self._pending:
                timer = threading.Timer(_FLUSH_SECONDS, self._write)
                timer.daemon = False
                timer.start()
            self._pending[key] = text, zlib.crc32(key + text)

    def flush(self) -> None:
        self._write()
        self._warn_once()

    def _write(self) -> None:
        """Neither raises nor warns, since nobody can catch either on the timer's thread."""
        with _lock:
            batch, self._pending = self._pending, {}
            if batch and not self._failure:
                with self._surviving(sqlite3.Error), self._database() as database:
                    database.execute("BEGIN IMMEDIATE")
                    rows = ((key, *row) for key, row in batch.items())
                    database.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?, ?)", rows)

    def _warn_once(self) -> None:
        with _lock:
            if self._failure and self._warns:
                self._warns = False
                warnings.warn(
                    f"The cache {self.path} cannot be written ({self._failure}). Results are unaffected, but new "
                    "answers are not saved for the next run. Free some space, or choose a writable path.",
                    CIPluginsWarning,
                    stacklevel=2,
                )

    def _forget(self) -> None:
        self._connection, self._pending = None, {}

    def _open(self) -> bool:
        """Check the file, or create it. False if there is none and none can be made."""
        with self._refusing():
            if self._is_blank():
                with self._surviving(sqlite3.OperationalError, OSError):
                    self._create()
                if self._failure:
                    return False
            if (version := self._version()) != FORMAT_VERSION:
                raise StorageError(
                    f"The cache {self.path} has format version {version}, and this release reads version "
                    f"{FORMAT_VERSION}. Upgrade ci-plugins, or choose another path."
                )
            if self._database().execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
                raise sqlite3.DatabaseError("it is corrupt")
            self._database().execute("SELECT key, value, crc FROM answers LIMIT 0")  # raises if the table is gone
        return True

    def _is_blank(self) -> bool:
        """SQLite may write to a database that it opens, so a foreign one is known by its first bytes."""
        header = b""
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            header = file.read(100)
        if header and not (header.startswith(b"SQLite format 3\0") and header[68:72] == _APPLICATION_ID):
            raise StorageError(f"{self.path} is not a ci-plugins cache, and was left alone. Choose another path.")
        return not header or self._version() == 0

    def _create(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._database() as database:
            database.executescript(
                f"""BEGIN IMMEDIATE;
                PRAGMA application_id = {int.from_bytes(_APPLICATION_ID, "big")};
                PRAGMA user_version = {FORMAT_VERSION};
                CREATE TABLE IF NOT EXISTS answers (key BLOB PRIMARY KEY, value BLOB, crc INTEGER) WITHOUT ROWID;
                COMMIT;"""
            )

    def _version(self) -> int:
        return self._database().execute("PRAGMA user_version").fetchone()[0]

    def _database(self) -> sqlite3.Connection:
        """The caller holds the lock."""
        if self._connection is None:
            self._connection = sqlite3.connect(
                self.path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            weakref.finalize(self, self._connection.close)
        return self._connection

    @contextmanager
    def _surviving(self, *errors: type[Exception]) -> Iterator[None]:
        try:
            yield
        except errors as error:
            if not self._failure:
                self._failure = str(error)
                atexit.register(self._warn_once)  # in case no later call comes to give the warning

    @contextmanager
    def _refusing(self) -> Iterator[None]:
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
