"""From a body to a `Request`, at a cost that follows what is new in it.

A client resends its history on every turn, so the reader remembers recent histories. Where a body repeats one byte
for byte, its messages are taken over, and only the rest is parsed, hashed and counted. The result is always the same
as that of a first reading.
"""

import sys
import threading
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from cachetools import LRUCache

from foldline.config.settings import RequestLimits
from foldline.core.conversation import Conversation, Message
from foldline.core.errors import Refusal
from foldline.core.tokens import counter
from foldline.core.tools import NO_DEFINITIONS, Definitions
from foldline.dialects import markers, wire
from foldline.dialects.counting import reasoning, schemas
from foldline.dialects.dialect import Dialect, Json, Request
from foldline.dialects.parsing.counting_ahead import counting_ahead
from foldline.dialects.parsing.scanner import Scanner
from foldline.dialects.tools import definitions

MESSAGE_BYTES = 600  # what a remembered message takes beyond its text
CALL_BYTES = 200  # what a call takes beyond its arguments: its id, its name and its object
FIXED_CACHE_ENTRIES = 20_000  # one for each system prompt with its tools, and one for each deferred tool
CACHED_DEFINITIONS = 20_000  # tools, each of up to a kilobyte
LANDMARK_BITS = 4  # so eight landmarks lie between an offset and its double
LANDMARKS_TRIED = 32  # which finds a history that has grown to sixteen times its size
SAMPLE = 512  # bytes before a landmark, by which a history is looked up


class _FixedTokens(NamedTuple):
    system: int
    tools: int
    deferred: dict[str, int]  # what each deferred tool adds once it is loaded

    def tools_for(self, conversation: Conversation) -> int:
        """A loaded tool counts with the others, since it stays in the prompt when the message that loaded it goes."""
        if not self.deferred:
            return self.tools
        loaded: set[str] = set()
        for message in (*conversation.system_messages, *conversation.messages):
            loaded.update(message.loaded_tools)
        return self.tools + sum(self.deferred.get(name, 0) for name in loaded)


class _History(NamedTuple):
    """An array of items that has been read. `data` runs from just inside its bracket."""

    data: memoryview
    spans: tuple[tuple[int, int], ...]
    marked: tuple[int, ...]
    leading: int
    model: str
    conversation: Conversation
    body_size: int  # `data` keeps the whole body alive
    messages_size: int

    @property
    def weight(self) -> int:
        return self.body_size + self.messages_size

    def shared_with(self, body: bytes, origin: int) -> "_History | None":
        """The items at its start that `body` repeats, if they go beyond the leading system messages."""

        def differs(items: int) -> bool:
            return not body.startswith(self.data[: self.spans[items - 1][1]], origin)

        if not differs(len(self.spans)):
            return self
        items = bisect_left(range(1, len(self.spans)), True, key=differs)
        if items <= self.leading:
            return None
        messages = bisect_left(self.conversation.messages, items, key=attrgetter("item_index"))
        marked = self.marked[: bisect_left(self.marked, items)]
        return self._replace(
            spans=self.spans[:items],
            marked=marked,
            conversation=self.conversation.first_messages(messages),
            messages_size=self.messages_size - _size(self.conversation.messages[messages:]),
        )


