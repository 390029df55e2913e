"""Finds a checkpoint or a summary that an earlier release stored under another key than today's.

It is asked only after today's keys have found nothing. Two changes have moved keys:

1. The first release told callers apart by their API keys alone. Later ones also count the credential that a gateway in
   front of Foldline sends. What a later release has stored under the API keys alone is another caller's, and is never
   returned.
2. The first two releases left speakers' names, as in `{"role": "user", "name": "ann"}`, out of a history's hash. Such a
   record may have been made for the same words from other speakers. So it is returned only if its text has the name of
   everyone whose messages it replaces.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from foldline.compaction.commands import without_commands
from foldline.core.conversation import Conversation
from foldline.gateway.request import ClientRequest
from foldline.gateway.state.conversation_store import ConversationStore
from foldline.gateway.state.keys import group_of
from foldline.store.format import is_from_first_release, unpack_checkpoint, unpack_summary
from foldline.store.protocol import Record

KeysOf = Callable[[ClientRequest], Sequence[str]]  # gives the keys at which to look for a request's record


class _FormerRequest(NamedTuple):
    """A request, changed so that today's code makes the keys for it that an earlier release made."""

    request: ClientRequest
    first_release_only: bool  # a later release's record at those keys is another caller's


async def stored_by_earlier_release(store: ConversationStore, request: ClientRequest, keys_of: KeysOf) -> Record | None:
    """The first record at the former keys, with its key changed to today's. None if there is no usable one.

    The record may turn out to be another caller's, so the read does not renew it. Nothing is written here.
    """
    for former in _former_requests(request):
        former_keys = keys_of(former.request)
        record = await store.read_first_without_renewing(former_keys) if former_keys else None
        if record is None:
            continue
        if former.first_release_only and not is_from_first_release(record.value):
            continue
        if _names_its_speakers(record.value, request.conversation):
            todays_keys = keys_of(request)  # in the same order as the former ones
            return record._replace(key=todays_keys[former_keys.index(record.key)])
    return None


def _former_requests(request: ClientRequest) -> Iterator[_FormerRequest]:
    """The request as the second release saw it and then as the first did, each only if that changes its keys."""
    caller = request.caller
    conversation = request.conversation
    if any(message.name for message in conversation.messages):
        conversation = _history_without_names(request)
        yield _FormerRequest(_as_if_sent(request, caller.id, conversation), first_release_only=False)
    if caller.former_id:  # the caller's id by its API keys alone, where that differs from today's
        yield _FormerRequest(_as_if_sent(request, caller.former_id, conversation), first_release_only=True)


def _history_without_names(request: ClientRequest) -> Conversation:
    """The request's history, hashed anew without speakers' names. Like today's, it has no `/context` commands."""
    as_sent = request.history_with_commands or request.conversation  # the former is None if there were no commands
    nameless_messages = [message._replace(name="") for message in as_sent.messages]
    empty_history = as_sent.first_messages(0)
    nameless = empty_history.extended(nameless_messages)
    return without_commands(nameless) if request.history_with_commands else nameless


def _as_if_sent(request: ClientRequest, caller_id: str, conversation: Conversation) -> ClientRequest:
    """The request as if this caller had sent this history.

    If the former keys cannot be rebuilt, it is the request itself, whose keys have already found nothing.
    """
    if len(conversation) != len(request.conversation):
        # Former keys are paired with today's by position, which needs histories of one length. They differ if the
        # policy turns a `/context` command off: today's history keeps it, and `_history_without_names` takes it out.
        return request
    # Every key starts with the group, so that has to be made anew too.
    subject = request.subject._replace(group=group_of(caller_id, conversation))
    return replace(request, subject=subject, parsed=replace(request.parsed, conversation=conversation))


def _names_its_speakers(value: bytes, conversation: Conversation) -> bool:
    """Whether a stored summary or note has the speaker's name of every user message that it replaces."""
    checkpoint = unpack_checkpoint(value)
    summary = unpack_summary(value)
    if summary and summary.text:  # a checkpoint's record opens as a summary too, but as one without text
        text = summary.text
        replaced_indices = set(range(summary.through))
    elif checkpoint:
        text = checkpoint.note
        replaced_indices = set(range(checkpoint.start)) - set(checkpoint.kept)
    else:
        return False
    for index in replaced_indices:
        message = conversation.messages[index]
        if message.role == "user" and message.name and not _has_whole_name(text, message.name):
            return False
    return True


def _has_whole_name(text: str, name: str) -> bool:
    """Whether the text has the name by itself. "ann" is not in "planning", "ann-marie" or "ann_2"."""
    return bool(re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text))
