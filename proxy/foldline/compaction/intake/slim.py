"""Decides what is sent for each result that has just arrived: a pointer, a smaller form, or the result as it is."""

from dataclasses import replace
from functools import partial

from foldline.agents.speakers import Speakers
from foldline.compaction import texts
from foldline.compaction.intake.formats import capped, cleaned
from foldline.compaction.intake.repeats import pointer
from foldline.compaction.intake.selection import arrivals, showing_source
from foldline.compaction.recall.lookups.methods import LookupMethod
from foldline.config.policy import Policy
from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Conversation

LEAST_GAIN = 0.05  # slimming must save this share of a result's tokens; for less, the original serves better


def slimmed(
    conversation: Conversation, checkpoint: Checkpoint, policy: Policy, lookup_method: LookupMethod | None = None
) -> Checkpoint:
    """The checkpoint with a replacement for each new result that can be made smaller."""
    new_results = list(arrivals(conversation, checkpoint, policy))
    sources = showing_source(conversation, new_results)

    def as_it_is(index: int) -> str:
        return conversation.messages[index].text

    for index in new_results:
        sent_as = as_it_is if index in sources else partial(_smaller, conversation, policy.intake_cap, lookup_method)
        text = pointer(conversation, checkpoint, index, sent_as, lookup_method) or sent_as(index)
        if text != as_it_is(index):
            checkpoint = replace(checkpoint, replaced={**checkpoint.replaced, index: text})
    return checkpoint


def _smaller(conversation: Conversation, cap: int, lookup_method: LookupMethod | None, index: int) -> str:
    """The result's output, cleaned and within `cap` tokens, followed by whatever the client has appended to it."""
    whole, count = conversation.messages[index].text, conversation.count
    appended = Speakers(conversation).appended(index)
    output = whole.removesuffix(appended)
    clean = cleaned(output)
    if not clean.strip():
        return whole

    text = capped(clean, cap, count, texts.marker(texts.CLIPPED, conversation, index, lookup_method))
    was_clipped = text != clean
    if lookup_method and not was_clipped:  # the marker of a clipped result already says how to look it up
        text += texts.marker(texts.SHORTENED, conversation, index, lookup_method)
    gains_enough = count(text) < count(output) * (1 - LEAST_GAIN)
    if gains_enough or count(output) > cap:
        return text + appended
    return whole