class Reader:
    """Safe to call from several threads."""

    def __init__(self, limits: RequestLimits, cache_size: int) -> None:
        self.limits = limits
        self._histories = LRUCache[int, _History](cache_size, attrgetter("weight"))
        self._fixed = LRUCache[int, _FixedTokens](FIXED_CACHE_ENTRIES, lambda fixed: 1 + len(fixed.deferred))
        self._definitions = LRUCache[int, Definitions](CACHED_DEFINITIONS, lambda known: 1 + len(known.by_name))
        self._lock = threading.Lock()

    def read(self, dialect: Dialect, body: bytes, caller: str = "", model: str = "") -> Request:
        """`model` serves where the body names none. A request to be relayed comes back with no messages."""
        scanner = Scanner(body, self.limits)
        scope = f"{caller} {dialect.NAME}"
        fields: Json = {}
        fixed: dict[str, bytes] = {}  # the bytes of the fields that take up room in the prompt
        items: list[Json] = []
        spans: list[tuple[int, int]] = []
        origin, key, known = 0, 0, None
        scanner.expect(b"{")
        for _ in scanner.members(b"}"):
            name = scanner.key()
            if name == dialect.HISTORY and (origin or name in fields):
                raise Refusal(f"'{name}' is given twice.", param=name)
            if name == dialect.HISTORY and scanner.take(b"["):
                origin = scanner.at
                key, known = self._recall(scope, body, origin)
                items, spans = self._scan_items(scanner, name, known)
            else:
                fields[name], raw = scanner.value()
                if name in dialect.FIXED:
                    fixed[name] = raw
        scanner.expect(b"")

        model = wire.text(fields.get("model")) or model
        if dialect.relayed(fields):
            return Request(dialect, body, fields, model, Conversation(counter(model)), 0, origin, ())
        if dialect.TAKES_TEXT and isinstance(fields.get(dialect.HISTORY), str):
            in_full = fields | {dialect.HISTORY: [{"role": "user", "content": fields[dialect.HISTORY]}]}
            return self.read(dialect, wire.encode(in_full), caller, model)
        if not spans:
            raise Refusal(f"'{dialect.HISTORY}' must be an array that is not empty.", param=dialect.HISTORY)
        if known and known.model != model:  # counts depend on the model
            items, known = [wire.decode(body[origin + start : origin + end]) for start, end in spans], None
        new_bytes = spans[-1][1] - (known.spans[-1][1] if known else 0)
        with counting_ahead(items, new_bytes, model):
            leading, conversation = _extend(dialect, known, items, model)
        conversation = reasoning.recounted(conversation, fields, model)
        marked = _marked_items(known, body, origin, spans)
        size = _size_since(known, conversation)
        history = _History(
            memoryview(body)[origin:], tuple(spans), marked, leading, model, conversation, len(body), size
        )
        self._remember(scope, history, key)
        tokens = self._read_fixed(dialect, fields, model, hash((scope, model, *fixed.items())))
        known_tools = self._read_definitions(fields, fixed, scope, model)
        system = conversation.system_tokens + tokens.system
        conversation = conversation.with_fixed(system, tokens.tools_for(conversation), known_tools)
        return Request(dialect, body, fields, model, conversation, leading, origin, spans, marked)

    def _scan_items(
        self, scanner: Scanner, name: str, known: _History | None
    ) -> tuple[list[Json], list[tuple[int, int]]]:
        """The items that follow the known ones, and the spans of all."""
        origin, items, spans = scanner.at, [], list(known.spans if known else ())
        scanner.at += spans[-1][1] if spans else 0
        for _ in scanner.members(b"]", first=not spans):
            if len(spans) == self.limits.messages:
                cause = f"'{name}' has more than {self.limits.messages} items (limits.messages)."
                raise Refusal(cause, code="context_length_exceeded", param=name)
            item, raw = scanner.value()
            if not isinstance(item, dict):
                raise Refusal(f"'{name}[{len(spans)}]' must be an object.", param=f"{name}[{len(spans)}]")
            items.append(item)
            spans.append((scanner.at - len(raw) - origin, scanner.at - origin))
        return items, spans

    def _read_fixed(self, dialect: Dialect, fields: Json, model: str, key: int) -> _FixedTokens:
        with self._lock:
            tokens = self._fixed.get(key)
        if tokens is None:
            deferred = schemas.deferred_tokens(wire.mappings(fields.get("tools")), model)
            tokens = _FixedTokens(*dialect.read_fixed(fields, model), deferred)
            with self._lock, suppress(ValueError):  # which says that it is larger than the whole cache
                self._fixed[key] = tokens
        return tokens

    def _read_definitions(self, fields: Json, fixed: dict[str, bytes], scope: str, model: str) -> Definitions:
        raw = [fixed[name] for name in definitions.TOOL_FIELDS if name in fixed]
        if not raw:
            return NO_DEFINITIONS
        key = hash((scope, model, *raw))
        with self._lock:
            known = self._definitions.get(key)
        if known is None:
            known = definitions.read(fields, model)
            with self._lock, suppress(ValueError):  # which says that it is larger than the whole cache
                self._definitions[key] = known
        return known

    def _recall(self, scope: str, body: bytes, origin: int) -> tuple[int, _History | None]:
        """The key of a remembered history that this body repeats, and the part of it that is repeated."""
        data = memoryview(body)[origin:]
        for landmark in islice(_landmarks(len(data)), LANDMARKS_TRIED):
            key = _key(scope, data, landmark)
            with self._lock:
                history = self._histories.get(key)
            shared = history.shared_with(body, origin) if history else None
            if shared:
                return key, shared
        return 0, None

    def _remember(self, scope: str, history: _History, replaces: int) -> None:
        # It is filed short of its last item, which clients edit, and on which a cache marker comes and goes.
        key = _key(scope, history.data, next(_landmarks(history.spans[-1][0]), 0))
        with self._lock:
            self._histories.pop(replaces, None)
            if history.weight <= self._histories.maxsize:
                self._histories[key] = history


