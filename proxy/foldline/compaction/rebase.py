"""Carrying a checkpoint over to a history that has changed near its end.

Clients add the time to their last message, move a reminder of their own to the newest one, and blank old screenshots.
None of that touches what a fold left out, so the fold still holds. But another branch of the conversation also differs
only near its end, and it must get nothing of this branch's. The rules:

1. A fold depends on the messages that it folded, and on those that its summary has read.
2. A history with fewer answers since the folded messages, or with other calls in them, is another branch.
3. A note may quote the messages after the folded ones. The client may change those, as long as every word that they
   shared with the note is still somewhere in the history. The note's fixed wording and its summary do not count. The
   words by which tools were chosen must still be there too.
4. A replaced result or a recalled passage depends on its own message, which is looked for near where it was.
5. A recalled passage also depends on the replaced results before it, since it may quote their full text. A pointer
   depends on the result that it repeats.

`make_portable` notes these dependencies when a checkpoint is stored, and `carry_over` checks them in a later history.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import replace

from foldline.compaction.intake.repeats import is_pointer, with_pointers_resolved
from foldline.compaction.note.texts import words_taken_from_history
from foldline.core.checkpoint import Checkpoint, Portable
from foldline.core.conversation import Call, Conversation, Message, fingerprint, message_digest
from foldline.core.text import words_in

FARTHEST_MOVE = 9  # messages by which a client's insertions and deletions may shift a message

# The characters that are kept of a hash. Stored checkpoints hold such digests, so these lengths must not change.
CALL_DIGEST_LENGTH = 8
ARGUMENTS_DIGEST_LENGTH = 16


def make_portable(conversation: Conversation, checkpoint: Checkpoint) -> Portable:
    """The checkpoint with all that `carry_over` needs to know of the history that it was made for."""
    calls = _calls_from(conversation, checkpoint.start)
    edited = (*checkpoint.replaced, *checkpoint.inserted)
    recent_at_the_fold = conversation.messages[checkpoint.start : checkpoint.folded_at]
    quoted = words_taken_from_history(checkpoint.note, checkpoint.summary.text) & words_in(_text_of(recent_at_the_fold))
    if checkpoint.tools.matched_words:  # the person's words by which the tools' forms were chosen
        unfolded = conversation.messages[checkpoint.start :]
        quoted |= words_in(checkpoint.tools.matched_words) & words_in(_text_of(unfolded))
    # The prefix that must stay the same: what the summary has read, or all that a forced fold's request had.
    required_prefix_hash = conversation.hashes[checkpoint.required_prefix_length]
    return Portable(
        checkpoint,
        len(conversation),
        answers=tuple(_answers_from(conversation, checkpoint.start)),
        calls=tuple(map(_call_digest, calls)),
        digests={index: message_digest(conversation.messages[index]) for index in edited},
        summarised=required_prefix_hash,
        arguments=tuple(map(_arguments_digest, calls)),
        quoted_words=tuple(sorted(quoted)),
    )


def carry_over(conversation: Conversation, stored: Portable) -> Checkpoint | None:
    """The checkpoint for a history that starts with the messages that it folded. None if it does not hold."""
    if not _is_same_branch(conversation, stored):
        return None
    old = stored.checkpoint

    replaced = {}
    first_lost_result = stored.length
    for old_index, text in old.replaced.items():
        index = _find_moved(conversation, stored, old_index)
        if index is None:
            first_lost_result = min(first_lost_result, old_index)
        else:
            replaced[index] = text

    inserted = {}
    pictures = {}  # by a person's message, the index of the folded message whose pictures were recalled for it
    for old_index, text in old.inserted.items():
        index = _find_moved(conversation, stored, old_index)
        if index is not None and old_index < first_lost_result:
            inserted[index] = text
            if old_index in old.pictures:
                pictures[index] = old.pictures[old_index]

    checkpoint = replace(
        old,
        covers=max(conversation.previous_request_length(), old.start),  # this request's new messages are undecided
        generation=0,  # it counts the rewrites of one stored record, and this checkpoint has none yet
        replaced=replaced,
        inserted=inserted,
        pictures=pictures,
        folded_at=_moved_fold_point(conversation, stored),
    )
    return _without_dangling_pointers(conversation, checkpoint)


def quotes_last_message(conversation: Conversation, checkpoint: Checkpoint) -> bool:
    """Whether the note or the choice of tools rests on a word that only the history's last message has.

    A checkpoint's key usually leaves out the last message, since clients change it. If this function returns True, the
    key must include that message, or a branch with another last message would be sent its words.
    """
    relied_on = words_in(checkpoint.tools.matched_words)
    if checkpoint.folded_at >= len(conversation):  # a note from an earlier request cannot quote the last message
        relied_on |= words_taken_from_history(checkpoint.note, checkpoint.summary.text)
    if not relied_on:
        return False  # the last message may be a very long result, which then need not be split into words
    shared = relied_on & words_in(_text_of(conversation.messages[-1:]))
    return not _all_occur(shared, conversation.messages[:-1])


def _is_same_branch(conversation: Conversation, stored: Portable) -> bool:
    """Whether the history still has the messages, calls and words that the fold depends on (rules 1 to 3)."""
    old = stored.checkpoint
    # A number of messages from the start: those that the summary has read, or all that a forced fold's request had.
    must_be_unchanged = old.required_prefix_length
    if len(conversation) <= old.start or len(conversation) < must_be_unchanged:
        return False
    original_prefix_hash = stored.summarised  # the hash that those messages had then
    if conversation.hashes[must_be_unchanged] != original_prefix_hash:
        return False
    if len(_answers_from(conversation, old.start)) < len(stored.answers):
        return False
    calls = _calls_from(conversation, old.start)
    if tuple(map(_call_digest, calls[: len(stored.calls)])) != stored.calls:
        return False
    if tuple(map(_arguments_digest, calls[: len(stored.arguments)])) != stored.arguments:
        return False
    return _all_occur(stored.quoted_words, conversation.messages)


def _find_moved(conversation: Conversation, stored: Portable, old_index: int) -> int | None:
    """Where the message is now that was at `old_index`. The nearest place wins."""
    unfolded = range(stored.checkpoint.start, len(conversation))
    for distance in range(FARTHEST_MOVE + 1):
        for index in (old_index - distance, old_index + distance):
            if index in unfolded and message_digest(conversation.messages[index]) == stored.digests[old_index]:
                return index
    return None


def _moved_fold_point(conversation: Conversation, stored: Portable) -> int:
    """The checkpoint's `folded_at` in this history: where the model's first answer after the fold now stands."""
    old = stored.checkpoint
    if not old.folded_at:
        return 0
    answers_before_the_fold = bisect_left(stored.answers, old.folded_at)
    later_answers = _answers_from(conversation, old.start)[answers_before_the_fold:]
    return later_answers[0] if later_answers else len(conversation)


def _without_dangling_pointers(conversation: Conversation, checkpoint: Checkpoint) -> Checkpoint:
    """A pointer that cannot be resolved has lost the result that it repeats, so its own result is sent whole."""
    resolved = with_pointers_resolved(conversation, checkpoint)
    replaced = {index: text for index, text in checkpoint.replaced.items() if not is_pointer(resolved, index)}
    return replace(checkpoint, replaced=replaced)


def _answers_from(conversation: Conversation, start: int) -> list[int]:
    """The indices of the messages in the assistant's role.

    A few results have that role too, such as a screenshot. They count alike in both histories that are compared.
    """
    return [index for index in range(start, len(conversation)) if conversation.messages[index].role == "assistant"]


def _calls_from(conversation: Conversation, start: int) -> list[Call]:
    calls: list[Call] = []
    for message in conversation.messages[start:]:
        calls += message.calls
    return calls


def _call_digest(call: Call) -> str:
    """Tells one call from another by its tool and its id, or by its arguments if it has no id."""
    return fingerprint(call.name, call.id or call.arguments)[:CALL_DIGEST_LENGTH]


def _arguments_digest(call: Call) -> str:
    """Tells apart the calls of two branches that have the same tool and the same id."""
    return fingerprint(call.arguments)[:ARGUMENTS_DIGEST_LENGTH]


def _all_occur(words: Iterable[str], messages: Sequence[Message]) -> bool:
    """Whether each word is in one of the messages. The search starts at the end, where most of them are."""
    missing = set(words)
    for message in reversed(messages):
        if not missing:
            break
        text = _text_of([message])
        if any(word in text for word in missing):  # which is far quicker than splitting the text into words
            missing -= words_in(text)
    return not missing


def _text_of(messages: Sequence[Message]) -> str:
    texts = []
    for message in messages:
        texts += [message.name, message.text]
        texts += [f"{call.name} {call.arguments}" for call in message.calls]
    return "\n".join(texts)
