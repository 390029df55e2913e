"""The ledger: the section that records what the agent did. It has up to four lists, each under a title.

    Files changed:          billing/invoice.py (#4; added total)
    To-do list:             [pending] Tell the customers
    Calls, oldest first:    #7 $ pytest -> 4 passed
    Files read:             billing/: tax.py (#2), rates.py (#3)

This module shares the ledger's room out among the lists. `calls.py` writes the list of calls, and this module the rest.
The ledger asks for enough room to name every changed file, and to list the acts in the least detail, in which like
calls share a line and each adds little more than the argument that tells it apart. `acts.py` measures that. The ledger
asks for no room for builds, tests and other routine commands: those get only spare room.

A file's *short name* is the shortest ending of its path that tells it from the other files, such as `tax.py`. Two
spellings of one path, such as `billing/tax.py` and `/repo/billing/tax.py`, have the same short name.
"""

import re
from collections import defaultdict
from collections.abc import Sequence

from foldline.agents.calls import File, files_in, todos_in
from foldline.agents.calls.file_access import base_name
from foldline.compaction.note import acts, texts
from foldline.compaction.note.calls import call_list
from foldline.compaction.note.draft import Draft, FoldedCall, SectionBody
from foldline.compaction.note.labels import definitions_changed, is_edit_by_tool
from foldline.core.text import clip_to_one_line, escape_speaker_labels

# Each list's share of what the lists before it have left.
CHANGED_FILES_SHARE = 1 / 3
TODOS_SHARE = 1 / 3
LEAST_TODOS_SHARE = 1 / 8  # the to-do list gets this much even where the list of acts needs all the room
CALLS_SHARE = 0.9  # the files that were only read get the rest

CITED_CHANGES = 3  # the latest changes of a file, whose numbers are shown
DESCRIBED_CHANGES = 20  # the latest changes of a file, in which added and removed definitions are looked for
STATUS_LENGTH = 20  # characters of a to-do's status
TODO_LENGTH = 200  # characters of its text

# The line break between two entries of a list. The further lines of one entry start with a space.
_BETWEEN_ENTRIES = re.compile(r"\n(?! )")
_FINISHED_STATUSES = frozenset({"completed", "done", "cancelled"})


def body(draft: Draft, tokens: int) -> SectionBody:
    files = draft.cached(_files_latest_first)
    changed_files = [file for file in files if file.changes]
    read_files = [file for file in files if not file.changes]
    needed_for_acts = draft.cached(_tokens_for_acts)
    free = tokens

    def room_under(title: str, wanted: float) -> int:
        """The tokens for a list's entries: `wanted`, or what is still free if that is less, without the title's."""
        return int(min(wanted, free)) - draft.count_line(title)

    wanted = max(free * CHANGED_FILES_SHARE, _tokens_for_changed_names(draft))
    changed = _file_list(draft, changed_files, room_under(texts.CHANGED_FILES_TITLE, wanted))
    free -= _list_tokens(draft, texts.CHANGED_FILES_TITLE, changed)

    most_for_todos = max(free - needed_for_acts, free * LEAST_TODOS_SHARE)
    wanted = min(free * TODOS_SHARE, most_for_todos)
    todos = _todo_list(draft, room_under(texts.TODOS_TITLE, wanted))
    free -= _list_tokens(draft, texts.TODOS_TITLE, todos)

    wanted = max(free * CALLS_SHARE, needed_for_acts) if read_files else free
    calls = call_list(draft, room_under(texts.CALLS_TITLE, wanted))
    free -= _list_tokens(draft, texts.CALLS_TITLE, calls)

    read = _file_list(draft, read_files, room_under(texts.READ_FILES_TITLE, free))
    return _joined(
        [
            (texts.CHANGED_FILES_TITLE, changed),
            (texts.TODOS_TITLE, todos),
            (texts.CALLS_TITLE, calls),
            (texts.READ_FILES_TITLE, read),
        ]
    )


def needed_tokens(draft: Draft) -> int:
    """The tokens for the name of every changed file, and for the acts in the least detail."""
    return _tokens_for_changed_names(draft) + draft.cached(_tokens_for_acts)


def _tokens_for_changed_names(draft: Draft) -> int:
    names = [draft.short_name_by_path[file.path] for file in draft.cached(_files_latest_first) if file.changes]
    if not names:
        return 0
    return draft.count_line(texts.CHANGED_FILES_TITLE) + draft.count_line(", ".join(names))


def _tokens_for_acts(draft: Draft) -> int:
    tokens = acts.needed_tokens(draft)
    if not tokens:
        return 0
    return draft.count_line(texts.CALLS_TITLE) + tokens


def _list_tokens(draft: Draft, title: str, written: SectionBody) -> int:
    """The tokens of a list with its title. They are added up by entry, since most entries' counts are cached."""
    if not written.text:
        return 0
    entries = _BETWEEN_ENTRIES.split(written.text)
    return draft.count_line(title) + sum(map(draft.count_line, entries))


