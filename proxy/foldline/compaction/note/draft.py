"""What a section is written from. Everything comes from the client's originals, so no fold builds on another."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from foldline.agents.calls import Action, actions_in
from foldline.agents.calls.arguments import decoded, strings_in
from foldline.compaction.note import texts
from foldline.core.checkpoint import Summary
from foldline.core.conversation import Conversation, Message, Role
from foldline.core.tokens import clip

LONGEST_SHOWN = 100_000  # characters of one message that are checked for what the prompt already holds
_LABEL = re.compile(r"\[(?=user \d)", re.I)


@dataclass(frozen=True)
class Source:
    conversation: Conversation
    start: int  # the messages before it are folded ...
    kept: tuple[int, ...]  # ... but for these, which follow the note whole
    replaced: Mapping[int, str]  # results that the prompt holds only as this text
    summary: Summary
    offer: str = ""  # tells the model how to look up what is left out


@dataclass
class Draft:
    source: Source
    written: list[str] = field(default_factory=list)  # the sections so far

    @cached_property
    def messages(self) -> tuple[Message, ...]:
        return self.source.conversation.messages

    @cached_property
    def actions(self) -> list[Action]:
        """Those of the recent steps too, which may have outdated what is folded."""
        return actions_in(self.messages)

    def folded(self, role: Role) -> list[int]:
        kept = set(self.source.kept)
        return [i for i in range(self.source.start) if self.messages[i].role == role and i not in kept]

    def absent(self, index: int) -> bool:
        return index in self.source.replaced or (index < self.source.start and index not in self.source.kept)

    def shown(self) -> list[str]:
        """The texts that the model will see without the section that is being written."""
        return [*self.written, *self._after]

    @cached_property
    def _after(self) -> list[str]:
        shown: list[str] = []
        for index in (*self.source.kept, *range(self.source.start, len(self.messages))):
            message = self.messages[index]
            shown.append(self.source.replaced.get(index, message.text))
            shown += (text for call in message.calls for text in strings_in(decoded(call.arguments)))
        return [text[:LONGEST_SHOWN] for text in shown]

    def cost(self, line: str) -> int:
        return self.source.conversation.count(f"{line}\n")

    def clip(self, text: str, tokens: int) -> str:
        """Its head and tail. Of a huge text, no more is counted than could possibly stay."""
        tokens = max(tokens, 1)
        most = tokens * 20
        text = text if len(text) <= 2 * most else text[:most] + texts.GAP + text[-most:]
        return clip(text, tokens, self.source.conversation.count, texts.GAP)

    def fitting(self, lines: Iterable[str], tokens: int) -> Iterator[str]:
        """The first lines, as far as they fit."""
        for line in lines:
            if (tokens := tokens - self.cost(line)) < 0:
                return
            yield line


def unlabelled(text: str) -> str:
    """Lines that are not the user's, made unable to bear the label of those that are."""
    return _LABEL.sub("(", text)


def one_line(text: str, length: int) -> str:
    line = " ".join(text[: length * 4].split())
    return line if len(line) <= length and len(text) <= length * 4 else f"{line[:length].rstrip()}…"
