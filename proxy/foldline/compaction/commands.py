"""A history as the model is to see it: without `/context` commands, their answers, or what came before a `clear`.

This follows from the history alone, so it needs no state and is the same on every replica.
"""

from foldline.conversation import Conversation, Message


def live_command(conversation: Conversation) -> str | None:
    return next((m.command for m in reversed(conversation.messages) if m.role != "system"), None)


def without_commands(conversation: Conversation) -> Conversation:
    messages = conversation.messages
    first = next((index for index, message in enumerate(messages) if message.command), None)
    if first is None:
        return conversation
    kept, later = conversation.first(first), list[Message]()
    in_answer = after_command = False
    for message in messages[first:]:
        if message.role == "system":
            later.append(message)
            continue
        in_answer = (after_command and message.role == "assistant") or (in_answer and message.continues)
        after_command = message.command is not None
        if message.command == "clear":
            kept, later = conversation.first(0), []
        elif not after_command and not in_answer:
            later.append(message)
    return kept.extended(later)
