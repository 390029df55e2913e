"""What Foldline needs of a store. Every method is one round trip, and raises only `StoreError`.

A key starts with a `{group}`. The keys of one call share theirs, so that a Redis Cluster has them on one node.
It holds a record, which is opaque bytes, or a table, which is numbers by name.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

# What `forget` leaves in place of a value. It tells a replica that holds a copy to drop it, and any write replaces it.
FORGOTTEN = -1
# A read renews a record only once less than this share of the retention is left, so that few reads write.
RENEW_AT = 0.99
PROBE_KEY = "{probe}"


class Record(NamedTuple):
    key: str
    value: bytes
    generation: int = 0


Table = dict[str, float]  # the greatest number first; among equals, the greatest name


class Change(NamedTuple):
    """To one table, in this order. Names are printable ASCII."""

    key: str
    add: Mapping[str, float] = {}
    put: Mapping[str, float] = {}  # a name that has a greater number keeps it
    remove: Sequence[str] = ()
    keep: int | None = None  # all but so many of its first rows go


class Store(Protocol):
    async def read(self, *choices: Sequence[str]) -> list[Record | None]:
        """For each list of keys, the record of the first that has one. Its expiry starts anew."""

    async def write(self, record: Record, lifetime: float | None = None) -> Record:
        """Store `record` unless its key holds the same or a later generation, and return what the key then holds.

        It expires after `lifetime` seconds, by default the store's retention.
        """

    async def forget(self, keys: Sequence[str]) -> None:
        """Replace these keys' records, whatever their groups, by empty ones of the generation `FORGOTTEN`."""

    # These three may take seconds to fail, so nothing that is to be forwarded waits for them.

    async def change(self, changes: Sequence[Change]) -> None:
        """Apply them as one. A table expires when the retention has passed since its last change."""

    async def tables(self, keys: Sequence[str], top: float = math.inf, skip: int = 0, limit: int = -1) -> list[Table]:
        """Of each table's rows with a number up to `top`, the `limit` that follow the first `skip`."""

    async def ping(self) -> None:
        """Connect, if need be, and see that it answers."""

    async def close(self) -> None: ...
