"""What Foldline needs of a store. Every method is one round trip, and raises only `StoreError`.

A key starts with a `{group}`. The keys of one call share theirs, so that a Redis Cluster has them on one node.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

# What `forget` leaves in place of a value. It tells a replica that holds a copy to drop it, and any write replaces it.
FORGOTTEN = -1
# A read renews a record only once less than this share of the retention is left, so that few reads write.
RENEW_AT = 0.99


class Record(NamedTuple):
    key: str
    value: bytes
    generation: int = 0


class Store(Protocol):
    async def read(self, *choices: Sequence[str]) -> list[Record | None]:
        """For each list of keys, the record of the first that has one. Its expiry starts anew."""

    async def write(self, record: Record, lifetime: float | None = None) -> Record:
        """Store `record` unless its key holds the same or a later generation, and return what the key then holds.

        It expires after `lifetime` seconds, by default the store's retention.
        """

    async def forget(self, keys: Sequence[str]) -> None:
        """Replace these keys' records, whatever their groups, by empty ones of the generation `FORGOTTEN`."""

    async def ping(self) -> None:
        """Connect, if need be, and see that it answers. This may take seconds, so no request should wait for it."""

    async def close(self) -> None: ...
