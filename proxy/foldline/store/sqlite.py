"""The store in one SQLite file, which several processes may share.

With a write-ahead log a reader waits for no writer, so `read` runs on the event loop, where it costs less than a hop
to a thread would. All else runs on one thread. Each change is a single statement: Python lets go of the GIL at every
statement, and must not wait to get it back while it holds the file's lock.
"""

import asyncio
import contextlib
import json
import sqlite3
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from foldline.errors import StoreError
from foldline.store.protocol import FORGOTTEN, RENEW_AT, Record

Result = TypeVar("Result")

VERSION = 1
LOCK_WAIT = 2.0

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS records (
    key TEXT PRIMARY KEY, generation INTEGER NOT NULL, expires REAL NOT NULL, value BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS records_by_expiry ON records (expires);
PRAGMA user_version = {VERSION};
COMMIT;
"""
_READ = """
SELECT records.key, records.value, generation, expires FROM json_each(?) AS wanted
CROSS JOIN records ON records.key = wanted.value WHERE expires > ? LIMIT 1
"""
_WRITE = """
INSERT INTO records VALUES (:key, :generation, :expires, :value)
ON CONFLICT DO UPDATE SET generation = :generation, expires = :expires, value = :value
WHERE generation < :generation OR expires <= :now
"""
_FORGET = f"REPLACE INTO records SELECT value, {FORGOTTEN}, ?, x'' FROM json_each(?)"
_RENEW = "UPDATE records SET expires = ? WHERE key IN (SELECT value FROM json_each(?))"


class SqliteStore:
    def __init__(self, path: Path, retention: float) -> None:
        self._path, self._retention = path, retention
        self._thread = ThreadPoolExecutor(1, "sqlite")
        self._reader: sqlite3.Connection | None = None
        self._writer: sqlite3.Connection | None = None

    async def read(self, *choices: Sequence[str]) -> list[Record | None]:
        if self._reader is None:
            self._reader = await self._run(lambda _: _connect(self._path, 0.01))
        now = time.time()
        try:
            rows = [self._reader.execute(_READ, (json.dumps(list(keys)), now)).fetchone() for keys in choices]
        except sqlite3.Error as error:
            self._reader = None
            raise StoreError(f"{self._path}: {error}") from error
        if aging := [row[0] for row in rows if row and row[3] < now + RENEW_AT * self._retention]:
            self._thread.submit(self._work, lambda db: db.execute(_RENEW, (now + self._retention, json.dumps(aging))))
        return [row and Record(*row[:3]) for row in rows]

    async def write(self, record: Record, lifetime: float | None = None) -> Record:
        def write(db: sqlite3.Connection) -> Record:
            now = time.time()
            values: dict[str, Any] = {**record._asdict(), "now": now, "expires": now + (lifetime or self._retention)}
            while not db.execute(_WRITE, values).rowcount:
                if held := db.execute(_READ, (json.dumps([record.key]), now)).fetchone():
                    return Record(*held[:3])
            return record

        return await self._run(write)

    async def forget(self, keys: Sequence[str]) -> None:
        await self._run(
            lambda db: db.execute(_FORGET, (time.time() + self._retention, json.dumps(list(keys)))).rowcount
        )

    async def ping(self) -> None:
        await self.read()

    async def close(self) -> None:
        await asyncio.to_thread(self._thread.shutdown)
        for db in filter(None, (self._reader, self._writer)):
            db.close()

    async def _run(self, job: Callable[[sqlite3.Connection], Result]) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._work, job)

    def _work(self, job: Callable[[sqlite3.Connection], Result]) -> Result:
        try:
            self._writer = self._writer or _connect(self._path, LOCK_WAIT)
            return job(self._writer)
        except (sqlite3.Error, OSError) as error:
            self._writer = None
            raise StoreError(f"{self._path}: {error}") from error


def _connect(path: Path, wait: float) -> sqlite3.Connection:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)
    db = sqlite3.connect(path, timeout=wait, isolation_level=None, check_same_thread=False)
    if not db.execute("PRAGMA user_version").fetchone()[0]:
        db.executescript(f"PRAGMA journal_mode = WAL; {_SCHEMA}")
    db.execute("PRAGMA synchronous = NORMAL")
    return db
