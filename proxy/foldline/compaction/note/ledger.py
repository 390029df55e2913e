"""What the agent did: the files that it changed, its to-do list, its calls and the files that it read."""

from collections import defaultdict
from collections.abc import Callable

from foldline.agents.calls import File, files_in, todos_in
from foldline.agents.calls.file_access import name_of
from foldline.compaction.note import calls, texts
from foldline.compaction.note.draft import Draft, unlabelled
from foldline.compaction.note.labels import definitions_changed, one_line

LATEST = 3  # changes of a file whose numbers are shown
_DONE = frozenset({"completed", "done", "cancelled"})


def body(draft: Draft, tokens: int) -> str:
    changed, read = ([file for file in draft.once(_files) if bool(file.changes) == kind] for kind in (True, False))
    parts: tuple[tuple[str, float, Callable[[int], list[str]]], ...] = (  # each with its share of what is left
        (texts.CHANGED, max(1 / 3, needs(draft, tokens) / tokens), lambda room: _listed(draft, changed, room)),
        (texts.TODOS, 1 / 3, lambda room: _todos(draft, room)),
        (texts.CALLS, 0.9 if read else 1, lambda room: calls.lines(draft, room)),
        (texts.READ, 1, lambda room: _listed(draft, read, room)),
    )
    lines: list[str] = []
    for title, share, write in parts:
        if part := write(int(tokens * share) - draft.cost(title)):
            lines += (title, *part)
            tokens -= sum(map(draft.cost, (title, *part)))
    return unlabelled("\n".join(lines))


def needs(draft: Draft, left: int) -> int:
    """The name of every changed file."""
    names = [name_of(file.path) for file in draft.once(_files) if file.changes]
    return min(sum(draft.cost(f"{name},") for name in names) + 50, left)


def _files(draft: Draft) -> list[File]:
    return files_in([action for action in draft.actions if action.index < draft.source.start])[::-1]


def _listed(draft: Draft, files: list[File], tokens: int) -> list[str]:
    """By folder with what was done to each if there is room, else by folder, else by name alone."""
    folders = defaultdict[str, list[File]](list)
    for file in files:
        folders[file.path.removesuffix(name_of(file.path))].append(file)
    for detailed in (True, False):
        named = {folder: [_described(draft, file, detailed) for file in held] for folder, held in folders.items()}
        lines = [
            f"{folder}{': ' * (bool(folder) and len(names) > 1)}{', '.join(names)}" for folder, names in named.items()
        ]
        if sum(map(draft.cost, lines)) <= tokens:
            return lines
    names = list(draft.fitting((f"{name_of(file.path)}," for file in files), tokens - draft.cost(texts.MORE)))
    more = texts.MORE.format(count=len(files) - len(names)) if len(names) < len(files) else ""
    return [" ".join((*names, more)).rstrip(", ")] if names else []


def _described(draft: Draft, file: File, detailed: bool) -> str:
    facts: list[str] = [file.how] if file.how not in ("read", "modified") else []
    if detailed:
        facts.append(f"{texts.SKIPPED} " * (len(file.messages) > LATEST) + draft.numbers(file.messages[-LATEST:]))
        if file.how in ("created", "modified"):
            facts.append(definitions_changed(file.changes[-20:]))
    return name_of(file.path) + (f" ({'; '.join(filter(None, facts))})" if facts else "")


def _todos(draft: Draft, tokens: int) -> list[str]:
    todos = todos_in([action for action in draft.actions if action.index < draft.source.start], draft.messages)
    lines = {todo: f"[{one_line(todo.status, 20)}] {one_line(todo.text, 200)}" for todo in todos}
    fitting = set(draft.fitting((lines[todo] for todo in sorted(lines, key=lambda t: t.status in _DONE)), tokens))
    return [line for line in lines.values() if line in fitting]
