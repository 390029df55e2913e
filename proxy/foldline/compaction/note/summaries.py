"""The two sections that retell what was folded: a model's summary, and an older note that the history opens with.

A history holds an older note where it was compacted for the client, or was fetched back from the provider. The turns
that it stands for are gone, so it is carried on. It came in the user role, but it is never quoted as the user's.
"""

from foldline.agents.speakers import Part
from foldline.compaction.note.draft import Draft, SectionBody
from foldline.core.text import escape_labels

OLDER_NOTE_SHARE = 1 / 3  # the largest share of the new note that an older note can claim as its need
OLDER_NOTE_WITHIN = 16  # messages from the start; only the client's opening instructions come before it


def summary_body(draft: Draft, tokens: int) -> SectionBody:
    return SectionBody(draft.clip(_summary_text(draft), tokens))


def summary_needed_tokens(draft: Draft) -> int:
    """The tokens that the summary's section asks for, which is the whole summary.

    A clipped summary loses whole topics, whereas a shortened dialogue loses only its least important sentences.
    """
    return draft.count(_summary_text(draft))


def _summary_text(draft: Draft) -> str:
    return escape_labels(draft.source.summary.text.strip())


def older_note_body(draft: Draft, tokens: int) -> SectionBody:
    notes = _older_notes(draft)
    # A message that also holds the person's words does not count as shown here. The dialogue section accounts for it.
    shown_messages = [part.index for part in notes if not draft.speakers.wrote(part.index, "person")]
    return SectionBody(draft.clip(_older_text(notes), tokens), shown_messages)


def older_note_needed_tokens(draft: Draft) -> int:
    return min(draft.count(_older_text(_older_notes(draft))), int(draft.note_tokens * OLDER_NOTE_SHARE))


def _older_notes(draft: Draft) -> list[Part]:
    """The notes in those of the history's first messages that are no longer sent whole."""
    notes: list[Part] = []
    for index in range(min(draft.source.start, OLDER_NOTE_WITHIN)):
        if draft.is_folded_or_replaced(index):
            notes += [part for part in draft.speakers.parts(index) if part.topic == "note"]
    return notes


def _older_text(notes: list[Part]) -> str:
    """The older notes' text, without their prefaces.

    Their excerpts and names are dropped too, since the files may have changed, and can be read again.
    """
    pieces = []
    for part in notes:
        text = _without_preface(part.text)
        text = _without_section(text, "past_excerpts")
        text = _without_section(text, "past_names")
        pieces.append(text.strip())
    return escape_labels("\n".join(pieces))


def _without_preface(note: str) -> str:
    first_section = note.find("<past_")
    return note[first_section:] if first_section >= 0 else note


def _without_section(note: str, tag: str) -> str:
    before, opening_tag, rest = note.partition(f"<{tag}>\n")
    if not opening_tag:
        return note
    _body, _closing_tag, after = rest.partition(f"</{tag}>")
    return before + after.lstrip()
