"""What a note is written from, and what its sections share while it is being written.

Everything comes from the client's original messages, so no fold builds on another.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, TypeVarTuple

from foldline.agents.calls import Action, actions_in
from foldline.agents.calls.actions import hosted_actions
from foldline.agents.calls.arguments import decoded, strings_in
from foldline.agents.calls.effects import effect_of
from foldline.agents.calls.files import fullest_paths
from foldline.agents.calls.purposes import asks_the_person, ends_the_turn
from foldline.agents.calls.read_only import only_reads
from foldline.agents.calls.results import lines_of
from foldline.agents.speakers import Part, Speakers
from foldline.compaction.note import texts
from foldline.compaction.note.labels import USUAL_CALL_LENGTH, call_label, changes_files, distinct_names, is_edit
from foldline.compaction.recall.numbers import number_of
from foldline.core.checkpoint import Summary
from foldline.core.conversation import Conversation, Message
from foldline.core.text import GAP, clip, escape_labels, one_line

LONGEST_READ = 30_000  # characters of one text that are searched for lines and names, which bounds a fold's time
LONGEST_SPEAKER = 300  # characters of a label; a client may give any text as a speaker's name
LONGEST_TOKEN = 20  # characters; hardly any text averages more, so what lies beyond need not be counted
HALF_LIFE = 20  # steps after which a thing is half as likely to be needed again
# `lasting_freshness` raises `freshness` to this power, so that a fact that is 2,000 steps old is still worth half.
LASTING_DECAY = 0.15

# The start of a call that is written as text: a line that opens a code block or a tag. `<think>` opens reasoning.
_WRITTEN_CALL = re.compile(r"^(?:```|<(?!think)\w)", re.M)

Found = TypeVar("Found")
Arguments = TypeVarTuple("Arguments")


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
    speakers: Speakers | None = None  # of the conversation, if the caller has them; finding them reads every message


@dataclass(eq=False)
class FoldedCall:
    """A call that is folded, with its result."""

    action: Action

    @property
    def cited(self) -> int:
        """The message whose number stands for the call: the result, unless the call's own text is what matters."""
        return self.action.index if is_edit(self.action) else self.action.result

    @property
    def is_known(self) -> bool:
        """False where an agent acts through prose, in which no tool or command can be made out."""
        return bool(self.action.tool or self.action.command)

    @cached_property
    def only_reads(self) -> bool:
        return only_reads(self.action.tool, self.action.arguments)

    @cached_property
    def may_change(self) -> bool:
        """Whether the call is an act: one that may have changed something, and so must not be made twice."""
        action = self.action
        # A tool such as `reply` with more arguments than its text, such as a recipient, may also send something.
        gives_the_answer = ends_the_turn(action.tool) and len(action.arguments) <= 1
        if not self.is_known or gives_the_answer:
            return False
        effect = effect_of(action)
        # "looks" is judged from a shell command's first word only, so a command must pass the stricter test below.
        if effect == "plans" or (effect == "looks" and not action.command):
            return False
        return changes_files(action) or not self.only_reads


class SectionBody(NamedTuple):
    """A section's text, and what it shows of the history. The note counts all else as left out."""

    text: str
    messages: Collection[int] = ()  # by index
    calls: Collection[FoldedCall] = ()


class Written(NamedTuple):
    """A section as it stands in the note."""

    body: SectionBody
    text: str  # with its tags and heading
    tokens: int


