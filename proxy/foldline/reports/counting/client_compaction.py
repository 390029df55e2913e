"""Notices a client that has compacted its own history, which leaves Foldline nothing to fold."""

from typing import NamedTuple

from cachetools import LRUCache

from foldline.agents.speakers import Speakers
from foldline.reports.events import Turn

LONG_HISTORY = 0.25  # the share of the threshold that a history must have reached for its loss to count
SHORTEST_SUMMARY = 100  # tokens; a shorter first message opens a new chat
REMEMBERED_CONVERSATIONS = 10_000


class _LatestHistory(NamedTuple):
    tokens: int = 0
    first_message: str = ""  # its hash


class ClientCompactions:
    def __init__(self) -> None:
        self._latest: LRUCache[tuple[str, int], _LatestHistory] = LRUCache(REMEMBERED_CONVERSATIONS)

    def just_happened(self, turn: Turn) -> bool:
        """Whether the history newly opens with a known agent's summary, or has halved into what looks like one."""
        conversation = turn.conversation
        if not conversation or turn.shadow or turn.strategy == "off":
            return False
        key = turn.subject.id, conversation.tool_tokens  # sub-agents may share a label, but their tools differ
        before = self._latest.get(key, _LatestHistory())
        now = _LatestHistory(conversation.totals[-1], conversation.hashes[1])
        self._latest[key] = now
        if now.first_message == before.first_message:
            return False
        was_long = turn.threshold is not None and before.tokens > LONG_HISTORY * (turn.threshold - conversation.fixed)
        halved = now.tokens < before.tokens / 2
        if was_long and halved and conversation.messages[0].tokens >= SHORTEST_SUMMARY:
            return True
        return Speakers(conversation).compacted_by_client
