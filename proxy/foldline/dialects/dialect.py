"""The seam between the APIs. A dialect is a module with these names; nothing above it knows a wire format.

A dialect reads leniently. Whatever it does not know is counted, passed on, and left for the upstream to judge.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from foldline.core.checkpoint import Entry
from foldline.core.conversation import Conversation, Message
from foldline.core.errors import Refusal
from foldline.core.usage import Usage
from foldline.dialects import wire

Json = wire.Json


class ToolAddition(NamedTuple):
    """What declares some tools from one place in the history on."""

    item: bytes
    deferred: Sequence[Json] = ()  # what must also be in `tools`, where it is no part of the prompt


class Dialect(Protocol):
    NAME: str
    PATH: str  # below the base URL
    COUNT_PATH: str | None  # where the provider counts a request's tokens
    STREAM_END: bytes | None  # the data of an event that marks a stream's end, and is no JSON
    HISTORY: str  # the field that holds the array of messages
    TAKES_TEXT: bool  # whether a string may stand there, for one user message
    FIXED: tuple[str, ...]  # the other fields that take up room in the prompt
    TOOL_ADDITION_BETA: str  # what the header `anthropic-beta` must name beside a `tool_addition`, if anything

    # Reading a request

    def relayed(self, fields: Mapping[str, Any]) -> bool:
        """Whether the request is not Foldline's to compact, as when the provider holds its history."""

    def read_item(self, item: Json, position: int, earlier: Sequence[Message], model: str) -> Sequence[Message]: ...

    def read_fixed(self, fields: Mapping[str, Any], model: str) -> tuple[int, int]:
        """The tokens of a system prompt outside the history, and those of tools, output schema and framing."""

    def output_limit(self, fields: Mapping[str, Any]) -> int | None: ...

    # Writing a request

    def write(self, request: "Request", entries: Iterable[Entry]) -> list[bytes]:
        """The items that follow the leading system messages."""

    def amended(self, request: "Request", entries: Sequence[Entry]) -> Json | None:
        """All the other fields, if the provider would refuse the client's own beside these entries."""

    def tool_addition(self, tools: list[Json]) -> ToolAddition:
        """Only for a model whose `adds_tools_in` is this dialect."""

    def side_call(self, request: "Request", entries: Iterable[Entry], ask: str, output_limit: int) -> bytes | None:
        """What was forwarded and then `ask`, with only the fields that the provider's cache and bill depend on.

        None if such a call could run a hosted tool, or could not answer in plain text.
        """

    def plain_call(
        self, request: "Request", model: str, ask: str, output_limit: int, *, same_upstream: bool = False
    ) -> bytes:
        """A call that holds only `ask`, billed as the request is. Another upstream gets no provider's own fields."""

    # Reading a response, or an event of its stream

    def response_in(self, body: bytes, /) -> Json:
        """The response to a side call, also where that had to be a stream. Empty if there is none."""

    def text_of(self, response: Json) -> str | None:
        """The answer, if it is whole and is text."""

    def usage(self, event: Json) -> Usage | None: ...

    def opens(self, event: Json) -> bool:
        """Whether the event holds no output yet, so that an overflow may still follow it."""

    def finishes(self, event: Json) -> bool:
        """Whether a stream that ends after this event was not cut short."""

    def unsigned(self, status: int, body: bytes) -> bool:
        """Whether the error says that thinking was signed over another prefix. With every entry `moved`, none is."""

    # Foldline's own answers

    def answer(self, request: "Request", text: str) -> bytes:
        """A completion, or all the events of one if the request asks for a stream."""

    def counted(self, tokens: int) -> bytes | None:
        """The answer at `COUNT_PATH`, if Foldline gives its own where the provider has none."""

    def error(self, refusal: Refusal) -> bytes: ...

    def error_event(self, refusal: Refusal) -> bytes: ...


@dataclass(frozen=True, slots=True)
class Request:
    """A body that has been read. Its items are written back as the client's own bytes unless they are edited."""

    dialect: Dialect
    body: bytes = field(repr=False)
    fields: Mapping[str, Any] = field(repr=False)  # all but the history
    model: str
    conversation: Conversation = field(repr=False)
    leading: int  # how many items are leading system messages
    origin: int  # the offset in `body` just inside the history's bracket
    spans: Sequence[tuple[int, int]] = field(repr=False)  # each item's, counted from `origin`
    marked: Sequence[int] = ()  # the items that may hold a cache marker
    # Set only on a request that is about to be written with shortened tools.
    fields_edited: bool = False  # `fields` differ from those in `body`
    insertions: Mapping[int, bytes] = field(default_factory=dict)  # by the position of the item that each follows

    @property
    def stream(self) -> bool:
        return self.fields.get("stream") is True

    @property
    def output_limit(self) -> int | None:
        return self.dialect.output_limit(self.fields)

    @property
    def bound(self) -> bool:
        """Whether a token ties it to an earlier request, whose messages the provider expects to find unchanged."""
        resumes = wire.mapping(self.fields.get("resumption")).get("token")
        return bool(resumes or self.fields.get("fallback_credit_token"))

    def item(self, position: int) -> bytes:
        start, end = self.spans[position]
        return self.body[self.origin + start : self.origin + end]

    def inserted_after(self, entry: Entry) -> list[bytes]:
        if entry.message and entry.message.item_index in self.insertions:
            return [self.insertions[entry.message.item_index]]
        return []

    def items(self, entries: Iterable[Entry]) -> list[bytes]:
        return [*map(self.item, range(self.leading)), *self.dialect.write(self, entries)]

    def rewritten(self, entries: Iterable[Entry]) -> bytes:
        entries = list(entries)
        amended = self.dialect.amended(self, entries)
        if amended is not None or self.fields_edited:
            return wire.body_with(amended or self.fields, self.dialect.HISTORY, self.items(entries))
        end = self.origin + self.spans[-1][1]
        return b"".join((self.body[: self.origin], b",".join(self.items(entries)), self.body[end:]))
