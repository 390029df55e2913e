"""The text that stands in for the folded steps.

The same source gives the same note. Each section takes up to its share of what those before it have left, so room
that one does not use passes on. Only our own text can open or close a section.
"""

from dataclasses import replace

from foldline.compaction.note import texts, words
from foldline.compaction.note.draft import Draft, Source
from foldline.compaction.note.sections import (
    EXCERPTS,
    INSTRUCTIONS,
    LEDGER,
    NAMES,
    PINS,
    SUMMARY,
    WORDS,
    Section,
    defused,
)

__all__ = ["BARE", "FULL", "HANDOFF", "STORY", "TASK", "Sections", "Source", "write"]

Sections = tuple[Section, ...]

# Every note has the preface and the pins. The first of these sections is always the system instructions.
BARE: Sections = (replace(INSTRUCTIONS, share=1),)
TASK: Sections = (*BARE, replace(WORDS, body=words.task, share=1))
STORY: Sections = (INSTRUCTIONS, WORDS, replace(SUMMARY, share=1))
HANDOFF: Sections = (INSTRUCTIONS, replace(WORDS, share=0.4), SUMMARY, replace(LEDGER, share=1))
FULL: Sections = (INSTRUCTIONS, WORDS, SUMMARY, LEDGER, EXCERPTS, NAMES)

ROOMY = 1500  # tokens; a smaller note has none to spare for explanations
SMALLEST_BODY = 5
INSTRUCTIONS_ALLOWED = 1000  # tokens, even where the note is meant to be smaller


def write(source: Source, sections: Sections, tokens: int, ceiling: int) -> str:
    """A note of at most `tokens`, or none. Pins and system instructions come on top, up to `ceiling`."""
    draft, tokens = Draft(source), min(tokens, ceiling)
    roomy = tokens >= ROOMY
    opening, closing = f"<{texts.NOTE}>\n{texts.PREFACE if roomy else texts.SHORT_PREFACE}\n", f"</{texts.NOTE}>"
    count = source.conversation.count
    if source.offer and 3 * count(source.offer) <= ceiling:  # it comes on top, as pins do
        opening, tokens = f"{opening}{source.offer}\n", min(tokens + count(source.offer), ceiling)
    frame = count(opening + closing)

    binding = _add(draft, PINS, ceiling - frame, roomy)
    # Reminders pile up without end. If they could fill the window, every turn would be a fold.
    allowed = max(sections[0].room(tokens), min(INSTRUCTIONS_ALLOWED, ceiling // 2))
    binding += _add(draft, sections[0], min(allowed, ceiling - frame - binding), roomy)
    if not binding and frame > tokens:
        return texts.SHORT_PREFACE if count(texts.SHORT_PREFACE) <= tokens else ""
    left = min(tokens, ceiling - binding) - frame
    for section in sections[1:]:
        left -= _add(draft, section, section.room(left), roomy)

    # The counts of the parts need not add up to the count of the whole.
    while count(note := "".join((opening, *draft.written, closing))) > (ceiling if binding else tokens):
        if not draft.written:
            return ""
        draft.written.pop()
    return note


def _add(draft: Draft, section: Section, tokens: int, roomy: bool) -> int:
    """Writes a section in at most `tokens`, if it has anything to say in them, and gives what it took."""
    count = draft.source.conversation.count
    heading = section.heading if roomy else section.short_heading
    opening, closing = f"<{section.tag}>\n{heading}\n" if heading else f"<{section.tag}>\n", f"</{section.tag}>\n"
    room, tries = tokens - count(opening) - count(closing), 0
    while room >= SMALLEST_BODY and (body := section.body(draft, room)):
        text = f"{opening}{defused(body)}\n{closing}"
        if (taken := count(text)) <= tokens:
            draft.written.append(text)
            return taken
        room, tries = room * tokens // taken - 4**tries, tries + 1
    return 0
