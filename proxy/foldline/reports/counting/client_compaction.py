"""Notices a client that has compacted its own history, which leaves Foldline nothing to fold."""

from cachetools import LRUCache

from foldline.agents.speakers import Speakers
from foldline.reports.events import Turn

LONG_HISTORY = 0.25  # the share of the threshold that a history must have reached for its loss to count
SHORTEST_SUMMARY = 100  # tokens


class ClientCompactions:
    def __init__(self) -> None:
        # A conversation's latest size and the hash of its first message. Sub-agents may share its label, but their
        # tools differ, so those are part of the key.
        self._latest: LRUCache[tuple[str, int], tuple[int, str]] = LRUCache(10_000)

    def just_happened(self, turn: Turn) -> bool:
        """Whether it newly opens with a known agent's summary, or has shrunk by half into what looks like one."""
        conversation, threshold = turn.conversation, turn.threshold
        if not conversation or turn.shadow or turn.strategy == "off":
            return False
        key, size, opening = (turn.subject.id, conversation.tools), conversation.totals[-1], conversation.hashes[1]
        earlier_size, earlier_opening = self._latest.get(key, (0, ""))
        self._latest[key] = size, opening
        if opening == earlier_opening:
            return False
        was_long = threshold is not None and earlier_size > LONG_HISTORY * (threshold - conversation.fixed)
        shrunk = was_long and size < earlier_size / 2 and conversation.totals[1] >= SHORTEST_SUMMARY
        return shrunk or Speakers(conversation).compacted_by_client
