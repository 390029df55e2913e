"""Keeps what each prompt held beyond the client's own messages, so that any turn can be opened later.

A checkpoint will not do for this: it can be replaced, and one that does not fit is never stored. So the note and the
edits are copied into records that are named by their content, when they change. They expire and are erased as
checkpoints are. In shadow mode, and for a tenant that hides notes, a copy has places and sizes but no text.
"""

import zlib
from typing import NamedTuple

from cachetools import LRUCache

from foldline.compaction.recall.lookups.calls import lookups_in
from foldline.config.settings import Settings
from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Conversation, fingerprint
from foldline.reports.events import Turn
from foldline.reports.storing.tables import Details, storable
from foldline.reports.views import Edits, Excerpt
from foldline.store.protocol import Record, Store

OPENING = 200  # characters of a message that was sent whole
RENEWALS = 100  # times within the retention that a copy in use is written again, so that it does not expire
VERSION = b"\x01"


class Copies(NamedTuple):
    note: str | None = None  # their names
    edits: str | None = None
    unwritten: tuple[Record, ...] = ()


class PromptCopier:
    def __init__(self) -> None:
        self._known: LRUCache[tuple[str, int], Copies] = LRUCache(10_000)

    def copy(self, turn: Turn, retention: float, *, with_text: bool) -> Copies:
        conversation, checkpoint = turn.conversation, turn.checkpoint
        if not conversation or not checkpoint or checkpoint.blank:
            return Copies()
        edits = tuple(checkpoint.replaced.items()), tuple(checkpoint.inserted.items())
        folded = conversation.hashes[min(checkpoint.start + 1, len(conversation))]
        renewal = turn.time * RENEWALS // retention
        key = turn.subject.id, hash((checkpoint.note, checkpoint.kept, folded, edits, with_text, renewal))
        if not turn.cause and (known := self._known.get(key)):
            return known
        note = storable(checkpoint.note, None) if with_text else ""
        described = _edits(conversation, checkpoint, with_text).model_dump_json()
        self._known[key] = copies = Copies(_name(note) if note else None, _name(described))
        return copies._replace(unwritten=tuple(_record(turn, text) for text in (note, described) if text))

    def start_over(self) -> None:
        """After a failed write, no copy can be taken for stored."""
        self._known.clear()


def hides_notes(settings: Settings, tenant: str) -> bool:
    return tenant in settings.tenants and settings.tenants[tenant].hide_notes


async def read_note(store: Store, conversation: str, details: Details) -> str | None:
    return await _read(store, conversation, details.note) if details.note else None


async def read_edits(store: Store, conversation: str, details: Details, *, with_text: bool) -> Edits | None:
    """None if they are not known."""
    if not details.edits:
        return None if details.status is None else Edits()
    if not (stored := await _read(store, conversation, details.edits)):
        return None
    edits = Edits.model_validate_json(stored)
    for excerpt in filter(None, (edits.recent_from, *edits.kept, *edits.recalled, *edits.stubbed)):
        excerpt.text = excerpt.text if with_text else None
    return edits


async def _read(store: Store, conversation: str, name: str) -> str | None:
    [record] = await store.read([_key(conversation, name)], lifetime=0)
    return zlib.decompress(record.value[1:]).decode() if record and record.value[:1] == VERSION else None


def _record(turn: Turn, text: str) -> Record:
    """Its generation is its time, so writing it again renews it."""
    return Record(_key(turn.subject.id, _name(text)), VERSION + zlib.compress(text.encode(), 3), int(turn.time * 1000))


def _name(text: str) -> str:
    return fingerprint(text)[:16]


def _key(conversation: str, name: str) -> str:
    return f"{{{conversation}}}:prompt:{name}"


def _edits(conversation: Conversation, checkpoint: Checkpoint, with_text: bool) -> Edits:
    def excerpt(index: int, text: str | None = None) -> Excerpt:
        message, call = conversation.messages[index], conversation.call_of(index)
        return Excerpt(
            message=message.position + 1,
            source=storable(call.name) if call else message.role,
            tokens=message.tokens,
            text=storable(message.text[:OPENING] if text is None else text, None) if with_text else None,
        )

    recent_from = None
    if 0 < checkpoint.start < len(conversation):
        recent_from = excerpt(checkpoint.start)
    elif checkpoint.start:
        recent_from = Excerpt(message=conversation.messages[-1].position + 2, source="", tokens=0, text=None)
    answers = {lookup.result for lookup in lookups_in(conversation, checkpoint.start)}
    looked_up = {index: text for index, text in checkpoint.replaced.items() if index in answers}
    return Edits(
        recent_from=recent_from,
        kept=[excerpt(index) for index in checkpoint.kept],
        recalled=[excerpt(*edit) for edit in sorted({**checkpoint.inserted, **looked_up}.items()) if edit[1]],
        stubbed=[excerpt(*edit) for edit in sorted(checkpoint.replaced.items()) if edit[0] not in answers],
    )
