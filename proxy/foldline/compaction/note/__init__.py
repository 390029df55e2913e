"""The note: the text that the model is sent in place of the folded steps.

It holds what a colleague who took over would want to be told. Code writes it from the client's original messages at
every fold, so nothing fades from one fold to the next, and the same source always gives the same note.

    writer        shares the room out among the sections, and joins them
    sections      lists the sections, and which of them each kind of note has
    draft         gives each section what it is written from
    gaps          counts the messages and calls that no section shows
    texts         holds the fixed wording
    quoted        tells that wording from what a note has taken from the history

    pins, instructions                                      write what is still in force
    dialogue, talk, exchanges, repeats, quotes, ranking     write what was said
    summaries                                               writes what was retold
    ledger, acts, like_calls, calls, labels                 write what was done
    excerpts, open_files, names                             write what was read
"""

from foldline.compaction.note.draft import Source
from foldline.compaction.note.sections import BARE, FULL, HANDOFF, STORY, TASK, Sections
from foldline.compaction.note.writer import write

__all__ = ["BARE", "FULL", "HANDOFF", "STORY", "TASK", "Sections", "Source", "write"]
