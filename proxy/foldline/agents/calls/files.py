"""Each file that was accessed, with all that happened to it. One file has one entry however its path was spelled."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from foldline.agents.calls.actions import Action
from foldline.agents.calls.file_access import FileAccess, How


@dataclass(frozen=True, slots=True)
class File:
    path: str
    how: How  # the net effect
    changes: tuple[FileAccess, ...]  # oldest first, without the reads
    messages: tuple[int, ...]  # those that made the changes or, with no change, the result of the latest read


def files_in(actions: Sequence[Action]) -> list[File]:
    """The most recently accessed come last."""
    fullest = fullest_paths(access.path for action in actions for access in action.accesses)
    history: dict[str, list[tuple[Action, FileAccess]]] = {}
    for action in actions:
        for access in action.accesses:
            path = fullest[access.path]
            history[path] = history.pop(path, [])
            history[path].append((action, access))
    return [_file(path, accesses) for path, accesses in history.items()]


def _file(path: str, history: list[tuple[Action, FileAccess]]) -> File:
    changes = tuple(access for _, access in history if access.how != "read")
    changed = tuple(action.index for action, access in history if access.how != "read")
    return File(path, _net_effect([access for _, access in history]), changes, changed or (history[-1][0].result,))


def fullest_paths(paths: Iterable[str]) -> dict[str, str]:
    """Maps each path to the absolute path that ends in it, if there is exactly one, and otherwise to itself."""
    distinct = dict.fromkeys(paths)
    endings = defaultdict[str, list[str]](list)
    for path in distinct:
        parts = path.split("/")
        for n in range(1, len(parts) if path.startswith("/") else 0):
            if (ending := "/".join(parts[n:])) in distinct:
                endings[ending].append(path)
    return {path: endings[path][0] if len(endings[path]) == 1 else path for path in distinct}


def _net_effect(accesses: list[FileAccess]) -> How:
    last = next((access for access in reversed(accesses) if access.how != "read"), accesses[0]).how
    if last not in ("created", "modified"):
        return last
    # Writing over a file that was seen before does not create it.
    return "created" if accesses[0].how == "created" else "modified"
