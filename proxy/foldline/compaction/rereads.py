"""Finds the results in which the model read again what it had been shown before.

A re-read is told by its lines and not by its call, since a model may fetch the same text with another tool or another
range. It follows from the history alone, so every replica finds the same ones.
"""

import re
from array import array
from collections import Counter
from collections.abc import Callable
from threading import Lock
from typing import NamedTuple

from cachetools import LRUCache, cached

from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Conversation

SHORTEST_LINE = 16  # characters; shorter lines, such as `return None`, repeat by chance
SMALLEST_REREAD = 100  # tokens; a smaller result is mostly a tool's stock reply
LEAST_REPEATED = 0.5  # the share of a result's lines that makes it a re-read

# The sizes of the two caches below.
REMEMBERED_TOTALS = 256  # answers of `tokens_reread_after_fold`, one for each request that is under way
REMEMBERED_LINES = 1_000_000  # hashes of lines, of eight bytes each
ENTRY_OVERHEAD = 40  # a message's key and array take as much memory as this many hashes

_LINE_NUMBER = re.compile(r"^[ \t]*\d+[\t:→|-]", re.MULTILINE)


class Reread(NamedTuple):
    result: int  # its index in the conversation
    tokens: int  # of the part that it repeats
    last_seen: int  # the index of the earlier message that held most of that part


def find_rereads(conversation: Conversation, since: int = 0) -> list[Reread]:
    """The results from index `since` on whose lines were mostly in earlier messages."""
    return _rereads(conversation, since, is_source=lambda _: True)


def rereads_after_fold(conversation: Conversation, checkpoint: Checkpoint) -> list[Reread]:
    """The results since the latest fold whose lines were mostly ones that the model could no longer see."""
    if not checkpoint.folded_at:  # the length that the history had at its latest fold, or 0 if it has had none
        return []

    def is_hidden(index: int) -> bool:
        was_folded = index < checkpoint.start and index not in checkpoint.kept
        return was_folded or (index < checkpoint.folded_at and index in checkpoint.replaced)

    return _rereads(conversation, checkpoint.folded_at, is_source=is_hidden)


@cached(
    LRUCache(REMEMBERED_TOTALS),
    key=lambda conversation, checkpoint: (
        conversation.hashes[-1],
        (checkpoint.folded_at, checkpoint.start, checkpoint.kept, *checkpoint.replaced),
    ),
    lock=Lock(),
)
def tokens_reread_after_fold(conversation: Conversation, checkpoint: Checkpoint) -> int:
    """The tokens that the re-reads since the latest fold add to the prompt. Cached, since a request asks repeatedly."""
    tokens = 0
    for reread in rereads_after_fold(conversation, checkpoint):
        tokens += min(reread.tokens, checkpoint.tokens_of(conversation, reread.result))  # it may have been clipped
    return tokens


def _rereads(conversation: Conversation, since: int, is_source: Callable[[int], bool]) -> list[Reread]:
    """The results from index `since` on whose lines are mostly repeated.

    A line is repeated if `is_source` accepts the index of the latest earlier message that holds it.
    """
    found = []
    last_seen: dict[int, int] = {}  # by a line's hash, the index of a message
    for index, message in enumerate(conversation.messages):
        lines = _line_hashes(conversation, index)
        if index >= since and message.role == "tool" and message.tokens >= SMALLEST_REREAD and lines:
            earlier = [last_seen[line] for line in lines if line in last_seen]
            sources = Counter(filter(is_source, earlier))
            share = sources.total() / len(lines)
            if share >= LEAST_REPEATED:
                main_source, _ = sources.most_common(1)[0]
                found.append(Reread(index, round(message.tokens * share), main_source))
        last_seen.update(dict.fromkeys(lines, index))
    return found


@cached(
    LRUCache(REMEMBERED_LINES, getsizeof=lambda lines: len(lines) + ENTRY_OVERHEAD),
    key=lambda conversation, index: conversation.hashes[index + 1],  # of the history up to and including the message
    lock=Lock(),  # folds run in threads
)
def _line_hashes(conversation: Conversation, index: int) -> "array[int]":
    """A hash of each long line of a message, without its number or indentation. Cached, since each turn asks again."""
    text = _LINE_NUMBER.sub("", conversation.messages[index].text)
    lines = map(str.strip, text.splitlines())
    return array("q", [hash(line) for line in lines if len(line) >= SHORTEST_LINE])
