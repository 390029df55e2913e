"""Shares a note's room out among its sections, and joins them.

Each section takes up to its share of what the sections before it have left. What is left at the end goes back to the
sections that can grow. Quoted text is escaped here, so only Foldline's own text can open or close a section.
"""

from foldline.agents.calls.read_only import only_reads
from foldline.compaction.note import texts
from foldline.compaction.note.draft import Draft, Source
from foldline.compaction.note.sections import PINS, Section, Sections
from foldline.core.text import escape_tags

EXPLAINED_FROM = 1500  # tokens; a smaller note has none to spare for explanations
TINY = 200  # tokens; a smaller note says only that it is history
INSTRUCTIONS_ALLOWED = 1000  # tokens that instructions may take even where the note is meant to be smaller
MOST_OFFER_SHARE = 1 / 3  # of the ceiling; an offer of look-ups that needs more would crowd out the history
LEAST_GROWTH = 1 / 20  # of a section's size; a smaller gain is not worth writing the section again
RETRY_STEP = 4  # each retry of a section that came out too long gives up this many times more tokens than the last


def write(source: Source, sections: Sections, tokens: int, ceiling: int) -> str:
    """A note of at most `tokens`, or nothing. Pins, instructions and the offer come on top, up to `ceiling`."""
    draft = Draft(source)
    count = source.conversation.count
    explained = min(tokens, ceiling) >= EXPLAINED_FROM

    offer = ""
    if source.offer and count(source.offer) <= ceiling * MOST_OFFER_SHARE:
        offer = f"{source.offer}\n"
    if not explained:
        tokens += count(offer)
    tokens = min(tokens, ceiling)

    opening = f"<{texts.NOTE}>\n{_preface(draft, tokens, explained)}\n{offer}"
    closing = f"</{texts.NOTE}>"
    frame = count(opening) + count(closing) + len(sections)  # with a token for each seam

    instructions, *history = sections
    pinned = _write_section(draft, PINS, ceiling - frame, explained)
    # Reminders pile up without end. If they could fill the window, every turn would be a fold.
    allowed = max(int(tokens * instructions.share), min(INSTRUCTIONS_ALLOWED, ceiling // 2))
    instructed = _write_section(draft, instructions, min(allowed, ceiling - frame - pinned), explained)
    if not draft.written and frame > tokens:
        return ""
    _share_out(draft, tuple(history), min(tokens, ceiling - pinned - instructed) - frame, explained)

    written = [draft.written[section.tag] for section in (PINS, *sections) if section.tag in draft.written]
    limit = ceiling if pinned or instructed else tokens
    # The counts of the parts need not add up to the count of the whole.
    while True:
        note = "".join((opening, *written, closing))
        if count(note) <= limit:
            return note
        if not written:
            return ""
        written.pop()


def _preface(draft: Draft, tokens: int, explained: bool) -> str:
    """The preface speaks of files and of calls only where the history has them."""
    sentences = [texts.PREFACE if explained else texts.SHORT_PREFACE]
    if tokens < TINY:
        return sentences[0]
    if any(action.accesses for action in draft.actions):
        sentences.append(texts.FILES_INTACT)
    if any(only_reads(action.tool, action.arguments) for action in draft.actions):
        sentences.append(texts.READS_REPEATABLE)
    return " ".join(sentences)


def _share_out(draft: Draft, sections: Sections, left: int, explained: bool) -> None:
    taken: dict[str, int] = {}
    for section in sections:
        room = max(int(left * section.share), section.needs(draft, left))
        taken[section.tag] = _write_section(draft, section, room, explained)
        left -= taken[section.tag]
    for section in sections:
        before = taken[section.tag]
        if section.grows and left > int(before * LEAST_GROWTH):
            left -= _write_section(draft, section, before + left, explained) - before


def _write_section(draft: Draft, section: Section, tokens: int, explained: bool) -> int:
    """Writes a section in at most `tokens`, if it has anything to say in them. Returns the tokens that it now takes."""
    count = draft.source.conversation.count
    heading = section.heading if explained else section.short_heading
    opening = f"<{section.tag}>\n{heading}\n" if heading else f"<{section.tag}>\n"
    closing = f"</{section.tag}>\n"
    room = tokens - count(opening) - count(closing)
    margin = 1
    while room > 0:
        body = section.body(draft, room)
        if not body:
            break
        text = f"{opening}{escape_tags(body)}\n{closing}"
        taken = count(text)
        if taken <= tokens:
            draft.written[section.tag] = text
            return taken
        room = room * tokens // taken - margin
        margin *= RETRY_STEP
    return count(draft.written.get(section.tag, ""))
