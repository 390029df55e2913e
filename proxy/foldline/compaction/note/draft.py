"""What a note is written from, and what its sections share while it is being written.

Everything comes from the client's original messages, so no fold builds on another.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from foldline.agents.calls import Action, actions_in
from foldline.agents.calls.arguments import decoded, strings_in
from foldline.agents.calls.purposes import asks_the_person, ends_the_turn
from foldline.agents.speakers import Part, Speakers
from foldline.compaction.note import texts
from foldline.compaction.note.labels import call_label
from foldline.compaction.recall.numbers import number_of
from foldline.core.checkpoint import Summary
from foldline.core.conversation import Conversation, Message
from foldline.core.text import GAP, clip, escape_labels, one_line

LONGEST_READ = 30_000  # characters of one text that are searched for lines and names, which bounds a fold's time
LONGEST_SPEAKER = 300  # characters of a label; a client may give any text as a speaker's name
LONGEST_TOKEN = 20  # characters; hardly any text averages more, so what lies beyond need not be counted
HALF_LIFE = 20  # steps after which a thing is half as likely to be needed again

Found = TypeVar("Found")


@dataclass(frozen=True)
class Source:
    conversation: Conversation
    start: int  # the messages before this index are folded, except those in `kept`
    kept: tuple[int, ...]  # messages before `start` that follow the note whole
    replaced: Mapping[int, str]  # results that the prompt holds only as this text
    summary: Summary
    protected: Collection[str] = ()  # the tools whose results stay in force
    ahead: Collection[str] = ()  # the texts of the instructions that are sent ahead of the note
    offer: str = ""  # tells the model how to look up what is left out
    restated: Collection[int] = ()  # folded messages in which the person's words follow the note, so it leaves them out


@dataclass
class Draft:
    source: Source
    written: dict[str, str] = field(default_factory=dict)  # the sections so far, by tag
    _found: dict[object, Any] = field(default_factory=dict)

    def once(self, find: Callable[["Draft"], Found]) -> Found:
        """`find(self)`, worked out only the first time, since a section may be written again at another size."""
        if find not in self._found:
            self._found[find] = find(self)
        found: Found = self._found[find]
        return found

    # The history

    @cached_property
    def messages(self) -> tuple[Message, ...]:
        return self.source.conversation.messages

    @cached_property
    def speakers(self) -> Speakers:
        return Speakers(self.source.conversation)

    @cached_property
    def actions(self) -> list[Action]:
        """Every answered call. Those of the recent steps are included, since they may have outdated what is folded."""
        return actions_in(self.messages)

    @cached_property
    def folded_actions(self) -> list[Action]:
        return [action for action in self.actions if action.index < self.source.start]

    @cached_property
    def answered(self) -> dict[int, Action]:
        """Each action under the index of its result."""
        return {action.result: action for action in self.actions}

    @cached_property
    def spoken(self) -> list[Part]:
        """What the person and the assistant said in the folded messages."""
        spoken = []
        for index in range(self.source.start):
            if not self.absent(index) or self.messages[index].command is not None:
                continue
            for part in (*self.speakers.parts(index), *self._answers_in_calls(index)):
                if part.author in ("person", "assistant"):
                    spoken.append(part)
        return spoken

    def _answers_in_calls(self, index: int) -> Iterator[Part]:
        """Some agents give their answer to a tool such as `finish`. It is the call's longest argument."""
        message = self.messages[index]
        for call in message.calls:
            if ends_the_turn(call.name) and not asks_the_person(call.name):
                answer = max(strings_in(decoded(call.arguments)), key=len, default="")
                yield Part("assistant", answer, index, message.name)

    # The rest of the prompt

    def absent(self, index: int) -> bool:
        """Whether the message is folded, or is sent only in a shorter form."""
        if index in self.source.replaced:
            return True
        return index < self.source.start and index not in self.source.kept

    def shown(self) -> list[str]:
        """The texts that the model will see anyway: the sections so far, and the messages after the note."""
        return [*self.written.values(), *self._texts_after_the_note]

    @cached_property
    def _texts_after_the_note(self) -> list[str]:
        shown: list[str] = []
        for index in (*self.source.kept, *range(self.source.start, len(self.messages))):
            message = self.messages[index]
            shown.append(self.source.replaced.get(index, message.text))
            shown.extend(arguments_of(message))
        return [text[:LONGEST_READ] for text in shown]

    # Citing a message

    def number(self, index: int) -> str:
        """The number by which the model knows a message, and can look it up."""
        return str(number_of(self.messages[index]))

    def numbers(self, indices: Iterable[int]) -> str:
        return " ".join(dict.fromkeys(f"#{self.number(index)}" for index in indices))

    def label(self, index: int, who: str, origin: str = "") -> str:
        """What stands before a quotation. If the words were found in a result of the tool `origin`, it says so."""
        if origin:
            call = call_label(self.answered[index]) if index in self.answered else origin
            who = texts.FOUND_IN.format(who=who, call=call)
        return texts.LABEL.format(number=self.number(index), who=escape_labels(one_line(who, LONGEST_SPEAKER)))

    # Measuring

    def cost(self, line: str) -> int:
        """The tokens of a line, with its line break."""
        return self.source.conversation.count(f"{line}\n")

    def clip(self, text: str, tokens: int) -> str:
        """The head and tail of a text. Of a huge one, no more is counted than could possibly stay."""
        tokens = max(tokens, 1)
        most = tokens * LONGEST_TOKEN
        if len(text) > 2 * most:
            text = text[:most] + GAP + text[-most:]
        return clip(text, tokens, self.source.conversation.count)

    def fitting(self, lines: Iterable[str], tokens: int) -> Iterator[str]:
        """The first lines, as far as they fit."""
        for line in lines:
            tokens -= self.cost(line)
            if tokens < 0:
                return
            yield line


def arguments_of(message: Message) -> Iterator[str]:
    """The strings among the arguments of the message's calls."""
    for call in message.calls:
        yield from strings_in(decoded(call.arguments))


def freshness(age: int) -> float:
    """How likely something that many steps old is to be needed again, against 1 for the newest."""
    return 1 / (1 + age / HALF_LIFE)


def lasting_freshness(age: int) -> float:
    """The same for what was said or done. Unlike a file's text it stays true, so age does little but break ties."""
    return float(freshness(age) ** 0.15)  # a thing that is 2,000 steps old is still worth half
