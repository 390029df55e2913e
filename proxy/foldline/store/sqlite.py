"""The store in one SQLite file, which several processes may share.

With a write-ahead log a reader waits for no writer, so reading runs on the event loop, where it costs less than a hop
to a thread would. One thread makes the writes that a request waits for; another makes the rest, and flushes the log.
Each change is a single statement: Python lets go of the GIL at every statement, and must not wait to get it back
while it holds the file's lock.
"""

import asyncio
import json
import math
import sqlite3
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from foldline.errors import StoreError
from foldline.store.protocol import FORGOTTEN, RENEW_AT, Change, Record, Table
from foldline.store.sqlite_file import Worker, connect, is_locked

Result = TypeVar("Result")

MOST_RENEWING = 1000
SWEEP_EVERY = 60.0
SWEEP_ROWS = 20  # at a time, so that the lock is never held for long

_READ = """
SELECT records.key, records.value, generation, expires FROM json_each(?) AS wanted
CROSS JOIN records ON records.key = wanted.value WHERE expires > ? LIMIT 1
"""
_WRITE = """
INSERT INTO records VALUES (:key, :generation, :expires, :value)
ON CONFLICT (key) DO UPDATE SET generation = :generation, expires = :expires, value = :value
WHERE generation < :generation OR expires <= :now
"""
_FORGET = f"REPLACE INTO records SELECT value, {FORGOTTEN}, ?, x'' FROM json_each(?)"
_RENEW = "UPDATE records SET expires = ? WHERE key IN (SELECT value FROM json_each(?))"
_SWEEP = f"DELETE FROM {{0}} WHERE rowid IN (SELECT rowid FROM {{0}} WHERE expires <= ? LIMIT {SWEEP_ROWS})"
_TABLE = """
SELECT name, number FROM numbers WHERE owner = (SELECT id FROM tables WHERE key = ? AND expires > ?) AND number <= ?
ORDER BY number DESC, name DESC LIMIT ? OFFSET ?
"""
# A trigger is how SQLite makes one statement of several.
_OWNER = "(SELECT id FROM tables WHERE key = new.key)"
_CHANGES = f"""
CREATE TEMP VIEW changes (now, expires, key, added, put, removed, keep) AS SELECT 0, 0, 0, 0, 0, 0, 0;
CREATE TEMP TRIGGER apply INSTEAD OF INSERT ON changes BEGIN
    DELETE FROM tables WHERE key = new.key AND expires <= new.now;
    INSERT INTO tables (key, expires) VALUES (new.key, new.expires)
        ON CONFLICT (key) DO UPDATE SET expires = new.expires;
    INSERT INTO numbers SELECT {_OWNER}, key, value FROM json_each(new.added) WHERE new.added != '{{}}'
        ON CONFLICT (owner, name) DO UPDATE SET number = number + excluded.number;
    INSERT INTO numbers SELECT {_OWNER}, key, value FROM json_each(new.put) WHERE new.put != '{{}}'
        ON CONFLICT (owner, name) DO UPDATE SET number = max(number, excluded.number);
    DELETE FROM numbers WHERE new.removed != '[]' AND owner = {_OWNER}
        AND name IN (SELECT value FROM json_each(new.removed));
    DELETE FROM numbers WHERE new.keep NOT NULL AND owner = {_OWNER} AND name IN (
        SELECT name FROM numbers WHERE owner = {_OWNER} ORDER BY number DESC, name DESC
        LIMIT -1 OFFSET coalesce(new.keep, 0)
    );
    DELETE FROM tables WHERE new.keep = 0 AND key = new.key;
END;
"""
_FIELDS = ", ".join(f"json_extract(value, '$[{index}]')" for index in range(len(Change._fields)))
_CHANGE = f"INSERT INTO changes SELECT ?, ?, {_FIELDS} FROM json_each(?)"


