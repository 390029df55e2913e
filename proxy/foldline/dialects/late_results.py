"""Results that come many steps after their call, as those of a tool that runs in the background do.

A fold cannot wait for them, so it may have taken their call. Each dialect then sends such a result in another form.
"""

from collections.abc import Iterable

from foldline.core.checkpoint import Entry
from foldline.core.conversation import Conversation, Message


def parted_from_their_calls(conversation: Conversation, entries: Iterable[Entry]) -> dict[str, Message]:
    """For each call that is answered among the entries but not made there: its id, and the message that made it."""
    made, missing = set[str](), dict[str, int]()
    for message in (entry.message for entry in entries if entry.message):
        if message.calls:
            made.update(call.id for call in message.calls)
        elif message.call_id and message.call_id not in made and not message.permanent:
            missing.setdefault(message.call_id, message.position)
    if not missing:
        return {}
    callers = ((call.id, message) for message in conversation.messages for call in message.calls)
    return {id: message for id, message in callers if message.position < missing.get(id, 0)}
