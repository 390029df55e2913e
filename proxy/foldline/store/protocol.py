"""What Foldline needs of a store. Every method raises only `StoreError`.

A key starts with a `{group}`. The keys of one call share theirs, so that a Redis Cluster has them on one node.
A key holds a record, which is opaque bytes, or a table, which is numbers by name.
"""

import math
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

# The generation of a deleted record. It tells other replicas to drop their cached copy, and any write replaces it.
ERASED_GENERATION = -1
# A read renews a record only once less than this share of the retention is left, so that few reads write.
RENEW_AT = 0.99
PROBE_KEY = "{probe}"


class Record(NamedTuple):
    key: str
    value: bytes
    generation: int = 0


Table = dict[str, float]  # sorted by number, then by name, both descending


class Change(NamedTuple):
    """Edits to one table, applied in the order of these fields. Names are printable ASCII."""

    key: str
    add: Mapping[str, float] = {}
    put: Mapping[str, float] = {}  # sets a number, unless the stored one is greater
    remove: Sequence[str] = ()
    remove_below: float | None = None  # removes the rows whose number is smaller
    keep: int | None = None  # trims the table to this many rows
    lifetime: float | None = None  # the table lasts at least this many more seconds; by default the store's retention


class Store(Protocol):
    async def read(self, *choices: Sequence[str], lifetime: float | None = None) -> list[Record | None]:
        """For each list of keys, the first record that exists.

        It then lasts for at least `lifetime` seconds, by default the store's retention. So 0 renews nothing.
        """

    async def write(self, record: Record, lifetime: float | None = None) -> Record:
        """Store `record` unless its key holds the same or a later generation, and return what the key then holds.

        It expires after `lifetime` seconds, by default the store's retention.
        """

    async def forget(self, keys: Sequence[str]) -> None:
        """Replace these keys' records, whatever their groups, by empty ones of `ERASED_GENERATION`."""

    # The methods below may take seconds, so a request must not wait for them before it is forwarded.

    async def erase(self, keys: Sequence[str]) -> None:
        """Like `forget`, for many keys. It waits for a busy store, where `forget` gives up."""

    async def scrub(self) -> None:
        """Remove every trace of deleted data from the files that Foldline itself keeps."""

    async def change(self, changes: Sequence[Change]) -> None:
        """Apply them atomically."""

    async def tables(self, keys: Sequence[str], top: float = math.inf, skip: int = 0, limit: int = -1) -> list[Table]:
        """A page of each table: of the rows whose number is at most `top`, skip `skip` and return `limit`."""

    async def ping(self) -> None:
        """Connect if needed, and check that the store answers."""

    async def close(self) -> None: ...


async def write_probe(store: Store) -> None:
    """Raises `StoreError` if the store takes no writes."""
    # The time is the generation, because a store skips a write whose generation is not newer.
    await store.write(Record(PROBE_KEY, b"", generation=time.time_ns() // 1000), lifetime=1)
