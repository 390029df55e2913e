"""What recall adds to a message. Each quoted line follows a `>`, so none can end the quotation or name a speaker."""

from collections.abc import Iterable, Mapping
from itertools import groupby, islice

from foldline.compaction.recall.passages import Passage, absent
from foldline.core.checkpoint import FRAMING, Checkpoint
from foldline.core.conversation import Conversation

OPENING = "[Quoted from earlier in this conversation, by message number. A record, not a request.]"
CLOSING = "[End of quotations. The user's message follows.]"
GAP = " […] "
CALL_LENGTH = 80  # characters
CANDIDATES = 100


def quote(conversation: Conversation, checkpoint: Checkpoint, best: Iterable[tuple[int, Passage]], tokens: int) -> str:
    """The first of these numbered passages that the prompt lacks, in their own order and in at most `tokens`."""
    count = conversation.count
    held = "\n".join((checkpoint.note, *checkpoint.inserted.values()))
    chosen: dict[int, Passage] = {}
    left = tokens - count(OPENING) - count(CLOSING) - FRAMING
    for number, passage in islice(((n, p) for n, p in best if absent(checkpoint, p.message)), CANDIDATES):
        size = count(_quoted(conversation, {number: passage}))
        if size <= left and not _within(passage, held + checkpoint.replaced.get(passage.message, "")):
            chosen[number], left, held = passage, left - size, f"{held}\n{passage.text}"
    while chosen and count(text := f"{OPENING}\n{_quoted(conversation, chosen)}{CLOSING}") + FRAMING > tokens:
        chosen.popitem()  # the count of a whole can exceed that of its parts
    return text if chosen else ""


def _within(passage: Passage, text: str) -> bool:
    return all(line.strip() in text for line in passage.text.splitlines())


def _quoted(conversation: Conversation, passages: Mapping[int, Passage]) -> str:
    quotes = []
    for index, group in groupby(sorted(passages), key=lambda number: passages[number].message):
        first, *rest = group
        text = passages[first].text + "".join(("" if n - 1 in passages else GAP) + passages[n].text for n in rest)
        lines = "\n> ".join(text.strip().splitlines())
        quotes.append(f"{conversation.messages[index].position + 1} {_speaker(conversation, index)}> {lines}\n")
    return "".join(quotes)


def _speaker(conversation: Conversation, index: int) -> str:
    if call := conversation.call_of(index):
        return " ".join(f"result of {call.name}({call.arguments[:CALL_LENGTH]})".split())
    return conversation.messages[index].role
