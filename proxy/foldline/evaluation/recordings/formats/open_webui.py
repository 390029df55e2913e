"""Open WebUI's export of one chat or of all. Each is a tree, and the branch that was last on screen is read."""

import re
from collections.abc import Iterator

from foldline.dialects import chat as chat_api
from foldline.dialects import content, wire
from foldline.dialects.dialect import Json
from foldline.evaluation.recordings.files import JsonFile
from foldline.evaluation.recordings.recording import LoggedTurn, Recording
from foldline.evaluation.recordings.transcript import Transcript, branch, role_of, time_of

_REASONING = re.compile(r'\A\s*<details type="reasoning".*?</details>\s*', re.DOTALL)  # shown, but not sent again


def recognises(file: JsonFile) -> bool:
    return any(_tree(_chat(entry)) or "messages" in wire.mapping(entry.get("chat")) for entry in file.objects)


def read(file: JsonFile) -> Iterator[Recording]:
    for chat in map(_chat, file.objects):
        transcript, leaf = Transcript(), wire.mapping(chat.get("history")).get("currentId")
        transcript.say("system", wire.mapping(chat.get("params")).get("system") or chat.get("system"))
        for message in branch(_tree(chat), leaf, "parentId") or wire.mappings(chat.get("messages")):
            role = role_of(message.get("role"))
            if role == "assistant":
                transcript.answer(_REASONING.sub("", content.text_of(message.get("content"))), _turn(message))
            else:
                transcript.say("user" if role == "user" else "system", message.get("content"))
        yield transcript.recording(wire.text(chat.get("title")) or file.name)


def _chat(entry: Json) -> Json:
    return wire.mapping(entry.get("chat")) or entry


def _tree(chat: Json) -> Json:
    return wire.mapping(wire.mapping(chat.get("history")).get("messages"))


def _turn(answer: Json) -> LoggedTurn:
    usage = chat_api.usage({"usage": answer.get("usage") or answer.get("info")})
    model = wire.text(answer.get("model"))
    return LoggedTurn(time_of(answer.get("timestamp")), usage if usage and usage.input else None, model)