def _extend(dialect: Dialect, known: _History | None, items: list[Json], model: str) -> tuple[int, Conversation]:
    """How many items lead, and the conversation with `items` added."""
    leading, conversation = (known.leading, known.conversation) if known else (0, Conversation(counter(model)))
    messages = list(conversation.messages)
    for position, item in enumerate(items, len(known.spans) if known else 0):
        read = dialect.read_item(item, position, messages, model)
        if position == leading and all(message.role == "system" for message in read):
            system = conversation.system_tokens + sum(message.tokens for message in read)
            conversation = replace(
                conversation, system_tokens=system, system_messages=(*conversation.system_messages, *read)
            )
            leading += 1
        else:
            messages += read
    return leading, conversation.extended(messages[len(conversation) :])


def _marked_items(known: _History | None, body: bytes, origin: int, spans: list[tuple[int, int]]) -> tuple[int, ...]:
    """The positions of the items that may hold a cache marker. Only the new ones are searched."""
    marked = list(known.marked) if known else []
    for position in range(len(known.spans) if known else 0, len(spans)):
        start, end = spans[position]
        if markers.mentioned(body[origin + start : origin + end]):
            marked.append(position)
    return tuple(marked)


def _size_since(known: _History | None, conversation: Conversation) -> int:
    """The size of all its messages, of which only the new ones are measured."""
    if not known:
        return _size(conversation.system_messages) + _size(conversation.messages)
    added = (
        conversation.system_messages[len(known.conversation.system_messages) :]
        + conversation.messages[len(known.conversation) :]
    )
    return known.messages_size + _size(added)


def _size(messages: Iterable[Message]) -> int:
    """In memory, where one emoji makes every character of its text take four bytes."""
    size = 0
    for message in messages:
        size += MESSAGE_BYTES + sys.getsizeof(message.text) + sys.getsizeof(message.document_text)
        for call in message.calls:
            size += CALL_BYTES + sys.getsizeof(call.arguments)
        for hosted in message.hosted_calls:
            size += CALL_BYTES + sys.getsizeof(hosted.call.arguments) + sys.getsizeof(hosted.output)
    return size


def _landmarks(length: int) -> Iterator[int]:
    """Offsets up to `length`, largest first, that are round in binary. A history that has grown still passes them."""
    while length > 0:
        shift = max(length.bit_length() - LANDMARK_BITS, 0)
        length = length >> shift << shift
        yield length
        length -= 1


def _key(scope: str, data: memoryview, landmark: int) -> int:
    return hash((scope, landmark, bytes(data[:landmark][-SAMPLE:]), bytes(data[: landmark // 2][-SAMPLE:])))
