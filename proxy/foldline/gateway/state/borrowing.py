"""Turns a checkpoint into a store's record and back, for `checkpoints.py`, so that each long text is stored once.

A checkpoint's *texts* are all that Foldline wrote for it: the note, the summary, the replacements of results and the
recalled passages. Between two folds, each recalled passage and each result that intake shortens makes a new checkpoint,
which repeats the texts of the checkpoint before it. The new record *borrows* those texts: in place of each it has a
digest, and the key of its lender. A checkpoint with such digests is `Abridged`. A record whose lender is gone counts as
absent, so no digest ever reaches a model.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import fingerprint
from foldline.gateway.request import ClientRequest
from foldline.gateway.state.conversation_store import ConversationStore
from foldline.store.format import Abridged, pack, unpack_abridged
from foldline.store.protocol import Record

SHORTEST_BORROWED = 300  # characters; a shorter text takes no more room than its digest and its lender's key


class RecordedCheckpoint(NamedTuple):
    """A checkpoint in both of its forms."""

    record: Record  # as it is stored, perhaps with digests in place of texts
    checkpoint: Checkpoint  # as it is used, with all its texts
    lender_by_text: Mapping[str, str]  # for each borrowed text, the key of its lender


def pack_checkpoint(
    key: str, checkpoint: Checkpoint, borrow_from: RecordedCheckpoint | None = None
) -> RecordedCheckpoint:
    """Makes the record to store under `key`. Without a checkpoint to borrow from, the record holds all its texts."""
    lender_by_text = _lenders_for(key, checkpoint, borrow_from) if borrow_from else {}
    value = pack(_abridge(checkpoint, lender_by_text)) if lender_by_text else pack(checkpoint)
    return RecordedCheckpoint(Record(key, value, checkpoint.generation), checkpoint, lender_by_text)


def _lenders_for(key: str, checkpoint: Checkpoint, earlier: RecordedCheckpoint) -> dict[str, str]:
    """For each long text that the two checkpoints share, the key of the record that holds the text itself."""
    lender_by_text = {}
    for text in set(checkpoint.texts) & set(earlier.checkpoint.texts):
        lender = earlier.lender_by_text.get(text, earlier.record.key)  # the earlier record may have borrowed it too
        lender_is_about_to_be_replaced = lender == key
        if len(text) >= SHORTEST_BORROWED and not lender_is_about_to_be_replaced:
            lender_by_text[text] = lender
    return lender_by_text


def _abridge(checkpoint: Checkpoint, lender_by_text: Mapping[str, str]) -> Abridged:
    digest_by_text = {}
    lender_by_digest = {}
    for text in sorted(lender_by_text):  # sorted, so that every replica writes the same bytes
        digest = fingerprint(text)
        digest_by_text[text] = digest
        lender_by_digest[digest] = lender_by_text[text]
    return Abridged(checkpoint.with_texts(digest_by_text), lender_by_digest)


async def unpack_with_borrowed_texts(
    store: ConversationStore, request: ClientRequest, record: Record
) -> RecordedCheckpoint | None:
    """The checkpoint in a record, with its borrowed texts read from the store.

    None if the record is unreadable, or if a lender no longer has its text.
    """
    abridged = unpack_abridged(record.value)  # a record that borrows nothing opens as one with no lenders
    if abridged is None:
        return None
    text_by_digest = await _read_texts(store, request, lender_keys=set(abridged.lenders.values()))
    lender_by_text = {}
    for digest, lender in abridged.lenders.items():
        if digest not in text_by_digest:
            return None
        lender_by_text[text_by_digest[digest]] = lender
    checkpoint = replace(abridged.checkpoint.with_texts(text_by_digest), generation=record.generation)
    return RecordedCheckpoint(record, checkpoint, lender_by_text)


async def _read_texts(store: ConversationStore, request: ClientRequest, lender_keys: set[str]) -> dict[str, str]:
    """The texts that the lenders hold, by their digests."""
    if not lender_keys:
        return {}
    # The store returns only the first record that it finds in each list, so each lender gets a list of its own.
    key_lists = [[key] for key in lender_keys]
    text_by_digest = {}
    for record in await store.read(request, *key_lists):
        lender = unpack_abridged(record.value) if record else None
        if lender:
            for text in lender.checkpoint.texts:
                text_by_digest[fingerprint(text)] = text
    return text_by_digest
