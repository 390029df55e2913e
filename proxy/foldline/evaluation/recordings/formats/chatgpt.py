"""ChatGPT's export, `conversations.json`. A conversation is a tree, and the branch last on screen is read."""

from collections.abc import Iterator

from foldline.dialects import wire
from foldline.dialects.dialect import Json
from foldline.evaluation.recordings.files import JsonFile
from foldline.evaluation.recordings.recording import LoggedTurn, Recording
from foldline.evaluation.recordings.transcript import Transcript, branch, role_of, time_of

_REASONING = ("thoughts", "reasoning_recap")
_TEXTS = ("text", "result", "user_profile", "user_instructions", "model_set_context")


def recognises(file: JsonFile) -> bool:
    for chat in file.objects:
        for node in wire.mapping(chat.get("mapping")).values():
            if "author" in wire.mapping(wire.mapping(node).get("message")):
                return True
    return False


def read(file: JsonFile) -> Iterator[Recording]:
    for chat in file.objects:
        transcript = Transcript()
        for node in branch(wire.mapping(chat.get("mapping")), chat.get("current_node"), "parent"):
            _add(transcript, wire.mapping(node.get("message")), wire.text(chat.get("default_model_slug")))
        yield transcript.recording(wire.text(chat.get("title")) or file.name)


def _add(transcript: Transcript, message: Json, usual_model: str) -> None:
    role, content = role_of(wire.mapping(message.get("author")).get("role")), wire.mapping(message.get("content"))
    kind, recipient = wire.text(content.get("content_type")), message.get("recipient") or "all"
    if kind in _REASONING:
        return
    parts = wire.parts(content.get("parts")) + wire.parts([content.get(name) for name in _TEXTS])
    model = wire.text(wire.mapping(message.get("metadata")).get("model_slug")) or usual_model
    turn = LoggedTurn(time_of(message.get("create_time")), model=model)
    if role not in ("user", "assistant", "tool") or kind.endswith("_editable_context"):  # such as memories
        transcript.say("system", parts)
    elif role == "user":
        transcript.say("user", parts)
    elif role == "tool":
        transcript.result(None, parts)
    elif recipient == "all":
        transcript.answer(parts, turn)
    else:
        text = "\n".join(wire.text(part.get("text")) for part in parts)
        transcript.call(None, wire.text(recipient).replace(".", "_"), {"input": text}, turn)
