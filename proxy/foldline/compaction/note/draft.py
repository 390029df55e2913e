"""What a note is written from, a `Source`, and what its sections share while it is being written, a `Draft`.

`writer.write` makes one `Draft` for each note, and hands it to every section. Everything comes from the client's
original messages, so no fold builds on another.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, TypeVarTuple

from foldline.agents.calls import Action, actions_in
from foldline.agents.calls.actions import hosted_actions
from foldline.agents.calls.arguments import decode_arguments, strings_in
from foldline.agents.calls.effects import effect_of
from foldline.agents.calls.files import full_path_by_spelling
from foldline.agents.calls.output import output_lines
from foldline.agents.calls.purposes import addresses_the_person, asks_the_person
from foldline.agents.calls.read_only import only_reads
from foldline.agents.speakers import Part, Speakers
from foldline.agents.wrappers import REPORT_TOPIC
from foldline.compaction.note import texts
from foldline.compaction.note.labels import (
    USUAL_CALL_LENGTH,
    call_label,
    changes_files,
    is_edit_by_tool,
    shortest_distinct_names,
)
from foldline.compaction.recall.numbers import number_of
from foldline.core.checkpoint import Summary
from foldline.core.conversation import Conversation, Message
from foldline.core.text import CUT_MARK, both_ends, clip, clip_to_one_line, escape_speaker_labels

CHARACTERS_READ_PER_TEXT = 30_000  # of one text that is searched for lines and names, which bounds a fold's time
LONGEST_SPEAKER_NAME = 300  # characters; a client may give any text as a speaker's name
MOST_CHARACTERS_PER_TOKEN = 20  # hardly any text averages more, so this bounds the characters that can fit
HALF_WEIGHT_AGE = 20  # steps after which a thing is half as likely to be needed again
FACT_WEIGHT_EXPONENT = 0.15  # with this, a fact is still worth half after 2,000 later calls or exchanges

# The start of a call that is written as text: a line that opens a code block or a tag, such as "```bash" or
# "<execute_bash>". "<think>" is no call, since it opens reasoning.
_START_OF_A_WRITTEN_CALL = re.compile(r"^(?:```|<(?!think)\w)", re.M)

Computed = TypeVar("Computed")
Arguments = TypeVarTuple("Arguments")


@dataclass(frozen=True)
class Source:
    """The history, and how a fold divides it."""

    conversation: Conversation
    start: int  # the index of the first message of the recent steps; those before it are folded, unless `kept`
    kept: tuple[int, ...]  # the messages before `start` that are sent whole all the same
    replaced: Mapping[int, str]  # by a result's index, the shorter text that is sent in its place
    summary: Summary
    # The tools whose results the operator's policy asks to keep. The note quotes the latest among the instructions.
    protected_tools: Collection[str] = ()
    opening_texts: Collection[str] = ()  # parts of a folded message that are sent ahead of the note, as the opening
    lookup_offer: str = ""  # the text that tells the model how to look up what is left out
    restated_indices: Collection[int] = ()  # the messages of a restated request, which the note need not quote
    speakers: Speakers | None = None  # of the conversation; a caller that has them saves reading every message again


@dataclass(eq=False)
class FoldedCall:
    """A call that is folded, with its result."""

    action: Action

    @property
    def cited_index(self) -> int:
        """The message whose number the note gives for the call.

        That is the call's result, except for an edit, whose change is in its arguments and whose result says little.
        """
        return self.action.call_index if is_edit_by_tool(self.action) else self.action.result_index

    @property
    def is_recognised(self) -> bool:
        """False if output came back for an answer in whose text no tool or command can be made out."""
        return bool(self.action.tool or self.action.command)

    @cached_property
    def is_known_to_only_read(self) -> bool:
        """Whether the call is known for certain to do nothing but read."""
        return only_reads(self.action.tool, self.action.arguments)

    @cached_property
    def may_change_something(self) -> bool:
        """Whether the call is an act."""
        action = self.action
        # `reply(text=…)` only answers the person. With a further argument, such as a recipient, it may send something.
        only_answers = addresses_the_person(action.tool) and len(action.arguments) <= 1
        if not self.is_recognised or only_answers:
            return False
        if effect_of(action) == "plans":  # such as writing a to-do list
            return False
        return changes_files(action) or not self.is_known_to_only_read


class SectionBody(NamedTuple):
    """A section's text, and what that shows of the history. The note counts all else as left out."""

    text: str
    shown_messages: Collection[int] = ()  # by index
    shown_calls: Collection[FoldedCall] = ()
    quotes_the_person: bool = False  # only such a section can show a message that holds the person's words


class WrittenSection(NamedTuple):
    """A section as it stands in the note."""

    body: SectionBody
    text: str  # the body's text, with the section's tags and heading around it
    tokens: int  # of `text`


