"""Finds what an earlier release stored for a request whose keys have changed since. Two things have changed them:

1. The first release told callers apart by their API keys alone, and not also by a gateway's credential. What a later
   release has stored under those keys is another caller's, and is never returned.
2. The first two releases left speakers' names out of a history's hash. Such a record may have been made for the same
   words from other speakers, so it is returned only if it names every speaker whom it stands for.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from foldline.compaction.commands import without_commands
from foldline.core.conversation import Conversation
from foldline.gateway.request import ClientRequest
from foldline.gateway.state.conversation_store import ConversationStore
from foldline.gateway.state.keys import group_of
from foldline.store.format import checkpoint_in, is_from_first_release, summary_in
from foldline.store.protocol import Record

KeysOf = Callable[[ClientRequest], Sequence[str]]


async def stored_by_earlier_release(store: ConversationStore, request: ClientRequest, keys_of: KeysOf) -> Record | None:
    """The first checkpoint or summary that was stored for `keys_of(request)`. It comes back under today's key."""
    for former, first_release_only in _former_requests(request):
        former_keys = keys_of(former)
        record = await store.peek(former_keys) if former_keys else None
        if record is None or (first_release_only and not is_from_first_release(record.value)):
            continue
        if _names_its_speakers(record.value, request.conversation):
            return record._replace(key=keys_of(request)[former_keys.index(record.key)])
    return None


def _former_requests(request: ClientRequest) -> Iterator[tuple[ClientRequest, bool]]:
    """The request as earlier releases identified it, each with whether only the first release did so."""
    conversation = request.conversation
    if any(message.name for message in conversation.messages):
        conversation = _without_names(request)
        yield _identified_as(request, request.caller.id, conversation), False
    if request.caller.former_id:
        yield _identified_as(request, request.caller.former_id, conversation), True


def _without_names(request: ClientRequest) -> Conversation:
    as_sent = request.with_commands or request.conversation
    nameless = as_sent.first(0).extended([message._replace(name="") for message in as_sent.messages])
    return without_commands(nameless) if request.with_commands else nameless


def _identified_as(request: ClientRequest, caller_id: str, conversation: Conversation) -> ClientRequest:
    if len(conversation) != len(request.conversation):
        return request  # the tenant allows other commands than it did, so the old keys cannot be rebuilt
    subject = request.subject._replace(group=group_of(caller_id, conversation))
    return replace(request, subject=subject, parsed=replace(request.parsed, conversation=conversation))


def _names_its_speakers(value: bytes, conversation: Conversation) -> bool:
    checkpoint = checkpoint_in(value)
    summary = summary_in(value)
    if summary and summary.text:
        text, stood_for = summary.text, set(range(summary.through))
    elif checkpoint:
        text, stood_for = checkpoint.note, set(range(checkpoint.start)) - set(checkpoint.kept)
    else:
        return False
    messages = [conversation.messages[index] for index in stood_for]
    return all(message.name in text for message in messages if message.role == "user")
