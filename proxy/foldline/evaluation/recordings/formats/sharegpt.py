"""ShareGPT, the form of many data sets: entries with `from` and `value`, and calls as LLaMA-Factory writes them."""

import json
from collections.abc import Iterator
from typing import Any

from foldline.core.errors import InputError
from foldline.dialects import wire
from foldline.dialects.dialect import Json
from foldline.evaluation.recordings.files import JsonFile
from foldline.evaluation.recordings.recording import LoggedTurn, Recording
from foldline.evaluation.recordings.transcript import Transcript, role_of

_ROLES = {
    "system": "system",
    **dict.fromkeys(("human", "user"), "user"),
    **dict.fromkeys(("gpt", "assistant", "chatgpt", "bing", "bard", "model"), "assistant"),
    **dict.fromkeys(("function_call", "tool_call"), "call"),
    **dict.fromkeys(("observation", "tool", "function", "function_response", "tool_response"), "result"),
}


def recognises(file: JsonFile) -> bool:
    for chat in _chats(file):
        for entry in _entries(chat):
            if _speaker(entry) in _ROLES:
                return True
    return False


def read(file: JsonFile) -> Iterator[Recording]:
    for n, chat in enumerate(_chats(file)):
        transcript = Transcript()
        transcript.say("system", chat.get("system"))
        for entry in _entries(chat):
            if _speaker(entry) not in _ROLES:
                raise InputError(f"{file.path}: [{n}]: 'from' is {_speaker(entry)!r}; expected {', '.join(_ROLES)}")
            _add(transcript, _ROLES[_speaker(entry)], entry.get("value", entry.get("content")))
        tools = [{"type": "function", "function": t.get("function", t)} for t in _objects(chat.get("tools"))]
        yield transcript.recording(file.name, fields={"tools": tools} if tools else {})


def _add(transcript: Transcript, role: str, value: object) -> None:
    calls = _objects(value) if role == "call" else []
    for call in calls:
        transcript.call(None, call.get("name"), call.get("arguments"), LoggedTurn())
    if role == "result":
        transcript.result(None, wire.as_text(value))
    elif role in ("system", "user"):
        transcript.say(role, value)
    elif not calls:
        transcript.answer(value, LoggedTurn())


def _chats(file: JsonFile) -> list[Json]:
    bare = file.objects and "from" in file.objects[0] and "value" in file.objects[0]
    return [{"conversations": file.objects}] if bare else file.objects


def _entries(chat: Json) -> list[Json]:
    return wire.mappings(chat.get("conversations") or chat.get("conversation") or chat.get("items"))


def _speaker(entry: Json) -> str:
    return role_of(entry.get("role" if "content" in entry and "from" not in entry else "from"))


def _objects(value: Any) -> list[Json]:
    """One object or several, which may be written as text."""
    try:
        value = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return []
    return wire.mappings(value if isinstance(value, list) else [value])
