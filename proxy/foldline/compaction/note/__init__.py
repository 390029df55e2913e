"""The note: the text that the model is sent in place of the folded steps.

It holds what a colleague who took over would want to be told. Code writes it from the client's original messages at
every fold, so nothing fades from one fold to the next, and the same source always gives the same note.

`write` makes a note from a `Source`, which is the history and where it is cut, and from `Sections`, which is one of
five kinds of note. Every kind has the pins and the instructions that are still in force, and beyond those:

    PINS_AND_INSTRUCTIONS     nothing
    WITH_FIRST_REQUEST        the first request, and how it ended
    WITH_SUMMARY              the dialogue and the summary
    WITH_SUMMARY_AND_LEDGER   the dialogue, the summary and the ledger
    FULL                      all those, excerpts of the files being worked on, and identifiers that the prompt lacks

To read the package, start with the modules that make the whole note, such as `writer.py`:

    writer      shares the room out among the sections, and joins them
    sections    lists the sections, and which of them each kind of note has
    draft       gives each section what it is written from
    gaps        counts the messages and calls that no section shows
    texts       holds the fixed wording

Each section has a module, and some have helpers:

    pins
    instructions
    summaries   writes the model's summary, and any older note that the history holds
    dialogue    quotes the person and the assistant
        talk           ranks what they said
        typed_ranking  ranks the sentences that the person typed
        exchanges      pairs each request with its answer
        repeats        finds what is said over and over
    ledger      lists the files and the calls
        calls        chooses the calls to list
        call_lines   tells one call in full
        acts         lists the acts as briefly as possible
        act_lines    words the lines of that list
        like_calls   decides which acts share a line
        call_fields  finds what the acts on one line have in common
        bulk_calls   names the items of a call that takes a list, such as a payout to twelve people
    excerpts    quotes the files being worked on
        open_files   works out what is known of each file
    names       lists identifiers, file names and ids that are nowhere else in the prompt
        identifiers  tells a name from an ordinary word

Several sections use these:

    quotes      cuts a message between its sentences
    ranking     ranks the sentences
    labels      writes short forms of calls
"""

from foldline.compaction.note.draft import Source
from foldline.compaction.note.sections import (
    FULL,
    PINS_AND_INSTRUCTIONS,
    WITH_FIRST_REQUEST,
    WITH_SUMMARY,
    WITH_SUMMARY_AND_LEDGER,
    Sections,
)
from foldline.compaction.note.writer import write

__all__ = [
    "FULL",
    "PINS_AND_INSTRUCTIONS",
    "WITH_FIRST_REQUEST",
    "WITH_SUMMARY",
    "WITH_SUMMARY_AND_LEDGER",
    "Sections",
    "Source",
    "write",
]
