"""Notices what a client changes from turn to turn, so that the planner can keep a summary from reading those parts.

A summary serves only for a history that still holds all that the summary has read, under the same system prompt. But
some clients change both. A role-play app adds facts about its world to the system prompt as they come up, and puts a
standing instruction, its "author's note", a few messages from the end on every turn. Other apps add the time to the
last message. The planner then has a summary stop short of the last `depth` messages, and may have it written without
the system prompt. A fold's cut stays ahead of those messages too, if there is room.

The `EditWatcher` sees a request as its state is loaded, and knows only the requests of this replica.
"""

from typing import NamedTuple

from cachetools import LRUCache

from foldline.gateway.request import ClientRequest

REMEMBERED_CONVERSATIONS = 5000  # bounds the memory; the least recently used conversation is forgotten first
DEEPEST_EDIT = 24  # messages from the end within which an edit is noticed; an author's note is usually four deep


class _PreviousRequest(NamedTuple):
    system_tokens: int  # a system prompt is compared only by its size, which is already known
    system_prompt_has_changed: bool  # at that request or an earlier one
    length: int  # in messages
    hash_by_depth: tuple[str, ...]  # at index n, the hash of the history without its last n messages


class ClientEdits(NamedTuple):
    system_prompt_has_changed: bool = False  # at any turn that this replica has seen
    depth: int = 0  # how many of the previous request's last messages have changed; 0 if none have, or it is unknown


class EditWatcher:
    def __init__(self) -> None:
        self._previous = LRUCache[str, _PreviousRequest](REMEMBERED_CONVERSATIONS)

    def observe(self, request: ClientRequest) -> ClientEdits:
        """Compares the request with the previous one of its conversation, and remembers it for the next comparison."""
        conversation = request.conversation
        system_tokens = conversation.system_tokens
        conversation_key = request.subject.group

        edits = ClientEdits()
        previous = self._previous.get(conversation_key)
        if previous:
            edits = ClientEdits(
                system_prompt_has_changed=previous.system_prompt_has_changed or previous.system_tokens != system_tokens,
                depth=_depth_of_edit(previous, conversation.hashes),
            )
        if request.mode.may_store:  # false for `POST /foldline/preview`, which must change nothing
            depths = DEEPEST_EDIT + 1  # from 0, which is no edit, to the deepest
            self._previous[conversation_key] = _PreviousRequest(
                system_tokens,
                edits.system_prompt_has_changed,
                length=len(conversation),
                hash_by_depth=tuple(reversed(conversation.hashes[-depths:])),
            )
        return edits


def _depth_of_edit(previous: _PreviousRequest, hashes: tuple[str, ...]) -> int:
    """How many messages must be taken off the previous request to leave a start that the new one shares.

    It is also 0 if no such start is found within `DEEPEST_EDIT` messages.
    `hashes[n]` is the hash of the new request's first n messages.
    """
    for depth, previous_hash in enumerate(previous.hash_by_depth):
        shared_length = previous.length - depth
        if 0 < shared_length < len(hashes) and hashes[shared_length] == previous_hash:
            return depth
    return 0
