"""How the Responses API names what a provider has stored: `previous_response_id`, and items given by reference.

An item is handled as its bytes, so that it is the same on every turn on which it is sent.
"""

import re
import secrets
from collections.abc import Mapping
from typing import Any, NamedTuple

from foldline.config.settings import RequestLimits
from foldline.core.tools import without_notice
from foldline.dialects import sse, wire
from foldline.dialects.dialect import Json, Request
from foldline.dialects.parsing.scanner import Scanner
from foldline.dialects.responses.items import is_reference

PARENT = "previous_response_id"
# With one of these the provider adds to the prompt, or compacts it, in ways that no request shows.
MANAGED_BY_PROVIDER = ("conversation", "prompt", "context_management")

_FINISHED = ("completed", "incomplete", "cancelled")
_RUNNING = ("queued", "in_progress")
_LAST_EVENTS = ("response.completed", "response.incomplete")
_ONLY_IN_ANSWERS = ("created_by", "parsed", "parsed_arguments")  # a request that holds one is refused
_CLIENT_ROLES = ("user", "system", "developer")
_REPEATING_ID = re.compile(r"resp_\d{1,6}")  # Ollama draws from a million ids, so two conversations soon share one


class RequestBody(NamedTuple):
    fields: Json  # all but the input and the parent
    items: list[bytes]

    def encoded(self, parent: str = "") -> bytes:
        fields = self.fields | {PARENT: parent} if parent else self.fields
        return wire.body_with(fields, "input", self.items)


class Output(NamedTuple):
    ids: tuple[str, ...]
    items: tuple[bytes, ...]  # as a request may hold them


class OwnInput(NamedTuple):
    """What a request brings itself. The ids are by an item's position."""

    body: RequestBody
    references: dict[int, str]
    ids: dict[int, str]  # of the references and, beside a parent, of the whole items that have one


def own_input(request: Request, limits: RequestLimits) -> OwnInput:
    """The items in the request's own body, and the ids among them.

    The reader does not parse the items of a request that names a parent, or that the provider manages. Such a request
    has no `spans`, so its body is split here.
    """
    if request.spans:
        references = references_in(request)
        items = [request.item(position) for position in range(len(request.spans))]
        return OwnInput(RequestBody(wire.without(request.fields, PARENT), items), references, references)

    own = OwnInput(split(request.body, limits), {}, {})
    for position, item in enumerate(map(wire.decode, own.body.items)):
        if id_of(item):
            own.ids[position] = id_of(item)
            if is_reference(item):
                own.references[position] = id_of(item)
    return own


def references_in(request: Request) -> dict[int, str]:
    """The ids that a parsed request refers to, by position.

    A reference does not show the size of its item, so only the messages that are marked `unsized` need decoding.
    """
    references = {}
    for message in request.conversation.messages:
        if message.has_unknown_size:
            item = wire.decode(request.item(message.item_index))
            if is_reference(item):
                references[message.item_index] = id_of(item)
    return references


def split(body: bytes, limits: RequestLimits) -> RequestBody:
    """Splits a body into its input items and its other fields. The reader must have accepted the body already."""
    scanner = Scanner(body, limits)
    fields: Json = {}
    items: list[bytes] = []
    scanner.expect(b"{")
    for _ in scanner.members(b"}"):
        name = scanner.key()
        if name == "input" and scanner.take(b"["):
            items = [scanner.value()[1] for _ in scanner.members(b"]")]
        else:
            fields[name], _raw = scanner.value()
    given = fields.get("input")
    if isinstance(given, str):
        items = [wire.encode({"role": "user", "content": given})]
    elif given is not None:
        items = [wire.encode(given)]  # which is for the reader or the provider to refuse
    return RequestBody(wire.without(fields, "input", PARENT), items)


def parent_of(request_or_response: Mapping[str, Any]) -> str:
    return wire.text(request_or_response.get(PARENT))


def is_managed_by_provider(fields: Mapping[str, Any]) -> bool:
    return any(fields.get(name) for name in MANAGED_BY_PROVIDER)


def is_unstored(request_or_response: Mapping[str, Any]) -> bool:
    return request_or_response.get("store") is False


def is_running(response: Json) -> bool:
    """As is one with `background: true`, when it is first returned."""
    return response.get("status") in _RUNNING


def is_finished(response: Json) -> bool:
    return response.get("status", "completed") in _FINISHED and isinstance(response.get("output"), list)


def id_of(item_or_response: Json) -> str:
    return wire.text(item_or_response.get("id"))


def output_of(response: Json) -> Output:
    output = wire.mappings(response.get("output"))
    return Output(tuple(map(id_of, output)), tuple(wire.encode(_as_input(item)) for item in output))


