"""A history as the model is to see it: without `/context` commands, their answers, or what came before a `clear`.

This follows from the history alone, so it needs no state and is the same on every replica.
"""

from dataclasses import replace
from itertools import accumulate
from operator import attrgetter

from foldline.core.conversation import Conversation, Message, fingerprint


def live_command(conversation: Conversation) -> str | None:
    return next((m.command for m in reversed(conversation.messages) if m.role != "system"), None)


def without_commands(conversation: Conversation) -> Conversation:
    """Each message keeps the hash that it has in the client's history, so that no text is hashed again."""
    if not any(map(attrgetter("command"), conversation.messages)):
        return conversation
    kept, waiting = list[tuple[Message, str]](), list[tuple[Message, str]]()
    in_answer = after_command = False
    for message, digest in zip(conversation.messages, conversation.hashes[1:], strict=True):
        if message.role == "system":
            # One that came with a command waits for the next user turn, since providers refuse it after an answer.
            (waiting if after_command else kept).append((message, digest))
            continue
        in_answer = (after_command and message.role == "assistant") or (in_answer and message.continues)
        after_command = message.command is not None
        if message.command == "clear":
            kept, waiting = [], []
        elif not after_command and not in_answer:
            kept.append((message, digest))
            while waiting and message.role == "user":
                system, its = waiting.pop(0)
                kept.append((system, fingerprint(digest, its)))
    return replace(
        conversation,
        messages=tuple(message for message, _ in kept),
        hashes=("", *(digest for _, digest in kept)),
        totals=tuple(accumulate((message.tokens for message, _ in kept), initial=0)),
    )
