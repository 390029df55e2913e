"""Notices what a client changes from turn to turn, so that a summary can leave that unread.

A summary serves only for a history that holds all that it has read, under the same system prompt. But a role-play front
end adds lore to its system prompt and moves an author's note along near the end, and some apps stamp the last message.
"""

from typing import NamedTuple

from cachetools import LRUCache

from foldline.gateway.request import ClientRequest

REMEMBERED_CONVERSATIONS = 5000
DEEPEST_EDIT = 24  # messages from the end; an author's note is usually four deep


class _PreviousRequest(NamedTuple):
    system_tokens: int  # a system prompt is compared only by its size, which is already known
    system_prompt_has_changed: bool
    length: int
    last_hashes: tuple[str, ...]  # of the whole history, of all but its last message, and so on


class ClientEdits(NamedTuple):
    system_prompt_has_changed: bool = False  # at any turn that this replica has seen
    depth: int = 0  # how many of the previous request's last messages have changed; 0 if that is unknown


class EditWatcher:
    def __init__(self) -> None:
        self._previous = LRUCache[str, _PreviousRequest](REMEMBERED_CONVERSATIONS)

    def observe(self, request: ClientRequest) -> ClientEdits:
        """Compares the request with the previous one of its conversation on this replica, and remembers it."""
        conversation = request.conversation
        previous = self._previous.get(request.subject.group)
        edits = ClientEdits()
        if previous:
            has_changed = previous.system_prompt_has_changed or previous.system_tokens != conversation.system
            edits = ClientEdits(has_changed, _depth_of_edit(previous, conversation.hashes))
        if request.mode.stores:
            depths = DEEPEST_EDIT + 1  # from 0, which is no edit, to the deepest
            last_hashes = tuple(reversed(conversation.hashes[-depths:]))
            seen = _PreviousRequest(
                conversation.system, edits.system_prompt_has_changed, len(conversation), last_hashes
            )
            self._previous[request.subject.group] = seen
        return edits


def _depth_of_edit(previous: _PreviousRequest, hashes: tuple[str, ...]) -> int:
    for depth, earlier_hash in enumerate(previous.last_hashes):
        length = previous.length - depth
        if 0 < length < len(hashes) and hashes[length] == earlier_hash:
            return depth
    return 0
