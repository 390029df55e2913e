"""Connections to a SQLite file. One that fails is closed, and the next call reconnects in case the file was repaired.

Each change is a single statement. Python releases the GIL at every statement, so a longer transaction would hold the
file's lock while it waits for the GIL.
"""

import asyncio
import contextlib
import os
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeVar

from foldline.core.errors import StoreError

Result = TypeVar("Result")

VERSION = 1
LOCK_WAIT = 2.0  # seconds that a job waits for a locked file
LOCK_POLL = 0.001  # seconds between its tries
READER_WAIT = 10.0  # seconds that a scrub waits for readers to leave the write-ahead log
SWEEP_ROWS = 20  # at a time, so that the lock is never held for long

# With `secure_delete`, the pages of a record that has expired are zeroed.
_SETTINGS = """
PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;
PRAGMA journal_size_limit = 16777216;
"""


class FileConnection(sqlite3.Connection):
    """SQLite goes on using a file that was deleted, where no other process and no later start can see it."""

    def __init__(self, path: Path) -> None:
        self._path, self._opened = path, path.stat()
        super().__init__(path, timeout=0, isolation_level=None, check_same_thread=False)

    def file_is_gone(self) -> bool:
        try:
            return not os.path.samestat(self._path.stat(), self._opened)
        except OSError:
            return True


class Layout(NamedTuple):
    path: Path
    schema: str  # run on a new file
    setup: str  # run on each connection

    def connect(self) -> FileConnection:
        self._create()
        with contextlib.ExitStack() as on_failure:
            db = FileConnection(self.path)
            on_failure.callback(db.close)
            [version] = db.execute("PRAGMA user_version").fetchone()
            if version not in (0, VERSION):
                raise StoreError(f"{self.path} has schema version {version}, and this release reads {VERSION}")
            new = f"PRAGMA journal_mode = WAL; BEGIN IMMEDIATE; {self.schema} PRAGMA user_version = {VERSION}; COMMIT;"
            db.executescript(f"{_SETTINGS} {'' if version else new} {self.setup}")
            on_failure.pop_all()
        return db

    def _create(self) -> None:
        if self.path.exists():  # opening and closing it would drop SQLite's locks
            return
        self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with _locked(self.path.parent):
            if not self.path.exists():
                for suffix in ("-wal", "-shm"):  # those of a deleted file would corrupt the new one
                    Path(f"{self.path}{suffix}").unlink(missing_ok=True)
                self.path.touch(0o600)


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Keeps other threads and processes out. Windows needs no lock, since it deletes no file that is open."""
    with contextlib.ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            handle = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, handle)
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield


class Worker:
    """A thread with a connection of its own."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._thread = ThreadPoolExecutor(1, "sqlite")
        self._db: FileConnection | None = None

    def start(self, job: Callable[[sqlite3.Connection], Result]) -> Future[Result]:
        """`job` is run again if it finds the file locked."""
        return self._thread.submit(self._work, job)

    async def run(self, job: Callable[[sqlite3.Connection], Result]) -> Result:
        return await asyncio.wrap_future(self.start(job))

    async def sweep(self, table: str) -> None:
        """Delete the rows that have expired, and flush the log."""
        delete = f"DELETE FROM {table} WHERE rowid IN (SELECT rowid FROM {table} WHERE expires <= ? LIMIT {SWEEP_ROWS})"
        with contextlib.suppress(StoreError):  # requests log the failure, and the next sweep tries again
            while await self.run(lambda db: db.execute(delete, (time.time(),)).rowcount):
                await asyncio.sleep(5 * LOCK_POLL)
            await self.run(lambda db: db.execute("PRAGMA wal_checkpoint(PASSIVE)").close())

    async def scrub(self) -> None:
        """Rebuild the file from its live rows, and empty its write-ahead log. Writers wait meanwhile.

        `secure_delete` is not enough: when SQLite moves a row between pages, it can leave a copy in the old one.
        """
        await self.run(lambda db: db.execute("VACUUM").close())
        deadline = time.monotonic() + READER_WAIT
        while not await self.run(_empty_the_log):
            if time.monotonic() > deadline:
                raise StoreError(f"{self._layout.path}: a reader keeps deleted data in the write-ahead log")
            await asyncio.sleep(10 * LOCK_POLL)

    async def close(self) -> None:
        self._thread.submit(self._disconnect)
        await asyncio.to_thread(self._thread.shutdown)

    def _work(self, job: Callable[[sqlite3.Connection], Result]) -> Result:
        # SQLite's busy timeout is not used: it sleeps up to 100 ms at a time and does not cover the switch to WAL.
        deadline = time.monotonic() + LOCK_WAIT
        while True:
            try:
                if self._db and self._db.file_is_gone():
                    self._disconnect()
                self._db = self._db or self._layout.connect()
                return job(self._db)
            except (sqlite3.Error, OSError) as error:
                if not is_locked(error) or time.monotonic() > deadline:
                    self._disconnect()
                    raise StoreError(f"{self._layout.path}: {error}") from error
            time.sleep(LOCK_POLL)

    def _disconnect(self) -> None:
        if self._db:
            self._db.close()
        self._db = None


def _empty_the_log(db: sqlite3.Connection) -> bool:
    """False if another connection is still using it."""
    busy, _, _ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    return not busy


def is_locked(error: Exception) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")
