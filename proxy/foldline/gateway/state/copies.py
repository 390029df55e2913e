"""A replica's own copies of what it has stored. None outlasts its record, or it would bring an expired one back."""

from collections.abc import Callable
from contextlib import suppress
from typing import Generic, NamedTuple, TypeVar

from cachetools import TLRUCache

from foldline.gateway.request import ClientRequest

Value = TypeVar("Value")


class _Held(NamedTuple, Generic[Value]):
    value: Value
    lifetime: float


class LocalCopies(Generic[Value]):
    def __init__(self, size: int, retention: float, weight: Callable[[Value], int]) -> None:
        """`retention` is the server's. No copy lasts longer, since the mark that a record was erased does not."""
        self._retention = retention
        self._held: TLRUCache[str, _Held[Value]] = TLRUCache(
            size, lambda _, held, now: now + held.lifetime, getsizeof=lambda held: weight(held.value)
        )

    def get(self, key: str) -> Value | None:
        # Most keys are absent, and `in` says so without reading the clock.
        return held.value if key in self._held and (held := self._held.get(key)) else None

    def put(self, request: ClientRequest, key: str, value: Value) -> None:
        with suppress(ValueError):  # it is larger than the whole cache
            self._held[key] = _Held(value, min(request.caller.retention or self._retention, self._retention))

    def drop(self, key: str) -> None:
        self._held.pop(key, None)
