"""The store as the gateway uses it. A request writes its conversation's records through here.

This is what makes erasing complete: each key that gets a value is reported under the request's conversation, and no
writer has to remember to do so. A record's *lifetime*, in seconds, is by default the retention of the caller's tenant.
The gateway's only other writer is `chains/owners.py`, whose hashes of who owns a response must outlast erasing.

Every method but `write_later` raises `StoreError` if the store fails.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from foldline.core.errors import StoreError
from foldline.gateway.request import ClientRequest
from foldline.gateway.side.jobs import Jobs
from foldline.reports.events import Subject
from foldline.store.protocol import Record, Store

# Takes a conversation, which a `Subject` identifies, and a key that must be erased together with that conversation.
ReportKey = Callable[[Subject, str], None]

NANOSECONDS_PER_MICROSECOND = 1000


class ConversationStore:
    def __init__(self, store: Store, jobs: Jobs, report_key: ReportKey) -> None:
        self._store = store
        self._jobs = jobs
        self._report_key = report_key

    async def read(self, request: ClientRequest, *key_lists: Sequence[str]) -> list[Record | None]:
        """For each list of keys, the first record that exists, or None. Each record found starts a new lifetime."""
        return await self._store.read(*key_lists, lifetime=request.caller.retention)

    async def read_first_without_renewing(self, keys: Sequence[str]) -> Record | None:
        """The record of the first of these keys that has one, or None. Its lifetime stays as it is."""
        (record,) = await self._store.read(keys, lifetime=0)  # a read never shortens a lifetime, so 0 changes nothing
        return record

    async def write(self, request: ClientRequest, record: Record, lifetime: float | None = None) -> Record:
        """Returns what the key holds afterwards: this record, or an earlier one of the same or a higher generation."""
        try:
            return await self._store.write(record, lifetime or request.caller.retention)
        finally:
            self._report_key(request.subject, record.key)  # also after a timeout, since the write may yet arrive

    def write_later(self, request: ClientRequest, key: str, value: bytes, lifetime: float | None = None) -> None:
        """Writes in the background. The write may be lost, so this is only for values whose loss costs at most a fold.

        The generation is the present time, so the latest value of a key wins.
        """
        record = Record(key, value, generation=time.time_ns() // NANOSECONDS_PER_MICROSECOND)

        async def write() -> None:
            with suppress(StoreError):  # the next request's read reports the outage
                await self.write(request, record, lifetime)

        job_name = f"{key}:{record.generation}"  # only one job of a name runs at a time, so each write has its own
        self._jobs.start(job_name, write)

    async def forget(self, key: str) -> None:
        """Erases a record, and leaves an empty one in its place.

        The empty record tells other replicas to drop the copies in their memory. Any later write replaces it.
        Its key is not reported, since it holds nothing to erase, and expires after the server-wide retention.
        """
        await self._store.forget([key])
