"""The text that stands in for the folded steps."""

from collections.abc import Mapping
from dataclasses import dataclass

from foldline.checkpoint import Summary
from foldline.conversation import Conversation
from foldline.tokens import clip

Sections = tuple[str, ...]
BARE: Sections = ("system",)
TASK = STORY = HANDOFF = FULL = (*BARE, "user")


@dataclass(frozen=True)
class Source:
    conversation: Conversation
    start: int  # the messages before it are folded ...
    kept: tuple[int, ...]  # ... but for these, which follow the note whole
    replaced: Mapping[int, str]  # results that the prompt holds only as this text
    summary: Summary


def write(source: Source, sections: Sections, tokens: int, ceiling: int) -> str:
    """A note of at most `tokens`, or none. Only pins and system instructions take it further, up to `ceiling`."""
    folded = (m for i, m in enumerate(source.conversation.messages[: source.start]) if i not in source.kept)
    text = "\n\n".join(
        ["[A record of earlier turns, not a new request.]", *(m.text for m in folded if m.role in sections)]
    )
    return clip(text, tokens, source.conversation.count) if tokens > 20 else ""
