"""Shares a note's room out among its sections, joins them, and accounts for what they leave out.

Each section is first granted what it needs, such as the person's words and a record of every call that may have changed
something. Then each takes up to its share of what the sections before it have left. What is left at the end goes back
to the sections that can grow.

A note is `explained` if it has room for its full preface and headings.

Quoted text is escaped here, so only Foldline's own text can open or close a section.
"""

from foldline.compaction.note import gaps, texts
from foldline.compaction.note.draft import Draft, Source, Written
from foldline.compaction.note.sections import DIALOGUE, PINS, Section, Sections
from foldline.core.text import escape_tags

TINY_NOTE = 200  # tokens; the preface of a smaller note says only that it is history
SMALL_NOTE = 1500  # tokens; a smaller note has none to spare for explanations
LARGE_NOTE = 4000  # tokens; in a larger note explanations take too little to crowd anything out
# A small note may grow by this share of the room up to its ceiling. More would bring the next fold near.
MOST_STRETCH = 1 / 3
INSTRUCTIONS_ALLOWED = 1000  # tokens that instructions may take even where the note is meant to be smaller
MOST_INSTRUCTIONS_SHARE = 1 / 2  # that allowance never exceeds this share of the ceiling
MOST_OFFER_SHARE = 1 / 3  # the offer of look-ups may take this share of the ceiling; more would crowd out the history
LEAST_GROWTH = 1 / 20  # a section is written again only if it can grow by more than this share of its size
RETRY_STEP = 4  # each retry of a section that came out too long gives up this many times more tokens than the last


def write(source: Source, sections: Sections, tokens: int, ceiling: int) -> str:
    """A note of about `tokens` at most, or nothing if not even its preface and its account of the gaps fit.

    Pins, instructions and the offer of look-ups come on top, and a small note may stretch to hold what its sections
    need. Nothing takes it past `ceiling`.
    """
    draft = Draft(source, min(tokens, ceiling))
    instructions, history = sections[0], sections[1:]  # every kind of note starts with the instructions
    explained = _is_explained(draft, history)
    offer = ""
    if source.offer and draft.count(source.offer) <= ceiling * MOST_OFFER_SHARE:
        offer = f"{source.offer}\n"
    if not explained:  # an explained note has room for the offer within its own size
        tokens += draft.count(offer)
    tokens = min(tokens, ceiling)

    opening = f"<{texts.NOTE}>\n{_preface(draft, explained)}\n{offer}"
    closing = f"</{texts.NOTE}>"
    frame = draft.count(opening) + draft.count(closing) + len(sections)  # joining on a section may add a token
    reserved = frame + gaps.reserve(draft, explained)

    on_top = _write_section(draft, PINS, ceiling - reserved, explained)
    # Reminders pile up without end. If they could fill the window, every turn would be a fold.
    least_allowed = min(INSTRUCTIONS_ALLOWED, int(ceiling * MOST_INSTRUCTIONS_SHARE))
    allowed = max(int(tokens * instructions.share), least_allowed)
    on_top += _write_section(draft, instructions, min(allowed, ceiling - reserved - on_top), explained)

    needs = _needs(draft, history, explained)
    needed = reserved + sum(needs.values())
    unused_room = ceiling - on_top - tokens
    largest_stretched = min(SMALL_NOTE, tokens + unused_room * MOST_STRETCH)
    if tokens < needed <= largest_stretched:  # the note stretches only if all that is needed then fits
        tokens = needed
    limit = min(tokens + on_top, ceiling)
    _share_out(draft, needs, limit - on_top - reserved, explained)

    # The counts of the parts need not add up to the count of the whole, so a section may have to go after all.
    written = [draft.written[section.tag] for section in (PINS, *sections) if section.tag in draft.written]
    while True:
        spare = limit - frame - sum(section.tokens for section in written)
        account = gaps.lines(draft, [section.body for section in written], spare)
        note = "".join((opening, *(section.text for section in written), account, closing))
        if source.conversation.count(note) <= limit:
            return note
        if not written:
            return ""
        written.pop()
        if not written:  # the pins and instructions are gone, and so is the room that they had on top
            limit = tokens


