"""Real stores, really broken. How long a request waits is measured in benchmarks/store.py."""

import asyncio
import contextlib
import os
import sqlite3
import subprocess
import sys
import threading
import time

import pytest

from foldline.core.errors import StoreError
from foldline.store import circuit_breaker
from foldline.store.protocol import ERASED_GENERATION, Change, Record
from foldline.store.redis import link
from tests.programs import free_port, self_signed
from tests.redis_server import RedisServer

A, B = Record("{g}:a", b"a"), Record("{g}:b", b"b")


async def eventually(operation, *arguments):
    async with asyncio.timeout(30):
        while True:
            with contextlib.suppress(StoreError):
                return await operation(*arguments)
            await asyncio.sleep(0.01)


async def fails_with(reason, operation, *arguments):
    async with asyncio.timeout(30):
        while True:
            with pytest.raises(StoreError) as caught:
                await operation(*arguments)
            if reason in str(caught.value):
                return str(caught.value)
            await asyncio.sleep(0.01)


def fails_at_once(call):
    """Without so much as yielding to the loop."""
    with pytest.raises(StoreError):
        call.send(None)


async def test_a_killed_redis_is_found_again(opened):
    with RedisServer() as server:
        store = opened(server.url)
        await eventually(store.write, A)
        server.kill()
        await fails_with("Redis", store.read, [A.key])
        fails_at_once(store.read([A.key]))
        fails_at_once(store.write(B))
        server.restart()
        assert await eventually(store.write, B) == B


async def test_a_hung_redis_is_given_up_on_and_found_again(opened):
    with RedisServer() as server:
        store = opened(server.url)
        await eventually(store.write, A)
        server.pause()
        failures = await asyncio.gather(*(store.read([B.key]) for _ in range(200)), return_exceptions=True)
        assert {str(failure) for failure in failures} == {
            "the store is locked or does not answer within 60 ms (store_timeout)"
        }
        fails_at_once(store.write(B))
        server.resume()
        assert await eventually(store.read, [A.key]) == [A]


async def test_a_hung_node_of_a_cluster_is_given_up_on_and_found_again(opened, cluster_nodes, monkeypatch):
    monkeypatch.setattr(link, "SOCKET_WAIT", 0.2)
    store, records = opened(cluster_nodes[0].url), [Record(f"{{{n}}}", b"%d" % n, 99) for n in range(30)]
    for record in records:
        await eventually(store.write, record)
    cluster_nodes[1].pause()
    try:
        with pytest.raises(StoreError):
            for record in records:
                await store.read([record.key])
        # The other nodes answer, and that must not send the next request to wait for the hung one.
        for _ in range(30):
            await asyncio.sleep(0.05)
            fails_at_once(store.read([records[0].key]))
    finally:
        cluster_nodes[1].resume()
    assert [(await eventually(store.read, [record.key]))[0] for record in records] == records


async def test_a_change_that_timed_out_is_not_sent_again(opened, monkeypatch):
    monkeypatch.setattr(link, "SOCKET_WAIT", 0.2)
    with RedisServer() as server:
        store = opened(server.url)
        await eventually(store.ping)
        server.pause()
        await fails_with("Timeout reading", store.change, [Change("{g}:t", add={"n": 1})])
        server.resume()
        assert await eventually(store.tables, ["{g}:t"]) in ([{}], [{"n": 1}])


@pytest.mark.parametrize("scheme", ["redis", "redis+cluster"])
async def test_a_redis_that_is_not_there_is_a_store_error(opened, scheme):
    await fails_with("Redis", opened(f"{scheme}://127.0.0.1:{free_port()}").read, [A.key])


async def test_a_cluster_url_for_a_plain_redis_says_so(opened, redis_nodes):
    await fails_with("luster", opened(redis_nodes[0].url.replace("redis:", "redis+cluster:")).ping)


