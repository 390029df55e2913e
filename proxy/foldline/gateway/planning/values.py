"""What goes into a plan, and what comes out of it.

    plan(Situation, Answers) -> Plan, or a Need

A `Need` is something that the planner has to know before it can go on, and that takes I/O to find out. Whoever runs
the planner finds it out, adds it to the `Answers`, and plans again. Most requests have none.
"""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Literal, NamedTuple

from foldline.compaction.recall.passages import PassageIndex
from foldline.compaction.recall.question import Question
from foldline.compaction.summary.forms import SummaryForm
from foldline.compaction.trigger import Cause
from foldline.core.budget import UNLIMITED, Budget, Limits
from foldline.core.checkpoint import BLANK_CHECKPOINT, Checkpoint, Portable, Summary
from foldline.core.conversation import Conversation
from foldline.costs.rates import Rates
from foldline.gateway.request import ClientRequest
from foldline.reports.events import Degraded

# Opens a full-text index of a history. The index follows from that history alone; the function only caches it.
OpenIndex = Callable[[Conversation], AbstractContextManager[PassageIndex]]


# What the planner is given


@dataclass(frozen=True, slots=True)
class StoredState:
    """All that the store and this replica know of a conversation."""

    checkpoint: Checkpoint = BLANK_CHECKPOINT
    key: str | None = None  # of that checkpoint's record
    summary: Summary = BLANK_CHECKPOINT.summary  # the newest, which may not be in a note yet
    summary_under_way: bool = False  # some request has the lease for the next fold's summary
    found_summary_of_other_prompt: bool = False  # a summary was passed over, since it had read another system prompt
    system_prompt_has_changed: bool = False  # at some earlier turn, so that may happen to the next summary
    edit_depth: int = 0  # the client changed so many of the previous request's last messages, and may do so again
    fold_requested: bool = False  # an operator has asked for a fold
    previous_turn_at: float | None = None  # by the wall clock; it is kept only under `threshold: auto`
    extends_earlier_request: bool = False  # the request extends one that was seen before
    only_appended: bool = False  # the client has changed nothing in that one, so the provider has it in its cache
    follows_directly: bool = False  # that one was the previous request, and this replica served it
    store_failed: bool = False


@dataclass(frozen=True, slots=True)
class Situation:
    request: ClientRequest  # with its history and its policy
    stored: StoredState
    limits: Limits
    budget: Budget
    rates: Rates
    now: float  # by the wall clock
    open_index: OpenIndex


# What the planner may need, and the answers


class CheckForRewriting(NamedTuple):
    """Has the client rewritten the messages that the previous turn folded?"""


class DelegateReading(NamedTuple):
    """A model is to read these large results, and report on each."""

    checkpoint: Checkpoint  # in which they are only slimmed
    results: list[int]


# When a background summary is asked for. On a local server it runs between turns, and gives way to each that arrives.
SummaryTiming = Literal["at once", "after the answer", "between turns"]


class WriteSummary(NamedTuple):
    """A model is to summarise the history. That runs in the background, unless the fold waits for it."""

    through: int  # how many messages the summary is to read
    anchor: Summary  # the summary so far, from which it reads on
    checkpoint: Checkpoint  # that of the prompt which the provider has in its cache
    form: SummaryForm
    needs_lease: bool = True
    only_from_cache: bool = False  # it is not worth the price of a call that misses the cache
    without_system_prompt: bool = False  # it is written from a transcript, so that it serves under any system prompt
    timing: SummaryTiming = "at once"


class MatchByMeaning(NamedTuple):
    """An embedding model is to score the passages against the person's message."""

    question: Question


Need = CheckForRewriting | DelegateReading | WriteSummary | MatchByMeaning


class Similarity(NamedTuple):
    scores: Mapping[int, float]  # by the passage's number
    complete: bool  # the question and every passage had a vector


class Answers(NamedTuple):
    """One field for each kind of need. It is None until that need has been met."""

    folded_length_if_rewritten: int | None = None  # as `Rewrites.folded_length_if_rewritten` gives it
    reports: Mapping[int, str | None] | None = None  # by the result's index; a report that failed is None
    summary: Summary | None = None  # one without text if none could be had
    similarity: Similarity | None = None


# What the planner returns


class Writes(NamedTuple):
    checkpoint: Checkpoint | None = None
    portable: Portable | None = None  # the same checkpoint, for a history whose latest messages have changed
    folded_length_to_mark: int | None = None  # how many messages were folded; see state/rewrites.py
    turn_time: float | None = None  # from which the next turn can tell whether the provider's cache has expired


@dataclass(frozen=True, slots=True)
class Plan:
    checkpoint: Checkpoint  # the one to forward
    writes: Writes = Writes()  # noqa: RUF009
    cause: Cause | None = None  # why it folds, if it does
    size_before_fold: int = 0
    next_fold_at: int = UNLIMITED  # the size at which the next fold is expected
    background_summary: WriteSummary | None = None
    embeds_passages: bool = False  # vectors are to be made for what has just been folded
    degraded: tuple[Degraded, ...] = ()  # for reporting only: nothing decides by these
