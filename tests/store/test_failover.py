"""A Redis that is replaced by its replica, or is far away."""

import asyncio
import contextlib
from dataclasses import dataclass

import pytest

from foldline.store import circuit_breaker
from foldline.store.protocol import Change
from foldline.store.redis import link
from tests.histories import tool_loop, user
from tests.programs import free_port, until
from tests.redis_server import RedisServer, replicated, sentinel_of
from tests.standin import action
from tests.store.test_faults import A, B, eventually, fails_at_once, fails_with


@dataclass
class Endpoint:
    """An address in front of Redis, as a managed one has. A connection stays with the node that it began with."""

    port: int  # of the node that new connections reach
    delay: float = 0
    url: str = ""

    async def serve(self, reader, writer):
        node_reader, node_writer = await asyncio.open_connection("127.0.0.1", self.port)
        await asyncio.gather(self._copy(reader, node_writer), self._copy(node_reader, writer))

    async def _copy(self, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            while data := await reader.read(65536):
                await asyncio.sleep(self.delay / 2)
                writer.write(data)


@contextlib.asynccontextmanager
async def in_front_of(node, delay=0):
    endpoint = Endpoint(node.port, delay)
    with contextlib.closing(await asyncio.start_server(endpoint.serve, "127.0.0.1", 0)) as server:
        endpoint.url = f"redis://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        yield endpoint


@pytest.mark.parametrize("first", ["write", "change", "ping"])
async def test_a_demoted_node_is_left_at_its_first_refusal_and_nothing_is_lost(opened, patient, first):
    with replicated() as (old, new):
        async with in_front_of(old) as endpoint:
            store = opened(endpoint.url)
            await store.ping()
            new.command("REPLICAOF", "NO", "ONE")
            old.command("REPLICAOF", "127.0.0.1", free_port())  # so it never has what is written from now on
            endpoint.port = new.port
            calls = {"write": [B], "change": [[Change("{g}:t", add={"n": 1})]], "ping": []}
            for name in [first, *(calls.keys() - {first})]:
                await getattr(store, name)(*calls[name])
            assert await store.read([B.key]) == [B]
            assert await store.tables(["{g}:t"]) == [{"n": 1}]
            assert (old.command("EXISTS", f"foldline:{B.key}"), new.command("EXISTS", f"foldline:{B.key}")) == (0, 1)


async def test_a_demoted_node_that_refuses_reads_is_left_too(opened, patient):
    with replicated("--replica-serve-stale-data", "no") as (old, new):
        async with in_front_of(old) as endpoint:
            store = opened(endpoint.url)
            await store.ping()
            new.command("REPLICAOF", "NO", "ONE")
            old.command("REPLICAOF", "127.0.0.1", free_port())
            endpoint.port = new.port
            assert await store.read([A.key]) == [None]


def test_a_store_that_refuses_writes_is_not_reported_as_up(start):
    with RedisServer() as server:
        client = start(store=server.url)
        until(lambda: client.get("/readyz").json()["store"] == "up")
        server.command("REPLICAOF", "127.0.0.1", free_port())
        assert client.get("/readyz").json() == {"status": "ok", "store": "down"}


@pytest.mark.parametrize("fault", [RedisServer.kill, RedisServer.pause])
def test_sentinel_leads_to_the_promoted_replica_and_every_request_is_served(start, monkeypatch, fault):
    monkeypatch.setattr(link, "SOCKET_WAIT", 2)
    before, after = ([user(task), *tool_loop(9)] for task in ("One task.", "Another task."))
    with replicated() as (primary, replica), sentinel_of(primary, "hunter2") as port:
        url = f"redis+sentinel://127.0.0.1:{free_port()},127.0.0.1:{port}/main/2?sentinel_password=hunter2"
        client = start(store=url)
        assert action(client.chat(before)) == "compacted"
        until(lambda: "db2" in replica.command("INFO", "keyspace"))
        primary.command("WAIT", 1, 5000)
        fault(primary)
        during = client.chat(after)
        assert (action(during), during.headers["x-compaction-degraded"]) == ("compacted", "store")
        until(lambda: "x-compaction-degraded" not in client.chat(after).headers, 60)
        assert replica.command("INFO", "replication")["role"] == "master"
        monkeypatch.setattr(link, "SOCKET_WAIT", 30)
        newcomer = start(store=url)
        assert [action(newcomer.chat(history)) for history in (before, after)] == ["reused", "reused"]


async def test_a_store_beyond_the_timeout_stays_out_until_it_is_near_again(opened, redis_nodes, monkeypatch):
    monkeypatch.setattr(circuit_breaker, "PROBE_PAUSE", 0.01)
    async with in_front_of(redis_nodes[0], delay=0.15) as endpoint:
        store = opened(endpoint.url, timeout=0.01)
        await fails_with("within 10 ms (store_timeout)", store.read, [A.key])
        for _ in range(20):
            await asyncio.sleep(0.05)
            fails_at_once(store.read([A.key]))
        endpoint.delay = 0
        await eventually(store.read, [A.key])


async def test_a_longer_timeout_lets_a_distant_store_serve(start, redis_nodes, monkeypatch):
    async with in_front_of(redis_nodes[0], delay=0.08) as endpoint:
        client = await asyncio.to_thread(start, store=endpoint.url, store_timeout="2s")
        monkeypatch.setattr(circuit_breaker, "PATIENCE", 0.001)
        response = await asyncio.to_thread(client.chat, [user("From afar."), *tool_loop(9)])
        assert (action(response), response.headers.get("x-compaction-degraded")) == ("compacted", None)
