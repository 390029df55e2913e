"""The store in SQLite, which several processes may share.

With a write-ahead log a reader waits for no writer, so `read` runs on the event loop, where it costs less than a hop
to a thread would. One thread makes the writes that a request waits for. Another renews, sweeps and flushes to disk.
"""

import asyncio
import json
import math
import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from foldline.core.errors import StoreError
from foldline.core.logs import log
from foldline.store.protocol import ERASED_GENERATION, RENEW_AT, Change, Record, Table
from foldline.store.sqlite.connections import FileConnection, Layout, Worker, is_locked
from foldline.store.sqlite.tables import SqliteTables

Result = TypeVar("Result")

MAX_PENDING_RENEWALS = 1000
SWEEP_EVERY = 60.0  # seconds

_SCHEMA = """
CREATE TABLE IF NOT EXISTS records (
    key TEXT PRIMARY KEY, generation INTEGER NOT NULL, expires REAL NOT NULL, value BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS records_by_expiry ON records (expires);
"""
_READ = """
SELECT records.key, records.value, generation, expires FROM json_each(?) AS wanted
CROSS JOIN records ON records.key = wanted.value WHERE expires > ? LIMIT 1
"""
_WRITE = """
INSERT INTO records VALUES (:key, :generation, :expires, :value)
ON CONFLICT (key) DO UPDATE SET generation = :generation, expires = :expires, value = :value
WHERE generation < :generation OR expires <= :now
"""
_FORGET = f"REPLACE INTO records SELECT value, {ERASED_GENERATION}, ?, x'' FROM json_each(?)"
_RENEW = "UPDATE records SET expires = ? WHERE key IN (SELECT value FROM json_each(?))"


class SqliteStore:
    def __init__(self, path: Path, retention: float) -> None:
        self._retention = retention
        # Flushing the log waits for the disk, so a write leaves it to the sweeps unless those fall far behind.
        self._layout = Layout(path, _SCHEMA, "PRAGMA wal_autocheckpoint = 20000")
        self._reader: FileConnection | None = None
        self._opening = asyncio.Lock()
        self._writer, self._background = Worker(self._layout), Worker(self._layout)
        self._tables = SqliteTables(path.with_name(f"{path.name}-reports"), retention)
        self._renewing: set[str] = set()
        self._scrub_failed = False  # if so, each sweep tries again
        self._sweeper: asyncio.Task[None] | None = None

    async def read(self, *choices: Sequence[str], lifetime: float | None = None) -> list[Record | None]:
        now = time.time()
        if lifetime is None:
            lifetime = self._retention

        def first_rows(db: sqlite3.Connection) -> list[tuple[str, bytes, int, float] | None]:
            return [db.execute(_READ, (_json(keys), now)).fetchone() if keys else None for keys in choices]

        records: list[Record | None] = []
        aging = set()
        for row in await self._query(first_rows):
            if row is None:
                records.append(None)
                continue
            key, value, generation, expires = row
            records.append(Record(key, value, generation))
            if expires < now + RENEW_AT * lifetime:
                aging.add(key)
        self._renew(aging - self._renewing, now + lifetime)
        return records

    async def write(self, record: Record, lifetime: float | None = None) -> Record:
        def write(db: sqlite3.Connection) -> Record:
            now = time.time()
            expires = now + (self._retention if lifetime is None else lifetime)
            while not db.execute(_WRITE, {**record._asdict(), "now": now, "expires": expires}).rowcount:
                held = db.execute(_READ, (_json([record.key]), now)).fetchone()
                if held:
                    return Record(*held[:3])
            return record

        self._start_sweeping()
        return await self._writer.run(write)

    async def forget(self, keys: Sequence[str]) -> None:
        await self._writer.run(partial(self._mark_forgotten, keys))

    async def erase(self, keys: Sequence[str]) -> None:
        await self._background.run(partial(self._mark_forgotten, keys))

    async def scrub(self) -> None:
        try:
            await self._background.scrub()
            await self._tables.scrub()
        except StoreError:
            self._scrub_failed = True
            raise
        self._scrub_failed = False

    async def change(self, changes: Sequence[Change]) -> None:
        self._start_sweeping()
        await self._tables.change(changes)

    async def tables(self, keys: Sequence[str], top: float = math.inf, skip: int = 0, limit: int = -1) -> list[Table]:
        return await self._tables.read(keys, top, skip, limit)

    async def ping(self) -> None:
        await self.read([""])

    async def close(self) -> None:
        if self._sweeper:
            self._sweeper.cancel()
            await asyncio.wait([self._sweeper])
        if self._reader:
            self._reader.close()
        for part in (self._writer, self._background, self._tables):
            await part.close()

    def _mark_forgotten(self, keys: Sequence[str], db: sqlite3.Connection) -> None:
        db.execute(_FORGET, (time.time() + self._retention, _json(keys))).close()

    async def _query(self, query: Callable[[sqlite3.Connection], Result]) -> Result:
        if self._reader and self._reader.file_is_gone():
            log.warning("%s was deleted, so the store starts again empty", self._layout.path)
            self._reader.close()
            self._reader = None
        db = self._reader or await self._open_reader()
        try:
            return query(db)
        except sqlite3.Error as error:
            if is_locked(error):  # rare: another process is recovering the log, or has locked readers out
                return await self._writer.run(query)
            self._reader = None
            raise StoreError(f"{self._layout.path}: {error}") from error

    async def _open_reader(self) -> FileConnection:
        async with self._opening:
            self._reader = self._reader or await self._writer.run(lambda _: self._layout.connect())
            self._start_sweeping()
            return self._reader

    def _renew(self, keys: set[str], expires: float) -> None:
        if keys and len(self._renewing) < MAX_PENDING_RENEWALS:  # else a later read renews them
            self._renewing |= keys
            renewal = self._background.start(lambda db: db.execute(_RENEW, (expires, _json(list(keys)))).close())
            renewal.add_done_callback(lambda _: self._renewing.difference_update(keys))

    def _start_sweeping(self) -> None:
        self._sweeper = self._sweeper or asyncio.create_task(self._sweep_forever())

    async def _sweep_forever(self) -> None:
        while True:
            await self._background.sweep("records")
            await self._tables.sweep()
            if self._scrub_failed:
                with suppress(StoreError):
                    await self.scrub()
            await asyncio.sleep(min(SWEEP_EVERY, self._retention))


_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