class SqliteStore:
    def __init__(self, path: Path, retention: float) -> None:
        self._path, self._retention = path, retention
        self._reader: sqlite3.Connection | None = None
        self._opening = asyncio.Lock()
        self._urgent = Worker(path, "PRAGMA wal_autocheckpoint = 0")
        self._patient = Worker(path, _CHANGES)
        self._renewing: set[str] = set()
        self._sweeper: asyncio.Task[None] | None = None

    async def read(self, *choices: Sequence[str]) -> list[Record | None]:
        now = time.time()
        rows = await self._query(lambda db: [db.execute(_READ, (_json(keys), now)).fetchone() for keys in choices])
        if aging := {row[0] for row in rows if row and row[3] < now + RENEW_AT * self._retention}:
            self._renew(aging - self._renewing, now + self._retention)
        return [row and Record(*row[:3]) for row in rows]

    async def write(self, record: Record, lifetime: float | None = None) -> Record:
        def write(db: sqlite3.Connection) -> Record:
            now = time.time()
            expires = now + (self._retention if lifetime is None else lifetime)
            while not db.execute(_WRITE, {**record._asdict(), "now": now, "expires": expires}).rowcount:
                if held := db.execute(_READ, (_json([record.key]), now)).fetchone():
                    return Record(*held[:3])
            return record

        self._start_sweeping()
        return await self._urgent.run(write)

    async def forget(self, keys: Sequence[str]) -> None:
        await self._urgent.run(lambda db: db.execute(_FORGET, (time.time() + self._retention, _json(keys))).close())

    async def change(self, changes: Sequence[Change]) -> None:
        now, described = time.time(), _json(changes)
        self._start_sweeping()
        await self._patient.run(lambda db: db.execute(_CHANGE, (now, now + self._retention, described)).close())

    async def tables(self, keys: Sequence[str], top: float = math.inf, skip: int = 0, limit: int = -1) -> list[Table]:
        now = time.time()
        return await self._query(lambda db: [dict(db.execute(_TABLE, (key, now, top, limit, skip))) for key in keys])

    async def ping(self) -> None:
        await self.read([""])

    async def close(self) -> None:
        if self._sweeper:
            self._sweeper.cancel()
            await asyncio.wait([self._sweeper])
        if self._reader:
            self._reader.close()
        await self._urgent.close()
        await self._patient.close()

    async def _query(self, query: Callable[[sqlite3.Connection], Result]) -> Result:
        db = self._reader or await self._open_reader()
        try:
            return query(db)
        except sqlite3.Error as error:
            if is_locked(error):  # rare: another process is recovering the log, or has locked readers out
                return await self._urgent.run(query)
            self._reader = None
            raise StoreError(f"{self._path}: {error}") from error

    async def _open_reader(self) -> sqlite3.Connection:
        async with self._opening:
            self._reader = self._reader or await self._urgent.run(lambda _: connect(self._path))
            self._start_sweeping()
            return self._reader

    def _renew(self, keys: set[str], expires: float) -> None:
        if keys and len(self._renewing) < MOST_RENEWING:  # else a later read renews them
            self._renewing |= keys
            renewal = self._patient.start(lambda db: db.execute(_RENEW, (expires, _json(list(keys)))).close())
            renewal.add_done_callback(lambda _: self._renewing.difference_update(keys))

    def _start_sweeping(self) -> None:
        self._sweeper = self._sweeper or asyncio.create_task(self._sweep_forever())

    async def _sweep_forever(self) -> None:
        while True:
            try:
                while await self._patient.run(_sweep):
                    await asyncio.sleep(0.005)
            except StoreError:
                pass  # the requests report it, and the next round tries again
            await asyncio.sleep(min(SWEEP_EVERY, self._retention))


def _sweep(db: sqlite3.Connection) -> int:
    if not (swept := sum(db.execute(_SWEEP.format(name), (time.time(),)).rowcount for name in ("records", "tables"))):
        db.execute("PRAGMA wal_checkpoint(PASSIVE)").close()
    return swept


_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
