"""A full-text index of one history. After `follow`, it is as if it had been built for that history alone."""

import json
import sqlite3
from bisect import bisect_left
from collections.abc import Sequence
from operator import attrgetter

from foldline.compaction.recall.lookups.calls import without_lookups
from foldline.compaction.recall.passages import ATTACHMENT, Passage, passages_of
from foldline.compaction.recall.words import PICTURE, searchable
from foldline.core.conversation import Conversation

BATCH = 500  # passages

# Rows go in and out as one JSON value. Python gives up the GIL for each row, and on a busy server waits 5 ms for it.
_CREATE = """CREATE VIRTUAL TABLE passages USING fts5(words, tokenize="porter unicode61 categories 'L* N* M*'")"""
_INSERT = "INSERT INTO passages(rowid, words) SELECT ? + key, value FROM json_each(?)"
_SEARCH = """
    SELECT json_group_array(json((
        SELECT json_group_array(rowid) FROM passages WHERE passages MATCH value AND rowid >= ? AND rowid < ?
    ))) FROM json_each(?)
"""


class Index:
    """For one thread at a time. A passage's number is its place in `passages`."""

    def __init__(self) -> None:
        self.passages: list[Passage] = []
        self._hashes: Sequence[str] = ("",)
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._db.execute(_CREATE)

    def __del__(self) -> None:
        self._db.close()

    def follow(self, conversation: Conversation) -> None:
        """Drop what the history no longer has, and add what is new in it."""
        shared = shared_length(self._hashes, conversation.hashes)
        kept = bisect_left(self.passages, shared, key=attrgetter("message"))
        new = [passage for index in range(shared, len(conversation)) for passage in passages_of(conversation, index)]
        with self._db:
            self._db.execute("DELETE FROM passages WHERE rowid >= ?", (kept,))
            for first in range(0, len(new), BATCH):
                words = [_words(passage) for passage in new[first : first + BATCH]]
                self._db.execute(_INSERT, (kept + first, json.dumps(words, ensure_ascii=False)))
        self.passages[kept:], self._hashes = new, conversation.hashes

    def holding(self, terms: Sequence[str], among: range) -> list[list[int]]:
        """For each term, the numbers of the passages that hold it. The terms come from `terms_of`."""
        (found,) = self._db.execute(_SEARCH, (among.start, among.stop, json.dumps(terms))).fetchone()
        return list(json.loads(found))


def _words(passage: Passage) -> str:
    return searchable(without_lookups(passage.text).replace(ATTACHMENT, PICTURE))


def shared_length(hashes: Sequence[str], others: Sequence[str]) -> int:
    """How many messages two histories start with in common."""
    return bisect_left(range(1, min(len(hashes), len(others))), True, key=lambda n: hashes[n] != others[n])
