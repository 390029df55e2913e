"""Claude.ai's export, `conversations.json`. An answer holds its own calls and their results.

Newer exports link each message to its parent, and the branch that was written last is read.
"""

from collections.abc import Iterator

from foldline.dialects import wire
from foldline.dialects.dialect import Json
from foldline.evaluation.recordings.files import JsonFile
from foldline.evaluation.recordings.recording import LoggedTurn, Recording
from foldline.evaluation.recordings.transcript import Transcript, branch, role_of, time_of

_PARENT = "parent_message_uuid"


def recognises(file: JsonFile) -> bool:
    return any(isinstance(chat.get("chat_messages"), list) for chat in file.objects)


def read(file: JsonFile) -> Iterator[Recording]:
    for chat in file.objects:
        transcript = Transcript()
        for message in _messages(chat):
            turn = LoggedTurn(time_of(message.get("created_at")), model=wire.text(chat.get("model")))
            attached = [each.get("extracted_content") for each in wire.mappings(message.get("attachments"))]
            blocks = wire.parts(attached) + wire.parts(message.get("content") or message.get("text"))
            transcript.blocks(role_of(message.get("sender")), blocks, turn)
        yield transcript.recording(wire.text(chat.get("name")) or file.name)


def _messages(chat: Json) -> list[Json]:
    messages = wire.mappings(chat.get("chat_messages"))
    by_time = sorted(messages, key=lambda message: time_of(message.get("created_at")) or 0)
    nodes = {wire.text(message.get("uuid")): message for message in by_time}
    if not any(wire.text(message.get(_PARENT)) in nodes for message in messages if message.get(_PARENT)):
        return messages
    return branch(nodes, chat.get("current_leaf_message_uuid"), _PARENT)
