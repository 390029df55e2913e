"""Writes a note: shares its room out among its sections, joins them, and accounts for what they leave out.

`Fold.write_note` is the only caller. A note is, in this order:

    preface | offer of look-ups | pins | instructions | the sections on the history | the account of the gaps

A note has a *size* that it is meant to have, and a *ceiling*, which is the most that the prompt has room for.
Pins and instructions are written first, and come on top of the size. The sections on the history share the size:

1. Each is granted what it *needs*, such as the person's words or a record of the calls that may have changed something.
2. Each in turn is written, in its grant or in its `share` of the room that is still free, whichever is more.
3. What is free at the end goes to the sections that can grow.

A note is *explained* if it has room for its full preface and headings. Any other note has their short forms.
Quoted text is escaped here, so only Foldline's own text can open or close a section.
"""

from foldline.compaction.note import gaps, texts
from foldline.compaction.note.draft import Draft, Source, WrittenSection
from foldline.compaction.note.sections import DIALOGUE, PINS, Section, Sections
from foldline.core.text import escape_prompt_tags

TINY_NOTE = 200  # tokens; the preface of a smaller note says only that it is history
SMALL_NOTE = 1500  # tokens; a smaller note has none to spare for explanations
LARGE_NOTE = 4000  # tokens; in a larger note explanations take too little to crowd anything out
# A small note may exceed its size by this share of the way to its ceiling. More would bring the next fold near.
MOST_STRETCH = 1 / 3
# However small a note is, its instructions may take so many tokens, or this share of the ceiling if that is less.
LEAST_INSTRUCTION_TOKENS = 1000
LEAST_INSTRUCTION_SHARE = 1 / 2
MOST_OFFER_SHARE = 1 / 3  # of the ceiling; a larger offer of look-ups would crowd out the history
LEAST_GROWTH = 1 / 20  # a section is written again only if it can grow by more than this share of its size
MARGIN_GROWTH = 4  # a section that came out too long is tried again with a margin of 1 token, then 4, then 16


def write(source: Source, sections: Sections, tokens: int, ceiling: int) -> str:
    """A note whose size is `tokens`. Empty if not even its preface and its account of the gaps fit.

    `source` is the history, and how the fold divides it. A small note may stretch to hold what its sections need.
    Nothing takes the note past `ceiling` tokens.
    """
    draft = Draft(source, note_tokens=min(tokens, ceiling))
    instructions, history_sections = sections[0], sections[1:]  # every kind of note starts with the instructions
    explained = _is_explained(draft, history_sections)
    offer = _lookup_offer(draft, ceiling)
    added_for_offer = 0 if explained else draft.count(offer)  # an explained note has room for the offer within its size
    size_with_offer = min(tokens + added_for_offer, ceiling)

    head = f"<{texts.NOTE_TAG}>\n{_preface(draft, explained)}\n{offer}"
    tail = f"</{texts.NOTE_TAG}>"
    joint_tokens = len(sections)  # joining a section to the text before it may add a token
    frame_tokens = draft.count(head) + draft.count(tail) + joint_tokens
    overhead = frame_tokens + gaps.tokens_to_reserve(draft, explained)

    pin_tokens = _write_section(draft, PINS, ceiling - overhead, explained)
    room_after_pins = ceiling - overhead - pin_tokens
    instruction_room = min(_most_instruction_tokens(instructions, size_with_offer, ceiling), room_after_pins)
    instruction_tokens = _write_section(draft, instructions, instruction_room, explained)
    tokens_on_top = pin_tokens + instruction_tokens

    needs = _needs(draft, history_sections, explained)
    needed_size = overhead + sum(needs.values())
    stretched_size = _stretched(size_with_offer, needed=needed_size, ceiling=ceiling - tokens_on_top)
    most_in_all = min(stretched_size + tokens_on_top, ceiling)  # for the whole text, with pins and instructions
    _share_out(draft, needs, most_in_all - tokens_on_top - overhead, explained)

    # The counts of the parts need not add up to the count of the whole, so the last sections may have to go after all.
    written = [draft.written[section.tag] for section in (PINS, *sections) if section.tag in draft.written]
    while True:
        room_for_gaps = most_in_all - frame_tokens - sum(section.tokens for section in written)
        account_of_gaps = gaps.text_on_gaps(draft, [section.body for section in written], room_for_gaps)
        note = head + "".join(section.text for section in written) + account_of_gaps + tail
        if source.conversation.count(note) <= most_in_all:
            return note
        if not written:
            return ""
        written.pop()
        if not written:  # the pins and instructions are gone, and so is the room that they had on top
            most_in_all = stretched_size


# The text around the sections


