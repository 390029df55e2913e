"""What the assistant knows of each file that it worked on lately: the stretches it read or wrote, as they are now.

The note's excerpts are chosen from these stretches, so none may hold text that an edit has outdated. Each edit is
applied to what was read before it. After a change of unknown extent, nothing of the file is known.

Each line also has an *attention*: a score that grows each time the line is read or written, and more if that was
recent. It says how likely the line is to be needed again.
"""

from dataclasses import dataclass, field
from itertools import groupby
from math import sqrt

from foldline.agents.calls import FileAccess
from foldline.agents.calls.files import full_path_by_spelling
from foldline.agents.calls.output import output_lines
from foldline.compaction.note.draft import CHARACTERS_READ_PER_TEXT, Draft, weight_by_age

FOLLOWED_ACTIONS = 150  # the latest calls that read or changed a file; older text is seldom needed or current
# The characters that are kept of one read. Agents show no more at once, so all of it is there for the next edit to
# quote. A file that was only read gets the smaller `CHARACTERS_READ_PER_TEXT`, which bounds a fold's time.
LONGEST_READ_OF_EDITED_FILE = 100_000
MOST_EARLIER_STRETCHES = 12  # of one file, that are remembered besides the newest
WRITTEN_WEIGHT = 2  # attention for a written line, against 1 for a read one; the next edit is often to the same lines
GLANCE_LINES = 30  # lines that are taken in at a glance; in a longer text, each line got less attention
LONGEST_PUNCTUATION = 3  # characters of a line such as `});`, which may stand anywhere in a file
FOLDER_LISTING_SHARE = 1 / 3  # a result lists a folder if over this share of its lines start with the path read


@dataclass
class OpenFile:
    path: str
    stretches: list[str] = field(default_factory=list)  # of the file's text, oldest first; they may overlap
    message_indices: list[int] = field(default_factory=list)  # of the messages that read or changed the file
    attention: dict[str, float] = field(default_factory=dict)  # by a line's text, without its indentation
    last_edit_index: int = 0  # of the message that changed the file last; 0 if none has

    def add_attention(self, text: str, weight: float) -> None:
        """Adds `weight` to the attention of each line of the text, or less if the text is long."""
        lines = dict.fromkeys(line.strip() for line in text.split("\n"))
        weight /= sqrt(1 + len(lines) / GLANCE_LINES)
        for line in lines:
            self.attention[line] = self.attention.get(line, 0) + weight

    def add_stretch(self, text: str) -> None:
        """Adds a stretch in place of those that it contains, unless a known stretch contains it."""
        if any(text in stretch for stretch in self.stretches):
            return
        self.stretches = [stretch for stretch in self.stretches[-MOST_EARLIER_STRETCHES:] if stretch not in text]
        self.stretches.append(text)

    def apply_edit(self, edit: FileAccess) -> None:
        """Puts the edit's `new` text in place of its `old` text, and forgets whatever the edit may have outdated."""
        old, new = edit.old.strip("\n"), edit.new.strip("\n")
        rewrites_the_file = edit.is_whole_file  # `new` is then all that the file holds, or is empty if that is unknown
        has_unknown_extent = not old and not new
        if rewrites_the_file or has_unknown_extent:
            self.stretches = []
        elif old:
            # Only an edit that is no plain replacement has a `remark`, such as "sed s/import.*//". Its `old` is then
            # just the literal part of the pattern, "import", which is not all the text that was taken out.
            old_is_exact = not edit.remark
            edited_stretches = []
            for stretch in self.stretches:
                if old_is_exact and old in stretch:
                    edited_stretches.append(stretch.replace(old, new))
                else:
                    edited_stretches += _untouched_pieces(stretch, old, new)
            self.stretches = edited_stretches

        # A replacement within one line says too little to be a stretch of its own.
        is_within_one_line = bool(old) and "\n" not in new and not rewrites_the_file
        if new and not is_within_one_line:
            self.add_stretch(new[:CHARACTERS_READ_PER_TEXT])


def open_files(draft: Draft) -> list[OpenFile]:
    """What is known of each file, from replaying the latest reads and edits in order, be they folded or not."""
    actions = [action for action in draft.all_actions if action.accesses][-FOLLOWED_ACTIONS:]
    accesses: list[FileAccess] = []
    for action in actions:
        accesses += action.accesses
    # `src/a.py` and `/repo/src/a.py` are one file.
    full_path_of = full_path_by_spelling(access.path for access in accesses)
    edited_paths = {full_path_of[access.path] for access in accesses if access.is_change}

    files: dict[str, OpenFile] = {}
    for position, action in enumerate(actions):
        weight = weight_by_age(age=len(actions) - 1 - position)  # 1 for the latest action, and less for older ones
        for access in action.accesses:
            path = full_path_of[access.path]
            file = files.setdefault(path, OpenFile(path))
            if access.is_change:
                file.apply_edit(access)
                file.last_edit_index = action.call_index
                file.add_attention(access.new[:CHARACTERS_READ_PER_TEXT], WRITTEN_WEIGHT * weight)
                file.message_indices.append(action.call_index)
                continue

            # In the output of `cat a.py b.py`, no line says which file it is from. Two reads of one file are equal
            # accesses, and count as one.
            if len(set(action.accesses)) > 1:
                continue
            most_characters = LONGEST_READ_OF_EDITED_FILE if path in edited_paths else CHARACTERS_READ_PER_TEXT
            lines = output_lines(draft.output_without_appended_text(action), most_characters, shows_a_file=True)
            if _is_listing_of(access.path, lines):
                continue
            text = "\n".join(lines)
            file.add_stretch(text)
            file.add_attention(text, weight)
            file.message_indices.append(action.result_index)
    return list(files.values())


def _is_listing_of(path: str, lines: list[str]) -> bool:
    """Whether a read gave a folder's paths and not a file's text. Some agents view `/repo` and `/repo/a.py` alike."""
    paths_inside = sum(line.startswith(path) for line in lines)
    lines_with_text = sum(1 for line in lines if line)
    return paths_inside > lines_with_text * FOLDER_LISTING_SHARE


def _untouched_pieces(stretch: str, old: str, new: str) -> list[str]:
    """What is left of a stretch without the lines that an edit from `old` to `new` may have changed.

    This is for an edit that cannot simply be applied, as when the stretch holds only some of the lines of `old`.
    """
    old_lines = [line.strip() for line in old.split("\n")]
    new_lines = {line.strip() for line in new.split("\n")}
    is_single_line = len(old_lines) == 1
    distinctive_old_lines = {line for line in old_lines if is_single_line or len(line) > LONGEST_PUNCTUATION}
    removed_lines = distinctive_old_lines - new_lines
    if not any(line in stretch for line in removed_lines):
        return [stretch]
    # `old` may begin or end in the middle of a line of the file, so its first and last lines count as fragments.
    removed_fragments = removed_lines & {old_lines[0], old_lines[-1]}

    def is_outdated(line: str) -> bool:
        return line.strip() in removed_lines or any(fragment in line for fragment in removed_fragments)

    pieces = []
    for are_outdated, lines in groupby(stretch.split("\n"), is_outdated):
        piece = "\n".join(lines).strip("\n")
        if piece.strip() and not are_outdated:
            pieces.append(piece)
    return pieces
