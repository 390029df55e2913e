"""Finds the results in which the model read again what it had been shown before.

A re-read is told by its lines and not by its call, since a model may fetch the same text with another tool or another
range. It follows from the history alone, so every replica finds the same ones.

The tokens that were read again after a fold are a cost of that fold. The reports count them, and so does `trigger.py`,
which decides whether another fold pays. Later folds keep the steps that did the reading whole.
"""

import re
from array import array
from collections import Counter
from collections.abc import Callable
from itertools import islice
from threading import Lock
from typing import NamedTuple

from cachetools import LRUCache, cached

from foldline.agents import in_hand
from foldline.agents.calls import actions_in
from foldline.agents.calls.file_access import base_name
from foldline.agents.calls.read_only import is_result_of_a_read
from foldline.agents.speakers import Speakers
from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Conversation

SHORTEST_LINE = 16  # characters; shorter lines, such as `return None`, repeat by chance
SMALLEST_REREAD = 100  # tokens; a smaller result is mostly a tool's stock reply
LEAST_REPEATED = 0.5  # the share of a result's lines that makes it a re-read
RECENT_STEPS = 50  # a re-read is held only among so many latest steps; the work has likely moved on from older ones
SAME_READ_SHARE = 1 / 2  # a re-read takes an earlier result's place if it repeats this share of that result's tokens

# The sizes of the two caches below.
REMEMBERED_TOTALS = 256  # answers of `tokens_reread_after_fold`, one for each request that is under way
REMEMBERED_LINES = 1_000_000  # hashes of lines, of eight bytes each
ENTRY_OVERHEAD = 40  # a message's key and array take as much memory as this many hashes

# As a tool numbers the lines of a file: "  12→import os", "12: import os" or "12|import os".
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
    if not checkpoint.folded_at:
        return []

    def was_hidden_by_the_fold(index: int) -> bool:
        # A result that was shortened after the fold is not that fold's doing.
        return index < checkpoint.folded_at and checkpoint.is_folded_or_replaced(index)

    return _rereads(conversation, checkpoint.folded_at, is_source=was_hidden_by_the_fold)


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


def steps_that_reread_lost_text(speakers: Speakers, previous: Checkpoint) -> list[range]:
    """The steps that brought back what a fold had left out, the latest first.

    A step counts only if its re-read is still sent whole, and no later call has changed a file that it shows.
    The model has shown that it needs them, so the next folds hold them until the person's request is done.
    """
    conversation = speakers.conversation
    if not previous.folded_at:
        return []
    request_that_began_the_work = min(in_hand.open_requests(speakers), default=0)
    start_of_latest_steps = min(islice(conversation.step_starts_newest_first(), RECENT_STEPS))
    since = max(conversation.step(request_that_began_the_work).start, start_of_latest_steps)
    outdated = outdated_results(conversation, since)

    steps = []
    for reread in reversed(find_rereads(conversation, since)):
        earlier_copy = conversation.messages[reread.last_seen]
        if reread.tokens >= earlier_copy.tokens * SAME_READ_SHARE:
            outdated.add(reread.last_seen)  # of several reads of one text, only the latest is worth holding
        had_been_left_out = previous.is_folded_or_replaced(reread.last_seen)
        is_still_whole = not previous.is_folded_or_replaced(reread.result)
        if not (had_been_left_out and is_still_whole):
            continue
        # A held step follows the note, which tells of later changes. So all that it shows must still be true.
        step = conversation.step(reread.result)
        results = [index for index in step if speakers.wrote(index, "result")]
        only_reads = all(is_result_of_a_read(conversation, index) for index in results)
        if only_reads and outdated.isdisjoint(results) and step not in steps:
            steps.append(step)
    return steps


def outdated_results(conversation: Conversation, start: int) -> set[int]:
    """The results from the step at `start` on that show a file which a later call has changed.

    Files are compared by name, without their folders, so `src/a.py` matches `/repo/src/a.py`. It also matches
    `tests/a.py`, but that mistake only leaves a result out.
    """
    outdated = set()
    changed_later: set[str] = set()
    for action in reversed(actions_in(conversation.messages, start)):
        for access in action.accesses:
            if access.how != "read":
                changed_later.add(base_name(access.path))
            elif base_name(access.path) in changed_later:
                outdated.add(action.result_index)
    return outdated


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