async def test_a_connection_that_redis_closed_is_replaced_unnoticed(opened, patient):
    with RedisServer() as server:
        store = opened(server.url)
        await store.write(A)
        await store.change([Change("{g}:t", add={"n": 1})])
        server.command("CLIENT", "KILL", "TYPE", "normal")
        assert await store.read([A.key]) == [A]
        await store.change([Change("{g}:t", add={"n": 1})])
        assert await store.tables(["{g}:t"]) == [{"n": 2}]


async def test_a_full_redis_can_be_read_and_made_to_forget(opened):
    with RedisServer() as server:
        store = opened(server.url)
        await eventually(store.write, A, 100)
        server.command("CONFIG", "SET", "maxmemory", 1)
        await fails_with("maxmemory", store.write, B)
        assert await eventually(store.read, [A.key]) == [A]
        await eventually(store.forget, [A.key])
        assert (await eventually(store.read, [A.key]))[0].generation == ERASED_GENERATION
        server.command("CONFIG", "SET", "maxmemory", 0)
        assert await eventually(store.write, B) == B


async def test_a_full_redis_that_was_slow_once_can_be_made_to_forget(opened):
    with RedisServer() as server:
        store = opened(server.url)
        await eventually(store.write, A, 100)
        server.command("CONFIG", "SET", "maxmemory", 1)
        server.pause()
        await fails_with("does not answer", store.write, B)
        server.resume()
        await eventually(store.forget, [A.key])
        assert (await eventually(store.read, [A.key]))[0].generation == ERASED_GENERATION


async def test_a_read_only_redis_can_be_read(opened):
    with RedisServer() as server:
        store = opened(server.url)
        await eventually(store.write, A, 100)
        server.command("REPLICAOF", "127.0.0.1", free_port())
        await fails_with("read only", store.write, B)
        assert await eventually(store.read, [A.key]) == [A]


async def test_foreign_data_under_a_key_is_a_miss(opened, redis_nodes):
    redis_nodes[0].command("SET", "foldline:{junk}:a", "no generation")
    redis_nodes[0].command("HSET", "foldline:{junk}:b", "not", "a string")
    store = opened(redis_nodes[0].url)
    assert await eventually(store.read, ["{junk}:a", "{junk}:b"]) == [None]
    assert (await eventually(store.write, Record("{junk}:b", b"b"))).value == b"b"


async def test_a_password_is_used_and_never_shown(opened, caplog):
    with RedisServer("--requirepass", "p@ss/word") as server:
        assert await eventually(opened(server.url.replace("//", "//:p%40ss%2Fword@")).write, A) == A
        message = await fails_with("password", opened(server.url.replace("//", "//:hunter2@")).read, [A.key])
        assert "hunter2" not in message + caplog.text


async def test_tls_checks_the_servers_certificate(opened, tmp_path):
    certificate, key = self_signed(tmp_path)
    files = "--tls-cert-file", certificate, "--tls-key-file", key, "--tls-ca-cert-file", certificate
    with RedisServer(*files, tls=True) as server:
        own = f"{server.url}?ssl_certfile={certificate}&ssl_keyfile={key}"
        assert await eventually(opened(f"{own}&ssl_ca_certs={certificate}").write, A) == A
        await fails_with("CERTIFICATE_VERIFY_FAILED", opened(own).read, [A.key])
        assert await eventually(opened(f"{own}&ssl_cert_reqs=none").read, [A.key]) == [A]


