"""What a plan stores. Above all, this decides how much of a history must match for a checkpoint to serve it."""

from dataclasses import replace

from foldline.compaction.rebase import make_portable, quotes_last_message
from foldline.compaction.shadow import without_text
from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Conversation
from foldline.gateway.planning.values import (
    Situation,
    Writes,
)


def to_be_stored(situation: Situation, checkpoint: Checkpoint, *, folded: bool) -> tuple[Checkpoint, Writes]:
    """A new checkpoint as it is to be stored, and the writes that store it. `folded` says that a fold has made it."""
    request, budget, previous = situation.request, situation.budget, situation.stored.checkpoint
    conversation = request.conversation
    if not request.mode.rewrites:
        checkpoint = without_text(checkpoint, conversation.count)
    size = checkpoint.size(conversation)

    # A fold that stays above the threshold was cramped by this request's large last message or output limit. Its note
    # is poorer than the history deserves, so it serves only for histories that go on from this very request.
    cramped = folded and size > budget.threshold
    covers = len(conversation) if cramped else _messages_to_cover(conversation, checkpoint, previous)
    # A checkpoint that covers the same messages as the previous one has its key, and needs a higher generation to win.
    generation = previous.generation + 1 if covers == previous.covers else 0
    checkpoint = replace(checkpoint, covers=covers, generation=generation)

    will_be_refused = folded and request.policy.enforced and size > budget.limit
    if will_be_refused or not request.mode.may_store:
        return checkpoint, Writes()
    return checkpoint, Writes(checkpoint, portable=None if cramped else make_portable(conversation, checkpoint))


def _messages_to_cover(conversation: Conversation, checkpoint: Checkpoint, previous: Checkpoint) -> int:
    """Clients edit their last message, so a checkpoint leaves that one out unless it depends on it."""
    if quotes_last_message(conversation, checkpoint):
        return len(conversation)
    through_last_edit = max((*checkpoint.replaced, *checkpoint.inserted), default=-1) + 1
    depends_on = max(checkpoint.start, checkpoint.required_prefix_length, through_last_edit)
    beyond_previous = previous.covers + 1  # the longest match holds, and that must be the new one
    return min(max(len(conversation) - 1, depends_on, beyond_previous), len(conversation))


def turn_time(situation: Situation) -> float | None:
    """The time to store for this turn, if any.

    Only `threshold: auto` asks when the previous turn was. A first request has no lasting id to store it under.
    """
    request = situation.request
    is_a_turn = request.mode.may_store and request.mode.prompts and not request.subject.provisional
    return situation.now if is_a_turn and request.policy.threshold == "auto" else None
