"""Tables in SQLite. They have a file of their own, so that writing reports never holds a lock that a request needs."""

import json
import time
from collections.abc import Sequence
from pathlib import Path

from foldline.store.protocol import Change, Table
from foldline.store.sqlite.connections import Layout, Worker

_SCHEMA = """
CREATE TABLE IF NOT EXISTS tables (id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, expires REAL NOT NULL);
CREATE INDEX IF NOT EXISTS tables_by_expiry ON tables (expires);
CREATE TABLE IF NOT EXISTS numbers (
    owner INTEGER REFERENCES tables ON DELETE CASCADE, name TEXT, number REAL NOT NULL, PRIMARY KEY (owner, name)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS numbers_in_order ON numbers (owner, number);
"""
_TABLE = """
SELECT name, number FROM numbers WHERE owner = (SELECT id FROM tables WHERE key = ? AND expires > ?) AND number <= ?
ORDER BY number DESC, name DESC LIMIT ? OFFSET ?
"""
# A trigger on a view runs all the steps of a change as one statement, which connections.py requires.
_OWNER = "(SELECT id FROM tables WHERE key = new.key)"
_CHANGES = f"""
CREATE TEMP VIEW changes (now, retention, key, added, put, removed, below, keep, lifetime)
    AS SELECT 0, 0, 0, 0, 0, 0, 0, 0, 0;
CREATE TEMP TRIGGER apply INSTEAD OF INSERT ON changes BEGIN
    DELETE FROM tables WHERE key = new.key AND expires <= new.now;
    INSERT INTO tables (key, expires) VALUES (new.key, new.now + coalesce(new.lifetime, new.retention))
        ON CONFLICT (key) DO UPDATE SET expires = max(expires, excluded.expires);
    INSERT INTO numbers SELECT {_OWNER}, key, value FROM json_each(new.added) WHERE new.added != '{{}}'
        ON CONFLICT (owner, name) DO UPDATE SET number = number + excluded.number;
    INSERT INTO numbers SELECT {_OWNER}, key, value FROM json_each(new.put) WHERE new.put != '{{}}'
        ON CONFLICT (owner, name) DO UPDATE SET number = max(number, excluded.number);
    DELETE FROM numbers WHERE new.removed != '[]' AND owner = {_OWNER}
        AND name IN (SELECT value FROM json_each(new.removed));
    DELETE FROM numbers WHERE new.below NOT NULL AND owner = {_OWNER} AND number < new.below;
    DELETE FROM numbers WHERE new.keep NOT NULL AND owner = {_OWNER} AND name IN (
        SELECT name FROM numbers WHERE owner = {_OWNER} ORDER BY number DESC, name DESC
        LIMIT -1 OFFSET coalesce(new.keep, 0)
    );
    DELETE FROM tables WHERE new.keep = 0 AND key = new.key;
END;
"""
_FIELDS = ", ".join(f"json_extract(value, '$[{index}]')" for index in range(len(Change._fields)))
_CHANGE = f"INSERT INTO changes SELECT ?, ?, {_FIELDS} FROM json_each(?)"


class SqliteTables:
    def __init__(self, path: Path, retention: float) -> None:
        self._retention = retention
        self._worker = Worker(Layout(path, _SCHEMA, f"PRAGMA foreign_keys = ON; {_CHANGES}"))

    async def change(self, changes: Sequence[Change]) -> None:
        now, described = time.time(), json.dumps(changes)
        await self._worker.run(lambda db: db.execute(_CHANGE, (now, self._retention, described)).close())

    async def read(self, keys: Sequence[str], top: float, skip: int, limit: int) -> list[Table]:
        page = time.time(), top, limit, skip
        return await self._worker.run(lambda db: [dict(db.execute(_TABLE, (key, *page))) for key in keys])

    async def sweep(self) -> None:
        await self._worker.sweep("tables")

    async def scrub(self) -> None:
        await self._worker.scrub()

    async def close(self) -> None:
        await self._worker.close()
