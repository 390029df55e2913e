"""The sections that a note can have, and which of them each kind of note has.

A strategy chooses a kind of note, and `writer.py` shares the room out by the figures that are given here.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from foldline.compaction.note import dialogue, excerpts, instructions, ledger, names, pins, summaries, texts
from foldline.compaction.note.draft import Draft, SectionBody


def _needs_nothing(draft: Draft) -> int:
    return 0


@dataclass(frozen=True, slots=True)
class Section:
    tag: str
    heading: str  # tells the model how to read the section
    write_body: Callable[[Draft, int], SectionBody]  # is given the most tokens that the body should take
    share: float = 1.0  # the section may take this share of the room that the sections before it have left
    # Gives the section's *need*: the tokens of the text that it must not lose. Needs are met in the order of the
    # sections while the room lasts, even where they exceed `share`.
    needed_tokens: Callable[[Draft], int] = _needs_nothing
    # Before needs are met in that order, each section in turn sets room aside: its need, or this share of what is still
    # free if that is less. So a long dialogue cannot crowd out the sections after it. Of 8,000 tokens, the summary sets
    # aside up to 4,000, and the ledger up to a third of the rest.
    assured_share: float = 0
    grows: bool = False  # whether it is written again, longer, if the sections after it leave room
    short_heading: str = ""  # for a note with no room for explanations; if this is empty, it has no heading there

    def head(self, explained: bool) -> str:
        """What stands before the body. A note is `explained` if it has room for full headings."""
        heading = self.heading if explained else self.short_heading
        if heading:
            return f"<{self.tag}>\n{heading}\n"
        return f"<{self.tag}>\n"

    @property
    def tail(self) -> str:
        return f"\n</{self.tag}>\n"


Sections = tuple[Section, ...]


PINS = Section("past_pins", texts.PINS_HEADING, pins.body)
# The client's rules, skills and plans that are still in force. They take no room from the other sections: the note may
# grow by this share of its size to hold them.
INSTRUCTIONS = Section("past_instructions", texts.INSTRUCTIONS_HEADING, instructions.body, share=0.5)
OLDER_NOTE = Section(
    "past_older_note",
    texts.OLDER_NOTE_HEADING,
    summaries.older_note_body,
    share=0.4,
    needed_tokens=summaries.older_note_needed_tokens,
    grows=True,
    short_heading=texts.SHORT_OLDER_NOTE_HEADING,
)
DIALOGUE = Section(
    "past_dialogue",
    texts.DIALOGUE_HEADING,
    dialogue.body,
    share=0.6,
    needed_tokens=dialogue.needed_tokens,
    grows=True,
)
# In place of the whole dialogue: the first request, and how that ended.
FIRST_REQUEST = Section(DIALOGUE.tag, DIALOGUE.heading, dialogue.body_with_only_the_task)
SUMMARY = Section(
    "past_summary",
    texts.SUMMARY_HEADING,
    summaries.summary_body,
    share=0.8,
    needed_tokens=summaries.summary_needed_tokens,
    assured_share=1 / 2,
)
LEDGER = Section(
    "past_ledger",
    texts.LEDGER_HEADING,
    ledger.body,
    share=5 / 8,
    needed_tokens=ledger.needed_tokens,
    assured_share=1 / 3,
    grows=True,
    short_heading=texts.SHORT_LEDGER_HEADING,
)
EXCERPTS = Section(
    texts.EXCERPTS_TAG, texts.EXCERPTS_HEADING, excerpts.body, short_heading=texts.SHORT_EXCERPTS_HEADING
)
NAMES = Section(texts.NAMES_TAG, texts.NAMES_HEADING, names.body)

# The kinds of note. Each also gets a fixed preface and the pins. The instructions must be the first section, since
# `writer.py` gives that one its room on top of the note's size. With `share=1`, they may double the note.
# Any other section gets `share=1` where it is the last, and so need leave no room.
PINS_AND_INSTRUCTIONS: Sections = (replace(INSTRUCTIONS, share=1),)
WITH_FIRST_REQUEST: Sections = (*PINS_AND_INSTRUCTIONS, FIRST_REQUEST)
WITH_SUMMARY: Sections = (INSTRUCTIONS, OLDER_NOTE, DIALOGUE, replace(SUMMARY, share=1))
WITH_SUMMARY_AND_LEDGER: Sections = (INSTRUCTIONS, OLDER_NOTE, DIALOGUE, SUMMARY, replace(LEDGER, share=1))
FULL: Sections = (INSTRUCTIONS, OLDER_NOTE, DIALOGUE, SUMMARY, LEDGER, EXCERPTS, NAMES)
