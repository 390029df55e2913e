"""What a section is written from. Everything comes from the client's originals, so no fold builds on another."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from foldline.agents.calls import Action, actions_in
from foldline.agents.calls.arguments import decoded, strings_in
from foldline.agents.calls.purposes import asks_the_person, ends_the_turn
from foldline.agents.speakers import Part, Speakers
from foldline.compaction.note import texts
from foldline.compaction.note.labels import call_label, one_line
from foldline.compaction.recall.numbers import number_of
from foldline.core.checkpoint import Summary
from foldline.core.conversation import Conversation, Message
from foldline.core.text import clip

LONGEST_READ = 30_000  # characters of one text that are searched for lines and names
_LABEL = re.compile(r"\[(?=#[\d.]+ )")

T = TypeVar("T")


@dataclass(frozen=True)
class Source:
    conversation: Conversation
    start: int  # the messages before it are folded ...
    kept: tuple[int, ...]  # ... but for these, which follow the note whole
    replaced: Mapping[int, str]  # results that the prompt holds only as this text
    summary: Summary
    protected: Collection[str] = ()  # the tools whose results stay in force
    offer: str = ""  # tells the model how to look up what is left out


@dataclass
class Draft:
    source: Source
    written: dict[str, str] = field(default_factory=dict)  # the sections so far, by tag
    _found: dict[object, Any] = field(default_factory=dict)

    def once(self, find: Callable[["Draft"], T]) -> T:
        """A section may be written again at another size. What it chooses from is worked out only the first time."""
        if find not in self._found:
            self._found[find] = find(self)
        found: T = self._found[find]
        return found

    @cached_property
    def messages(self) -> tuple[Message, ...]:
        return self.source.conversation.messages

    @cached_property
    def speakers(self) -> Speakers:
        return Speakers(self.source.conversation)

    @cached_property
    def actions(self) -> list[Action]:
        """Those of the recent steps too, which may have outdated what is folded."""
        return actions_in(self.messages)

    @cached_property
    def answered(self) -> dict[int, Action]:
        """Each action under the index of its result."""
        return {action.result: action for action in self.actions}

    @cached_property
    def spoken(self) -> list[Part]:
        """What the person and the assistant said in the folded messages."""
        folded = (i for i in range(self.source.start) if self.absent(i) and self.messages[i].command is None)
        parts = (part for index in folded for part in (*self.speakers.parts(index), *self._said_in_calls(index)))
        return [part for part in parts if part.author in ("person", "assistant")]

    def _said_in_calls(self, index: int) -> Iterator[Part]:
        """Some agents give their answer to a tool such as `finish`."""
        for call in self.messages[index].calls:
            if ends_the_turn(call.name) and not asks_the_person(call.name):
                answer = max(strings_in(decoded(call.arguments)), key=len, default="")
                yield Part("assistant", answer, index, self.messages[index].name)

    def absent(self, index: int) -> bool:
        return index in self.source.replaced or (index < self.source.start and index not in self.source.kept)

    def number(self, index: int) -> str:
        return str(number_of(self.messages[index]))

    def numbers(self, indices: Iterable[int]) -> str:
        return " ".join(dict.fromkeys(f"#{self.number(index)}" for index in indices))

    def label(self, index: int, who: str, origin: str = "") -> str:
        """What stands before a quotation. One that was found inside a result says in which."""
        if origin:
            call = call_label(self.answered[index]) if index in self.answered else origin
            who = texts.FOUND_IN.format(who=who, call=call)
        return texts.LABEL.format(number=self.number(index), who=unlabelled(one_line(who, 300)))

    def shown(self) -> list[str]:
        """The texts that the model will see without the section that is being written."""
        return [*self.written.values(), *self._after]

    @cached_property
    def _after(self) -> list[str]:
        shown: list[str] = []
        for index in (*self.source.kept, *range(self.source.start, len(self.messages))):
            message = self.messages[index]
            shown.append(self.source.replaced.get(index, message.text))
            shown += (text for call in message.calls for text in strings_in(decoded(call.arguments)))
        return [text[:LONGEST_READ] for text in shown]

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
    """Quoted text, made unable to pass for another speaker's."""
    return _LABEL.sub("(", text)


def freshness(age: int) -> float:
    """What something that many steps old is worth, against 1 for the newest."""
    return 1 / (1 + age / 20)
