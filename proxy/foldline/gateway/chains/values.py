"""What is known of one response, and of the history that a request names."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import NamedTuple

from foldline.reports.events import Degraded


class Prefix(NamedTuple):
    """A list of items, by its length and its hash. The default is the empty list."""

    length: int = 0
    digest: str = ""

    def extended(self, items: Iterable[bytes]) -> "Prefix":
        length, digest = self
        for item in items:
            length += 1
            digest = blake2b(digest.encode() + item, digest_size=16).hexdigest()
        return Prefix(length, digest)

    def is_start_of(self, items: Sequence[bytes]) -> bool:
        return Prefix().extended(items[: self.length]) == self


class Held(NamedTuple):
    """What an upstream puts ahead of a request that names one of its responses, if it stores responses at all.

    After a fold that is the note and the recent items, and no longer the client's history.
    """

    upstream: str
    response_id: str
    items: Prefix | None  # None if it is not known

    def extended(self, items: Iterable[bytes]) -> "Held":
        return self if self.items is None else self._replace(items=self.items.extended(items))


@dataclass(frozen=True, slots=True)
class Exchange:
    """One request and its response, as the client knows them. It holds nothing of the exchanges before it."""

    id: str  # the response's
    parent: str = ""
    input: tuple[bytes, ...] | None = field(default=None, repr=False)  # None if it was not kept
    output: tuple[bytes, ...] | None = field(default=None, repr=False)  # None while it runs in the background
    output_ids: tuple[str, ...] = ()
    # None if the upstream has said that it stores nothing. An answer to a command has its parent's.
    held: Held | None = None
    # It was fetched from the provider, which therefore holds it on top of whatever it holds for the parent.
    fetched: bool = False

    @property
    def known_parts(self) -> int:
        """How many of its input and its output are known."""
        return (self.input is not None) + (self.output is not None)

    @property
    def size(self) -> int:
        return sum(map(len, self.input or ())) + sum(map(len, self.output or ()))

    def is_held_by(self, upstream: str) -> bool:
        return self.held is not None and (self.held.upstream, self.held.response_id) == (upstream, self.id)


@dataclass(frozen=True, slots=True)
class Chain:
    """What a request named, and what was found of it. A request that names nothing has no `Chain`."""

    client_body: bytes = field(repr=False)
    parent: str = ""
    own_items: tuple[bytes, ...] = field(default=(), repr=False)  # the request's input, with references resolved
    assembled: bool = False  # the request's body is now the whole history, and no longer `client_body`
    held: Held | None = None  # for the parent or, without one, for the latest item that was referred to
    client_body_is_valid: bool = False  # for an upstream that stores responses: it knows each id, and gets none twice
    unsaved: tuple[Exchange, ...] = ()  # those of the history that the store lacks
    degraded: tuple[Degraded, ...] = ()
