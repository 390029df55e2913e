"""A history as the model is to see it: without `/context` commands, their answers, or what came before a `clear`.

This follows from the history alone, so it needs no state and is the same on every replica. What came with a command,
such as a client's reminder, is not lost: it moves to the next user turn.
"""

from collections.abc import Collection
from dataclasses import replace
from itertools import accumulate
from operator import attrgetter

from foldline.config.settings import COMMANDS
from foldline.core.conversation import Conversation, Count, Message, fingerprint


def live_command(conversation: Conversation, allowed: Collection[str]) -> str | None:
    return next((_command(m, allowed) for m in reversed(conversation.messages) if m.role != "system"), None)


def without_commands(conversation: Conversation, allowed: Collection[str] = COMMANDS) -> Conversation:
    """Each message keeps the hash that it has in the client's history, so that no text is hashed again."""
    if not allowed or not any(_command(m, allowed) for m in filter(attrgetter("command"), conversation.messages)):
        return conversation
    kept, systems, texts = list[tuple[Message, str]](), list[tuple[Message, str]](), list[str]()
    in_answer = after_command = False
    for message, digest in zip(conversation.messages, conversation.hashes[1:], strict=True):
        if message.role == "system":
            # One that came with a command waits for the next user turn, since providers refuse it after an answer.
            (systems if after_command else kept).append((message, digest))
            continue
        in_answer = (after_command and message.role == "assistant") or (in_answer and message.continues)
        command = _command(message, allowed)
        after_command = command is not None
        if command == "clear":
            kept, systems, texts = [], [], []
        if after_command:
            texts += _parts_before_the_command(message)
        elif message.role == "user":
            kept.append((_carrying(message, texts, conversation.count), digest))
            kept += ((system, fingerprint(digest, its)) for system, its in systems)
            systems, texts = [], []
        elif not in_answer:
            kept.append((message, digest))
    return replace(
        conversation,
        messages=tuple(message for message, _ in kept),
        hashes=("", *(digest for _, digest in kept)),
        totals=tuple(accumulate((message.tokens for message, _ in kept), initial=0)),
    )


def _command(message: Message, allowed: Collection[str]) -> str | None:
    """A command that is not allowed is ordinary text. Help is given wherever any command is."""
    name = (message.command or "").partition(" ")[0]
    return message.command if name in allowed or (name == "help" and allowed) else None


def _parts_before_the_command(message: Message) -> list[str]:
    parts = (message.text[start : end - 1] for start, end in zip((0, *message.breaks), message.breaks, strict=False))
    return [part for part in parts if part.strip()]


def _carrying(message: Message, texts: list[str], count: Count) -> Message:
    if not texts:
        return message
    carried, starts = "\n".join(texts), tuple(accumulate(len(text) + 1 for text in texts))
    return message._replace(
        text=f"{carried}\n{message.text}",
        tokens=message.tokens + count(carried) + 1,
        breaks=(*starts, *(starts[-1] + start for start in message.breaks)),
        carried=carried,
    )
