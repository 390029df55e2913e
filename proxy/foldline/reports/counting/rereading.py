"""Counts what a coding agent has read again because of Foldline's folds.

Those results are in the agent's history, but the agent alone would not have asked for them. So the baseline is not
billed for them, and they count against the saving.
"""

from typing import NamedTuple

from cachetools import LRUCache

from foldline.agents.profiles import profile_named
from foldline.compaction.rereads import tokens_reread_after_fold
from foldline.reports.events import Turn

REMEMBERED_CONVERSATIONS = 10_000


class RereadTokens(NamedTuple):
    """In a whole history, as Foldline counts tokens."""

    now: int = 0
    a_turn_ago: int = 0


class _Count(NamedTuple):
    folded_at: int = 0
    before_that_fold: int = 0  # a checkpoint only shows what was read again after its own fold
    total: int = 0


class RereadCounter:
    def __init__(self) -> None:
        self._counts = LRUCache[str, _Count](REMEMBERED_CONVERSATIONS)

    def count(self, turn: Turn) -> RereadTokens:
        """It remembers the turn, so it must be called once for each."""
        conversation, checkpoint = turn.conversation, turn.checkpoint
        if not (conversation and checkpoint and checkpoint.folded_at and turn.served) or turn.shadow:
            return RereadTokens()
        if not profile_named(conversation.agent).shell_tools:
            return RereadTokens()  # only a coding agent is worth a search of its whole history on every turn

        earlier = self._counts.get(turn.subject.id, _Count())
        before_this_fold = earlier.before_that_fold if earlier.folded_at == checkpoint.folded_at else earlier.total
        total = before_this_fold + tokens_reread_after_fold(conversation, checkpoint)
        self._counts[turn.subject.id] = _Count(checkpoint.folded_at, before_this_fold, total)
        return RereadTokens(total, min(earlier.total, total))
