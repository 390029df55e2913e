"""Notices a client that drops its oldest messages, as a chat front end does at its own limit.

Without a label, a conversation's id comes from its opening, so each trimmed request would be reported as a new
conversation. To join them, every turn leaves a mark: a hash of its two latest exchanges, and where they stand in its
history. A history with a new opening looks for the marks of its own exchanges. If one stood further back in another
history of the same caller and end user, this one is what the client has left of that.
"""

import json
from collections.abc import Mapping, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from cachetools import LRUCache

from foldline.core.conversation import Conversation
from foldline.reports.events import Turn
from foldline.reports.storing import keys
from foldline.reports.storing.rows import encode
from foldline.store.protocol import Store, Table

MARKS_SOUGHT = 4  # more than one, since another replica may not have written the latest yet
ROWS_PER_MARK = 4  # that are read; several histories may hold the same exchanges
LONGEST_PAUSE = 7 * keys.DAY  # after which a history is no longer joined to its past
SHORTEST_EXCHANGES = 32  # tokens; shorter ones, such as "Thanks" and "You're welcome", recur in any conversation
HASHED_CHARACTERS = 300  # of each message
REMEMBERED_HISTORIES = 20_000


class ExchangeMark(NamedTuple):
    number: int  # the `search_number` of two exchanges in a row
    answer: int  # the index of the second one's answer in the history


class Trail(NamedTuple):
    """What a turn leaves behind, and what it looks for."""

    history: str  # names the conversation's id together with its first message
    marks: list[ExchangeMark]  # the latest first

    def rows(self, conversation: str) -> Table:
        """For the table at `exchanges_key`, once the id that the turn is reported under is known."""
        latest = self.marks[0]
        return {encode([conversation, self.history, latest.answer, latest.number]): latest.number}


class Origin(NamedTuple):
    conversation: str  # the id to report the turn under
    just_trimmed: bool = False


class TrimDetector:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._conversations: LRUCache[str, str] = LRUCache(REMEMBERED_HISTORIES)  # by `Trail.history`
        self._joined: LRUCache[str, str] = LRUCache(REMEMBERED_HISTORIES)  # by a trimmed history's own id

    def trail_of(self, turn: Turn) -> Trail | None:
        subject, conversation = turn.subject, turn.conversation
        whose = subject.id if subject.has_label else subject.caller_and_user_hash
        if not conversation or not whose:
            return None
        history = subject.id + conversation.hashes[1][:8]
        marks = _marks(conversation, whose, most=1 if history in self._conversations else MARKS_SOUGHT)
        return Trail(history, marks) if marks else None

    async def origin_of(self, trail: Trail, id: str, time: float, unwritten: Mapping[int, Table]) -> Origin:
        """`unwritten` holds the rows of the turns that are being written with this one, by their number."""
        if trail.history in self._conversations:
            return Origin(self._conversations[trail.history])
        origin = await self._search(trail, time, unwritten) or Origin(id)
        self._conversations[trail.history] = origin.conversation
        if origin.conversation != id:
            self._joined[id] = origin.conversation
        return origin

    def joined_to(self, id: str) -> str | None:
        """The earlier conversation that `origin_of` has found this one to continue."""
        return self._joined.get(id)

    async def _search(self, trail: Trail, time: float, unwritten: Mapping[int, Table]) -> Origin | None:
        days = [keys.exchanges_key(day) for day in keys.days_between(time - LONGEST_PAUSE, time)]
        # The first is this turn's own. Only those before it can be an earlier turn's.
        for mark in trail.marks[1:]:
            stored = await self._store.tables(days, top=mark.number, limit=ROWS_PER_MARK)
            tables = [unwritten.get(mark.number, {}), *stored]
            for conversation, history, answer, _ in _rows_numbered(mark.number, tables):
                if history == trail.history:  # another replica has met this history before
                    return Origin(conversation)
                if answer > mark.answer:
                    # A client that drops most of its history at once is compacting, and gets other advice.
                    return Origin(conversation, just_trimmed=mark.answer >= answer // 2)
        return None


def _rows_numbered(number: int, tables: Sequence[Table]) -> list[tuple[str, str, int, int]]:
    rows = []
    for table in tables:
        rows += [json.loads(row) for row, its_number in table.items() if its_number == number]
    return rows


def _marks(conversation: Conversation, whose: str, most: int) -> list[ExchangeMark]:
    messages = conversation.messages
    answers = (
        index for index in conversation.step_starts_newest_first() if index and messages[index].role == "assistant"
    )
    marks = []
    for later, earlier in pairwise(islice(answers, most + 1)):
        exchanges = [messages[earlier - 1], messages[earlier], messages[later - 1], messages[later]]
        if sum(message.tokens for message in exchanges) < SHORTEST_EXCHANGES:
            continue
        texts = [f"{len(message.text)} {message.text[:HASHED_CHARACTERS]}" for message in exchanges]
        call_ids = [call.id for call in messages[later].calls]
        marks.append(ExchangeMark(keys.search_number(whose, *texts, *call_ids), later))
    return marks
