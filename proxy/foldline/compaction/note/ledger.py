"""The section that records what the agent did: the files that it changed, its to-do list, its calls and its reads."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

from foldline.agents.calls import File, files_in, todos_in
from foldline.agents.calls.file_access import name_of
from foldline.compaction.note import calls, texts
from foldline.compaction.note.draft import Draft
from foldline.compaction.note.labels import definitions_changed
from foldline.core.text import escape_labels, one_line

# Each list's share of what the lists before it have left.
CHANGED_SHARE = 1 / 3
TODOS_SHARE = 1 / 3
CALLS_SHARE = 0.9  # the files that were only read get the rest

FRAME_TOKENS = 50  # of the section's tags, heading and first title
CITED_CHANGES = 3  # the latest changes of a file, whose numbers are shown
DESCRIBED_CHANGES = 20  # the latest changes of a file, in which definitions are looked for
STATUS_LENGTH = 20  # characters of a to-do's status
TODO_LENGTH = 200  # characters of its text

_FINISHED = frozenset({"completed", "done", "cancelled"})


def body(draft: Draft, tokens: int) -> str:
    changed = [file for file in draft.once(_files) if file.changes]
    read = [file for file in draft.once(_files) if not file.changes]
    lists: list[tuple[str, float, Callable[[int], list[str]]]] = [
        (texts.CHANGED, max(CHANGED_SHARE, needs(draft, tokens) / tokens), partial(_file_lines, draft, changed)),
        (texts.TODOS, TODOS_SHARE, partial(_todo_lines, draft)),
        (texts.CALLS, CALLS_SHARE if read else 1, partial(calls.lines, draft)),
        (texts.READ, 1, partial(_file_lines, draft, read)),
    ]
    lines: list[str] = []
    for title, share, write in lists:
        written = write(int(tokens * share) - draft.cost(title))
        if written:
            lines += (title, *written)
            tokens -= sum(map(draft.cost, (title, *written)))
    return escape_labels("\n".join(lines))


def needs(draft: Draft, left: int) -> int:
    """The tokens for the name of every changed file."""
    names = [name_of(file.path) for file in draft.once(_files) if file.changes]
    return min(sum(draft.cost(f"{name},") for name in names) + FRAME_TOKENS, left)


def _files(draft: Draft) -> list[File]:
    """The latest first."""
    return files_in(draft.folded_actions)[::-1]


def _file_lines(draft: Draft, files: list[File], tokens: int) -> list[str]:
    """The fullest form that fits: by folder with what was done to each file, by folder, or by name alone."""
    for detailed in (True, False):
        lines = _by_folder(draft, files, detailed)
        if sum(map(draft.cost, lines)) <= tokens:
            return lines
    every_name = (f"{name_of(file.path)}," for file in files)
    names = list(draft.fitting(every_name, tokens - draft.cost(texts.MORE)))
    if not names:
        return []
    if len(names) < len(files):
        names.append(texts.MORE.format(count=len(files) - len(names)))
    return [" ".join(names).rstrip(", ")]


def _by_folder(draft: Draft, files: list[File], detailed: bool) -> list[str]:
    folders = defaultdict[str, list[str]](list)
    for file in files:
        folder = file.path.removesuffix(name_of(file.path))
        folders[folder].append(_described(draft, file, detailed))
    lines = []
    for folder, entries in folders.items():
        separator = ": " if folder and len(entries) > 1 else ""
        lines.append(folder + separator + ", ".join(entries))
    return lines


def _described(draft: Draft, file: File, detailed: bool) -> str:
    """Such as `fares.py (created; #4 #9; added total)`."""
    facts: list[str] = []
    if file.how not in ("read", "modified"):  # those two go without saying, under their list's title
        facts.append(file.how)
    if detailed:
        numbers = draft.numbers(file.messages[-CITED_CHANGES:])
        facts.append(f"{texts.SKIPPED} {numbers}" if len(file.messages) > CITED_CHANGES else numbers)
        if file.how in ("created", "modified"):
            facts.append(definitions_changed(file.changes[-DESCRIBED_CHANGES:]))
    if not facts:
        return name_of(file.path)
    return f"{name_of(file.path)} ({'; '.join(filter(None, facts))})"


def _todo_lines(draft: Draft, tokens: int) -> list[str]:
    """In the list's own order. Where not all fit, the finished ones go first."""
    lines = {}
    for todo in todos_in(draft.folded_actions, draft.messages):
        lines[todo] = f"[{one_line(todo.status, STATUS_LENGTH)}] {one_line(todo.text, TODO_LENGTH)}"
    open_first = sorted(lines, key=lambda todo: todo.status in _FINISHED)
    fitting = set(draft.fitting((lines[todo] for todo in open_first), tokens))
    return [line for line in lines.values() if line in fitting]
