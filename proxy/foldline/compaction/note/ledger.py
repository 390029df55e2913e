"""What the agent did: its to-do list, files, errors, commands and other calls. Changed files are the last to be cut."""

import re
from collections import defaultdict
from collections.abc import Callable
from itertools import islice

from foldline.agents.calls import Action, File, errors_in, files_in, todos_in
from foldline.agents.calls.arguments import accessed_by
from foldline.agents.calls.file_access import name_of
from foldline.agents.calls.results import error_in, lines_of
from foldline.compaction.note import texts
from foldline.compaction.note.draft import Draft, one_line
from foldline.compaction.note.labels import call_label, change_label

LATEST_ERRORS = 8
DESCRIBED_CHANGES = 3  # for each file
CALLS_REACH = 400  # actions
MOST_LOOKUPS = 8
LONGEST_CALL = 200  # characters
SHORT_RESULT = 80
_DONE = frozenset({"completed", "done", "cancelled"})
_LOOKS = re.compile(
    r"(?:cd \S+ && )?(?:ls|cat(?! [<>])|nl|head|tail|sed|grep|rg|find|wc|git (?:status|diff|log|show))\b"
)
_LOOKING_TOOL = re.compile(r"(?:^|[_.-]|web)(?:get|list|search|find|read|view|grep|glob|fetch|query|look)", re.I)
_BOOKKEEPING = re.compile(r"think|todo|plan|task_?(?:create|update|list)|stdin", re.I)


def body(draft: Draft, tokens: int) -> str:
    actions = [action for action in draft.actions if action.index < draft.source.start]
    files = files_in(actions)[::-1]
    changed = [file for file in files if file.how != "read"]
    read = [file for file in files if file.how == "read"]
    parts: tuple[tuple[str, float, Callable[[int], list[str]]], ...] = (
        (texts.CHANGED, 0.7, lambda room: _files(draft, changed, room)),
        (texts.TODOS, 0.4, lambda room: _todos(draft, actions, room)),
        (texts.ERRORS, 0.3, lambda room: _errors(draft, actions, room)),
        (texts.CALLS, 0.7 if read else 1, lambda room: _calls(draft, actions, room)),
        (texts.READ, 1, lambda room: _files(draft, read, room)),
    )
    lines: list[str] = []
    for title, share, write in parts:
        if part := write(int(tokens * share) - draft.cost(title)):
            lines += (title, *part)
            tokens -= sum(map(draft.cost, (title, *part)))
    return "\n".join(lines)


def _files(draft: Draft, files: list[File], tokens: int) -> list[str]:
    """With what changed in each if there is room, else by folder, else by name alone."""
    for described in (DESCRIBED_CHANGES, 1):
        lines = list(draft.fitting((_described(file, described) for file in files), tokens))
        if len(lines) == len(files):
            return lines
    groups = defaultdict[tuple[str, str], list[str]](list)
    for file in files:
        groups[file.how, file.path.removesuffix(name_of(file.path))].append(name_of(file.path))
    grouped = (f"{how} in {folder or './'}: {', '.join(names)}" for (how, folder), names in groups.items())
    if len(lines := list(draft.fitting(grouped, tokens))) == len(groups):
        return lines
    names = list(draft.fitting((f"{name_of(file.path)}," for file in files), tokens - draft.cost(texts.MORE)))
    more = texts.MORE.format(number=len(files) - len(names)) if len(names) < len(files) else ""
    return [" ".join((*names, more)).rstrip(", ")] if names else []


def _described(file: File, most: int) -> str:
    if not file.changes:
        return file.path
    changes = file.changes[-1:] if file.how in ("deleted", "restored") else file.changes[-2 * most :]
    labels = list(dict.fromkeys(filter(None, map(change_label, changes))))[-most:]
    return f"{file.how} {file.path}{': ' if labels else ''}{'; '.join(labels)}"


def _todos(draft: Draft, actions: list[Action], tokens: int) -> list[str]:
    todos = todos_in(actions, draft.messages)
    lines = {todo: f"[{one_line(todo.status, 20)}] {one_line(todo.text, 200)}" for todo in todos}
    fitting = set(draft.fitting((lines[todo] for todo in sorted(lines, key=lambda t: t.status in _DONE)), tokens))
    return [line for line in lines.values() if line in fitting]


def _errors(draft: Draft, actions: list[Action], tokens: int) -> list[str]:
    """The first is often the fault to be fixed, and the latest is where the work stands."""
    latest: dict[str, Action] = {}
    for action, error in islice(errors_in(reversed(actions), draft.messages), 20):
        latest.setdefault(error, action)
    first = {error: action for action, error in islice(errors_in(actions, draft.messages), 1)}
    newest = list(latest.items())[:LATEST_ERRORS]
    chosen = dict((*newest[:1], *first.items(), *newest))
    lines = {_error(draft, action, error): action.result for error, action in chosen.items()}
    return sorted(draft.fitting(lines, tokens), key=lines.__getitem__)


def _error(draft: Draft, action: Action, error: str) -> str:
    recent, label = draft.actions[-CALLS_REACH:], call_label(action, 400)
    later = (a for a in recent if a.index > action.index and a.tool == action.tool and not a.failed)
    resolved = any(a.command == action.command if a.command else call_label(a, 400) == label for a in later)
    return f"{call_label(action, 80)} -> {one_line(error, 240)} {texts.RESOLVED if resolved else ''}".rstrip()


def _calls(draft: Draft, actions: list[Action], tokens: int) -> list[str]:
    """Each distinct call with its latest outcome. What must not be done twice goes before what only looked."""
    deeds: dict[str, Action] = {}
    lookups: dict[str, Action] = {}
    for action in reversed(actions[-CALLS_REACH:]):
        if not (action.command or _is_listed(action)):
            continue
        if not (_LOOKS.match(action.command) if action.command else _LOOKING_TOOL.search(action.tool)):
            deeds.setdefault(call_label(action, LONGEST_CALL), action)
        elif len(lookups) < MOST_LOOKUPS and not action.accesses:
            lookups.setdefault(call_label(action, LONGEST_CALL // 2), action)
    lines = {f"{label} -> {_outcome(draft, action)}": action.result for label, action in (deeds | lookups).items()}
    return sorted(draft.fitting(lines, tokens), key=lines.__getitem__)


def _is_listed(action: Action) -> bool:
    """A call on a file is listed under the files or, if it failed, the errors."""
    on_file = action.accesses or (action.failed and accessed_by(action.tool, action.arguments))
    return bool(action.tool) and not (on_file or _BOOKKEEPING.search(action.tool))


def _outcome(draft: Draft, action: Action) -> str:
    result = draft.messages[action.result].text
    if action.failed:
        return texts.NO_MATCH if action.command.startswith(("grep ", "rg ")) and not error_in(result) else texts.FAILED
    said = "" if action.command or len(result) > SHORT_RESULT else one_line(" ".join(lines_of(result)), SHORT_RESULT)
    return f"{texts.SUCCEEDED}: {said}" if said else texts.SUCCEEDED
