"""Requests to any of the three APIs, or only their messages. A file is read whole, or refused with the place and cause.

A value is an array of messages, an object that holds one under `messages` or `input`, an array of those two, or a
single message.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from foldline.config.settings import LONGEST_NAME, RequestLimits
from foldline.core.errors import InputError, Refusal
from foldline.dialects import wire
from foldline.dialects.content import command_in
from foldline.dialects.parsing.reader import Reader
from foldline.evaluation.recordings.files import JsonFile
from foldline.evaluation.recordings.recording import SYSTEM_ROLES, Recording, text_of
from foldline.evaluation.recordings.translation import in_chat

READER_BYTES = 64 << 20  # for histories that were parsed before
_BUDGET_FIELDS = ("tools", "functions", "response_format", "max_tokens", "max_completion_tokens")
_ROLES = (*SYSTEM_ROLES, "user", "assistant", "tool", "function")


def recognises(file: JsonFile) -> bool:
    for _, value in _conversations(file):
        body = value if isinstance(value, dict) else {"messages": value}
        items = wire.mappings(body.get("messages") or body.get("input"))
        if any(item.get("role") == "user" and "content" in item for item in items):
            return True
    return False


def read(file: JsonFile) -> list[Recording]:
    reader = Reader(RequestLimits(), cache_size=READER_BYTES)
    return _longest(_recording(place, value, file.name, reader) for place, value in _conversations(file))


def _longest(recordings: Iterable[Recording]) -> list[Recording]:
    """A log of requests holds a conversation once for each turn, and the longest tells it all.

    Clients change system messages, cache markers and reasoning between turns, so those are not compared.
    """
    ends: dict[int, Recording] = {}  # by the hash of its messages, each recording that no other goes on from
    continued = set[int]()  # the hashes of all histories that some recording goes on from
    for recording in recordings:
        so_far = 0
        for message in recording.messages:
            if message["role"] not in SYSTEM_ROLES:
                continued.add(so_far)
                ends.pop(so_far, None)
                so_far = hash((so_far, message["role"], text_of(message), str(message.get("tool_calls") or "")))
        if so_far not in continued:
            ends[so_far] = recording
    return list(ends.values())


def _conversations(file: JsonFile) -> Iterator[tuple[str, Any]]:
    """Each with its place."""
    path, loose = file.path, []
    for line, value in file.values:
        if isinstance(value, dict) and "role" in value:
            loose.append(value)
        elif isinstance(value, list) and value and _is_conversation(value[0]):
            yield from ((f"{path}:{line}: [{n}]", item) for n, item in enumerate(value))
        else:
            yield f"{path}:{line}", value
    if loose:
        yield str(path), loose


def _is_conversation(value: object) -> bool:
    fields = wire.mapping(value)
    return isinstance(value, list) or "messages" in fields or isinstance(fields.get("input"), list)


def _recording(place: str, value: Any, name: str, reader: Reader) -> Recording:
    try:
        body = in_chat(value if isinstance(value, dict) else {"messages": value}, reader)
    except (Refusal, RecursionError) as error:
        raise InputError(f"{place}: {error}") from error
    messages = body.get("messages")
    if not isinstance(messages, list) or not messages:
        raise InputError(f"{place}: expected an array of messages, or an object with one under 'messages' or 'input'")
    for n, message in enumerate(messages):
        fault = _fault(message)
        if fault:
            raise InputError(f"{place}: messages[{n}]: {fault}")
    if all(command_in(text_of(message)) for message in messages if message["role"] == "user"):
        raise InputError(f"{place}: it holds no message that a model would answer")
    fields = {field: body[field] for field in _BUDGET_FIELDS if body.get(field)}
    return Recording(name, messages, fields, wire.text(body.get("model"))[:LONGEST_NAME])


def _fault(message: object) -> str | None:
    """What the gateway would pass on without understanding, so that a replay would measure the wrong thing."""
    if not isinstance(message, dict) or message.get("role") not in _ROLES:
        return f"expected an object whose 'role' is one of: {', '.join(_ROLES)}"
    if not isinstance(message.get("content"), str | list | None):
        return "'content' must be text or an array of parts"
    if message["role"] != "assistant" and "content" not in message:
        return "it has no 'content'"
    return None
