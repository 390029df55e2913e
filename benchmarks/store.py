"""What the store and the reports cost a request, healthy and broken. Run `python -m benchmarks.store`.

It needs redis-server, and starts its own.
"""

import asyncio
import contextlib
import logging
import os
import sqlite3
import statistics
import tempfile
import threading
import time
from collections.abc import Awaitable, Callable

import uvloop

from foldline.core.checkpoint import Checkpoint
from foldline.core.errors import StoreError
from foldline.core.usage import Usage
from foldline.reports.recorder import Recorder
from foldline.server.metrics import Metrics
from foldline.store.protocol import Record, Store
from foldline.store.urls import open_store
from tests.redis_server import RedisServer
from tests.reports.examples import reading, settings, subject, turn

CHECKPOINT = os.urandom(8000)


def keys(count: int) -> list[str]:
    return [f"{{g}}:{n:064}" for n in range(count)]


async def timed(call: Callable[[], Awaitable[object]], times: int) -> str:
    seconds = []
    for _ in range(times):
        start = time.perf_counter()
        await call()
        seconds.append(time.perf_counter() - start)
    return f"{statistics.median(seconds) * 1000:.3f} ms"


async def request(store: Store) -> bool:
    """What a fold asks of the store, and whether it got it all."""
    served = True
    for call in (lambda: store.read(keys(6)), lambda: store.write(Record(f"{{g}}:{time.time_ns()}", CHECKPOINT))):
        try:
            await call()
        except StoreError:
            served = False
    return served


async def healthy(store: Store) -> None:
    warm, cold = keys(6), keys(3000)
    await store.write(Record(warm[-1], CHECKPOINT))
    print("  read of 6 keys:", await timed(lambda: store.read(warm), 2000))
    print("  read of 3,000 keys that miss:", await timed(lambda: store.read(cold[6:]), 20))
    print("  write of 8 kB:", await timed(lambda: store.write(Record(f"{{g}}:{time.time_ns()}", CHECKPOINT)), 500))


async def busy(store: Store) -> None:
    done = threading.Event()

    def hold_the_gil() -> None:
        while not done.is_set():
            sum(range(1000))

    print("  failed of 1,000 at once:", (await asyncio.gather(*(request(store) for _ in range(1000)))).count(False))
    thread = threading.Thread(target=hold_the_gil)
    thread.start()
    served = [ok for _ in range(20) for ok in await asyncio.gather(*(request(store) for _ in range(10)))]
    done.set()
    thread.join()
    print("  failed of 200 beside a thread that holds the GIL:", served.count(False))


async def recording(store: Store, conversations: int) -> None:
    recorder = Recorder(store, settings(), Metrics().count)
    history, checkpoint = reading(*map(str, range(50))), Checkpoint(start=5, folded_at=7)
    fields = {"conversation": history, "checkpoint": checkpoint, "checkpoint_key": "{g}:1", "usage": Usage(100, 9, 50)}
    events = [turn(subject(f"{n % conversations:032}"), before=5100, **fields) for n in range(600)]
    spent = dict.fromkeys(("counting", "writing"), 0.0)
    for _ in range(10):
        start = time.process_time()
        for event in events:
            recorder.observe(event)
        recorder.count_observed()
        spent["counting"] += time.process_time() - start
        start = time.process_time()
        await recorder.flush()
        spent["writing"] += time.process_time() - start
    await recorder.close()
    each = (f"{name} {seconds / 10 / len(events) * 1000:.3f} ms" for name, seconds in spent.items())
    print(f"  CPU per event, 600 a second in {conversations} conversations:", ", ".join(each))


async def broken(url: str, fault: str, cause: Callable[[], object]) -> None:
    store = open_store(url, 600)
    await store.ping()
    cause()
    first, later = await timed(lambda: request(store), 1), await timed(lambda: request(store), 100)
    print(f"  {fault}: the first request waits {first}, later ones {later}")
    await store.close()


async def measure(url: str) -> None:
    print(url.partition(":")[0])
    store = open_store(url, 600)
    await store.ping()
    await healthy(store)
    await busy(store)
    await recording(store, 60)
    await recording(store, 600)
    await store.close()


async def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        await measure(url := f"sqlite:///{folder}/state.db")
        with contextlib.closing(sqlite3.connect(f"{folder}/state.db")) as other:
            await broken(url, "locked", lambda: other.execute("BEGIN EXCLUSIVE"))
    with RedisServer() as server:
        await measure(server.url)
        await broken(server.url, "full", lambda: server.command("CONFIG", "SET", "maxmemory", 1))
        server.restart()
        await broken(server.url, "hung", server.pause)
        server.restart()
        await broken(server.url, "killed", server.kill)


if __name__ == "__main__":
    logging.disable()
    uvloop.run(main())
