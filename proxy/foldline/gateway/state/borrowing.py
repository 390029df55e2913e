"""Turns a checkpoint into a record and back, so that each long text is stored once.

Between two folds, every recalled passage and every slimmed result makes a new checkpoint, which has the same note and
the same earlier passages as the one before. Its record borrows those: in place of each it has a digest, and the key of
the record that holds the text, which is called the lender. A record whose lender is gone reads as a miss.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import fingerprint
from foldline.gateway.request import ClientRequest
from foldline.gateway.state.conversation_store import ConversationStore
from foldline.store.format import Abridged, abridged_in, pack
from foldline.store.protocol import Record

SHORTEST_BORROWED = 300  # characters; a shorter text takes no more room than its digest and its lender's key


class Recorded(NamedTuple):
    """A checkpoint, whole, and its record."""

    record: Record
    checkpoint: Checkpoint
    lenders: Mapping[str, str]  # for each borrowed text, the key of its lender


def recorded(key: str, checkpoint: Checkpoint, earlier: Recorded | None = None) -> Recorded:
    """The record for `key`. It borrows what it shares with an `earlier` checkpoint, and without one is whole."""
    lenders = {}
    if earlier:
        for text in set(checkpoint.texts) & set(earlier.checkpoint.texts):
            lender = earlier.lenders.get(text, earlier.record.key)
            if len(text) >= SHORTEST_BORROWED and lender != key:  # the record at `key` is about to be replaced
                lenders[text] = lender
    if not lenders:
        return Recorded(Record(key, pack(checkpoint), checkpoint.generation), checkpoint, {})

    digests = {text: fingerprint(text) for text in lenders}
    abridged = Abridged(checkpoint.with_texts(digests), {digests[text]: lenders[text] for text in sorted(lenders)})
    return Recorded(Record(key, pack(abridged), checkpoint.generation), checkpoint, lenders)


async def opened(store: ConversationStore, request: ClientRequest, record: Record) -> Recorded | None:
    """None if the record is unreadable or a lender no longer has its text. Lenders are read from the store."""
    abridged = abridged_in(record.value)
    if abridged is None:
        return None
    texts = await _texts_at(store, request, set(abridged.lenders.values()))
    if not abridged.lenders.keys() <= texts.keys():
        return None
    checkpoint = replace(abridged.checkpoint.with_texts(texts), generation=record.generation)
    lenders = {texts[digest]: key for digest, key in abridged.lenders.items()}
    return Recorded(record, checkpoint, lenders)


async def _texts_at(store: ConversationStore, request: ClientRequest, keys: set[str]) -> dict[str, str]:
    """The texts that these records hold, by their digests."""
    if not keys:
        return {}
    texts: dict[str, str] = {}
    for record in await store.read(request, *([key] for key in keys)):
        lender = abridged_in(record.value) if record else None
        if lender:
            texts |= {fingerprint(text): text for text in lender.checkpoint.texts}
    return texts
