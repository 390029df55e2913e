"""Keeps what each prompt held beyond the client's own messages, so that any turn can be opened later.

A checkpoint will not do for this: it can be replaced, and one that does not fit is never stored. So the note and the
edits are copied into records that are named by their content, which stores each text once however many turns had it.
The edits that a fold made are one record. Each later edit is another, which names the record of the edits before it.

Copies expire and are erased as checkpoints are. In shadow mode, and for a tenant that hides notes, a copy has places
and sizes but no text.
"""

import zlib
from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

from cachetools import LRUCache

from foldline.compaction.recall.lookups.outcomes import LookupResult, lookup_results
from foldline.config.settings import Settings
from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Conversation, fingerprint
from foldline.reports.events import Turn
from foldline.reports.storing.rows import storable
from foldline.reports.views import Edits, Excerpt
from foldline.store.protocol import Record, Store

VERSION = b"\x01"  # opens a record. Its text follows, under zlib.
OPENING_CHARACTERS = 200  # that are copied of the first recent message; enough to recognise it
KEPT_CHARACTERS = 4000  # that are copied of a message which a fold kept whole; enough for most requests
RENEWALS = 100  # times within the retention that a copy in use is written again, so that it does not expire
REMEMBERED_COPIES = 10_000  # of about 300 bytes; only those of conversations that are under way are asked for again


class PromptCopy(NamedTuple):
    note: str | None = None  # the names of the records
    edits: str | None = None
    unwritten: tuple[Record, ...] = ()


class _StoredEdits(Edits):
    earlier: str | None = None  # the name of the record with the same prompt's earlier edits


class PromptCopier:
    def __init__(self) -> None:
        # Both spare a turn the work of copying again what an earlier one has. Their keys are hashes of the inputs.
        self._prompts: LRUCache[int, PromptCopy] = LRUCache(REMEMBERED_COPIES)
        self._names: LRUCache[int, str] = LRUCache(REMEMBERED_COPIES)

    def copy(self, turn: Turn, retention: float, *, with_text: bool) -> PromptCopy:
        conversation, checkpoint = turn.conversation, turn.checkpoint
        if not conversation or not checkpoint or checkpoint.changes_nothing:
            return PromptCopy()
        scope = turn.subject.id, with_text, turn.time * RENEWALS // retention
        first_recent = conversation.hashes[min(checkpoint.start + 1, len(conversation))]
        fold = first_recent, checkpoint.kept, checkpoint.folded_at
        edits = tuple(checkpoint.replaced.items()), tuple(checkpoint.inserted.items())
        prompt = hash((scope, fold, checkpoint.note, edits))
        # A fold may repeat one whose copies were erased, so it writes them whatever is remembered.
        if prompt in self._prompts and not turn.cause:
            return self._prompts[prompt]

        unwritten = []

        def store_once(inputs: object, make_text: Callable[[], str]) -> str:
            key = hash((scope, inputs))
            if turn.cause or key not in self._names:
                text = make_text()
                self._names[key] = fingerprint(text)[:16]
                unwritten.append(_record(turn, self._names[key], text))
            return self._names[key]

        def inputs_of(index: int) -> object:
            return conversation.hashes[index + 1], checkpoint.replaced.get(index), checkpoint.inserted.get(index)

        describer = _Describer(conversation, checkpoint, with_text)
        edited = sorted({*checkpoint.replaced, *checkpoint.inserted})
        by_the_fold = [index for index in edited if index < checkpoint.folded_at]
        edits_name = store_once((fold, *map(inputs_of, by_the_fold)), partial(describer.fold, by_the_fold))
        for index in edited[len(by_the_fold) :]:
            edits_name = store_once((edits_name, inputs_of(index)), partial(describer.later_edit, index, edits_name))
        note_name = None
        if checkpoint.note and with_text:
            note_name = store_once(checkpoint.note, partial(storable, checkpoint.note, None))
        self._prompts[prompt] = PromptCopy(note_name, edits_name)
        return PromptCopy(note_name, edits_name, tuple(unwritten))

    def start_over(self) -> None:
        """For when copies that were handed out have been dropped or erased."""
        self._prompts.clear()
        self._names.clear()


