"""A history as the model is to see it: without `/context` commands, their answers, or what came before a `clear`.

This follows from the history alone, so it needs no state and is the same on every replica. What came with a command,
such as a client's reminder, is not lost: it moves to the next user turn.
"""

from collections.abc import Collection
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import NamedTuple

from foldline.config.settings import CONTEXT_COMMAND_NAMES
from foldline.core.conversation import Conversation, Count, Message, fingerprint


class _HashedMessage(NamedTuple):
    message: Message
    hash: str  # of the client's history up to and including this message


def live_command(conversation: Conversation, allowed: Collection[str]) -> str | None:
    """The command that this request asks Foldline to answer. None if its latest message is not one."""
    for message in reversed(conversation.messages):
        if message.role != "system":
            return _command(message, allowed)
    return None


def without_commands(conversation: Conversation, allowed: Collection[str] = CONTEXT_COMMAND_NAMES) -> Conversation:
    """The history as the model is to see it. Each message keeps its hash, so that no text is hashed again."""
    if not allowed or not any(
        message.context_command and _command(message, allowed) for message in conversation.messages
    ):
        return conversation
    kept = _messages_for_the_model(conversation, allowed)
    messages = tuple(message for message, _ in kept)
    return replace(
        conversation,
        messages=messages,
        hashes=("", *(digest for _, digest in kept)),
        totals=tuple(accumulate((message.tokens for message in messages), initial=0)),
    )


def _messages_for_the_model(conversation: Conversation, allowed: Collection[str]) -> list[_HashedMessage]:
    kept: list[_HashedMessage] = []
    # What came with a command waits for the next user turn. So does a system message right after a command: without the
    # command it would follow an answer, and Anthropic's API takes a system message only after a user turn.
    waiting_texts: list[str] = []
    waiting_system_messages: list[_HashedMessage] = []
    follows_a_command = False  # the message before this one, system messages aside, is a command
    # This message is Foldline's answer to a command. That is one message of text, but whatever the client has put into
    # the same step is left out with it.
    answers_a_command = False

    for message, digest in zip(conversation.messages, conversation.hashes[1:], strict=True):
        if message.role == "system":
            destination = waiting_system_messages if follows_a_command else kept
            destination.append(_HashedMessage(message, digest))
            continue
        if follows_a_command and message.role == "assistant":
            answers_a_command = True
        elif not message.continues_step:
            answers_a_command = False
        command = _command(message, allowed)
        follows_a_command = command is not None

        if command == "clear":
            kept, waiting_texts, waiting_system_messages = [], [], []
        if command is not None:
            waiting_texts += _blocks_before_the_command(message)
        elif message.role == "user":
            kept.append(_HashedMessage(_with_texts_ahead(message, waiting_texts, conversation.count), digest))
            for waiting in waiting_system_messages:
                # It now stands after this message, so its hash must cover this message too.
                kept.append(_HashedMessage(waiting.message, fingerprint(digest, waiting.hash)))
            waiting_texts, waiting_system_messages = [], []
        elif not answers_a_command:
            kept.append(_HashedMessage(message, digest))
    return kept


def _command(message: Message, allowed: Collection[str]) -> str | None:
    """What follows `/context` in the message, such as "clear" or "compact the tests". Only `compact` has an argument.

    None for ordinary text, which includes a command that is not allowed. Help is allowed if any command is.
    """
    name = (message.context_command or "").partition(" ")[0]
    is_allowed = name in allowed or (name == "help" and bool(allowed))
    return message.context_command if is_allowed else None


def _blocks_before_the_command(message: Message) -> list[str]:
    """A message's text is its blocks joined by line breaks, and the command is the last block."""
    blocks = []
    block_starts = (0, *message.later_block_offsets)
    for start, next_start in pairwise(block_starts):  # every block but the last
        block = message.text[start : next_start - len("\n")]
        if block.strip():
            blocks.append(block)
    return blocks


def _with_texts_ahead(message: Message, texts: list[str], count: Count) -> Message:
    """The message with each of the texts as a block ahead of its own."""
    if not texts:
        return message
    carried = "\n".join(texts)
    later_block_offsets = list(accumulate(len(text) + len("\n") for text in texts))
    start_of_own_text = len(carried) + len("\n")
    for offset in message.later_block_offsets:
        later_block_offsets.append(start_of_own_text + offset)
    return message._replace(
        text=f"{carried}\n{message.text}",
        tokens=message.tokens + count(carried) + 1,  # with the line break
        later_block_offsets=tuple(later_block_offsets),
        moved_from_command=carried,  # the client's bytes for this message lack it, so rendering has to add it
    )
