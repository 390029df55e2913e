"""Each kind of store that replicas can share, with a way to list its records from outside, and two replicas on it."""

import sqlite3
from contextlib import closing
from functools import partial

import pytest

from foldline.reports.events import Turn
from foldline.store.protocol import ERASED_GENERATION
from tests.programs import until
from tests.redis_server import RedisServer

PRICE = {"input": 10, "output": 0, "cache_read": 1}  # dollars for a million tokens


class Sqlite:
    def __init__(self, folder):
        self.path = folder / "state.db"
        self.url = f"sqlite:///{self.path}"

    def records(self):
        with closing(sqlite3.connect(self.path)) as db:
            return {key for (key,) in db.execute("SELECT key FROM records WHERE generation != ?", [ERASED_GENERATION])}


class Redis(RedisServer):
    def records(self):
        keys = self.command("SCAN", 0, "COUNT", 100_000, "TYPE", "string")[1]
        return {key.decode() for key in keys if self.command("GET", key) != b"%d:" % ERASED_GENERATION}


@pytest.fixture(params=["sqlite", "redis"])
def shared_store(request, tmp_path):
    if request.param == "sqlite":
        yield Sqlite(tmp_path)
    else:
        with Redis() as redis:
            yield redis


class Replicas:
    """Two Foldlines on one store, which take requests in turn."""

    def __init__(self, start, store, policy, **settings):
        settings = {"store": store.url, "models": {"model": {"price": PRICE}}, "full_commands": True} | settings
        self.clients = [start(policy, **settings) for _ in range(2)]
        self.dashboard = f"{self.clients[0].origin}/dashboard"
        self._sent = 0

    def send(self, messages, label=None, **fields):
        self._sent += 1
        headers = {"x-conversation-id": label.encode()} if label else {}
        answer = self.clients[self._sent % 2].chat(messages, headers, **fields)
        until(lambda: self._reported() == self._sent)
        return answer

    def api(self, path, method="GET"):
        self.flush()
        return self.clients[0].request(method, f"/foldline/api/{path}").raise_for_status()

    def flush(self):
        for client in self.clients:  # a look at a replica's API has it write what it holds
            client.get("/foldline/api/tools").raise_for_status()

    def _reported(self):
        events = self.clients[0].events + self.clients[1].events
        return sum(isinstance(event, Turn) for event in events)


@pytest.fixture
def replicas_with(start, shared_store):
    """Takes the policy's fields, and any other settings by name."""
    return partial(Replicas, start, shared_store)
