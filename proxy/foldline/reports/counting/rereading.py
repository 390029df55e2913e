"""Counts what a coding agent has read again because of Foldline's folds.

Those results are in the agent's history, but the agent alone would not have asked for them. So the baseline is not
billed for them, and they count against the saving.
"""

from typing import NamedTuple

from cachetools import LRUCache

from foldline.agents.profiles import profile_named
from foldline.compaction.rereads import tokens_reread_after_fold
from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Conversation
from foldline.reports.events import Turn

REMEMBERED_CONVERSATIONS = 10_000


class RereadTokens(NamedTuple):
    """In a whole history, as Foldline counts tokens."""

    now: int = 0
    a_turn_ago: int = 0


class _Count(NamedTuple):
    """The tokens that had been read again by a history's latest turn, and the fold under which that turn was sent."""

    folded_at: int = 0
    folded_length: int = 0  # how many messages were folded
    folded_hash: str = ""  # of those messages
    before_that_fold: int = 0  # a checkpoint only shows what was read again after its own fold
    total: int = 0

    def tokens_before(self, checkpoint: Checkpoint, conversation: Conversation) -> int:
        """What was read again before the checkpoint's fold. 0 if the client has gone back, or replaced its history."""
        if checkpoint.folded_at < self.folded_at or conversation.hashes[self.folded_length] != self.folded_hash:
            return 0
        return self.before_that_fold if checkpoint.folded_at == self.folded_at else self.total


class RereadCounter:
    def __init__(self) -> None:
        self._counts = LRUCache[tuple[str, str], _Count](REMEMBERED_CONVERSATIONS)

    def count(self, turn: Turn) -> RereadTokens:
        """It remembers the turn, so it must be called once for each."""
        conversation, checkpoint = turn.conversation, turn.checkpoint
        if not (conversation and checkpoint and checkpoint.folded_at and turn.served) or turn.shadow:
            return RereadTokens()
        if not profile_named(conversation.agent).shell_tools:
            return RereadTokens()  # only a coding agent is worth a search of its whole history on every turn

        key = turn.subject.id, conversation.hashes[1]  # sub-agents may share a label, but their first messages differ
        before_this_fold = self._counts.get(key, _Count()).tokens_before(checkpoint, conversation)
        previous_request = conversation.first_messages(conversation.previous_request_length())
        a_turn_ago = before_this_fold + tokens_reread_after_fold(previous_request, checkpoint)
        now = before_this_fold + tokens_reread_after_fold(conversation, checkpoint)
        self._counts[key] = _Count(
            folded_at=checkpoint.folded_at,
            folded_length=checkpoint.start,
            folded_hash=conversation.hashes[checkpoint.start],
            before_that_fold=before_this_fold,
            total=now,
        )
        return RereadTokens(now, a_turn_ago)
