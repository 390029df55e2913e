"""Each file that was touched, with all that happened to it. One file has one entry however its path was spelled."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from foldline.agents.calls.actions import Action
from foldline.agents.calls.file_access import How, Touch


@dataclass(frozen=True, slots=True)
class File:
    path: str
    how: How  # the net effect
    changes: tuple[Touch, ...]  # oldest first, without the reads


def files_in(actions: Sequence[Action]) -> list[File]:
    """The most recently touched come last."""
    touches = [touch for action in actions for touch in action.touches]
    fullest = fullest_paths(touch.path for touch in touches)
    history: dict[str, list[Touch]] = {}
    for touch in touches:
        path = fullest[touch.path]
        history[path] = history.pop(path, [])
        history[path].append(touch)
    return [File(path, _net(all_), tuple(t for t in all_ if t.how != "read")) for path, all_ in history.items()]


def fullest_paths(paths: Iterable[str]) -> dict[str, str]:
    """For each path, the one absolute path that ends in it; or itself, if there is none or there are several."""
    distinct = dict.fromkeys(paths)
    endings = defaultdict[str, list[str]](list)
    for path in distinct:
        parts = path.split("/")
        for n in range(1, len(parts) if path.startswith("/") else 0):
            if (ending := "/".join(parts[n:])) in distinct:
                endings[ending].append(path)
    return {path: endings[path][0] if len(endings[path]) == 1 else path for path in distinct}


def _net(touches: list[Touch]) -> How:
    last = next((touch for touch in reversed(touches) if touch.how != "read"), touches[0]).how
    if last not in ("created", "modified"):
        return last
    # Writing over a file that was seen before does not create it.
    return "created" if touches[0].how == "created" else "modified"