def _is_explained(draft: Draft, sections: Sections) -> bool:
    """Whether the note has its full preface and headings. In a note of middling size, what it needs comes first."""
    if not SMALL_NOTE <= draft.tokens < LARGE_NOTE:
        return draft.tokens >= LARGE_NOTE
    explanations = draft.count(texts.PREFACE) + draft.count(draft.source.offer) + gaps.reserve(draft, explained=True)
    return explanations + sum(_needs(draft, sections, explained=True).values()) <= draft.tokens


def _preface(draft: Draft, explained: bool) -> str:
    """The preface speaks of files and of calls only where the history has them."""
    sentences = [texts.PREFACE if explained else texts.SHORT_PREFACE]
    if draft.tokens < TINY_NOTE:
        return sentences[0]
    if any(action.accesses for action in draft.actions):
        sentences.append(texts.FILES_INTACT)
    if any(call.only_reads for call in draft.folded_calls):
        sentences.append(texts.READS_REPEATABLE)
    return " ".join(sentences)


def _needs(draft: Draft, sections: Sections, explained: bool) -> dict[Section, int]:
    """The tokens that each section needs, with its tags and heading."""
    needs = {}
    for section in sections:
        needed = draft.once(section.needs)
        needs[section] = needed + sum(map(draft.count, section.frame(explained))) if needed else 0
    return needs


def _granted(needs: dict[Section, int], room: int) -> dict[Section, int]:
    """The tokens of `room` that each section gets towards its needs.

    First each section's `assured_share` is set aside, so that an early section cannot take everything. The rest goes to
    the sections in order, until their needs are met.
    """
    assured = {}
    left = room
    # In a small note nothing is assured if that would cut the person's words where they could all have stayed.
    words_come_first = needs.get(DIALOGUE, 0) <= room < SMALL_NOTE
    for section, needed in needs.items():
        assured[section] = 0 if words_come_first else min(needed, int(left * section.assured_share))
        left -= assured[section]
    granted = {}
    for section, needed in needs.items():
        granted[section] = min(needed, assured[section] + left)
        left -= granted[section] - assured[section]
    return granted


def _share_out(draft: Draft, needs: dict[Section, int], left: int, explained: bool) -> None:
    """Writes the sections in `left` tokens, and then writes again those that can grow into what remains."""
    granted = _granted(needs, max(left, 0))
    owed = sum(granted.values())  # to the sections that are still to be written
    taken: dict[Section, int] = {}
    for section, tokens in granted.items():
        owed -= tokens
        room = min(max(int(left * section.share), tokens), left - owed)
        taken[section] = _write_section(draft, section, room, explained)
        left -= taken[section]
    for section, before in taken.items():
        if section.grows and left > before * LEAST_GROWTH:
            left -= _write_section(draft, section, before + left, explained) - before


def _write_section(draft: Draft, section: Section, tokens: int, explained: bool) -> int:
    """Writes a section in at most `tokens`, if it has anything to say in them. Returns the tokens that it now takes."""
    opening, closing = section.frame(explained)
    room = tokens - draft.count(opening) - draft.count(closing)
    margin = 1
    while room > 0:
        body = section.body(draft, room)
        if not body.text:
            break
        text = f"{opening}{escape_tags(body.text)}{closing}"
        taken = draft.count(text)
        if taken <= tokens:
            draft.written[section.tag] = Written(body, text, taken)
            break
        # The section came out too long. Shrink its room in proportion, and by a margin that grows with each try.
        room = room * tokens // taken - margin
        margin *= RETRY_STEP
    return draft.written[section.tag].tokens if section.tag in draft.written else 0