class _Describer:
    """Writes parts of a checkpoint as the JSON of `_StoredEdits`."""

    def __init__(self, conversation: Conversation, checkpoint: Checkpoint, with_text: bool) -> None:
        self._conversation, self._checkpoint, self._with_text = conversation, checkpoint, with_text

    def fold(self, edited: list[int]) -> str:
        """Where the fold cut, what it kept, and the edits of these messages."""
        edits = self._edits_of(edited)
        start = self._checkpoint.start
        if 0 < start < len(self._conversation):
            edits.recent_from = self._start_of(start, OPENING_CHARACTERS)
        elif start:
            past_the_end = self._conversation.messages[-1].item_index + 2
            edits.recent_from = Excerpt(message=past_the_end, source="", tokens=0, text=None)
        edits.kept = [self._start_of(index, KEPT_CHARACTERS) for index in self._checkpoint.kept]
        return edits.model_dump_json(exclude_defaults=True)

    def later_edit(self, index: int, earlier: str) -> str:
        edits = self._edits_of([index])
        edits.earlier = earlier
        return edits.model_dump_json(exclude_defaults=True)

    def _edits_of(self, edited: list[int]) -> _StoredEdits:
        edits = _StoredEdits()
        for index in edited:
            inserted = self._checkpoint.inserted.get(index)
            if inserted:
                edits.recalled.append(self._sent_text(index, inserted))
            replacement = self._checkpoint.replaced.get(index)
            if replacement is None:
                continue
            excerpt = self._sent_text(index, replacement)
            excerpt.replaces = True
            lookup = self._lookups.get(index)
            if lookup and lookup.outcome == "found":
                excerpt.sent_tokens = lookup.tokens
                edits.recalled.append(excerpt)
            elif lookup and lookup.outcome == "nothing":
                edits.not_found.append(excerpt)
            else:
                edits.stubbed.append(excerpt)
        return edits

    @cached_property
    def _lookups(self) -> dict[int, LookupResult]:
        """By the index of their result."""
        return {lookup.result_index: lookup for lookup in lookup_results(self._conversation, self._checkpoint)}

    def _start_of(self, index: int, characters: int) -> Excerpt:
        """Of a message that was sent as the client wrote it."""
        message = self._conversation.messages[index]
        calls = [f"{call.name}({call.arguments})" for call in message.calls]
        text = "\n".join(filter(None, [message.text, *calls]))
        return self._excerpt(index, text[:characters], message.tokens, cut=len(text) > characters)

    def _sent_text(self, index: int, text: str) -> Excerpt:
        return self._excerpt(index, text, self._conversation.count(text), cut=False)

    def _excerpt(self, index: int, text: str, sent_tokens: int, *, cut: bool) -> Excerpt:
        message = self._conversation.messages[index]
        call = self._conversation.call_of(index)
        return Excerpt(
            message=message.item_index + 1,
            source=storable(call.name) if call else message.role,
            tokens=message.tokens,
            sent_tokens=sent_tokens,
            text=storable(text, None) if self._with_text else None,
            cut=cut,
        )


def hides_notes(settings: Settings, tenant: str) -> bool:
    return tenant in settings.tenants and settings.tenants[tenant].hide_notes


async def read_copy(store: Store, conversation: str, name: str) -> str | None:
    """None if it has expired."""
    [record] = await store.read([_key(conversation, name)], lifetime=0)
    if not record or not record.value.startswith(VERSION):
        return None
    return zlib.decompress(record.value.removeprefix(VERSION)).decode()


async def read_edits(store: Store, conversation: str, name: str) -> Edits | None:
    """None if any part of the copy has expired."""
    edits = Edits()
    next_name: str | None = name
    while next_name:
        text = await read_copy(store, conversation, next_name)
        if text is None:
            return None
        part = _StoredEdits.model_validate_json(text)
        edits.recent_from = part.recent_from
        edits.kept = part.kept + edits.kept
        edits.recalled = part.recalled + edits.recalled
        edits.not_found = part.not_found + edits.not_found
        edits.stubbed = part.stubbed + edits.stubbed
        next_name = part.earlier
    for excerpt in (edits.recent_from, *edits.kept):
        if excerpt and excerpt.sent_tokens is None:  # an earlier release cut it without saying so
            excerpt.cut = len(excerpt.text or "") == OPENING_CHARACTERS
    return edits


def _record(turn: Turn, name: str, text: str) -> Record:
    """Its generation is its time, so writing it again renews it."""
    value = VERSION + zlib.compress(text.encode(), level=3)
    return Record(_key(turn.subject.id, name), value, generation=int(turn.time * 1000))


def _key(conversation: str, name: str) -> str:
    return f"{{{conversation}}}:prompt:{name}"
