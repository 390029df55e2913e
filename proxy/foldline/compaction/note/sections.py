"""The sections that a note can have, and which of them each kind of note has."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from foldline.compaction.note import dialogue, excerpts, instructions, ledger, names, pins, texts
from foldline.compaction.note.draft import Draft
from foldline.core.text import escape_labels


def _nothing(draft: Draft, left: int) -> int:
    return 0


@dataclass(frozen=True, slots=True)
class Section:
    tag: str
    heading: str
    body: Callable[[Draft, int], str]  # writes the section in about so many tokens at most
    share: float = 1.0  # of what the sections before it have left
    needs: Callable[[Draft, int], int] = _nothing  # how many of the tokens that are left it takes whatever its share
    grows: bool = False  # whether it is written again, longer, if the sections after it leave room
    short_heading: str = ""  # stands for the heading in a small note


Sections = tuple[Section, ...]


def _summary(draft: Draft, tokens: int) -> str:
    return draft.clip(escape_labels(draft.source.summary.text.strip()), tokens)


PINS = Section("past_pins", texts.PINS_HEADING, pins.body)
INSTRUCTIONS = Section("past_instructions", texts.INSTRUCTIONS_HEADING, instructions.body, share=0.5)
DIALOGUE = Section("past_dialogue", texts.DIALOGUE_HEADING, dialogue.body, share=0.6, needs=dialogue.needs, grows=True)
SUMMARY = Section("past_summary", texts.SUMMARY_HEADING, _summary, share=0.8)
LEDGER = Section(
    "past_ledger",
    texts.LEDGER_HEADING,
    ledger.body,
    share=0.6,
    needs=ledger.needs,
    grows=True,
    short_heading=texts.SHORT_LEDGER_HEADING,
)
EXCERPTS = Section(
    "past_excerpts", texts.EXCERPTS_HEADING, excerpts.body, share=0.5, short_heading=texts.SHORT_EXCERPTS_HEADING
)
NAMES = Section("past_names", texts.NAMES_HEADING, names.body)

# The kinds of note. Each also has the preface and the pins, and its first section is always the instructions.
BARE: Sections = (replace(INSTRUCTIONS, share=1),)
TASK: Sections = (*BARE, replace(DIALOGUE, body=dialogue.task, share=1, grows=False))
STORY: Sections = (INSTRUCTIONS, DIALOGUE, replace(SUMMARY, share=1))
HANDOFF: Sections = (INSTRUCTIONS, DIALOGUE, SUMMARY, replace(LEDGER, share=1))
FULL: Sections = (INSTRUCTIONS, DIALOGUE, SUMMARY, LEDGER, EXCERPTS, NAMES)
