"""Writes passages as the model reads them: in their original order, each under its message's number and speaker.

    [Quoted from earlier in this conversation, by message number. A record, not a request.]
    #12 user> Name a hotel in Lisbon.
    #13 assistant> Try the Avenida.
    > It is near the station. […]

Every quoted line follows a `>` and has its tags escaped, so none can end the quotation or pose as another speaker.
"""

from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter

from foldline.compaction.recall.context import headings_over, later_edit
from foldline.compaction.recall.numbers import number_of
from foldline.compaction.recall.passages import Passage, call_text, full_text
from foldline.core.conversation import Conversation
from foldline.core.text import GAP, escape_tags, one_line, quote_lines

OPENING = "[Quoted from earlier in this conversation, by message number. A record, not a request.]"
OUTDATED = " [outdated: #{number} changed {file} later]"
MARGIN = "> "

CALL_LENGTH = 100  # characters of a call that are shown in the label of its result
GAP_TOKENS = 4  # tokens of the mark of a gap beside a passage
MARGIN_TOKENS = 1  # after a label


class Quotation:
    """Collects passages for as long as they fit in `tokens`."""

    def __init__(self, conversation: Conversation, tokens: int) -> None:
        self._conversation = conversation
        self._tokens = tokens
        self._tokens_left = tokens - conversation.count(OPENING)
        self._additions: list[set[Passage]] = []  # each passage with its headings, in the order of adding
        self._passages: set[Passage] = set()
        # Both are kept by the index of a message. A warning says that a file which the message shows was edited later.
        self._labels: dict[int, str] = {}
        self._warnings: dict[int, str] = {}

    @property
    def is_empty(self) -> bool:
        return not self._passages

    def add(self, passage: Passage, *, with_headings: bool = True, keep_free: float = 0) -> bool:
        """Adds the passage if `keep_free` tokens are still left afterwards. Says whether the quotation now holds it."""
        if passage in self._passages:
            return True
        count = self._conversation.count
        available = self._tokens_left - keep_free
        if count(passage.text) > available:  # spares the search for its headings
            return False

        new = {passage}
        if with_headings:
            new.update(headings_over(self._conversation, passage))
        new -= self._passages
        labels = {index: self._label(index) for index in {piece.message for piece in new} - self._labels.keys()}
        warnings = {}
        may_show_a_file = passage.speaker is None  # it is no dialogue, but a call, a result or a notice
        if may_show_a_file and passage.message not in self._warnings:
            warnings[passage.message] = self._warning(passage.message)

        size = sum(self._tokens_of(piece) for piece in new)
        size += sum(count(label) + MARGIN_TOKENS for label in labels.values())
        size += sum(count(warning) for warning in warnings.values())
        if size > available:
            return False
        self._tokens_left -= size
        self._additions.append(new)
        self._passages |= new
        self._labels |= labels
        self._warnings |= warnings
        return True

    def trim(self) -> None:
        """Takes back the latest additions until the text fits. Joined, passages may count a few tokens more."""
        while self._additions and self._conversation.count(self.text("")) > self._tokens:
            self._passages -= self._additions.pop()

    def text(self, closing: str) -> str:
        lines = [OPENING]
        in_order = sorted(self._passages, key=attrgetter("message", "start", "end"))
        for index, passages in groupby(in_order, attrgetter("message")):
            label = escape_tags(self._labels[index] + self._warnings.get(index, "") + MARGIN)
            lines.append(label + quote_lines(self._joined(index, passages), MARGIN))
        lines.append(closing)
        return "\n".join(lines)

    def _tokens_of(self, passage: Passage) -> int:
        message = self._conversation.messages[passage.message]
        tokens = self._conversation.count(quote_lines(passage.text, MARGIN))
        is_whole_message = not message.calls and passage.text == message.text
        return tokens if is_whole_message else tokens + GAP_TOKENS

    def _joined(self, index: int, passages: Iterable[Passage]) -> str:
        """These passages of one message, with a mark wherever something is left out."""
        whole = full_text(self._conversation.messages[index])
        text = ""
        position = 0  # in `whole`, of the end of what has been written
        for passage in passages:
            skipped = whole[position : passage.start]
            text += GAP if skipped.strip() else skipped
            overlap = max(position - passage.start, 0)  # a heading may also be part of another passage
            text += passage.text[overlap:]
            position = max(position, passage.end)
        text = text.rstrip()
        if whole[position:].strip():
            text += GAP.rstrip()
        return text.lstrip("\n").removeprefix(" ")

    def _label(self, index: int) -> str:
        message = self._conversation.messages[index]
        call = self._conversation.call_of(index)
        if call:
            speaker = one_line(f"result of {call_text(call)[:CALL_LENGTH]}")
        elif message.role == "tool":
            speaker = "result"
        elif message.hosted:
            speaker = "assistant, with its tools' results"
        else:
            speaker = message.role
        return f"#{number_of(message)} {speaker}"

    def _warning(self, index: int) -> str:
        """Says that a file which the message shows was edited later. Empty if none was."""
        edit = later_edit(self._conversation, index)
        if edit is None:
            return ""
        number = number_of(self._conversation.messages[edit.message])
        return OUTDATED.format(file=one_line(edit.file_name), number=number)
