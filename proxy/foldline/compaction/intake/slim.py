"""Decides what is sent for each large result that has just arrived. The planner calls it unless `intake` is `keep`.

A result that repeats an earlier one, its *twin*, is sent as a pointer to that twin. Otherwise source code is sent as it
is, and any other output is *slimmed*: rid of mere formatting, and clipped to the policy's `intake_cap`.

Throughout, `lookup_method` is None if the model has no way to ask for a result's full text.
"""

from dataclasses import replace

from foldline.agents.speakers import Speakers
from foldline.compaction import texts
from foldline.compaction.intake.formats import clip_keeping_error_lines, without_formatting
from foldline.compaction.intake.repeats import pointer_to_twin
from foldline.compaction.intake.selection import new_large_results, results_showing_source_files_or_diffs
from foldline.compaction.recall.lookups.methods import LookupMethod
from foldline.config.policy import Policy
from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Conversation

LEAST_SAVED_SHARE = 0.05  # slimming must save this share of a result's tokens; for less, the original serves better


def with_new_results_shortened(
    conversation: Conversation, checkpoint: Checkpoint, policy: Policy, lookup_method: LookupMethod | None = None
) -> Checkpoint:
    """The checkpoint with a replacement for each new result that can be made smaller."""
    new_results = list(new_large_results(conversation, checkpoint, policy))
    source_results = results_showing_source_files_or_diffs(conversation, new_results)

    def original_text(index: int) -> str:
        return conversation.messages[index].text

    def slimmed_text(index: int) -> str:
        return _slimmed_text(conversation, index, policy.intake_cap, lookup_method)

    for index in new_results:
        text_to_send = original_text if index in source_results else slimmed_text
        # The twin must be in the prompt in the form that `text_to_send` gives. A pointer to a stub would tell less.
        text = pointer_to_twin(conversation, checkpoint, index, text_to_send, lookup_method)
        if text is None:
            text = text_to_send(index)
        if text != original_text(index):
            checkpoint = replace(checkpoint, replaced={**checkpoint.replaced, index: text})
    return checkpoint


def _slimmed_text(conversation: Conversation, index: int, cap_tokens: int, lookup_method: LookupMethod | None) -> str:
    """The slimmed form of the result at `index`, or its original text if slimming gains too little."""
    count = conversation.count
    original = conversation.messages[index].text
    appended_by_client = Speakers(conversation).appended_by_client(index)  # such as a person's words, which must stay
    output = original.removesuffix(appended_by_client)
    plain = without_formatting(output)
    if not plain.strip():  # as for a web page that is all script
        return original

    # A marker tells the model that the result was clipped or shortened, and how to get the whole of it.
    clipped_marker = texts.filled_in(texts.CLIPPED, conversation, index, lookup_method)
    slimmed = clip_keeping_error_lines(plain, cap_tokens, count, clipped_marker)
    was_clipped = slimmed != plain
    if lookup_method and not was_clipped:  # lost formatting is marked only if the model can get the original
        slimmed += texts.filled_in(texts.SHORTENED, conversation, index, lookup_method)
    saves_enough = count(slimmed) < count(output) * (1 - LEAST_SAVED_SHARE)
    if saves_enough or count(output) > cap_tokens:
        return slimmed + appended_by_client
    return original
