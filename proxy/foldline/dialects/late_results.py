"""Results that come many steps after their call, as those of a tool that runs in the background do.

A fold cannot wait for them, so it may have taken their call. Each dialect then sends such a result in another form.
"""

from collections.abc import Iterable

from foldline.core.checkpoint import Entry
from foldline.core.conversation import Conversation, Message, pairs_in


def parted_from_their_calls(conversation: Conversation, entries: Iterable[Entry]) -> dict[str, Message]:
    """For each call that is answered among the entries but not made there: its id, and the message that made it."""
    messages = [entry.message for entry in entries if entry.message]
    paired = {pair.result for pair in pairs_in(messages)}
    parted = set()
    for index, message in enumerate(messages):
        if message.call_id and index not in paired and not message.permanent:
            parted.add((message.position, message.part))
    if not parted:
        return {}

    callers: dict[str, Message] = {}
    for pair in pairs_in(conversation.messages):
        result = conversation.messages[pair.result]
        if (result.position, result.part) in parted:
            callers.setdefault(pair.call.id, conversation.messages[pair.made])
    return callers
