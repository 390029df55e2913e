"""The section that records what the agent did: the files that it changed, its to-do list, its calls and its reads."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial

from foldline.agents.calls import File, files_in, todos_in
from foldline.agents.calls.file_access import name_of
from foldline.compaction.note import acts, calls, texts
from foldline.compaction.note.draft import Draft, FoldedCall, SectionBody
from foldline.compaction.note.labels import definitions_changed, is_edit_by_tool
from foldline.core.text import escape_labels, one_line

# Each list's share of what the lists before it have left.
CHANGED_SHARE = 1 / 3
TODOS_SHARE = 1 / 3
LEAST_TODOS_SHARE = 1 / 8  # the to-do list gets this much even where the record of acts needs all the room
CALLS_SHARE = 0.9  # the files that were only read get the rest

CITED_CHANGES = 3  # the latest changes of a file, whose numbers are shown
DESCRIBED_CHANGES = 20  # the latest changes of a file, in which definitions are looked for
STATUS_LENGTH = 20  # characters of a to-do's status
TODO_LENGTH = 200  # characters of its text

_ENTRY_END = re.compile(r"\n(?! )")
_FINISHED = frozenset({"completed", "done", "cancelled"})


def body(draft: Draft, tokens: int) -> SectionBody:
    changed = [file for file in draft.cached(_files) if file.changes]
    read = [file for file in draft.cached(_files) if not file.changes]
    for_acts = draft.cached(_acts_need)
    lists: dict[str, SectionBody] = {}  # by title

    def add(title: str, write: Callable[[int], SectionBody], room: float) -> int:
        """Writes one list, and returns the tokens that it takes."""
        written = write(int(min(room, tokens)) - draft.line_tokens(title))
        if not written.text:
            return 0
        lists[title] = written
        return draft.line_tokens(title) + _cost(draft, written.text)

    room = max(tokens * CHANGED_SHARE, _changed_files_need(draft))
    tokens -= add(texts.CHANGED_FILES_TITLE, partial(_file_list, draft, changed), room)
    room = min(tokens * TODOS_SHARE, max(tokens - for_acts, tokens * LEAST_TODOS_SHARE))
    tokens -= add(texts.TODOS_TITLE, partial(_todo_list, draft), room)
    room = max(tokens * CALLS_SHARE, for_acts) if read else tokens
    tokens -= add(texts.CALLS_TITLE, partial(calls.body, draft), room)
    add(texts.READ_FILES_TITLE, partial(_file_list, draft, read), tokens)

    lines: list[str] = []
    shown_messages: list[int] = []
    shown_calls: list[FoldedCall] = []
    for title, written in lists.items():
        lines += (title, written.text)
        shown_messages += written.shown_messages
        shown_calls += written.shown_calls
    return SectionBody(escape_labels("\n".join(lines)), shown_messages, shown_calls)


def _cost(draft: Draft, text: str) -> int:
    """The tokens of a list, added up from its entries' cached counts. An entry's further lines start with a space."""
    return sum(map(draft.line_tokens, _ENTRY_END.split(text)))


def needed_tokens(draft: Draft) -> int:
    """The tokens for the name of every changed file, and for the barest record of the acts."""
    return _changed_files_need(draft) + draft.cached(_acts_need)


def _changed_files_need(draft: Draft) -> int:
    names = [draft.file_names[file.path] for file in draft.cached(_files) if file.changes]
    if not names:
        return 0
    return draft.line_tokens(texts.CHANGED_FILES_TITLE) + draft.line_tokens(", ".join(names))


def _acts_need(draft: Draft) -> int:
    tokens = acts.least_tokens(draft)
    return draft.line_tokens(texts.CALLS_TITLE) + tokens if tokens else 0


def _files(draft: Draft) -> list[File]:
    """The files that the folded calls read or changed, the latest first."""
    return files_in(draft.folded_actions)[::-1]


def _file_list(draft: Draft, files: list[File], tokens: int) -> SectionBody:
    """The fullest form that fits: by folder with what was done to each file, by folder, or by name alone."""
    names = [draft.file_names[file.path] for file in files]
    for text in (_by_folder(draft, files, detailed=True), _by_folder(draft, files, detailed=False), ", ".join(names)):
        if draft.line_tokens(text) <= tokens:
            return SectionBody(text, shown_calls=_calls_on(draft, files))

    fitting = list(draft.lines_that_fit((f"{name}," for name in names), tokens - draft.line_tokens(texts.AND_MORE)))
    if not fitting:
        return SectionBody("")
    text = " ".join((*fitting, texts.AND_MORE.format(count=len(files) - len(fitting))))
    return SectionBody(text, shown_calls=_calls_on(draft, files[: len(fitting)]))


def _calls_on(draft: Draft, files: list[File]) -> list[FoldedCall]:
    """The calls that a list of these files puts on record: those that did nothing but edit or read them."""
    changed = {draft.file_names[file.path] for file in files if file.changes}
    listed = {draft.file_names[file.path] for file in files}
    on_record = []
    for call in draft.folded_calls:
        names = {draft.file_names[access.path] for access in call.action.accesses}
        if is_edit_by_tool(call.action):
            if names <= changed:
                on_record.append(call)
        elif names and names <= listed and not call.may_change_something:
            on_record.append(call)
    return on_record


def _by_folder(draft: Draft, files: list[File], detailed: bool) -> str:
    folders = defaultdict[str, list[str]](list)
    for file in files:
        folder = file.path.removesuffix(name_of(file.path))
        folders[folder].append(_described(draft, file, detailed))
    lines = []
    for folder, entries in folders.items():
        separator = ": " if folder and len(entries) > 1 else ""
        lines.append(folder + separator + ", ".join(entries))
    return "\n".join(lines)


def _described(draft: Draft, file: File, detailed: bool) -> str:
    """A file's entry in its list, such as `fares.py (created; #4 #9; added total)`."""
    facts: list[str] = []
    if file.how not in ("read", "modified"):  # those two go without saying, under their list's title
        facts.append(file.how)
    if detailed:
        numbers = draft.citations(file.messages[-CITED_CHANGES:])
        facts.append(f"{texts.ELLIPSIS} {numbers}" if len(file.messages) > CITED_CHANGES else numbers)
        if file.how in ("created", "modified"):
            facts.append(definitions_changed(file.changes[-DESCRIBED_CHANGES:]))
    if not facts:
        return name_of(file.path)
    return f"{name_of(file.path)} ({'; '.join(filter(None, facts))})"


def _todo_list(draft: Draft, tokens: int) -> SectionBody:
    """The to-do list in its own order. Where not all items fit, the finished ones are left out first."""
    lines = {}
    for todo in todos_in(draft.folded_actions, draft.messages):
        lines[todo] = f"[{one_line(todo.status, STATUS_LENGTH)}] {one_line(todo.text, TODO_LENGTH)}"
    open_first = sorted(lines, key=lambda todo: todo.status in _FINISHED)
    fitting = set(
        draft.lines_that_fit((lines[todo] for todo in open_first), tokens - draft.line_tokens(texts.AND_MORE))
    )
    shown = [line for line in lines.values() if line in fitting]
    if shown and len(shown) < len(lines):
        shown.append(texts.AND_MORE.format(count=len(lines) - len(shown)))
    return SectionBody("\n".join(shown))
