"""Reading a body and writing it back, without the gateway."""

import json

from foldline.config.settings import RequestLimits
from foldline.core.checkpoint import Checkpoint
from foldline.dialects.parsing.reader import Reader

NOTE = "The note."


def read(dialect, body):
    return Reader(RequestLimits(), 1 << 20).read(dialect, json.dumps({"model": "m"} | body).encode())


def messages_of(dialect, history, **fields):
    return read(dialect, {dialect.HISTORY: history, **fields}).conversation.messages


def steps(dialect, history):
    """The position of the item at which each step starts."""
    conversation = read(dialect, {dialect.HISTORY: history}).conversation
    return sorted(conversation.messages[index].item_index for index in conversation.step_starts_newest_first())


def entries(request, start=0, **decisions):
    """What a fold at the end of the request would forward, with the messages before `start` in a note."""
    fold = {"start": start, "note": NOTE if start else "", "folded_at": len(request.conversation)}
    return list(Checkpoint(**fold | decisions).entries(request.conversation))


def folded(dialect, body, start=0, **decisions):
    request = read(dialect, body)
    return json.loads(request.rewritten(entries(request, start, **decisions)))
