"""Works out what became of the model's look-ups, for logs and reports.

A checkpoint stores only the text of Foldline's answer to a look-up, so the outcome is inferred from the text.
"""

from typing import Literal, NamedTuple

from foldline.compaction.recall.lookups.answer_text import NOTHING_FOUND_SENTENCES
from foldline.compaction.recall.lookups.answers import without_placeholders
from foldline.compaction.recall.lookups.calls import Lookup, lookups_in
from foldline.compaction.recall.quotation import OPENING_LINE
from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Conversation


def just_answered(conversation: Conversation, checkpoint: Checkpoint) -> list[Lookup]:
    """The look-ups in the model's latest message to which the checkpoint holds an answer."""
    if not checkpoint.replaced:
        return []
    lookups = lookups_in(conversation, start=conversation.previous_request_length())
    return [lookup for lookup in lookups if lookup.result_index in checkpoint.replaced]


class LookupResult(NamedTuple):
    """What the model is sent for the look-ups that one result holds."""

    result_index: int
    queries: list[str]
    # An unanswered result is still the placeholder. A stubbed one has had its answer left out to save room.
    outcome: Literal["found", "nothing", "stubbed", "unanswered"]
    tokens: int = 0  # of what was found, without the rest of the result


def lookup_results(conversation: Conversation, checkpoint: Checkpoint) -> list[LookupResult]:
    """What became of each look-up in the prompt, oldest first."""
    by_result: dict[int, list[Lookup]] = {}
    for lookup in lookups_in(conversation, checkpoint.start):
        by_result.setdefault(lookup.result_index, []).append(lookup)

    results = []
    for index, lookups in by_result.items():
        queries = [lookup.query for lookup in lookups]
        sent = checkpoint.replaced.get(index)
        if sent is None:
            results.append(LookupResult(index, queries, "unanswered"))
        elif OPENING_LINE in sent:  # "[Quoted from earlier in this conversation, ...]" heads whatever was found
            rest_of_result = without_placeholders(conversation.messages[index].text, lookups)
            tokens = max(conversation.count(sent) - conversation.count(rest_of_result), 0)
            results.append(LookupResult(index, queries, "found", tokens))
        elif any(sentence in sent for sentence in NOTHING_FOUND_SENTENCES):
            results.append(LookupResult(index, queries, "nothing"))
        else:
            results.append(LookupResult(index, queries, "stubbed"))
    return results
