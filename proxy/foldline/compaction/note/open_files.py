"""What the assistant knows of each file that it worked on lately: the parts that it read or wrote, as they are now.

Each edit is applied to what was read before it. After a change of unknown extent, nothing of the file is known.
"""

from dataclasses import dataclass, field

from foldline.agents.calls import FileAccess
from foldline.agents.calls.files import fullest_paths
from foldline.agents.calls.results import lines_of
from foldline.compaction.note.draft import LONGEST_READ, Draft, freshness

REACH = 150  # the latest accesses that are followed
MOST_PARTS = 12  # of one file


@dataclass
class OpenFile:
    path: str
    parts: list[str] = field(default_factory=list)  # oldest first; they may overlap
    sources: list[int] = field(default_factory=list)  # the messages that they came from
    attention: dict[str, float] = field(default_factory=dict)  # for each line, by how often and lately it was seen
    edited: bool = False

    def see(self, text: str, weight: float) -> None:
        # Less attention went to each line of a long text.
        lines = dict.fromkeys(line.strip() for line in text.split("\n"))
        weight /= (1 + len(lines) / 30) ** 0.5
        for line in lines:
            self.attention[line] = self.attention.get(line, 0) + weight

    def add(self, text: str) -> None:
        if not any(text in part for part in self.parts):
            self.parts = [*(part for part in self.parts[-MOST_PARTS:] if part not in text), text]

    def change(self, edit: FileAccess) -> None:
        old, new = edit.old.strip("\n"), edit.new.strip("\n")
        self.edited = True
        if edit.whole or not (old or new):
            self.parts = []
        elif old:
            self.parts = [piece for part in self.parts for piece in _changed(part, old, new, exact=not edit.means)]
        if new and (edit.whole or not old or "\n" in new):
            self.add(new[:LONGEST_READ])


def open_files(draft: Draft) -> list[OpenFile]:
    actions = [action for action in draft.actions if action.accesses][-REACH:]
    fullest = fullest_paths(access.path for action in actions for access in action.accesses)
    files: dict[str, OpenFile] = {}
    for age, action in zip(range(len(actions) - 1, -1, -1), actions, strict=True):
        for access in action.accesses:
            file = files.setdefault(fullest[access.path], OpenFile(fullest[access.path]))
            if access.how != "read":
                file.change(access)
                file.see(access.new[:LONGEST_READ], 2 * freshness(age))
                file.sources.append(action.index)
            elif all(other == access for other in action.accesses):  # else there is no telling whose lines are whose
                text = "\n".join(lines_of(draft.speakers.text(action.result, "result"), LONGEST_READ, of_file=True))
                file.add(text)
                file.see(text, freshness(age))
                file.sources.append(action.result)
    return list(files.values())


def _changed(part: str, old: str, new: str, *, exact: bool) -> list[str]:
    """The part with the edit applied or, where it does not hold all the old text, the pieces that the edit spared."""
    if exact and old in part:
        return [part.replace(old, new)]
    lines = [line.strip() for line in old.split("\n")]
    gone = {line for line in lines if len(line) > 3 or len(lines) == 1} - {line.strip() for line in new.split("\n")}
    ends = gone & {lines[0], lines[-1]}  # what was replaced may begin or end in the middle of a line
    if not any(line in part for line in gone):
        return [part]
    spared = (
        line if line.strip() not in gone and not any(e in line for e in ends) else "\0" for line in part.split("\n")
    )
    return [piece.strip("\n") for piece in "\n".join(spared).split("\0") if piece.strip()]
