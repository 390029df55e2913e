"""The two sections that retell what was folded: a model's summary, and an older note that the history opens with.

A history holds an older note where it was compacted for the client, or was fetched back from the provider. The turns
that it stands for are gone, so it is carried on. It came in the user role, but it is never quoted as the user's.
"""

from foldline.agents.speakers import Part
from foldline.compaction.note.draft import Draft, SectionBody
from foldline.core.text import escape_labels

OLDER_NOTE_SHARE = 1 / 3  # of the note, that an older one needs
OLDER_NOTE_WITHIN = 16  # messages from the start; only the client's opening instructions come before it


def summary(draft: Draft, tokens: int) -> SectionBody:
    return SectionBody(draft.clip(_summary_text(draft), tokens))


def summary_needs(draft: Draft) -> int:
    """All of it. A summary that is cut loses whole topics, where a dialogue that is cut loses its least sentences."""
    return draft.count(_summary_text(draft))


def _summary_text(draft: Draft) -> str:
    return escape_labels(draft.source.summary.text.strip())


def older_note(draft: Draft, tokens: int) -> SectionBody:
    notes = _older_notes(draft)
    # A request that shares a message with the note is the dialogue's to show.
    shown = [part.index for part in notes if not draft.speakers.wrote(part.index, "person")]
    return SectionBody(draft.clip(_older_text(notes), tokens), shown)


def older_note_needs(draft: Draft) -> int:
    return min(draft.count(_older_text(_older_notes(draft))), int(draft.tokens * OLDER_NOTE_SHARE))


def _older_notes(draft: Draft) -> list[Part]:
    notes: list[Part] = []
    for index in range(min(draft.source.start, OLDER_NOTE_WITHIN)):
        if draft.absent(index):
            notes += [part for part in draft.speakers.parts(index) if part.topic == "note"]
    return notes


def _older_text(notes: list[Part]) -> str:
    """Without the preface, and without the excerpts and names: the files may have changed, and can be read again."""
    pieces = []
    for part in notes:
        sections = part.text[max(part.text.find("<past_"), 0) :]
        for tag in ("past_excerpts", "past_names"):
            before, opened, rest = sections.partition(f"<{tag}>\n")
            if opened:
                sections = before + rest.partition(f"</{tag}>")[2].lstrip()
        pieces.append(sections.strip())
    return escape_labels("\n".join(pieces))
