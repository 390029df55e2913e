"""The text that stands in for the folded steps: what a colleague who took over would want to be told.

The same source gives the same note. Each section takes up to its share of what those before it have left, and what is
left at the end goes back to the dialogue and the ledger. Only our own text can open or close a section.
"""

from dataclasses import replace

from foldline.compaction.note import dialogue, texts
from foldline.compaction.note.draft import Draft, Source
from foldline.compaction.note.sections import (
    DIALOGUE,
    EXCERPTS,
    INSTRUCTIONS,
    LEDGER,
    NAMES,
    PINS,
    SUMMARY,
    Section,
    defused,
)

__all__ = ["BARE", "FULL", "HANDOFF", "STORY", "TASK", "Sections", "Source", "write"]

Sections = tuple[Section, ...]

# Every note has the preface and the pins. The first of these sections is always the instructions.
BARE: Sections = (replace(INSTRUCTIONS, share=1),)
TASK: Sections = (*BARE, replace(DIALOGUE, body=dialogue.task, share=1, grows=False))
STORY: Sections = (INSTRUCTIONS, DIALOGUE, replace(SUMMARY, share=1))
HANDOFF: Sections = (INSTRUCTIONS, DIALOGUE, SUMMARY, replace(LEDGER, share=1))
FULL: Sections = (INSTRUCTIONS, DIALOGUE, SUMMARY, LEDGER, EXCERPTS, NAMES)

ROOMY = 1500  # tokens; a smaller note has none to spare for explanations
INSTRUCTIONS_ALLOWED = 1000  # tokens, even where the note is meant to be smaller


def write(source: Source, sections: Sections, tokens: int, ceiling: int) -> str:
    """At most `tokens`, or nothing. Pins and instructions come on top, up to `ceiling`, and so may the offer."""
    draft, count = Draft(source), source.conversation.count
    offer = f"{source.offer}\n" if source.offer and 3 * count(source.offer) <= ceiling else ""
    roomy = min(tokens, ceiling) >= ROOMY
    tokens = min(tokens + (0 if roomy else count(offer)), ceiling)
    opening, closing = f"<{texts.NOTE}>\n{texts.PREFACE if roomy else texts.SHORT_PREFACE}\n{offer}", f"</{texts.NOTE}>"
    frame = count(opening) + count(closing) + len(sections)  # a token for each seam

    pinned = _put(draft, PINS, ceiling - frame, roomy)
    # Reminders pile up without end. If they could fill the window, every turn would be a fold.
    allowed = max(int(tokens * sections[0].share), min(INSTRUCTIONS_ALLOWED, ceiling // 2))
    instructed = _put(draft, sections[0], min(allowed, ceiling - frame - pinned), roomy)
    if not draft.written and frame > tokens:
        return texts.SHORT_PREFACE if count(texts.SHORT_PREFACE) <= tokens else ""
    _share_out(draft, sections[1:], min(tokens, ceiling - pinned - instructed) - frame, roomy)

    written = [draft.written[section.tag] for section in (PINS, *sections) if section.tag in draft.written]
    # The counts of the parts need not add up to the count of the whole.
    while count(note := "".join((opening, *written, closing))) > (ceiling if pinned or instructed else tokens):
        if not written:
            return ""
        written.pop()
    return note


def _share_out(draft: Draft, sections: Sections, left: int, roomy: bool) -> None:
    taken: dict[str, int] = {}
    for section in sections:
        room = max(int(left * section.share), section.needs(draft, left))
        taken[section.tag] = _put(draft, section, room, roomy)
        left -= taken[section.tag]
    for section in sections:
        if section.grows and left > taken[section.tag] // 20:
            left -= _put(draft, section, taken[section.tag] + left, roomy) - taken[section.tag]


def _put(draft: Draft, section: Section, tokens: int, roomy: bool) -> int:
    """Writes a section in at most `tokens`, if it has anything to say in them, and gives what it now takes."""
    count = draft.source.conversation.count
    heading = section.heading if roomy else section.short_heading
    opening, closing = f"<{section.tag}>\n{heading}\n" if heading else f"<{section.tag}>\n", f"</{section.tag}>\n"
    room, tries = tokens - count(opening) - count(closing), 0
    while room > 0 and (body := section.body(draft, room)):
        text = f"{opening}{defused(body)}\n{closing}"
        if (taken := count(text)) <= tokens:
            draft.written[section.tag] = text
            return taken
        room, tries = room * tokens // taken - 4**tries, tries + 1
    return count(draft.written.get(section.tag, ""))
