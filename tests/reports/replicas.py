"""Each kind of store that replicas can share, with a way to list its records from outside."""

import sqlite3
from contextlib import closing

import pytest

from foldline.store.protocol import FORGOTTEN
from tests.redis_server import RedisServer


class Sqlite:
    def __init__(self, folder):
        self.path = folder / "state.db"
        self.url = f"sqlite:///{self.path}"

    def records(self):
        with closing(sqlite3.connect(self.path)) as db:
            return {key for (key,) in db.execute("SELECT key FROM records WHERE generation != ?", [FORGOTTEN])}


class Redis(RedisServer):
    def records(self):
        keys = self.command("SCAN", 0, "COUNT", 100_000, "TYPE", "string")[1]
        return {key.decode() for key in keys if self.command("GET", key) != b"%d:" % FORGOTTEN}


@pytest.fixture(params=["sqlite", "redis"])
def shared_store(request, tmp_path):
    if request.param == "sqlite":
        yield Sqlite(tmp_path)
    else:
        with Redis() as redis:
            yield redis
