"""The sections that a note can have, and which of them each kind of note has."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from foldline.compaction.note import dialogue, excerpts, instructions, ledger, names, pins, summaries, texts
from foldline.compaction.note.draft import Draft, SectionBody


def _nothing(draft: Draft) -> int:
    return 0


@dataclass(frozen=True, slots=True)
class Section:
    tag: str
    heading: str
    body: Callable[[Draft, int], SectionBody]  # writes the section in about so many tokens at most
    share: float = 1.0  # of what the sections before it have left
    needs: Callable[[Draft], int] = _nothing  # the tokens for what it must not lose, whatever its share
    assured_share: float = 0  # of the note; it gets so much of its needs even if earlier sections need all the room
    grows: bool = False  # whether it is written again, longer, if the sections after it leave room
    short_heading: str = ""  # stands for the heading in a small note

    def frame(self, explained: bool) -> tuple[str, str]:
        """What stands before the body, and what stands after it."""
        heading = self.heading if explained else self.short_heading
        opening = f"<{self.tag}>\n{heading}\n" if heading else f"<{self.tag}>\n"
        return opening, f"\n</{self.tag}>\n"


Sections = tuple[Section, ...]


PINS = Section("past_pins", texts.PINS_HEADING, pins.body)
INSTRUCTIONS = Section("past_instructions", texts.INSTRUCTIONS_HEADING, instructions.body, share=0.5)
OLDER_NOTE = Section(
    "past_older_note",
    texts.OLDER_NOTE_HEADING,
    summaries.older_note,
    share=0.4,
    needs=summaries.older_note_needs,
    grows=True,
    short_heading=texts.SHORT_OLDER_NOTE_HEADING,
)
DIALOGUE = Section("past_dialogue", texts.DIALOGUE_HEADING, dialogue.body, share=0.6, needs=dialogue.needs, grows=True)
SUMMARY = Section(
    "past_summary",
    texts.SUMMARY_HEADING,
    summaries.summary,
    share=0.8,
    needs=summaries.summary_needs,
    assured_share=1 / 2,
)
LEDGER = Section(
    "past_ledger",
    texts.LEDGER_HEADING,
    ledger.body,
    share=5 / 8,
    needs=ledger.needs,
    assured_share=1 / 3,
    grows=True,
    short_heading=texts.SHORT_LEDGER_HEADING,
)
EXCERPTS = Section("past_excerpts", texts.EXCERPTS_HEADING, excerpts.body, short_heading=texts.SHORT_EXCERPTS_HEADING)
NAMES = Section("past_names", texts.NAMES_HEADING, names.body)

# The kinds of note. Each also has the preface and the pins, and its first section is always the instructions.
BARE: Sections = (replace(INSTRUCTIONS, share=1),)
TASK: Sections = (*BARE, replace(DIALOGUE, body=dialogue.task, share=1, needs=_nothing, grows=False))
STORY: Sections = (INSTRUCTIONS, OLDER_NOTE, DIALOGUE, replace(SUMMARY, share=1))
HANDOFF: Sections = (INSTRUCTIONS, OLDER_NOTE, DIALOGUE, SUMMARY, replace(LEDGER, share=1))
FULL: Sections = (INSTRUCTIONS, OLDER_NOTE, DIALOGUE, SUMMARY, LEDGER, EXCERPTS, NAMES)
