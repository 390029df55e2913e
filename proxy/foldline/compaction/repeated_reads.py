"""What to do when the model reads again what a fold has left out.

If it gets the text, it has shown that it needs it, so the next folds keep that step while the same request is open.

Some clients answer a second read with "unchanged, use the earlier result", not knowing that a fold has left that result
out. Their wordings differ, so the case is told by its shape: the same read again, with a far shorter result. The short
result stays as it is, and the earlier text follows it under a label, since it may also be that the source has changed.
"""

from dataclasses import replace
from itertools import islice

from foldline.agents import in_hand
from foldline.agents.calls import actions_in
from foldline.agents.calls.arguments import decode_arguments
from foldline.agents.calls.effects import sounds_like_a_fetch
from foldline.agents.calls.file_access import base_name
from foldline.agents.calls.read_only import is_result_of_a_read
from foldline.agents.speakers import Speakers
from foldline.compaction import texts
from foldline.compaction.recall.numbers import number_of
from foldline.compaction.rereads import find_rereads
from foldline.core.checkpoint import RESULT_FRAMING_TOKENS, Checkpoint
from foldline.core.conversation import Conversation
from foldline.core.text import clip

LONGEST_POINTER = 200  # tokens of a result that only points at an earlier one, with a client's reminders
FAR_LONGER = 3  # the earlier result must be this many times as long; two listings or statuses differ by less
LEAST_SHOWN = 100  # tokens of a clipped earlier result; fewer would help nobody
STEPS_IN_HAND = 50  # after so many steps, the work has most likely moved on from what was read again
SAME_READ_SHARE = 1 / 2  # a later result that repeats this share of an earlier one takes its place


def steps_read_again(speakers: Speakers, previous: Checkpoint) -> list[range]:
    """The steps that brought back what a fold had left out, and that still show it as it is. The latest come first."""
    conversation = speakers.conversation
    if not previous.folded_at:
        return []
    request = min(in_hand.open_requests(speakers), default=0)
    since = max(conversation.step(request).start, min(islice(conversation.step_starts_newest_first(), STEPS_IN_HAND)))
    outdated = _outdated_results(conversation, since)

    steps = []
    for reread in reversed(find_rereads(conversation, since)):
        if reread.tokens >= conversation.messages[reread.last_seen].tokens * SAME_READ_SHARE:
            outdated.add(reread.last_seen)
        if not previous.is_folded_or_replaced(reread.last_seen) or previous.is_folded_or_replaced(reread.result):
            continue
        # A held step follows the note, which tells of later changes. So all that it shows must still be true.
        step = conversation.step(reread.result)
        results = [index for index in step if speakers.wrote(index, "result")]
        if step not in steps and all(is_result_of_a_read(conversation, i) and i not in outdated for i in results):
            steps.append(step)
    return steps


def with_earlier_results(conversation: Conversation, checkpoint: Checkpoint, limit: int) -> Checkpoint:
    """Adds earlier results between two folds. Only this request's new results change, so the prefix stays still."""
    first_new = max(conversation.previous_request_length(), checkpoint.covers)
    for index in range(first_new, len(conversation)):
        # The prompt may pass the limit here. A fold then follows, and clips the result if it still has to.
        checkpoint = with_earlier_result(conversation, checkpoint, index, limit - conversation.fixed)
    return checkpoint


def with_earlier_result(conversation: Conversation, checkpoint: Checkpoint, index: int, room: int) -> Checkpoint:
    """The checkpoint with the earlier text after the result at `index`, in at most `room` more tokens, if it is due."""
    if index in checkpoint.replaced:
        return checkpoint
    earlier = _result_pointed_at(conversation, checkpoint, index)
    if earlier is None:
        return checkpoint

    count = conversation.count
    label = texts.EARLIER_RESULT.format(number=number_of(conversation.messages[earlier]))
    output = Speakers(conversation).text(earlier, "result")  # without what the client had appended then
    room -= count(label) + RESULT_FRAMING_TOKENS
    if not output or room < min(LEAST_SHOWN, count(output)):
        return checkpoint
    shown = clip(output, room, count, texts.marker(texts.CLIPPED, conversation, earlier, None))
    text = conversation.messages[index].text + label + shown
    return replace(checkpoint, replaced={**checkpoint.replaced, index: text})


def _result_pointed_at(conversation: Conversation, checkpoint: Checkpoint, index: int) -> int | None:
    """The latest far longer result of the same read, unless the prompt has it or the model has changed its file."""
    messages = conversation.messages
    result = messages[index]
    if result.role != "tool" or result.tokens > LONGEST_POINTER or result.attachments:
        return None
    call = conversation.call_of(index)
    # A guess will do here. The model has made the call already, and the earlier text comes under its label.
    if call is None or not (is_result_of_a_read(conversation, index) or sounds_like_a_fetch(call.name)):
        return None

    arguments = decode_arguments(call.arguments)
    for earlier in reversed(range(index)):
        other = conversation.call_of(earlier)
        if other is None or other.name != call.name or decode_arguments(other.arguments) != arguments:
            continue
        if texts.EARLIER_RESULT_OPENS in checkpoint.replaced.get(earlier, ""):
            return None  # it has been given back once, and is still in the prompt
        if messages[earlier].tokens >= FAR_LONGER * result.tokens:
            if not checkpoint.is_folded_or_replaced(earlier):
                return None
            return None if earlier in _outdated_results(conversation, conversation.step(earlier).start) else earlier
    return None


def _outdated_results(conversation: Conversation, start: int) -> set[int]:
    """The results from the step at `start` on that show a file which a later call has changed."""
    outdated = set()
    changed_later: set[str] = set()
    for action in reversed(actions_in(conversation.messages, start)):
        for access in action.accesses:
            if access.how != "read":
                changed_later.add(base_name(access.path))
            elif base_name(access.path) in changed_later:
                outdated.add(action.result_index)
    return outdated
