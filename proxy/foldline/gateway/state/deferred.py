"""Writes that no request waits for. The latest value of a key wins, and one that is lost costs at most a fold."""

import time
from contextlib import suppress

from foldline.core.errors import StoreError
from foldline.gateway.side.jobs import Jobs
from foldline.store.protocol import Record, Store


class DeferredWrites:
    def __init__(self, store: Store, jobs: Jobs) -> None:
        self._store, self._jobs = store, jobs

    def write(self, key: str, value: bytes, lifetime: float | None = None) -> None:
        record = Record(key, value, generation=time.time_ns() // 1000)

        async def write() -> None:
            with suppress(StoreError):  # the next request's read reports the outage
                await self._store.write(record, lifetime)

        self._jobs.start(f"{key}:{record.generation}", write)
