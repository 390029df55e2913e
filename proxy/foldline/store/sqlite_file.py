"""The SQLite file: its schema, and connections to it. One that fails is dropped, so a mended file is found again."""

import asyncio
import contextlib
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from foldline.errors import StoreError

Result = TypeVar("Result")

VERSION = 1
LOCK_WAIT = 2.0
LOCK_POLL = 0.001

_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS records (
    key TEXT PRIMARY KEY, generation INTEGER NOT NULL, expires REAL NOT NULL, value BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS records_by_expiry ON records (expires);
CREATE TABLE IF NOT EXISTS tables (id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, expires REAL NOT NULL);
CREATE INDEX IF NOT EXISTS tables_by_expiry ON tables (expires);
CREATE TABLE IF NOT EXISTS numbers (
    owner INTEGER REFERENCES tables ON DELETE CASCADE, name TEXT, number REAL NOT NULL, PRIMARY KEY (owner, name)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS numbers_in_order ON numbers (owner, number);
PRAGMA user_version = {VERSION};
COMMIT;
"""
# With `secure_delete`, a note that was forgotten or has expired does not linger in a free page.
_SETTINGS = """
PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;
PRAGMA journal_size_limit = 16777216;
"""


class Worker:
    """A thread with a connection of its own, on which `setup` has been run."""

    def __init__(self, path: Path, setup: str) -> None:
        self._path, self._setup = path, setup
        self._thread = ThreadPoolExecutor(1, "sqlite")
        self._db: sqlite3.Connection | None = None

    def start(self, job: Callable[[sqlite3.Connection], Result]) -> Future[Result]:
        """`job` is run again if it finds the file locked."""
        return self._thread.submit(self._work, job)

    async def run(self, job: Callable[[sqlite3.Connection], Result]) -> Result:
        return await asyncio.wrap_future(self.start(job))

    async def close(self) -> None:
        self._thread.submit(self._disconnect)
        await asyncio.to_thread(self._thread.shutdown)

    def _work(self, job: Callable[[sqlite3.Connection], Result]) -> Result:
        # Not SQLite's own waiting, which sleeps up to 100 ms at a time and does not cover the switch to WAL.
        deadline = time.monotonic() + LOCK_WAIT
        while True:
            try:
                self._db = self._db or connect(self._path, self._setup)
                return job(self._db)
            except (sqlite3.Error, OSError) as error:
                if not is_locked(error) or time.monotonic() > deadline:
                    self._disconnect()
                    raise StoreError(f"{self._path}: {error}") from error
            time.sleep(LOCK_POLL)

    def _disconnect(self) -> None:
        if self._db:
            self._db.close()
        self._db = None


def connect(path: Path, setup: str = "") -> sqlite3.Connection:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):  # an existing file is left alone: closing it would drop SQLite's locks
        path.touch(0o600, exist_ok=False)
    with contextlib.ExitStack() as on_failure:
        db = sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False)
        on_failure.callback(db.close)
        [version] = db.execute("PRAGMA user_version").fetchone()
        if version not in (0, VERSION):
            raise StoreError(f"{path} has schema version {version}, and this release of Foldline reads {VERSION}")
        db.executescript(f"{_SETTINGS} {'' if version else _SCHEMA} {setup}")
        on_failure.pop_all()
    return db


def is_locked(error: Exception) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")