def _joined(titles_and_lists: Sequence[tuple[str, SectionBody]]) -> SectionBody:
    """The lists that are not empty, each under its title."""
    lines: list[str] = []
    shown_messages: list[int] = []
    shown_calls: list[FoldedCall] = []
    for title, written in titles_and_lists:
        if written.text:
            lines += (title, written.text)
            shown_messages += written.shown_messages
            shown_calls += written.shown_calls
    return SectionBody(escape_speaker_labels("\n".join(lines)), shown_messages, shown_calls)


# The lists of files


def _files_latest_first(draft: Draft) -> list[File]:
    """The files that the folded calls read or changed."""
    return files_in(draft.folded_actions)[::-1]


def _file_list(draft: Draft, files: list[File], tokens: int) -> SectionBody:
    """The fullest form that fits: by folder with details, by folder, by name alone, or only the first names."""
    names = [draft.short_name_by_path[file.path] for file in files]
    for text in (_by_folder(draft, files, detailed=True), _by_folder(draft, files, detailed=False), ", ".join(names)):
        if draft.count_line(text) <= tokens:
            return SectionBody(text, shown_calls=_calls_covered_by(draft, files))

    room_for_names = tokens - draft.count_line(texts.AND_MORE)
    first_names = list(draft.lines_that_fit((f"{name}," for name in names), room_for_names))
    if not first_names:
        return SectionBody("")
    and_more = texts.AND_MORE.format(count=len(files) - len(first_names))
    text = " ".join((*first_names, and_more))
    return SectionBody(text, shown_calls=_calls_covered_by(draft, files[: len(first_names)]))


def _calls_covered_by(draft: Draft, listed_files: list[File]) -> list[FoldedCall]:
    """The calls that count as shown once these files are listed: those that did nothing but edit or read them."""
    listed = {draft.short_name_by_path[file.path] for file in listed_files}
    listed_as_changed = {draft.short_name_by_path[file.path] for file in listed_files if file.changes}
    covered = []
    for call in draft.folded_calls:
        accessed = {draft.short_name_by_path[access.path] for access in call.action.accesses}
        if is_edit_by_tool(call.action):  # by a tool such as `Edit`; a shell command may have done more than edit
            is_covered = accessed <= listed_as_changed
        else:
            is_covered = bool(accessed) and accessed <= listed and not call.may_change_something
        if is_covered:
            covered.append(call)
    return covered


def _by_folder(draft: Draft, files: list[File], *, detailed: bool) -> str:
    """A line for each folder: "src/a.py" if it has one file, and "src/: a.py, b.py" if it has more."""
    entries_by_folder = defaultdict[str, list[str]](list)
    for file in files:
        folder = file.path.removesuffix(base_name(file.path))
        entries_by_folder[folder].append(_file_entry(draft, file, detailed=detailed))
    lines = []
    for folder, entries in entries_by_folder.items():
        separator = ": " if folder and len(entries) > 1 else ""
        lines.append(folder + separator + ", ".join(entries))
    return "\n".join(lines)


def _file_entry(draft: Draft, file: File, *, detailed: bool) -> str:
    """Such as "fares.py (created)", or in detail "fares.py (created; #4 #9; added total)".

    The numbers are those of the messages that changed the file or, if none did, of its latest read.
    """
    facts: list[str] = []
    if file.how not in ("read", "modified"):  # those two go without saying, under their list's title
        facts.append(file.how)
    if detailed:
        numbers = draft.message_numbers(file.message_indices[-CITED_CHANGES:])
        facts.append(f"{texts.ELLIPSIS} {numbers}" if len(file.message_indices) > CITED_CHANGES else numbers)
        if file.how in ("created", "modified"):
            facts.append(definitions_changed(file.changes[-DESCRIBED_CHANGES:]))  # "added total; removed sum"
    if not facts:
        return base_name(file.path)
    return f"{base_name(file.path)} ({'; '.join(fact for fact in facts if fact)})"


# The to-do list


def _todo_list(draft: Draft, tokens: int) -> SectionBody:
    """The to-do list as the folded calls left it. Where not all items fit, the finished ones are left out first."""
    line_of = {}
    for todo in todos_in(draft.folded_actions, draft.messages):
        line_of[todo] = f"[{clip_to_one_line(todo.status, STATUS_LENGTH)}] {clip_to_one_line(todo.text, TODO_LENGTH)}"
    unfinished_first = sorted(line_of, key=lambda todo: todo.status in _FINISHED_STATUSES)
    room_for_items = tokens - draft.count_line(texts.AND_MORE)
    fitting = set(draft.lines_that_fit((line_of[todo] for todo in unfinished_first), room_for_items))

    lines = [line for line in line_of.values() if line in fitting]  # in the list's own order again
    if lines and len(lines) < len(line_of):
        lines.append(texts.AND_MORE.format(count=len(line_of) - len(lines)))
    return SectionBody("\n".join(lines))
