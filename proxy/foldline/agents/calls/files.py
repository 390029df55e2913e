"""Sums actions up by file, for the note's ledger.

A file has one entry, even if some calls gave its absolute path and others a relative one.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from foldline.agents.calls.actions import Action
from foldline.agents.calls.file_access import AccessKind, FileAccess


@dataclass(frozen=True, slots=True)
class File:
    """All that happened to one file."""

    path: str
    how: AccessKind  # the net effect: a file that was created and then modified counts as created
    changes: tuple[FileAccess, ...]  # oldest first; empty if the file was only read
    # For each change, the message that made the call. If the file was only read, just the result of its latest read.
    message_indices: tuple[int, ...]


class _AccessByAction(NamedTuple):
    action: Action
    access: FileAccess


def files_in(actions: Sequence[Action]) -> list[File]:
    """The files that these actions read or changed. The most recently accessed come last."""
    all_accesses = []
    for action in actions:
        for access in action.accesses:
            all_accesses.append(_AccessByAction(action, access))
    full_path_of = full_path_by_spelling(access.path for _, access in all_accesses)

    accesses_by_path: dict[str, list[_AccessByAction]] = {}
    for entry in all_accesses:
        path = full_path_of[entry.access.path]
        accesses = accesses_by_path.pop(path, [])  # taking the path out and putting it back moves it to the end
        accesses.append(entry)
        accesses_by_path[path] = accesses
    return [_sum_up_file(path, accesses) for path, accesses in accesses_by_path.items()]


def full_path_by_spelling(paths: Iterable[str]) -> dict[str, str]:
    """Maps each of the paths to its fullest spelling among them, such as `src/a.py` to `/repo/src/a.py`.

    A path maps to itself unless exactly one of the absolute paths ends in it.
    """
    full_path_of = {path: path for path in paths}
    absolute_paths_ending_in: defaultdict[str, list[str]] = defaultdict(list)
    for path in full_path_of:
        if not path.startswith("/"):
            continue
        segments = path.split("/")
        for first_segment in range(1, len(segments)):
            relative_path = "/".join(segments[first_segment:])
            if relative_path in full_path_of:
                absolute_paths_ending_in[relative_path].append(path)

    for relative_path, absolute_paths in absolute_paths_ending_in.items():
        if len(absolute_paths) == 1:
            full_path_of[relative_path] = absolute_paths[0]
    return full_path_of


def _sum_up_file(path: str, accesses: list[_AccessByAction]) -> File:
    """The entry for one file, from its accesses, oldest first."""
    changes = []
    call_indices = []
    for action, access in accesses:
        if access.is_change:
            changes.append(access)
            call_indices.append(action.call_index)
    if not changes:
        latest_read = accesses[-1].action
        return File(path, "read", changes=(), message_indices=(latest_read.result_index,))

    net_effect = changes[-1].how
    if net_effect in ("created", "modified"):
        # The first access tells whether the file is new. Writing over a file that was read before does not create it.
        is_new = accesses[0].access.how == "created"
        net_effect = "created" if is_new else "modified"
    return File(path, net_effect, changes=tuple(changes), message_indices=tuple(call_indices))
