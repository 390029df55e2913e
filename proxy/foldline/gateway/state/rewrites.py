"""Notices a client that rewrites the very messages that a fold leaves out, such as one that sends only its last 20.

No fold can hold for such a client, and each would be paid for in full. So a request that folds stores a *mark*, which
has the hash of the folded messages. The mark's key is made from the model's latest answers, since the next request will
still have those, wherever they then stand. If that request finds the mark but starts with other messages, the fold did
not hold, and neither would another. The gateway checks this before it folds, and before it starts the side call for a
summary.
"""

from typing import NamedTuple

from foldline.core.conversation import Conversation, fingerprint, message_digest
from foldline.core.errors import StoreError
from foldline.gateway.request import ClientRequest
from foldline.gateway.state.conversation_store import ConversationStore

# A mark is stored under each of this many answers. One would not do: the latest may be a made-up answer, such as
# "Ok, I have the files.", which the next request no longer has in that place.
MARKED_ANSWERS = 2
SEARCHED_ANSWERS = 2 * MARKED_ANSWERS  # the next request has newer answers after the marked ones
MARK_SECONDS = 3600  # how long a mark waits for the next turn; after a longer pause, one more fold is wasted

# Stored marks and their keys depend on the next two numbers, so those must not change.
ENDING_MESSAGES = 2  # at the end of a request, which are hashed to recognise that turn
CALLER_ID_CHARACTERS = 16  # that start a mark's key


class _Mark(NamedTuple):
    """It is stored as these fields in order, with spaces between them."""

    folded_length: int  # how many messages the fold left out
    folded_hash: str  # of those messages
    recent_length: int  # how many messages came after them
    ending_hash: str
    sender_hash: str = ""  # see `_sender_hash`; earlier releases stored none


class Rewrites:
    def __init__(self, store: ConversationStore) -> None:
        self._store = store

    def mark_fold(self, request: ClientRequest, folded_length: int) -> None:
        """Stores, in the background, the mark of a fold of the first `folded_length` messages."""
        conversation = request.conversation
        mark = _Mark(
            folded_length,
            folded_hash=conversation.hashes[folded_length],
            recent_length=len(conversation) - folded_length,
            ending_hash=_ending_hash(conversation),
            sender_hash=_sender_hash(request),
        )
        value = " ".join(str(field) for field in mark).encode()
        for key in _mark_keys(request, MARKED_ANSWERS):
            self._store.write_later(request, key, value, MARK_SECONDS)

    async def folded_length_if_rewritten(self, request: ClientRequest) -> int:
        """0, unless the client has rewritten the messages that the previous turn folded.

        If the client has, the result is how many messages a fold would leave out now, if it kept as many recent ones as
        the marked fold did. That is at least 1. A turn that then makes no fold passes this length to `mark_fold` all
        the same, so that the next turn finds a mark too.
        """
        mark = await self._read_latest_mark(request)
        if mark is None or not _was_rewritten(mark, request):
            return 0
        return max(len(request.conversation) - mark.recent_length, 1)

    async def _read_latest_mark(self, request: ClientRequest) -> _Mark | None:
        """None if there is no readable mark, or if the store fails."""
        try:
            keys = _mark_keys(request, SEARCHED_ANSWERS)
            # An ordinary read would make the mark last for the whole retention, and not just `MARK_SECONDS`.
            record = await self._store.read_first_without_renewing(keys)
            if record is None:
                return None
            folded_length, folded_hash, recent_length, ending_hash, *sender_if_any = record.value.decode().split()
            return _Mark(int(folded_length), folded_hash, int(recent_length), ending_hash, "".join(sender_if_any))
        except (StoreError, ValueError):  # an erased mark is empty, and so does not parse
            return None


def _was_rewritten(mark: _Mark, request: ClientRequest) -> bool:
    """Whether the request is a later turn of the marked conversation, and yet lacks the messages that were folded."""
    conversation = request.conversation
    if mark.ending_hash == _ending_hash(conversation):
        return False  # this is the marked turn again, retried or with an earlier message edited
    if mark.sender_hash and mark.sender_hash != _sender_hash(request):
        return False  # another conversation happens to have the same answers
    if mark.folded_length > len(conversation):
        return True
    return conversation.hashes[mark.folded_length] != mark.folded_hash


def _mark_keys(request: ClientRequest, most_answers: int) -> list[str]:
    """A key for each of the model's latest answers, newest first, made from that answer and the message before it.

    Other keys start with a hash of the history's first message. These start with the caller's id alone, since the
    client may have changed that message.
    """
    messages = request.conversation.messages
    caller = "{" + request.caller.id[:CALLER_ID_CHARACTERS] + "}"  # braces: all on one Redis Cluster node
    keys: list[str] = []
    for index in reversed(range(1, len(messages))):
        if len(keys) == most_answers:
            break
        if messages[index].role == "assistant":
            before, answer = messages[index - 1], messages[index]
            name = fingerprint(request.policy.fold_settings_hash, message_digest(before), message_digest(answer))
            keys.append(f"{caller}:folded:{name}")
    return keys


def _sender_hash(request: ClientRequest) -> str:
    """A hash of the caller, the end user, and the label that the client gave the conversation, if it gave one.

    A conversation without such a label has Foldline's own id as its label. That id is left out, since it follows from
    the first messages, and so changes when the client drops them.
    """
    subject = request.subject
    clients_label = subject.label if subject.has_label else ""
    return fingerprint(subject.caller_and_user_hash, clients_label)


def _ending_hash(conversation: Conversation) -> str:
    """A hash of the last messages, which tells a later turn from a repeat of this one.

    System messages are skipped, since clients move those to the end on every turn.
    """
    digests: list[str] = []
    for message in reversed(conversation.messages):
        if len(digests) == ENDING_MESSAGES:
            break
        if message.role != "system":
            digests.append(message_digest(message))
    return fingerprint(*digests)
