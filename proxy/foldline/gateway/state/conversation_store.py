"""The store as the gateway uses it. Every record is written through here, on behalf of some request.

This is what makes erasing complete: the key of each write is reported under the request's conversation, and no writer
has to remember to do so. Records also get the tenant's retention here.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from foldline.core.errors import StoreError
from foldline.gateway.request import ClientRequest
from foldline.gateway.side.jobs import Jobs
from foldline.reports.events import Subject
from foldline.store.protocol import Record, Store

ReportKey = Callable[[Subject, str], None]  # is told of a key that erasing this conversation has to reach


class ConversationStore:
    def __init__(self, store: Store, jobs: Jobs, report_key: ReportKey) -> None:
        self._store = store
        self._jobs = jobs
        self._report_key = report_key

    async def read(self, request: ClientRequest, *key_lists: Sequence[str]) -> list[Record | None]:
        """For each list of keys, the first record that exists. Reading a record renews it."""
        return await self._store.read(*key_lists, lifetime=request.caller.retention)

    async def peek(self, keys: Sequence[str]) -> Record | None:
        """The first record that exists, which is not renewed."""
        (record,) = await self._store.read(keys, lifetime=0)  # a read can only lengthen a record's life
        return record

    async def write(self, request: ClientRequest, record: Record, lifetime: float | None = None) -> Record:
        """Returns what the key then holds, which is another writer's record if that one was first."""
        try:
            return await self._store.write(record, lifetime or request.caller.retention)
        finally:
            self._report_key(request.subject, record.key)  # also after a timeout, since the write may yet arrive

    def write_later(self, request: ClientRequest, key: str, value: bytes, lifetime: float | None = None) -> None:
        """A write that no request waits for. The latest value of a key wins, and losing one costs at most a fold."""
        microseconds = time.time_ns() // 1000
        record = Record(key, value, generation=microseconds)

        async def write() -> None:
            with suppress(StoreError):  # the next request's read reports the outage
                await self.write(request, record, lifetime)

        self._jobs.start(f"{key}:{record.generation}", write)

    async def forget(self, key: str) -> None:
        await self._store.forget([key])
