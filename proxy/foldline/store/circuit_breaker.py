"""A circuit breaker for the store. When the store fails, one request waits briefly and the later ones skip it.

A circuit opens on an error, or when no call has been answered within the timeout. Only time in which this process was
idle counts in full, so a long queue or a busy CPU does not open it. It closes once probes are answered within the same
timeout. Reads and writes have a circuit each, because a full or locked store can still be read. A store must therefore
never queue its reads behind its writes.
"""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from contextvars import Context
from functools import partial
from typing import TypeVar

from foldline.core.errors import StoreError
from foldline.core.logs import log
from foldline.store.protocol import Change, Record, Store, Table, write_probe

Result = TypeVar("Result")

PATIENCE = 0.06  # seconds without an answer, unless `store_timeout` is set
TICK = 0.005  # seconds between looks at the calls that are waiting
BUSY_CPU_SHARE = 0.7  # of a tick; a process that used more may not have got round to reading an answer
BUSY_TICK = 0.001  # what a tick counts for while this process is busy; above 0, so a hung store is noticed under load
PROBE_PAUSE = 0.25  # seconds after a probe that failed
PROBES = 3  # in a row, so that a store which is only sometimes quick enough stays out


class Circuit:
    """Opens when a call fails or hangs. `check` then raises, until a `probe` in the background succeeds."""

    def __init__(self, name: str, probe: Callable[[], Awaitable[object]], timeout: float | None = None) -> None:
        self._name, self._probe, self._timeout = name, probe, timeout
        self._waiting: set[asyncio.Timeout] = set()
        self._silence = 0.0
        self._watching = False
        self.timed_out = False
        self._failure: str | None = None
        self._probing: asyncio.Task[None] | None = None

    def check(self) -> None:
        if self._failure:
            raise StoreError(self._failure)

    async def call(self, operation: Callable[..., Awaitable[Result]], *arguments: object) -> Result:
        try:
            async with asyncio.timeout(None) as wait:
                self._waiting.add(wait)
                if not self._watching:
                    self._silence = 0
                    self._watch()
                result = await operation(*arguments)
        except TimeoutError:
            raise StoreError(self._failure or "the store does not answer") from None
        except StoreError as error:
            self._trip(str(error))
            raise
        finally:
            self._waiting.discard(wait)
        self._silence = 0
        return result

    async def close(self) -> None:
        # Redis's client loses a cancellation that comes just as it has sent a command, and the probes would go on.
        while self._probing and not self._probing.done():
            self._probing.cancel()
            await asyncio.wait([self._probing], timeout=TICK)

    def _watch(self) -> None:
        self._watching = True
        asyncio.get_running_loop().call_later(TICK, self._tick, time.monotonic(), time.process_time())

    def _tick(self, since: float, cpu_since: float) -> None:
        self._watching = False
        if not self._waiting:
            return
        elapsed = time.monotonic() - since
        busy = elapsed > 2 * TICK or time.process_time() - cpu_since > BUSY_CPU_SHARE * elapsed
        self._silence += BUSY_TICK if busy else elapsed
        timeout = self._timeout or PATIENCE
        if self._silence < timeout:
            self._watch()
            return
        self.timed_out = True
        self._trip(f"the store is locked or does not answer within {timeout * 1000:g} ms (store_timeout)")
        while self._waiting:
            self._waiting.pop().reschedule(0)

    def _trip(self, failure: str) -> None:
        if not self._failure:
            log.warning("the store cannot %s, and requests go on without it: %s", self._name, failure)
            self._probing = asyncio.create_task(self._recover(), context=Context())  # or it would log as this request
        self._failure = failure

    async def _recover(self) -> None:
        while self._failure:
            began = time.monotonic()
            try:
                await self._probe()  # not timed, since it may have to connect
                for _ in range(PROBES):
                    await self.call(self._probe)
                self._failure, self.timed_out = None, False
            except StoreError as error:
                self._failure = str(error)
                if time.monotonic() - began < (self._timeout or PATIENCE):  # the store refuses, but is no longer silent
                    self.timed_out = False
                await asyncio.sleep(PROBE_PAUSE)
        log.info("the store can %s again", self._name)


class Guarded:
    """A `Store` whose calls go through the circuits."""

    def __init__(self, store: Store, timeout: float | None = None) -> None:
        self._store = store
        self._reading = Circuit("read", store.ping, timeout)
        self._writing = Circuit("write", partial(write_probe, store), timeout)

    async def read(self, *choices: Sequence[str], lifetime: float | None = None) -> list[Record | None]:
        self._reading.check()
        return await self._reading.call(partial(self._store.read, lifetime=lifetime), *choices)

    async def write(self, record: Record, lifetime: float | None = None) -> Record:
        self._reading.check()
        self._writing.check()
        return await self._writing.call(self._store.write, record, lifetime)

    async def forget(self, keys: Sequence[str]) -> None:
        self._reading.check()
        if self._writing.timed_out:  # a full store refuses writes, but can still delete
            self._writing.check()
        await self._writing.call(self._store.forget, keys)

    async def erase(self, keys: Sequence[str]) -> None:
        self._reading.check()
        await self._store.erase(keys)

    async def scrub(self) -> None:
        await self._store.scrub()

    async def change(self, changes: Sequence[Change]) -> None:
        self._reading.check()
        await self._store.change(changes)

    async def tables(self, keys: Sequence[str], top: float = math.inf, skip: int = 0, limit: int = -1) -> list[Table]:
        self._reading.check()
        return await self._store.tables(keys, top, skip, limit)

    async def ping(self) -> None:
        """It also writes, since a store that can only be read is not up."""
        self._reading.check()
        self._writing.check()
        await self._store.ping()
        await write_probe(self._store)

    async def close(self) -> None:
        await self._reading.close()
        await self._writing.close()
        await self._store.close()
