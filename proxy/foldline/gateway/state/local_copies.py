"""A replica's in-memory copies of what it has stored, such as checkpoints. They save reads, and serve in an outage.

A copy expires as a record does, one lifetime after its last use. Otherwise it would bring an expired record back. So
`put` is only for a value that a request has just read or written, or would have if the store had not been down.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Generic, NamedTuple, TypeVar

from cachetools import TLRUCache

from foldline.gateway.request import ClientRequest

Value = TypeVar("Value")


class _Copy(NamedTuple, Generic[Value]):
    value: Value
    lifetime: float  # seconds


class LocalCopies(Generic[Value]):
    """Values by their keys in the store. When it is full, the least recently used copy is dropped."""

    def __init__(self, capacity: int, retention: float, size_of: Callable[[Value], int]) -> None:
        """`capacity` is in the unit of `size_of`. `retention` is the server-wide setting, in seconds."""

        def expiry_time(_key: str, copy: _Copy[Value], now: float) -> float:
            return now + copy.lifetime

        self._server_retention = retention
        self._copies: TLRUCache[str, _Copy[Value]] = TLRUCache(
            capacity, ttu=expiry_time, getsizeof=lambda copy: size_of(copy.value)
        )

    def get(self, key: str) -> Value | None:
        if key not in self._copies:  # most keys are absent, and `in` says so without reading the clock
            return None
        copy = self._copies.get(key)
        return copy.value if copy else None

    def put(self, request: ClientRequest, key: str, value: Value) -> None:
        """Keeps a copy for the retention of the caller's tenant, but never for longer than the server-wide one.

        Erasing a record leaves a mark in the store, which expires after the server-wide retention. A copy that
        outlasted the mark could bring the erased record back.
        """
        tenant_retention = request.caller.retention or self._server_retention  # a tenant need not set its own
        lifetime = min(tenant_retention, self._server_retention)
        with suppress(ValueError):  # the value is larger than the whole cache, and gets no copy
            self._copies[key] = _Copy(value, lifetime)

    def drop(self, key: str) -> None:
        self._copies.pop(key, None)