async def test_a_locked_file_can_be_read_and_is_found_again(opened, tmp_path):
    store = opened(f"sqlite:///{tmp_path}/state.db")
    await eventually(store.write, A, 100)
    with contextlib.closing(sqlite3.connect(tmp_path / "state.db", isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        writing = asyncio.create_task(store.write(B))
        while not writing.done():  # reads that succeed must not pass for the write's progress
            assert await eventually(store.read, [A.key]) == [A]
            await asyncio.sleep(0.002)
        assert "locked or does not answer" in str(writing.exception())
        fails_at_once(store.write(B))
    assert await eventually(store.write, B) == B


async def test_writing_reports_holds_up_no_record(opened, tmp_path):
    store = opened(f"sqlite:///{tmp_path}/state.db")
    await store.tables([])
    with contextlib.closing(sqlite3.connect(tmp_path / "state.db-reports", isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert await eventually(store.write, A) == A


async def test_a_file_that_is_locked_against_readers_is_found_again(opened, tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "state.db", isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        store = opened(f"sqlite:///{tmp_path}/state.db")
        await fails_with("locked", store.read, [A.key])
        fails_at_once(store.write(A))
    assert await eventually(store.write, A) == A


# A limit on file size stands for a full disk, and unlike a file's mode it binds root as well.
ON_A_FULL_DISK = """
import asyncio, resource, sys
from foldline.store.urls import open_store
from tests.store.test_faults import A, Record, eventually, fails_with

async def main():
    store, large = open_store(sys.argv[1], 600), Record("{g}:large", bytes(1 << 20))
    await eventually(store.ping)
    await eventually(store.write, A)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1, limits[1]))
    await fails_with("disk", store.write, large)
    assert await eventually(store.read, [A.key]) == [A]
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert await eventually(store.write, large) == large

asyncio.run(main())
"""


def test_an_unwritable_file_can_be_read_and_is_found_again(tmp_path, pytestconfig):
    command = [sys.executable, "-B", "-c", ON_A_FULL_DISK, f"sqlite:///{tmp_path}/state.db"]
    ended = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr


async def test_a_folder_that_cannot_be_made_is_a_store_error(opened, tmp_path):
    (tmp_path / "file").touch()
    await fails_with("Not a directory", opened(f"sqlite:///{tmp_path}/file/folder/state.db").read, [A.key])


async def test_a_corrupt_file_is_left_alone_until_it_is_removed(opened, tmp_path):
    path, junk = tmp_path / "state.db", os.urandom(8192)
    path.write_bytes(junk)
    store = opened(f"sqlite:///{path}")
    await fails_with("not a database", store.read, [A.key])
    assert path.read_bytes() == junk
    path.unlink()
    assert await eventually(store.write, A) == A


async def test_a_later_schema_is_refused(opened, tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "state.db")) as later:
        later.execute("PRAGMA user_version = 2")
    await fails_with("schema version 2", opened(f"sqlite:///{tmp_path}/state.db").read, [A.key])


async def no_probe():
    raise AssertionError("the store was declared down")


async def test_time_in_which_the_loop_was_blocked_is_not_silence():
    async def answered_after_a_few_turns_of_the_loop():
        for _ in range(5):
            time.sleep(circuit_breaker.PATIENCE)
            await asyncio.sleep(0.001)
        return "answer"

    assert await circuit_breaker.Circuit("read", no_probe).call(answered_after_a_few_turns_of_the_loop) == "answer"


async def test_a_long_queue_that_moves_is_not_silence():
    circuit = circuit_breaker.Circuit("read", no_probe)
    waits = [n * circuit_breaker.PATIENCE / 4 for n in range(16)]
    assert await asyncio.gather(*(circuit.call(asyncio.sleep, wait, wait) for wait in waits)) == waits


async def test_a_hung_store_is_noticed_although_the_process_is_never_idle():
    circuit, done = circuit_breaker.Circuit("read", asyncio.Event().wait), threading.Event()

    def fold():
        while not done.is_set():
            sum(range(1000))

    folding = asyncio.create_task(asyncio.to_thread(fold))
    try:
        with pytest.raises(StoreError):
            await circuit.call(asyncio.sleep, 60)
    finally:
        done.set()
        await asyncio.gather(folding, circuit.close())


async def test_closing_ends_the_probes_although_one_loses_its_cancellation():
    probing = asyncio.Event()

    async def probe():
        if not probing.is_set():
            probing.set()
            with contextlib.suppress(asyncio.CancelledError):  # as `asyncio.wait_for` may in Python 3.11
                await asyncio.Event().wait()
        await refuse()

    async def refuse():
        raise StoreError("down")

    circuit = circuit_breaker.Circuit("read", probe)
    await fails_with("down", circuit.call, refuse)
    await probing.wait()
    async with asyncio.timeout(30):
        await circuit.close()
