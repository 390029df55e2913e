"""What the assistant knows of each file that it worked on lately: the parts that it read or wrote, as they are now.

Each edit is applied to what was read before it. After a change of unknown extent, nothing of the file is known.
"""

from dataclasses import dataclass, field
from itertools import groupby
from math import sqrt

from foldline.agents.calls import FileAccess
from foldline.agents.calls.files import fullest_paths
from foldline.agents.calls.results import lines_of
from foldline.compaction.note.draft import MOST_CHARACTERS_READ, Draft, freshness

FOLLOWED_ACTIONS = 150  # the latest calls that read or changed a file; older text is seldom needed or current
LONGEST_EDITED = 100_000  # characters that are read of a file which is edited; agents show no more at once
MOST_PARTS = 12  # earlier parts of one file that are remembered
WRITTEN_WEIGHT = 2  # against 1 for a line that was read; the next edit is often to what was just written
GLANCE_LINES = 30  # lines that are taken in at a glance; in a longer text, each line got less attention
LONGEST_PUNCTUATION = 3  # characters of a line such as `});`, which may stand anywhere in a file
LISTING_ONE_IN = 3  # a result lists a folder if more than one line in this many starts with the path that was read


@dataclass
class OpenFile:
    path: str
    parts: list[str] = field(default_factory=list)  # oldest first; they may overlap
    sources: list[int] = field(default_factory=list)  # the messages that the parts came from
    attention: dict[str, float] = field(default_factory=dict)  # for each line, by how often and lately it was seen
    last_edit: int = 0  # the index of that message, if the file was edited

    def attend(self, text: str, weight: float) -> None:
        """Adds `weight` to the attention that each line of the text has had, or less if the text is long."""
        lines = dict.fromkeys(line.strip() for line in text.split("\n"))
        weight /= sqrt(1 + len(lines) / GLANCE_LINES)
        for line in lines:
            self.attention[line] = self.attention.get(line, 0) + weight

    def add(self, text: str) -> None:
        """Adds a part, in place of those that it contains."""
        if any(text in part for part in self.parts):
            return
        self.parts = [part for part in self.parts[-MOST_PARTS:] if part not in text]
        self.parts.append(text)

    def change(self, edit: FileAccess) -> None:
        """Applies an edit to the known parts, and forgets whatever it may have outdated."""
        old, new = edit.old.strip("\n"), edit.new.strip("\n")
        if edit.whole or not (old or new):
            self.parts = []
        elif old:
            before, self.parts = self.parts, []
            for part in before:
                # A command such as sed gives a pattern, and not the exact text that it replaced.
                if old in part and not edit.means:
                    self.parts.append(part.replace(old, new))
                else:
                    self.parts += _spared(part, old, new)
        # A replacement within one line says too little to be a part of its own.
        if new and (edit.whole or not old or "\n" in new):
            self.add(new[:MOST_CHARACTERS_READ])


def open_files(draft: Draft) -> list[OpenFile]:
    """What is known of each file, from replaying the latest reads and edits in order."""
    actions = [action for action in draft.actions if action.accesses][-FOLLOWED_ACTIONS:]
    paths: list[str] = []
    for action in actions:
        paths.extend(access.path for access in action.accesses)
    fullest = fullest_paths(paths)

    edited: set[str] = set()
    for action in actions:
        edited.update(fullest[access.path] for access in action.accesses if access.how != "read")

    files: dict[str, OpenFile] = {}
    for position, action in enumerate(actions):
        fresh = freshness(len(actions) - 1 - position)
        for access in action.accesses:
            path = fullest[access.path]
            file = files.setdefault(path, OpenFile(path))
            if access.how != "read":
                file.change(access)
                file.last_edit = action.index
                file.attend(access.new[:MOST_CHARACTERS_READ], WRITTEN_WEIGHT * fresh)
                file.sources.append(action.index)
            elif len(set(action.accesses)) == 1:  # in the output of several reads, no line says which file it is from
                result = draft.tool_output(action.result)
                lines = lines_of(result, LONGEST_EDITED if path in edited else MOST_CHARACTERS_READ, of_file=True)
                if _lists_a_folder(access.path, lines):
                    continue
                text = "\n".join(lines)
                file.add(text)
                file.attend(text, fresh)
                file.sources.append(action.result)
    return list(files.values())


def _lists_a_folder(path: str, lines: list[str]) -> bool:
    """Whether a read gave a folder's paths and not a file's text. Some agents' viewers open both."""
    paths_inside = sum(line.startswith(path) for line in lines)
    filled_lines = sum(map(bool, lines))
    return paths_inside > filled_lines / LISTING_ONE_IN


def _spared(part: str, old: str, new: str) -> list[str]:
    """The pieces of a part that an edit has certainly left alone, where the edit cannot simply be applied to it."""
    old_lines = [line.strip() for line in old.split("\n")]
    new_lines = {line.strip() for line in new.split("\n")}
    gone = {line for line in old_lines if len(line) > LONGEST_PUNCTUATION or len(old_lines) == 1} - new_lines
    if not any(line in part for line in gone):
        return [part]
    ends = gone & {old_lines[0], old_lines[-1]}  # what was replaced may begin or end in the middle of a line

    def is_outdated(line: str) -> bool:
        return line.strip() in gone or any(end in line for end in ends)

    pieces = []
    for outdated, lines in groupby(part.split("\n"), is_outdated):
        piece = "\n".join(lines).strip("\n")
        if piece.strip() and not outdated:
            pieces.append(piece)
    return pieces
