"""Gives the model an earlier result again, where a client only refers to it and a fold has left it out.

Some clients answer a second read with "unchanged, use the earlier result", not knowing that a fold has left that result
out. Their wordings differ, so the case is told by its shape: the same read again, with a far shorter result. The short
result stays as it is, and the earlier text follows it under a label, since it may also be that the source has changed.
"""

from dataclasses import replace

from foldline.agents.calls.arguments import decode_arguments
from foldline.agents.calls.effects import sounds_like_a_fetch
from foldline.agents.calls.read_only import is_result_of_a_read
from foldline.agents.speakers import Speakers
from foldline.compaction import texts
from foldline.compaction.fold import Fold
from foldline.compaction.recall.lookups.methods import LookupMethod
from foldline.compaction.recall.numbers import number_of
from foldline.compaction.rereads import outdated_results
from foldline.core.checkpoint import RESULT_FRAMING_TOKENS, Checkpoint
from foldline.core.conversation import Conversation
from foldline.core.text import clip

MOST_REFERRING_TOKENS = 200  # of a result that only refers to an earlier one, with a client's reminders
# The earlier result must be this many times as long. A read that is answered in full again, such as a second
# `git status`, usually differs by less.
FAR_LONGER = 3
LEAST_SHOWN = 100  # tokens of a clipped earlier result; fewer would help nobody


def give_back_between_folds(
    conversation: Conversation, checkpoint: Checkpoint, limit: int, lookup_method: LookupMethod | None
) -> Checkpoint:
    """The checkpoint with the earlier text after each new result that refers to one. `limit` is the budget's.

    Only the results that are new in this request get such a text, so what was sent before stays as it was.
    """
    start_of_latest_answer = conversation.previous_request_length()
    first_new = max(start_of_latest_answer, checkpoint.covers)
    # The rest of the history is not counted. If the prompt passes the limit, a fold follows and makes room, and clips
    # the result if it still has to.
    room_without_history = limit - conversation.fixed
    for index in range(first_new, len(conversation)):
        checkpoint = _with_earlier_result(conversation, checkpoint, index, room_without_history, lookup_method)
    return checkpoint


def give_back_at_fold(fold: Fold, checkpoint: Checkpoint) -> Checkpoint:
    """The fold's `checkpoint`, with the earlier text after each result that stays and refers to one.

    The newest results get the room first.
    """
    conversation = fold.conversation
    size = checkpoint.size(conversation)
    # For a result that the model has already read, it is not worth bringing the next fold much nearer.
    halfway_to_the_next_fold = (fold.budget.target + fold.raised_threshold) // 2
    for index in reversed(range(checkpoint.start, len(conversation))):
        largest_size = fold.budget.limit if index >= fold.start_of_unread_steps else halfway_to_the_next_fold
        room = largest_size - size
        amended = _with_earlier_result(conversation, checkpoint, index, room, fold.lookup_method)
        if amended is not checkpoint:
            checkpoint = amended
            size = checkpoint.size(conversation)
    return checkpoint


def result_given_back_in(text: str, conversation: Conversation, index: int) -> int | None:
    """The index of the earlier result that `text` gives back. `text` is what is sent for the result at `index`.

    None if it gives none back.
    """
    label_start = text.find(texts.EARLIER_RESULT_OPENS)
    if label_start < 0:
        return None
    for earlier in reversed(range(index)):
        if text.startswith(_label_of(conversation, earlier), label_start):
            return earlier
    return None


def _label_of(conversation: Conversation, earlier: int) -> str:
    return texts.EARLIER_RESULT.format(number=number_of(conversation.messages[earlier]))


def _with_earlier_result(
    conversation: Conversation, checkpoint: Checkpoint, index: int, room: int, lookup_method: LookupMethod | None
) -> Checkpoint:
    """The checkpoint with the earlier text after the result at `index`, in at most `room` more tokens.

    It is the same checkpoint if that result refers to nothing that was left out, or if there is too little room.
    """
    if index in checkpoint.replaced:
        return checkpoint
    earlier = _result_referred_to(conversation, checkpoint, index)
    if earlier is None:
        return checkpoint

    count = conversation.count
    label = _label_of(conversation, earlier)
    output = Speakers(conversation).text(earlier, "result")  # without any reminder that the client appended to it
    room -= count(label) + RESULT_FRAMING_TOKENS
    if not output or room < min(LEAST_SHOWN, count(output)):
        return checkpoint
    # "[The middle of this result (#12) was left out to save room.]" It adds how the model can look it up.
    clipped_marker = texts.filled_in(texts.CLIPPED, conversation, earlier, lookup_method)
    shown = clip(output, room, count, clipped_marker)
    text = conversation.messages[index].text + label + shown
    return replace(checkpoint, replaced={**checkpoint.replaced, index: text})


def _result_referred_to(conversation: Conversation, checkpoint: Checkpoint, index: int) -> int | None:
    """The index of the latest far longer result of the same read.

    None if there is no such result, if the prompt still has it, or if the model has changed its file since.
    """
    messages = conversation.messages
    result = messages[index]
    if result.role != "tool" or result.tokens > MOST_REFERRING_TOKENS or result.attachments:
        return None
    call = conversation.call_of(index)
    # A guess that the call reads will do. A wrong guess repeats no call, and adds only a text that is labelled as old.
    if call is None or not (is_result_of_a_read(conversation, index) or sounds_like_a_fetch(call.name)):
        return None

    arguments = decode_arguments(call.arguments)
    for earlier in reversed(range(index)):
        other = conversation.call_of(earlier)
        if other is None or other.name != call.name or decode_arguments(other.arguments) != arguments:
            continue
        has_the_label = texts.EARLIER_RESULT_OPENS in checkpoint.replaced.get(earlier, "")  # the label's first words
        if has_the_label:
            return None  # the text was given back after this other result, and is still in the prompt
        if messages[earlier].tokens >= FAR_LONGER * result.tokens:
            if not checkpoint.is_folded_or_replaced(earlier):
                return None
            reads_of_files_changed_since = outdated_results(conversation, start=conversation.step(earlier).start)
            return None if earlier in reads_of_files_changed_since else earlier
    return None
