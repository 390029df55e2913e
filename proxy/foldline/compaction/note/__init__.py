"""The text that stands in for the folded steps.

The same source gives the same note. Each section takes up to its share of what those before it have left, so room
that one does not use passes on. Only our own text can open or close a section.
"""

from dataclasses import replace

from foldline.compaction.note import excerpts, instructions, ledger, names, pins, summary, texts, words
from foldline.compaction.note.draft import Draft, Section, Source, defused

__all__ = ["BARE", "FULL", "HANDOFF", "STORY", "TASK", "Sections", "Source", "write"]

Sections = tuple[Section, ...]

_PINS = Section("past_pins", pins.body)
_INSTRUCTIONS = Section("past_instructions", instructions.body)
_WORDS = Section("past_user_words", words.body, 0.75)
_SUMMARY = Section("past_summary", summary.body, 0.8)
_LEDGER = Section("past_ledger", ledger.body, 0.3)
_EXCERPTS = Section("past_excerpts", excerpts.body, 0.7)
_NAMES = Section("past_names", names.body)

# Every note has the preface, the pins and the system instructions. These are the sections that follow them.
BARE: Sections = ()
TASK: Sections = (Section("past_user_words", words.task),)
STORY: Sections = (_WORDS, replace(_SUMMARY, share=1))
HANDOFF: Sections = (replace(_WORDS, share=0.5), _SUMMARY, replace(_LEDGER, share=1))
FULL: Sections = (_WORDS, _SUMMARY, _LEDGER, _EXCERPTS, _NAMES)

ROOMY = 1500  # tokens; a smaller note has none to spare for explanations
SMALLEST_BODY = 8
INSTRUCTIONS_ALLOWED = 1000  # tokens, even where the note is meant to be smaller


def write(source: Source, sections: Sections, tokens: int, ceiling: int) -> str:
    """A note of at most `tokens`, or none. Only pins and system instructions take it further, up to `ceiling`."""
    draft, tokens = Draft(source), min(tokens, ceiling)
    roomy = tokens >= ROOMY
    opening, closing = f"<{texts.NOTE}>\n{texts.PREFACE if roomy else texts.SHORT_PREFACE}\n", f"</{texts.NOTE}>"
    count = source.conversation.count
    frame = count(opening + closing)

    binding = _add(draft, _PINS, ceiling - frame, roomy)
    # Reminders pile up without end. If they could fill the window, every turn would be a fold.
    allowed = max(tokens // 2, min(INSTRUCTIONS_ALLOWED, ceiling // 2))
    binding += _add(draft, _INSTRUCTIONS, min(allowed, ceiling - frame - binding), roomy)
    if not binding and frame > tokens:
        return ""
    left = min(max(tokens - binding, tokens // 2), ceiling - binding) - frame
    for section in sections:
        left -= _add(draft, section, int(left * section.share), roomy)

    # Counts of parts need not add up to the count of the whole.
    while count(note := "".join((opening, *draft.written, closing))) > ceiling:
        if not draft.written:
            return ""
        draft.written.pop()
    return note


def _add(draft: Draft, section: Section, tokens: int, roomy: bool) -> int:
    """Writes a section in at most `tokens`, if it has anything to say in them, and gives what it took."""
    count = draft.source.conversation.count
    opening = f"<{section.tag}>\n{texts.HEADINGS[section.tag]}\n" if roomy else f"<{section.tag}>\n"
    closing = f"\n</{section.tag}>\n"
    room = tokens - count(opening) - count(closing.lstrip())
    body = defused(section.body(draft, room)) if room >= SMALLEST_BODY else ""
    while body and (taken := count(text := opening + body + closing)) > tokens:
        room = min(room, count(body)) - (taken - tokens)
        body = defused(draft.clip(body, room)) if room >= SMALLEST_BODY else ""
    if not body:
        return 0
    draft.written.append(text)
    return taken
