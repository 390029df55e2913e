"""Recorded conversations, read from files. A file is read whole or refused with the place and the cause.

A file is a series of JSON values, so one value and JSON Lines are the same case. A value is an array of messages, an
object that holds one under `messages` or `input`, an array of those two, or a single message.
"""

import gzip
import json
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from foldline.compaction.commands import without_commands
from foldline.config.settings import LONGEST_NAME, RequestLimits
from foldline.core.conversation import Conversation
from foldline.core.errors import InputError, Refusal
from foldline.dialects import chat, wire
from foldline.dialects.commands import command_in
from foldline.dialects.dialect import Json
from foldline.dialects.parsing.reader import Reader
from foldline.evaluation.probes.translation import in_chat

SYSTEM_ROLES = ("system", "developer")
_ROLES = (*SYSTEM_ROLES, "user", "assistant", "tool", "function")
_VALUE = re.compile(r"\S")


@dataclass(frozen=True, slots=True)
class Recording:
    name: str
    messages: list[Json] = field(repr=False)
    fields: Json = field(repr=False)  # those of its request that bear on the budget
    model: str = ""

    def turns(self) -> list[int]:
        """How many messages each of the client's requests held: one before each answer, and one at an open end."""
        roles = [message["role"] for message in self.messages] + ["assistant"]
        return [n for n in range(1, len(roles)) if roles[n] == "assistant" != roles[n - 1]]

    def conversation(self, model: str) -> Conversation:
        """All of it, as the proxy reads it: without `/context` commands and their answers."""
        body = wire.encode({**self.fields, "model": model, chat.HISTORY: self.messages})
        return without_commands(Reader(RequestLimits(), cache_size=0).read(chat, body).conversation)


def read_recordings(path: Path) -> list[Recording]:
    name = re.sub(r"(\.(jsonl?|ndjson|gz))+$", "", path.name, flags=re.IGNORECASE)
    reader = Reader(RequestLimits(), cache_size=64 << 20)
    recordings = _longest(_recording(place, value, name, reader) for place, value in _conversations(path))
    if not recordings:
        raise InputError(f"{path}: it holds no conversation")
    for recording in recordings:
        try:
            recording.conversation(recording.model)
        except (Refusal, RecursionError) as error:
            raise InputError(f"{path}: the proxy would refuse it: {error}") from error
    if len(recordings) == 1:
        return recordings
    return [replace(recording, name=f"{recording.name} #{n}") for n, recording in enumerate(recordings, 1)]


def text_of(message: Json) -> str:
    content = message.get("content")
    return wire.text(content) or "\n".join(wire.text(part.get("text")) for part in wire.mappings(content))


def _longest(recordings: Iterable[Recording]) -> list[Recording]:
    """A log of requests holds a conversation once for each turn, and the longest tells it all.

    Clients change system messages, cache markers and reasoning between turns, so those are not compared.
    """
    ends: dict[int, Recording] = {}
    continued = set[int]()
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


def _conversations(path: Path) -> Iterator[tuple[str, Any]]:
    """Each with its place."""
    loose = []
    for line, value in _values(path):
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


def _values(path: Path) -> Iterator[tuple[int, Any]]:
    """Each value, with the line on which it starts."""
    text, decoder = _text(path), json.JSONDecoder()
    start, end, line = 0, 0, 1
    while found := _VALUE.search(text, end):
        start, line = found.start(), line + text.count("\n", start, found.start())
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(f"{path}:{error.lineno}:{error.colno}: not JSON: {error.msg}") from error
        except (RecursionError, ValueError) as error:
            raise InputError(f"{path}:{line}: JSON that is nested too deeply, or holds too long a number") from error
        yield line, value


def _text(path: Path) -> str:
    try:
        data = path.read_bytes()
        return (gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data).decode("utf-8-sig")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: damaged gzip data: {error}") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: byte {error.start} is not UTF-8; save the file as UTF-8") from error


def _recording(place: str, value: Any, name: str, reader: Reader) -> Recording:
    try:
        body = in_chat(value if isinstance(value, dict) else {"messages": value}, reader)
    except (Refusal, RecursionError) as error:
        raise InputError(f"{place}: {error}") from error
    messages = body.get("messages")
    if not isinstance(messages, list) or not messages:
        raise InputError(f"{place}: expected an array of messages, or an object with one under 'messages' or 'input'")
    for n, message in enumerate(messages):
        if fault := _fault(message):
            raise InputError(f"{place}: messages[{n}]: {fault}")
    commands = [command_in(text_of(message)) for message in messages if message["role"] == "user"]
    if "clear" in commands:
        raise InputError(f"{place}: it holds two conversations; split it at `/context clear`")
    if all(commands):
        raise InputError(f"{place}: it holds no message that a model would answer")
    kept = ("tools", "functions", "response_format", "max_tokens", "max_completion_tokens")
    return Recording(
        name, messages, {key: body[key] for key in kept if body.get(key)}, wire.text(body.get("model"))[:LONGEST_NAME]
    )


def _fault(message: object) -> str | None:
    """What the gateway would pass on without understanding, so that a replay would measure the wrong thing."""
    if not isinstance(message, dict) or message.get("role") not in _ROLES:
        return f"expected an object whose 'role' is one of: {', '.join(_ROLES)}"
    if not isinstance(message.get("content"), str | list | None):
        return "'content' must be text or an array of parts"
    if message["role"] != "assistant" and "content" not in message:
        return "it has no 'content'"
    return None