@dataclass
class Draft:
    """A note that is being written: views of its source, each worked out once, and the sections so far."""

    source: Source
    note_tokens: int  # the size that the whole note is meant to have
    written: dict[str, WrittenSection] = field(default_factory=dict)  # the sections so far, by tag
    _computed: dict[object, Any] = field(default_factory=dict)
    _tokens_by_text: dict[str, int] = field(default_factory=dict)

    def cached(self, compute: Callable[["Draft", *Arguments], Computed], *arguments: *Arguments) -> Computed:
        """`compute(self, *arguments)`, run only the first time, since a section may be written at several sizes."""
        key = (compute, arguments)
        if key not in self._computed:
            self._computed[key] = compute(self, *arguments)
        computed: Computed = self._computed[key]
        return computed

    # The history

    @cached_property
    def messages(self) -> tuple[Message, ...]:
        return self.source.conversation.messages

    @cached_property
    def speakers(self) -> Speakers:
        return self.source.speakers or Speakers(self.source.conversation)

    def is_folded_or_replaced(self, index: int) -> bool:
        """Whether the model will not be sent this message whole."""
        if index in self.source.replaced:
            return True
        return index < self.source.start and index not in self.source.kept

    @cached_property
    def indices_left_to_the_note(self) -> list[int]:
        """The messages before the recent steps that the model will not be sent whole, oldest first."""
        return [index for index in range(self.source.start) if self.is_folded_or_replaced(index)]

    # Calls and their results

    @cached_property
    def all_actions(self) -> list[Action]:
        """Every answered call. Those of the recent steps are included, since they may have outdated what is folded."""
        return actions_in(self.messages)

    @cached_property
    def action_by_result(self) -> dict[int, Action]:
        return {action.result_index: action for action in self.all_actions}

    @cached_property
    def folded_actions(self) -> list[Action]:
        """Every answered call before the recent steps. Unlike `folded_calls`, this includes those in kept messages."""
        return [action for action in self.all_actions if action.call_index < self.source.start]

    @cached_property
    def folded_calls(self) -> list[FoldedCall]:
        """The calls that the note has to show or count, hosted ones included, in the order of their results."""
        calls = []
        for index in self.indices_left_to_the_note:  # a hosted call stands in an answer, together with its output
            for action in hosted_actions(self.messages[index], index):
                calls.append(FoldedCall(action))
        for action in self.folded_actions:
            if not self.is_folded_or_replaced(action.call_index):
                continue
            # A result that holds only the person's words or an instruction belongs to the section for those.
            has_tool_output = self.speakers.wrote(action.result_index, "result")
            if has_tool_output and not self._only_approves_a_hosted_call(action):
                calls.append(FoldedCall(action))
        return sorted(calls, key=lambda call: call.action.result_index)

    def _only_approves_a_hosted_call(self, action: Action) -> bool:
        """Whether this is a provider's request for approval of a hosted call, with the client's reply as its result.

        The hosted call that followed has the same id, and the note lists only that, so that one act is not shown twice.
        """
        call = self.source.conversation.call_of(action.result_index)
        return call is not None and call.id in self._hosted_call_ids

    @cached_property
    def _hosted_call_ids(self) -> set[str]:
        ids = set()
        for message in self.messages:
            for hosted in message.hosted_calls:
                if hosted.call.id:
                    ids.add(hosted.call.id)
        return ids

    @cached_property
    def short_name_by_path(self) -> dict[str, str]:
        """For each path in the folded calls, the shortest name that tells its file from the others.

        Two spellings of one file, such as `src/cart.py` and `/repo/src/cart.py`, get the same name.
        """
        paths = []
        for action in self.folded_actions:
            paths += [access.path for access in action.accesses]
        full_path_of = full_path_by_spelling(paths)
        names = shortest_distinct_names(full_path_of.values())
        return {path: names[full_path] for path, full_path in full_path_of.items()}

    def tool_output(self, index: int) -> str:
        """What the tool gave back in this message, without any sub-agent's report that the client has appended."""
        parts = self.speakers.parts(index)
        return "\n".join(part.text for part in parts if part.author == "result" and part.topic != REPORT_TOPIC)

    def output_without_appended_text(self, action: Action) -> str:
        """What a call gave back, be it the client's or a hosted one, without anything that the client appended."""
        if action.hosted_output is not None:
            return action.hosted_output
        return self.tool_output(action.result_index)

    def result_without_a_call(self, index: int) -> str:
        """Output in the message that answers no call, such as a background sub-agent's report. Empty if it has none."""
        if index in self.action_by_result:  # the client may have appended a report to the result of some other call
            return "\n".join(part.text for part in self.speakers.parts(index) if part.topic == REPORT_TOPIC)
        if self.messages[index].attachments:  # the text is only a screenshot's caption
            return ""
        return self.speakers.text(index, "result").strip()

    # What was said

    @cached_property
    def folded_parts_by_person_or_model(self) -> list[Part]:
        """What the person and the assistant said in the folded messages, oldest first.

        A call that the assistant wrote as text is cut off, since the ledger tells of it.
        """
        with_written_calls = self._messages_with_written_calls()
        spoken = []
        for index in self.indices_left_to_the_note:
            if self.messages[index].context_command is not None:  # a command to Foldline, such as `/context compact`
                continue
            for part in (*self.speakers.parts(index), *self._answers_given_to_tools(index)):
                if part.author == "assistant" and index in with_written_calls:
                    before_the_call = _START_OF_A_WRITTEN_CALL.split(part.text, maxsplit=1)[0]
                    spoken.append(replace(part, text=before_the_call))
                elif part.author in ("person", "assistant"):
                    spoken.append(part)
        return spoken

    def _messages_with_written_calls(self) -> set[int]:
        """The folded messages that make a call in their text, unless that call only turns to the person."""
        indices = set()
        for call in self.folded_calls:
            message = self.messages[call.action.call_index]
            has_tool_calls = bool(message.calls or message.hosted_calls)
            if call.is_recognised and not has_tool_calls and not addresses_the_person(call.action.tool):
                indices.add(call.action.call_index)
        return indices

    def _answers_given_to_tools(self, index: int) -> Iterator[Part]:
        """Some agents answer through a tool, as in `finish(message="Done.")`. The answer is the longest argument."""
        message = self.messages[index]
        for call in message.calls:
            gives_an_answer = addresses_the_person(call.name) and not asks_the_person(call.name)
            if gives_an_answer:
                answer = max(strings_in(decode_arguments(call.arguments)), key=len, default="")
                yield Part("assistant", answer, index, message.name)

    # The rest of the prompt

    def unfolded_texts_and_sections_so_far(self) -> list[str]:
        """The texts that the model will see anyway: the sections so far, and the messages that are not folded."""
        section_texts = [section.text for section in self.written.values()]
        return section_texts + self._texts_outside_the_note

    @cached_property
    def _texts_outside_the_note(self) -> list[str]:
        recent = range(self.source.start, len(self.messages))
        visible = []
        for index in (*self.source.kept, *recent):
            message = self.messages[index]
            text = self.source.replaced.get(index, message.text)
            if message.role == "tool":  # `output_lines` drops line numbers, so that these lines compare with a file's
                text = "\n".join(output_lines(text, CHARACTERS_READ_PER_TEXT))
            visible.append(text)
            visible.extend(argument_strings(message))
        return [text[:CHARACTERS_READ_PER_TEXT] for text in visible]

    # Citing a message

    def message_number(self, index: int) -> str:
        """The number by which the model knows a message, and can look it up, such as "12" or "12.3"."""
        return str(number_of(self.messages[index]))

    def array_item_number(self, index: int) -> int:
        """12 for the message #12, and also for #12.3, which is the third result in one item of the client's array."""
        return number_of(self.messages[index]).item

    def message_numbers(self, indices: Iterable[int]) -> str:
        """The numbers of these messages, each once, such as "#4 #9"."""
        return " ".join(dict.fromkeys(f"#{self.message_number(index)}" for index in indices))

    def quote_label(self, index: int, who: str, origin: str = "", call_length: int = USUAL_CALL_LENGTH) -> str:
        """What stands before a quotation, such as "[#12 user] ".

        For words that were found inside a result, `origin` is the name of that result's tool. The label then shows the
        call too, in `call_length` characters: "[#12 user, in the result of ask_user(question=Which?)] ".
        """
        if origin:
            action = self.action_by_result.get(index)
            call = call_label(action, call_length) if action else origin
            who = texts.SPEAKER_IN_A_RESULT.format(who=who, call=call)
        who = escape_speaker_labels(clip_to_one_line(who, LONGEST_SPEAKER_NAME))
        return texts.QUOTE_LABEL.format(number=self.message_number(index), who=who)

    # Measuring

    def count(self, text: str) -> int:
        """The tokens of a text. Each is counted once, however often its section is written."""
        if text not in self._tokens_by_text:
            self._tokens_by_text[text] = self.source.conversation.count(text)
        return self._tokens_by_text[text]

    def count_line(self, line: str) -> int:
        """The tokens of a line, with its line break."""
        return self.count(f"{line}\n")

    def clip(self, text: str, tokens: int) -> str:
        """The head and tail of a text, in `tokens`. Of a huge text, no more is counted than could possibly stay."""
        tokens = max(tokens, 1)
        most_characters = tokens * MOST_CHARACTERS_PER_TOKEN
        return clip(both_ends(text, most_characters, gap=CUT_MARK), tokens, self.count)

    def lines_that_fit(self, lines: Iterable[str], tokens: int) -> Iterator[str]:
        """The first lines, as far as they fit in `tokens`."""
        for line in lines:
            tokens -= self.count_line(line)
            if tokens < 0:
                return
            yield line


def argument_strings(message: Message) -> Iterator[str]:
    for call in message.calls:
        yield from strings_in(decode_arguments(call.arguments))


def weight_by_age(age: int) -> float:
    """How likely something that is `age` steps old is to be needed again: 1 at the age of 0, and then less."""
    return 1 / (1 + age / HALF_WEIGHT_AGE)


def weight_of_a_fact_by_age(age: int) -> float:
    """`weight_by_age` for what was said or done. That stays true, unlike a file's text, so age counts for little.

    `age` is the number of later calls for a call, and of later exchanges for an answer.
    """
    return float(weight_by_age(age) ** FACT_WEIGHT_EXPONENT)