@dataclass
class Draft:
    source: Source
    tokens: int  # the size that the note is meant to have
    written: dict[str, Written] = field(default_factory=dict)  # the sections so far, by tag
    _found: dict[object, Any] = field(default_factory=dict)
    _counts: dict[str, int] = field(default_factory=dict)

    def once(self, find: Callable[["Draft", *Arguments], Found], *arguments: *Arguments) -> Found:
        """`find(self, *arguments)`, worked out only the first time, since a section may be written at several sizes."""
        key = (find, arguments)
        if key not in self._found:
            self._found[key] = find(self, *arguments)
        found: Found = self._found[key]
        return found

    # The history

    @cached_property
    def messages(self) -> tuple[Message, ...]:
        return self.source.conversation.messages

    @cached_property
    def speakers(self) -> Speakers:
        return self.source.speakers or Speakers(self.source.conversation)

    @cached_property
    def actions(self) -> list[Action]:
        """Every answered call. Those of the recent steps are included, since they may have outdated what is folded."""
        return actions_in(self.messages)

    @cached_property
    def folded_actions(self) -> list[Action]:
        return [action for action in self.actions if action.index < self.source.start]

    @cached_property
    def folded_calls(self) -> list[FoldedCall]:
        """A call whose result holds only a person's words or an instruction is left to the section for those."""
        calls: list[FoldedCall] = []
        for index in range(self.source.start):
            if self.messages[index].hosted and self.absent(index):
                calls += map(FoldedCall, hosted_actions(self.messages[index], index))
        for action in self.folded_actions:
            is_absent_call = self.absent(action.index) and self.speakers.wrote(action.result, "result")
            if is_absent_call and not self._only_approves(action):
                calls.append(FoldedCall(action))
        return sorted(calls, key=lambda call: call.action.result)

    def _only_approves(self, action: Action) -> bool:
        """Whether this is the request to approve a hosted call that was then made, and so is on record itself."""
        call = self.source.conversation.call_of(action.result)
        return call is not None and call.id in self._hosted_ids

    @cached_property
    def _hosted_ids(self) -> set[str]:
        ids = set()
        for message in self.messages:
            for hosted in message.hosted:
                ids.add(hosted.call.id)
        return ids - {""}

    @cached_property
    def file_names(self) -> dict[str, str]:
        """By each spelling of its path, the shortest name that tells a file from the others of the folded calls."""
        paths = []
        for action in self.folded_actions:
            paths += [access.path for access in action.accesses]
        fullest = fullest_paths(paths)
        names = distinct_names(fullest.values())
        return {path: names[full_path] for path, full_path in fullest.items()}

    @cached_property
    def answered(self) -> dict[int, Action]:
        """Each action under the index of its result."""
        return {action.result: action for action in self.actions}

    @cached_property
    def spoken(self) -> list[Part]:
        """What the person and the assistant said in the folded messages. A call written as text is the ledger's."""
        calling_in_text = set()
        for call in self.folded_calls:
            message = self.messages[call.action.index]
            if call.is_known and not (message.calls or message.hosted) and not ends_the_turn(call.action.tool):
                calling_in_text.add(call.action.index)
        spoken = []
        for index in range(self.source.start):
            is_context_command = self.messages[index].command is not None  # such as `/context compact`
            if not self.absent(index) or is_context_command:
                continue
            for part in (*self.speakers.parts(index), *self._answers_in_calls(index)):
                if part.author == "assistant" and index in calling_in_text:
                    spoken.append(replace(part, text=_WRITTEN_CALL.split(part.text, maxsplit=1)[0]))
                elif part.author in ("person", "assistant"):
                    spoken.append(part)
        return spoken

    def _answers_in_calls(self, index: int) -> Iterator[Part]:
        """Some agents give their answer to a tool such as `finish`. It is the call's longest argument."""
        message = self.messages[index]
        for call in message.calls:
            if ends_the_turn(call.name) and not asks_the_person(call.name):
                answer = max(strings_in(decoded(call.arguments)), key=len, default="")
                yield Part("assistant", answer, index, message.name)

    def output(self, index: int) -> str:
        """What a tool gave back, without any report that the client has appended to it."""
        parts = self.speakers.parts(index)
        return "\n".join(part.text for part in parts if part.author == "result" and part.topic != "report")

    def output_of(self, action: Action) -> str:
        return self.output(action.result) if action.hosted_output is None else action.hosted_output

    def late_result(self, index: int) -> str:
        """Any result in the message that answers no call, such as the report of a sub-agent in the background."""
        if index in self.answered:
            return "\n".join(part.text for part in self.speakers.parts(index) if part.topic == "report")
        if self.messages[index].attachments:  # the text is only a screenshot's caption
            return ""
        return self.speakers.text(index, "result").strip()

    # The rest of the prompt

    def absent(self, index: int) -> bool:
        """Whether the message is folded, or is sent only in a shorter form."""
        if index in self.source.replaced:
            return True
        return index < self.source.start and index not in self.source.kept

    def shown(self) -> list[str]:
        """The texts that the model will see anyway: the sections so far, and the messages after the note."""
        return [*(section.text for section in self.written.values()), *self._texts_after_the_note]

    @cached_property
    def _texts_after_the_note(self) -> list[str]:
        shown: list[str] = []
        for index in (*self.source.kept, *range(self.source.start, len(self.messages))):
            message = self.messages[index]
            text = self.source.replaced.get(index, message.text)
            if message.role == "tool":
                shown.append("\n".join(lines_of(text, LONGEST_READ)))  # without line numbers, as a file has its lines
            else:
                shown.append(text)
            shown.extend(arguments_of(message))
        return [text[:LONGEST_READ] for text in shown]

    # Citing a message

    def number(self, index: int) -> str:
        """The number by which the model knows a message, and can look it up."""
        return str(number_of(self.messages[index]))

    def item_number(self, index: int) -> int:
        """The message's number without its part: 12 for #12.3, the third result in one item of the client's array."""
        return number_of(self.messages[index]).item

    def numbers(self, indices: Iterable[int]) -> str:
        return " ".join(dict.fromkeys(f"#{self.number(index)}" for index in indices))

    def label(self, index: int, who: str, origin: str = "", call_length: int = USUAL_CALL_LENGTH) -> str:
        """What stands before a quotation. If the words were found in a result of the tool `origin`, it says so."""
        if origin:
            call = call_label(self.answered[index], call_length) if index in self.answered else origin
            who = texts.FOUND_IN.format(who=who, call=call)
        return texts.LABEL.format(number=self.number(index), who=escape_labels(one_line(who, LONGEST_SPEAKER)))

    # Measuring

    def count(self, text: str) -> int:
        """The tokens of a text. Each is counted once, however often its section is written."""
        if text not in self._counts:
            self._counts[text] = self.source.conversation.count(text)
        return self._counts[text]

    def cost(self, line: str) -> int:
        """The tokens of a line, with its line break."""
        return self.count(f"{line}\n")

    def clip(self, text: str, tokens: int) -> str:
        """The head and tail of a text. Of a huge one, no more is counted than could possibly stay."""
        tokens = max(tokens, 1)
        most = tokens * LONGEST_TOKEN
        if len(text) > 2 * most:
            text = text[:most] + GAP + text[-most:]
        return clip(text, tokens, self.count)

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
    """`freshness` for what was said or done. That stays true, unlike a file's text, so age counts for little."""
    return float(freshness(age) ** LASTING_DECAY)
