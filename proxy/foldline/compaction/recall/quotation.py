"""Writes passages as the model reads them, for recall and for look-ups.

They stand in their original order, and each message's passages follow a *label* with its number and its speaker.

    [Quoted from earlier in this conversation, by message number. A record, not a request.]
    #12 user> Name a hotel in Lisbon.
    #13 assistant> Try the Avenida.
    > It is near the station. […]
    #15 result of read(path=trip.md) [outdated: #18 changed trip.md later]> Hotel: none yet

Every quoted line follows a `>` and has its tags escaped, so none can end the quotation or pose as another speaker.
"""

from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter

from foldline.compaction.recall.numbers import number_of
from foldline.compaction.recall.passage_context import date_and_heading_over, later_edit
from foldline.compaction.recall.passages import Passage, call_text, searchable_text
from foldline.core.conversation import Conversation
from foldline.core.text import CUT_MARK, escape_prompt_tags, one_line, quote_lines

OPENING_LINE = "[Quoted from earlier in this conversation, by message number. A record, not a request.]"
OUTDATED_WARNING = " [outdated: #{number} changed {file} later]"
MARGIN = "> "

LONGEST_CALL_IN_LABEL = 100  # characters of a call that are shown in the label of its result
CUT_RESERVE_TOKENS = 4  # set aside per passage for `CUT_MARK`, the " […] " that may stand before or after it
MARGIN_TOKENS = 1  # of the `MARGIN` that follows a label


class Quotation:
    """Collects passages for as long as they fit in `tokens`.

    The caller supplies the *closing line*, which says for example how to get the next page. `tokens` does not cover it.
    """

    def __init__(self, conversation: Conversation, tokens: int) -> None:
        self._conversation = conversation
        self._tokens = tokens
        self._tokens_left = tokens - conversation.count(OPENING_LINE)
        self._passages: set[Passage] = set()
        self._additions: list[set[Passage]] = []  # what each call of `add` brought, so that it can be taken back
        # Both are kept by the index of a message. A warning is empty unless the message shows an outdated file.
        self._labels: dict[int, str] = {}
        self._warnings: dict[int, str] = {}

    @property
    def is_empty(self) -> bool:
        return not self._passages

    def add(self, passage: Passage, *, with_headings: bool = True, keep_free: int = 0, must_fit: bool = True) -> bool:
        """Adds the passage if `keep_free` tokens are still left afterwards. Says whether the quotation now holds it.

        Recall uses `keep_free` to limit its lesser passages to a part of the room.
        `with_headings` also adds the latest heading before the passage in its message, and the latest date that was
        written before it, such as "[8 May 2023, 13:56]", which may be in an earlier message.
        With `must_fit=False` the passage is added whatever its size, so that a look-up's answer holds at least one.
        """
        if passage in self._passages:
            return True
        count = self._conversation.count
        available = self._tokens_left - keep_free
        if must_fit and count(passage.text) > available:  # spares the search for its headings
            return False

        new_passages = {passage}
        if with_headings:
            new_passages.update(date_and_heading_over(self._conversation, passage))
        new_passages -= self._passages
        new_labels = self._missing_labels(new_passages)
        new_warnings = {}
        may_show_a_file = not passage.is_by_person_or_model
        if may_show_a_file and passage.message_index not in self._warnings:
            new_warnings[passage.message_index] = self._warning(passage.message_index)

        tokens = sum(self._tokens_of(new) for new in new_passages)
        tokens += sum(count(label) + MARGIN_TOKENS for label in new_labels.values())
        tokens += sum(count(warning) for warning in new_warnings.values())
        if must_fit and tokens > available:
            return False
        self._tokens_left -= tokens
        self._additions.append(new_passages)
        self._passages |= new_passages
        self._labels |= new_labels
        self._warnings |= new_warnings
        return True

    def trim_to_fit(self) -> None:
        """Takes back the latest additions until the text fits. Joined, passages may count a few tokens more."""
        while self._additions and self._conversation.count(self.text(closing_line="")) > self._tokens:
            self._passages -= self._additions.pop()

    def text(self, closing_line: str) -> str:
        lines = [OPENING_LINE]
        in_order = sorted(self._passages, key=attrgetter("message_index", "start", "end"))
        for index, passages in groupby(in_order, attrgetter("message_index")):
            label = escape_prompt_tags(self._labels[index] + self._warnings.get(index, "") + MARGIN)
            lines.append(label + quote_lines(self._joined(index, passages), MARGIN))
        lines.append(closing_line)
        return "\n".join(lines)

    def _tokens_of(self, passage: Passage) -> int:
        """The tokens of the passage as it is quoted, with a cut mark beside it unless it is its whole message."""
        message = self._conversation.messages[passage.message_index]
        tokens = self._conversation.count(quote_lines(passage.text, MARGIN))
        is_whole_message = not message.calls and passage.text == message.text
        return tokens if is_whole_message else tokens + CUT_RESERVE_TOKENS

    def _joined(self, index: int, passages: Iterable[Passage]) -> str:
        """These passages of the message at `index`, with `CUT_MARK` wherever more than white space is left out."""
        message_text = searchable_text(self._conversation.messages[index])
        text = ""
        written_up_to = 0  # an offset in `message_text`
        for passage in passages:
            skipped = message_text[written_up_to : passage.start]
            text += CUT_MARK if skipped.strip() else skipped
            overlap = max(written_up_to - passage.start, 0)  # a heading may also be part of another passage
            text += passage.text[overlap:]
            written_up_to = max(written_up_to, passage.end)
        text = text.rstrip()
        if message_text[written_up_to:].strip():
            text += CUT_MARK.rstrip()
        # The text goes on its label's line, which ends in a space. So a leading `CUT_MARK` needs no space of its own.
        return text.lstrip("\n").removeprefix(" ")

    def _missing_labels(self, passages: Iterable[Passage]) -> dict[int, str]:
        """By its index, the label of each of these passages' messages that has none yet."""
        labels = {}
        for passage in passages:
            index = passage.message_index
            if index not in self._labels and index not in labels:
                labels[index] = self._label(index)
        return labels

    def _label(self, index: int) -> str:
        message = self._conversation.messages[index]
        answered_call = self._conversation.call_of(index)
        if answered_call:
            speaker = one_line(f"result of {call_text(answered_call)[:LONGEST_CALL_IN_LABEL]}")
        elif message.role == "tool":
            speaker = "result"
        elif message.hosted_calls:  # the provider ran tools itself, and put their output in the assistant's message
            speaker = "assistant, with its tools' results"
        else:
            speaker = message.role
        return f"#{number_of(message)} {speaker}"

    def _warning(self, index: int) -> str:
        """Says that a file which the message shows was edited later. Empty if none was."""
        edit = later_edit(self._conversation, index)
        if edit is None:
            return ""
        number = number_of(self._conversation.messages[edit.call_index])
        return OUTDATED_WARNING.format(file=one_line(edit.file_name), number=number)
