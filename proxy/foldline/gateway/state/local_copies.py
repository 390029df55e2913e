"""A replica's own copies of what it has stored. None outlasts its record, or it would bring an expired one back."""

from collections.abc import Callable
from contextlib import suppress
from typing import Generic, NamedTuple, TypeVar

from cachetools import TLRUCache

from foldline.gateway.request import ClientRequest

Value = TypeVar("Value")


class _Expiring(NamedTuple, Generic[Value]):
    value: Value
    lifetime: float  # seconds


class LocalCopies(Generic[Value]):
    def __init__(self, capacity: int, retention: float, weight: Callable[[Value], int]) -> None:
        """The copies' weights add up to at most `capacity`.

        `retention` is the server's. No copy lasts longer than that, since the mark of an erased record does not either.
        """
        self._retention = retention
        self._copies: TLRUCache[str, _Expiring[Value]] = TLRUCache(
            capacity, ttu=lambda _, copy, now: now + copy.lifetime, getsizeof=lambda copy: weight(copy.value)
        )

    def get(self, key: str) -> Value | None:
        if key not in self._copies:  # most keys are absent, and `in` says so without reading the clock
            return None
        copy = self._copies.get(key)
        return copy.value if copy else None

    def put(self, request: ClientRequest, key: str, value: Value) -> None:
        lifetime = min(request.caller.retention or self._retention, self._retention)
        with suppress(ValueError):  # the value is larger than the whole cache
            self._copies[key] = _Expiring(value, lifetime)

    def drop(self, key: str) -> None:
        self._copies.pop(key, None)