def listed_input(item: Json) -> bytes:
    """An item of `input_items`, as a request may hold it.

    The client's own items lose the ids that the provider gave them. A fold edits such items, and by its id the provider
    might read the original instead.
    """
    is_the_clients = item.get("role") in _CLIENT_ROLES or wire.text(item.get("type")).endswith("_call_output")
    return wire.encode(_as_input(wire.without(item, "id") if is_the_clients else item))


def without_tools_notice(items: tuple[bytes, ...]) -> tuple[bytes, ...]:
    """A fetched input without Foldline's notice about shortened tools, which would pass for the person's words."""
    restored = []
    for raw in items:
        item = wire.decode(raw)
        parts = wire.parts(item.get("content"))
        text = wire.text(parts[0].get("text")) if parts and item.get("role") == "user" else ""
        own_text = without_notice(text)
        if own_text == text:
            restored.append(raw)
            continue
        own_parts = [parts[0] | {"text": own_text}, *parts[1:]] if own_text else parts[1:]
        if own_parts:
            restored.append(wire.encode(item | {"content": own_text if item["content"] == text else own_parts}))
    return tuple(restored)


def _as_input(item: Json) -> Json:
    cleaned = _without_unwanted(item)
    for name in ("content", "output"):
        if isinstance(cleaned.get(name), list):
            cleaned[name] = [_without_unwanted(part) if isinstance(part, dict) else part for part in cleaned[name]]
    return cleaned


def _without_unwanted(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None and name not in _ONLY_IN_ANSWERS}


def rejects_parents_or_references(status: int, error: bytes) -> bool:
    """Whether an error says that the server takes no parent or reference at all, and not that one was not found."""
    text = error.lower()
    mentions_it = PARENT.encode() in text or b"item_reference" in text
    return status in (400, 422, 501) and mentions_it and not re.search(rb"not[ _]found", text)


def ignored_parent(start_of_answer: bytes) -> bool:
    """Whether the answer to a request with a parent states that it had none."""
    response = wire.decode(start_of_answer)
    if not response:
        first_event = next(iter(sse.events_in(start_of_answer)), None)
        response = wire.mapping(wire.decode(first_event.data).get("response")) if first_event else {}
    return PARENT in response and response[PARENT] is None


class AnswerForClient:
    """Reads one answer, whole or event by event, and gives it back as the client is to see it.

    The client sees the parent that it sent, whichever was forwarded. Ids that may repeat are made unique.
    """

    def __init__(self, parent: str) -> None:
        self.response: Json | None = None  # as the client sees it, once it has all been read
        self.begun: Json | None = None  # the same, as a stream first states it
        self._parent = parent
        self._id_suffix: str | None = None  # None until the response's id is known
        self._streamed_items: list[Json] = []

    def whole(self, body: bytes) -> bytes:
        response = wire.decode(body)
        if not id_of(response):
            return body
        self.response = self._shown_response(response)
        return body if self.response == response else wire.encode(self.response)

    def event(self, raw: bytes) -> bytes:
        """`raw` is one event with the blank line that ends it."""
        if not (self._id_suffix or b'"response"' in raw or b"output_item.done" in raw):
            return raw  # a delta, as nearly all are
        events = sse.events_in(raw)
        data = wire.decode(events[0].data) if len(events) == 1 else {}
        shown = dict(data)
        if isinstance(data.get("response"), dict):
            shown["response"] = self._shown_response(data["response"])
            self.begun = self.begun or shown["response"]
        if isinstance(data.get("item"), dict):
            shown["item"] = self._renamed(data["item"], "id")
        shown = self._renamed(shown, "item_id")

        if shown.get("type") == "response.output_item.done":
            self._streamed_items.append(wire.mapping(shown.get("item")))
        elif shown.get("type") in _LAST_EVENTS:
            response = wire.mapping(shown.get("response"))
            # ChatGPT's backend leaves the output out of the last event.
            self.response = response | {"output": response.get("output") or self._streamed_items}
        return raw if shown == data else sse.event(shown, events[0].name.decode(errors="replace"))

    def _shown_response(self, response: Json) -> Json:
        if self._id_suffix is None:
            may_repeat = is_unstored(response) and _REPEATING_ID.fullmatch(id_of(response))
            self._id_suffix = f"_{secrets.token_hex(12)}" if may_repeat else ""
        shown = self._renamed(response, "id")
        if self._id_suffix and response.get("output"):
            shown = shown | {"output": [self._renamed(item, "id") for item in wire.mappings(response["output"])]}
        return shown | {PARENT: self._parent} if self._parent else shown

    def _renamed(self, fields: Json, name: str) -> Json:
        if self._id_suffix and wire.text(fields.get(name)):
            return fields | {name: fields[name] + self._id_suffix}
        return fields
