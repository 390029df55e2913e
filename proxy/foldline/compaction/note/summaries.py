"""The two sections that retell what was folded: a model's summary, and an older note that the history opens with.

A history has an older note if the client has kept Foldline's answer to `/v1/responses/compact`. It also has one if the
store has lost a chain, so that Foldline had to fetch the provider's copy, which was folded already. The turns that an
older note stands for are gone, so the new note carries it on. It came in the user role, but it is never quoted as the
user's.

`draft.source` has the summary, and the `start` of the kept steps.
"""

from foldline.agents.speakers import Part
from foldline.agents.wrappers import OLDER_NOTE_TOPIC
from foldline.compaction.note import texts
from foldline.compaction.note.draft import Draft, SectionBody
from foldline.core.text import escape_speaker_labels

OLDER_NOTE_SHARE = 1 / 3  # of the new note; an older note asks for no more, though it may get more if room is left
OLDER_NOTE_WITHIN = 16  # messages from the start; only the client's opening instructions come before an older note


def summary_body(draft: Draft, tokens: int) -> SectionBody:
    """The summary, without its middle if it is longer than `tokens`."""
    return SectionBody(draft.clip(_summary_text(draft), tokens))


def summary_needed_tokens(draft: Draft) -> int:
    """The tokens that the summary's section asks for, which is the whole summary.

    A clipped summary loses whole topics, whereas a shortened dialogue loses only its least important sentences.
    """
    return draft.count(_summary_text(draft))


def _summary_text(draft: Draft) -> str:
    """The summary, escaped so that no line of it can pass for a quotation such as "[#12 user] …"."""
    return escape_speaker_labels(draft.source.summary.text.strip())


def older_note_body(draft: Draft, tokens: int) -> SectionBody:
    """The older notes, without their middle if they are longer than `tokens`."""
    notes = _older_notes(draft)
    shown_messages = [part.index for part in notes]
    return SectionBody(draft.clip(_older_text(notes), tokens), shown_messages)


def older_note_needed_tokens(draft: Draft) -> int:
    whole_tokens = draft.count(_older_text(_older_notes(draft)))
    return min(whole_tokens, int(draft.note_tokens * OLDER_NOTE_SHARE))


def _older_notes(draft: Draft) -> list[Part]:
    """The older notes that this fold takes out of the prompt. Most histories have none."""
    notes: list[Part] = []
    for index in range(min(draft.source.start, OLDER_NOTE_WITHIN)):
        if draft.is_folded_or_replaced(index):
            for part in draft.speakers.parts(index):
                if part.topic == OLDER_NOTE_TOPIC:
                    notes.append(part)
    return notes


def _older_text(notes: list[Part]) -> str:
    """The older notes' text, without their prefaces.

    Their sections of excerpts and of names are dropped too, since the files may have changed, and can be read again.
    """
    pieces = []
    for part in notes:
        text = _without_preface(part.text)
        text = _without_section(text, texts.EXCERPTS_TAG)
        text = _without_section(text, texts.NAMES_TAG)
        pieces.append(text.strip())
    return escape_speaker_labels("\n".join(pieces))


def _without_preface(note: str) -> str:
    """The note from its first section on. Every section's tag starts alike, as `<past_dialogue>` does.

    So does `<past_turns>`, the tag around the whole note, but a `Part`'s text comes without that wrapper.
    """
    first_section = note.find("<past_")
    return note[first_section:] if first_section >= 0 else note


def _without_section(note: str, tag: str) -> str:
    before, opening_tag, rest = note.partition(f"<{tag}>\n")
    if not opening_tag:
        return note
    _body, _closing_tag, after = rest.partition(f"</{tag}>")
    return before + after.lstrip()
