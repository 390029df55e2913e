"""A store that is in trouble costs a request one short wait, and the requests after it none.

Trouble is an error or silence. Silence is time in which no call was answered although this process was free to hear
an answer, so neither a long queue nor a busy CPU condemns a healthy store. Reading and writing are judged apart,
since a store that is full or locked can still be read. So a store must never queue the one behind the other.
"""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from foldline.core.errors import StoreError
from foldline.core.logs import log
from foldline.store.protocol import PROBE_KEY, Change, Record, Store, Table

Result = TypeVar("Result")

PATIENCE = 0.06  # seconds of silence
TICK = 0.005
BUSY_TICK = 0.001  # what a tick counts for when we were busy: not nothing, or a hung store would go unseen under load
PROBE_PAUSE = 0.25


class Circuit:
    """Watches calls for trouble. From then until `probe` succeeds, `check` fails."""

    def __init__(self, name: str, probe: Callable[[], Awaitable[object]]) -> None:
        self._name, self._probe = name, probe
        self._waiting: set[asyncio.Timeout] = set()
        self._silence = 0.0
        self._watching = False
        self.silent = False
        self._trouble: str | None = None
        self._probing: asyncio.Task[None] | None = None

    def check(self) -> None:
        if self._trouble:
            raise StoreError(self._trouble)

    async def call(self, operation: Callable[..., Awaitable[Result]], *arguments: object) -> Result:
        try:
            async with asyncio.timeout(None) as wait:
                self._waiting.add(wait)
                if not self._watching:
                    self._silence = 0
                    self._watch()
                result = await operation(*arguments)
        except TimeoutError:
            raise StoreError(self._trouble or "the store does not answer") from None
        except StoreError as error:
            self._trip(str(error))
            raise
        finally:
            self._waiting.discard(wait)
        self._silence = 0
        return result

    async def close(self) -> None:
        if self._probing:
            self._probing.cancel()
            await asyncio.wait([self._probing])

    def _watch(self) -> None:
        self._watching = True
        asyncio.get_running_loop().call_later(TICK, self._tick, time.monotonic(), time.process_time())

    def _tick(self, since: float, cpu_since: float) -> None:
        self._watching = False
        if not self._waiting:
            return
        elapsed = time.monotonic() - since
        busy = elapsed > 2 * TICK or time.process_time() - cpu_since > 0.7 * elapsed
        self._silence += BUSY_TICK if busy else elapsed
        if self._silence < PATIENCE:
            self._watch()
            return
        self.silent = True
        self._trip("the store is locked or does not answer")
        while self._waiting:
            self._waiting.pop().reschedule(0)

    def _trip(self, trouble: str) -> None:
        if not self._trouble:
            log.warning("the store cannot %s, and requests go on without it: %s", self._name, trouble)
            self._trouble = trouble
            self._probing = asyncio.create_task(self._recover())

    async def _recover(self) -> None:
        while self._trouble:
            try:
                await self._probe()
                self._trouble, self.silent = None, False
            except StoreError as error:
                self._trouble = str(error)
                await asyncio.sleep(PROBE_PAUSE)
        log.info("the store can %s again", self._name)


class Guarded:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._reading = Circuit("read", store.ping)
        # The generation rises, so that each probe has something to write.
        self._writing = Circuit("write", lambda: store.write(Record(PROBE_KEY, b"", time.time_ns() // 1000), 1))

    async def read(self, *choices: Sequence[str]) -> list[Record | None]:
        self._reading.check()
        return await self._reading.call(self._store.read, *choices)

    async def write(self, record: Record, lifetime: float | None = None) -> Record:
        self._reading.check()
        self._writing.check()
        return await self._writing.call(self._store.write, record, lifetime)

    async def forget(self, keys: Sequence[str]) -> None:
        self._reading.check()
        if self._writing.silent:  # a store that only refuses writes, as a full one does, may still forget
            self._writing.check()
        await self._writing.call(self._store.forget, keys)

    async def change(self, changes: Sequence[Change]) -> None:
        self._reading.check()
        await self._store.change(changes)

    async def tables(self, keys: Sequence[str], top: float = math.inf, skip: int = 0, limit: int = -1) -> list[Table]:
        self._reading.check()
        return await self._store.tables(keys, top, skip, limit)

    async def ping(self) -> None:
        self._reading.check()
        await self._store.ping()

    async def close(self) -> None:
        await self._reading.close()
        await self._writing.close()
        await self._store.close()
