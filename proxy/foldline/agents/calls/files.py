"""Each file that was accessed, with all that happened to it. One file has one entry however its path was spelled."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from foldline.agents.calls.actions import Action
from foldline.agents.calls.file_access import FileAccess, How

_FileHistory = list[tuple[Action, FileAccess]]  # oldest first


@dataclass(frozen=True, slots=True)
class File:
    path: str
    how: How  # the net effect
    changes: tuple[FileAccess, ...]  # oldest first, without the reads
    messages: tuple[int, ...]  # those that made the changes or, with no change, the result of the latest read


def files_in(actions: Sequence[Action]) -> list[File]:
    """The files that these actions read or changed. The most recently accessed come last."""
    accesses: _FileHistory = []
    for action in actions:
        accesses += [(action, access) for access in action.accesses]
    fullest = fullest_paths(access.path for _, access in accesses)

    histories: dict[str, _FileHistory] = {}
    for action, access in accesses:
        path = fullest[access.path]
        history = histories.pop(path, [])  # putting it back moves it to the end
        history.append((action, access))
        histories[path] = history
    return [_file(path, history) for path, history in histories.items()]


def fullest_paths(paths: Iterable[str]) -> dict[str, str]:
    """Maps each path to the absolute path that ends in it, if there is exactly one, and otherwise to itself."""
    fullest = {path: path for path in paths}
    absolute_paths_by_ending: defaultdict[str, list[str]] = defaultdict(list)
    for path in fullest:
        if not path.startswith("/"):
            continue
        names = path.split("/")
        for first in range(1, len(names)):
            ending = "/".join(names[first:])
            if ending in fullest:
                absolute_paths_by_ending[ending].append(path)

    for ending, absolute_paths in absolute_paths_by_ending.items():
        if len(absolute_paths) == 1:
            fullest[ending] = absolute_paths[0]
    return fullest


def _file(path: str, history: _FileHistory) -> File:
    changes = []
    changed_in = []
    for action, access in history:
        if access.how != "read":
            changes.append(access)
            changed_in.append(action.index)
    if not changes:
        latest_read, _ = history[-1]
        return File(path, "read", (), (latest_read.result,))

    how = changes[-1].how
    if how in ("created", "modified"):
        # Writing over a file that was seen before does not create it.
        _, first_access = history[0]
        how = "created" if first_access.how == "created" else "modified"
    return File(path, how, tuple(changes), tuple(changed_in))
