"""Noticing a client that rewrites the very messages that a fold leaves out, as one that slides its own window does.

No fold can hold for such a client, and each would be paid for in full. So a request that folds leaves a mark, whose key
is made from the model's latest answers: the next request will still have those, wherever they then stand. The mark has
the hash of what was folded. If the next request starts otherwise, that fold did not hold, and neither would another.
"""

from typing import NamedTuple

from foldline.core.conversation import Conversation, digest_of, fingerprint
from foldline.core.errors import StoreError
from foldline.gateway.request import ClientRequest
from foldline.gateway.state.conversation_store import ConversationStore

MARKED_ANSWERS = 2  # the very latest answer may be one that the client makes up, and changes
SEARCHED_ANSWERS = 2 * MARKED_ANSWERS  # the next request has newer answers after the marked ones
MARK_SECONDS = 3600


class _Mark(NamedTuple):
    folded: int  # how many messages the fold left out
    folded_hash: str
    recent: int  # how many it kept
    ending: str  # a hash of the request's last messages, which tells a later turn from an edit of this one
    author: str = ""  # a hash of the end user and the conversation's label; earlier releases stored none


class Rewrites:
    def __init__(self, store: ConversationStore) -> None:
        self._store = store

    def mark(self, request: ClientRequest, folded: int) -> None:
        """Leaves the mark of a fold of the first `folded` messages."""
        conversation = request.conversation
        recent = len(conversation) - folded
        mark = _Mark(folded, conversation.hashes[folded], recent, _ending(conversation), _author(request))
        value = " ".join(map(str, mark)).encode()
        for key in _mark_keys(request, MARKED_ANSWERS):
            self._store.write_later(request, key, value, MARK_SECONDS)

    async def rewritten_length(self, request: ClientRequest) -> int:
        """If the previous turn's fold did not hold, how many messages a like fold would now leave out. Otherwise 0."""
        conversation = request.conversation
        mark = await self._latest_mark(request)
        if mark is None or mark.ending == _ending(conversation):
            return 0
        if mark.author and mark.author != _author(request):
            return 0  # another conversation has taken the same steps
        if mark.folded <= len(conversation) and conversation.hashes[mark.folded] == mark.folded_hash:
            return 0
        return max(len(conversation) - mark.recent, 1)

    async def _latest_mark(self, request: ClientRequest) -> _Mark | None:
        try:
            record = await self._store.peek(_mark_keys(request, SEARCHED_ANSWERS))
            if record is None:
                return None
            folded, folded_hash, recent, ending, *author = record.value.decode().split()
            return _Mark(int(folded), folded_hash, int(recent), ending, "".join(author))
        except (StoreError, ValueError):  # an erased mark is empty, and so does not parse
            return None


def _mark_keys(request: ClientRequest, answers: int) -> list[str]:
    """A key for each of the latest answers, made from that answer and the message before it.

    Their group is the caller's and not the conversation's, since the client may have changed the first message.
    """
    messages = request.conversation.messages
    group = "{" + request.caller.id[:16] + "}"
    keys: list[str] = []
    for index in range(len(messages) - 1, 0, -1):
        if len(keys) == answers:
            break
        if messages[index].role == "assistant":
            name = fingerprint(request.policy.shape, digest_of(messages[index - 1]), digest_of(messages[index]))
            keys.append(f"{group}:folded:{name}")
    return keys


def _author(request: ClientRequest) -> str:
    """A hash of the end user and of the label that the client gave the conversation, if it gave one.

    Otherwise the label is the conversation's id. That is left out, since it follows from the first messages, and so
    changes as a window slides.
    """
    subject = request.subject
    clients_label = "" if subject.label == subject.id else subject.label
    return fingerprint(subject.owner, clients_label)


def _ending(conversation: Conversation) -> str:
    """A hash of the last two messages, apart from system messages, which clients move along."""
    digests: list[str] = []
    for message in reversed(conversation.messages):
        if len(digests) == 2:
            break
        if message.role != "system":
            digests.append(digest_of(message))
    return fingerprint(*digests)
