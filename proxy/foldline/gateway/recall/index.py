"""A full-text index of one history, in SQLite's memory. After `follow`, it is as if built for that history alone."""

import json
import sqlite3
import sys
from bisect import bisect_left
from collections.abc import Sequence
from operator import attrgetter

from foldline.compaction.recall.lookups.calls import without_lookups
from foldline.compaction.recall.passages import ATTACHMENT_MARK, Passage, passages_of_message
from foldline.compaction.recall.terms import PICTURE_WORDS, index_words
from foldline.compaction.recall.word_forms import tails_of_compounds
from foldline.core.conversation import Conversation

ROWS_PER_INSERT = 500  # so that a huge history is never held as one JSON text

# What an index takes in memory, as measured on code, English and Chinese of up to 400,000 tokens.
CONNECTION_BYTES = 100_000  # for SQLite's schema, statements and buffers
MEMORY_PER_STORED_BYTE = 1.6  # SQLite holds the database's pages, and the buffers in which it built them
PASSAGE_BYTES = 120  # beyond its text

# Porter's stemmer, over words that may hold the marks that Hindi and Thai write their vowels with.
_CREATE = """CREATE VIRTUAL TABLE passages USING fts5(words, tokenize="porter unicode61 categories 'L* N* M*'")"""
# Rows go in and out as one JSON value. Python gives up the GIL for each row, and on a busy server waits 5 ms for it.
_INSERT = "INSERT INTO passages(rowid, words) SELECT ? + key, value FROM json_each(?)"
_STORED_BYTES = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
_SEARCH = """
    SELECT json_group_array(json((
        SELECT json_group_array(rowid) FROM passages WHERE passages MATCH value AND rowid >= ? AND rowid < ?
    ))) FROM json_each(?)
"""


class FullTextIndex:
    """A `PassageIndex`, for one thread at a time. A row's id is its passage's id."""

    def __init__(self) -> None:
        self.passages: list[Passage] = []
        self.bytes_in_memory = CONNECTION_BYTES  # as of the latest `follow`
        self._passage_bytes = 0
        self._hashes: Sequence[str] = ("",)  # of the history that is indexed
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        self._database.execute(_CREATE)

    def __del__(self) -> None:
        self._database.close()

    def follow(self, conversation: Conversation) -> None:
        """Drops what this history no longer has, and adds what is new in it."""
        shared_messages = shared_length(self._hashes, conversation.hashes)
        shared_passages = bisect_left(self.passages, shared_messages, key=attrgetter("message_index"))
        new: list[Passage] = []
        for index in range(shared_messages, len(conversation)):
            new += passages_of_message(conversation, index)

        with self._database:
            self._database.execute("DELETE FROM passages WHERE rowid >= ?", (shared_passages,))
            for start in range(0, len(new), ROWS_PER_INSERT):
                rows = [_words_of(passage) for passage in new[start : start + ROWS_PER_INSERT]]
                self._database.execute(_INSERT, (shared_passages + start, json.dumps(rows, ensure_ascii=False)))
        self._passage_bytes += _bytes_of(new) - _bytes_of(self.passages[shared_passages:])
        self.passages[shared_passages:] = new
        self._hashes = conversation.hashes
        (stored_bytes,) = self._database.execute(_STORED_BYTES).fetchone()
        self.bytes_in_memory = CONNECTION_BYTES + round(stored_bytes * MEMORY_PER_STORED_BYTE) + self._passage_bytes

    def ids_holding(self, terms: Sequence[str], searched_ids: range) -> list[list[int]]:
        parameters = (searched_ids.start, searched_ids.stop, json.dumps(terms))
        (found,) = self._database.execute(_SEARCH, parameters).fetchone()
        return list(json.loads(found))


def _bytes_of(passages: Sequence[Passage]) -> int:
    return sum(PASSAGE_BYTES + sys.getsizeof(passage.text) for passage in passages)


def _words_of(passage: Passage) -> str:
    text = without_lookups(passage.text).replace(ATTACHMENT_MARK, PICTURE_WORDS)
    return " ".join((index_words(text), *tails_of_compounds(text)))


def shared_length(hashes: Sequence[str], others: Sequence[str]) -> int:
    """How many messages two histories start with in common. Their hashes agree up to that length, and never after."""
    lengths = range(1, min(len(hashes), len(others)))
    return bisect_left(lengths, True, key=lambda length: hashes[length] != others[length])
