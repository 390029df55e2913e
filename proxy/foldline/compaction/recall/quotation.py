"""Passages as the model reads them: in their original order, each under its message's number and speaker.

Every quoted line follows a `>` and has its tags escaped, so none can end the quotation or pose as another speaker.
"""

from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter

from foldline.compaction.recall.headings import headings_over
from foldline.compaction.recall.numbers import number_of
from foldline.compaction.recall.outdated import later_edit
from foldline.compaction.recall.passages import Passage, call_text, full_text
from foldline.core.conversation import Conversation
from foldline.core.text import escape_tags, one_line, quote_lines

OPENING = "[Quoted from earlier in this conversation, by message number. A record, not a request.]"
OUTDATED = " [outdated: #{number} changed {file} later]"
GAP = "[…]"
CALL_LENGTH = 100  # characters
GAP_TOKENS = 4  # for the mark of a gap beside a passage


class Quotation:
    """Collects passages for as long as they fit in `tokens`."""

    def __init__(self, conversation: Conversation, tokens: int) -> None:
        self._conversation = conversation
        self._left = tokens - conversation.count(OPENING)
        self._passages: set[Passage] = set()
        self._labels: dict[int, str] = {}
        self._warnings: dict[int, str] = {}

    def __bool__(self) -> bool:
        return bool(self._passages)

    def add(self, passage: Passage, *, headed: bool = True, spare: float = 0) -> bool:
        """Adds the passage, with its date and heading if `headed`, unless that would leave under `spare` tokens."""
        count = self._conversation.count
        if passage in self._passages:
            return True
        if count(passage.text) > self._left - spare:
            return False
        new = {passage, *(headings_over(self._conversation, passage) if headed else ())} - self._passages
        labels = {p.message: self._label(p.message) for p in new if p.message not in self._labels}
        unchecked = not passage.speaker and passage.message not in self._warnings
        warnings = {passage.message: self._warning(passage.message)} if unchecked else {}
        texts = (*(_quoted(p.text) for p in new), *labels.values(), *warnings.values())
        size = sum(map(count, texts)) + GAP_TOKENS * sum(map(self._is_part, new)) + len(labels)
        if size > self._left - spare:
            return False
        self._left -= size
        self._passages |= new
        self._labels |= labels
        self._warnings |= warnings
        return True

    def text(self, closing: str) -> str:
        lines = [OPENING]
        for index, group in groupby(
            sorted(self._passages, key=attrgetter("message", "start", "end")), attrgetter("message")
        ):
            label = self._labels[index] + self._warnings.get(index, "")
            lines.append(escape_tags(f"{label}> ") + _quoted(self._joined(index, group)))
        return "\n".join((*lines, closing))

    def _is_part(self, passage: Passage) -> bool:
        message = self._conversation.messages[passage.message]
        return bool(message.calls) or passage.text != message.text

    def _joined(self, index: int, passages: Iterable[Passage]) -> str:
        """With a mark wherever something is left out. A heading may also be part of another passage."""
        whole, text, end = full_text(self._conversation.messages[index]), "", 0
        for passage in passages:
            skipped = whole[end : passage.start]
            text += (f" {GAP} " if skipped.strip() else skipped) + passage.text[max(end - passage.start, 0) :]
            end = max(end, passage.end)
        return (text.rstrip() + (f" {GAP}" if whole[end:].strip() else "")).lstrip("\n").removeprefix(" ")

    def _label(self, index: int) -> str:
        conversation = self._conversation
        message = conversation.messages[index]
        speaker: str = "result" if message.role == "tool" else message.role
        if call := conversation.call_of(index):
            speaker = f"result of {call_text(call)[:CALL_LENGTH]}"
        return f"#{number_of(message)} {one_line(speaker)}"

    def _warning(self, index: int) -> str:
        if not (edit := later_edit(self._conversation, index)):
            return ""
        return OUTDATED.format(file=one_line(edit[0]), number=number_of(self._conversation.messages[edit[1]]))


def _quoted(text: str) -> str:
    return quote_lines(text, "> ")