def _is_explained(draft: Draft, sections: Sections) -> bool:
    """Whether the note has its full preface and headings. In a note of middling size, the sections' needs go first."""
    if draft.note_tokens < SMALL_NOTE:
        return False
    if draft.note_tokens >= LARGE_NOTE:
        return True
    overhead = draft.count(texts.PREFACE) + draft.count(draft.source.lookup_offer)
    overhead += gaps.tokens_to_reserve(draft, explained=True)
    needed = sum(_needs(draft, sections, explained=True).values())
    return overhead + needed <= draft.note_tokens


def _preface(draft: Draft, explained: bool) -> str:
    """The note's first line. It speaks of files and of calls only where the history has them."""
    preface = texts.PREFACE if explained else texts.SHORT_PREFACE
    if draft.note_tokens < TINY_NOTE:
        return preface
    touches_files = any(action.accesses for action in draft.all_actions)
    if touches_files:
        preface += f" {texts.FILES_INTACT}"
    if any(call.is_known_to_only_read for call in draft.folded_calls):
        preface += f" {texts.READS_REPEATABLE}"
    return preface


def _lookup_offer(draft: Draft, ceiling: int) -> str:
    """The line that tells the model how to look up what is left out. Empty if there is none, or it is too long."""
    offer = draft.source.lookup_offer
    if offer and draft.count(offer) <= ceiling * MOST_OFFER_SHARE:
        return f"{offer}\n"
    return ""


# Sharing out the room


def _most_instruction_tokens(instructions: Section, note_size: int, ceiling: int) -> int:
    """The tokens that the client's instructions may take. Their `share` is of the note's size, not of free room.

    A client's reminders pile up without end. If they could fill the window, every turn would be a fold.
    """
    least = min(LEAST_INSTRUCTION_TOKENS, int(ceiling * LEAST_INSTRUCTION_SHARE))
    return max(int(note_size * instructions.share), least)


def _needs(draft: Draft, sections: Sections, explained: bool) -> dict[Section, int]:
    """The tokens that each section needs, with its tags and heading, in the order of the sections."""
    needs = {}
    for section in sections:
        needed = draft.cached(section.needed_tokens)
        if needed:
            needed += draft.count(section.head(explained)) + draft.count(section.tail)
        needs[section] = needed
    return needs


def _stretched(size: int, *, needed: int, ceiling: int) -> int:
    """`needed` if a small note may stretch that far, and else `size`. All three leave out pins and instructions."""
    largest_stretched = min(SMALL_NOTE, size + (ceiling - size) * MOST_STRETCH)
    if size < needed <= largest_stretched:
        return needed
    return size


def _grants(needs: dict[Section, int], room: int) -> dict[Section, int]:
    """The tokens of `room` that each section gets towards its needs.

    First each section gets what it needs up to its `assured_share` of the free room, so that an early section cannot
    take everything. The rest goes to the sections in order, until their needs are met.
    """
    grants = dict.fromkeys(needs, 0)
    free = room
    # In a small note nothing is set aside if that would cut the person's words where they could all have stayed.
    dialogue_comes_first = room < SMALL_NOTE and needs.get(DIALOGUE, 0) <= room
    if not dialogue_comes_first:
        for section, needed in needs.items():
            grants[section] = min(needed, int(free * section.assured_share))
            free -= grants[section]
    for section, needed in needs.items():
        more = min(needed - grants[section], free)
        grants[section] += more
        free -= more
    return grants


def _share_out(draft: Draft, needs: dict[Section, int], room: int, explained: bool) -> None:
    """Writes the sections in `room` tokens, and then writes again those that can grow into what is still free."""
    grants = _grants(needs, max(room, 0))
    free = room
    granted_to_later_sections = sum(grants.values())
    sizes: dict[Section, int] = {}
    for section, grant in grants.items():
        granted_to_later_sections -= grant
        wanted = max(int(free * section.share), grant)
        sizes[section] = _write_section(draft, section, min(wanted, free - granted_to_later_sections), explained)
        free -= sizes[section]

    for section, size in sizes.items():
        if section.grows and free > size * LEAST_GROWTH:
            new_size = _write_section(draft, section, size + free, explained)
            free -= new_size - size


def _write_section(draft: Draft, section: Section, tokens: int, explained: bool) -> int:
    """Writes a section into `draft.written` in at most `tokens`, and returns the tokens that it now takes there.

    If the section can say nothing in that room, the draft keeps the version that it had, or stays without one.
    """
    head = section.head(explained)
    body_room = tokens - draft.count(head) - draft.count(section.tail)
    margin = 1
    while body_room > 0:
        body = section.write_body(draft, body_room)
        if not body.text:
            break
        text = head + escape_prompt_tags(body.text) + section.tail
        size = draft.count(text)
        if size <= tokens:
            draft.written[section.tag] = WrittenSection(body, text, size)
            break
        # The section came out too long. Shrink its room in proportion, and by a margin that grows with each try.
        body_room = body_room * tokens // size - margin
        margin *= MARGIN_GROWTH

    written = draft.written.get(section.tag)
    return written.tokens if written else 0
