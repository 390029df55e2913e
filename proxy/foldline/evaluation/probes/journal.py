"""The replies that an evaluation has paid for, by a hash of their requests. Each is on disk before it is used."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from foldline.core.errors import InputError


class Journal:
    def __init__(self, path: Path) -> None:
        self._path = path
        with self._failures():
            self._db = sqlite3.connect(path, isolation_level=None)
            self._db.execute("CREATE TABLE IF NOT EXISTS replies (request TEXT PRIMARY KEY, body BLOB NOT NULL)")

    def get(self, request: str) -> bytes | None:
        with self._failures():
            row = self._db.execute("SELECT body FROM replies WHERE request = ?", (request,)).fetchone()
        return row[0] if row else None

    def put(self, request: str, body: bytes) -> None:
        with self._failures():
            self._db.execute("INSERT OR IGNORE INTO replies VALUES (?, ?)", (request, body))

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise InputError(f"{self._path}: {error}") from error
