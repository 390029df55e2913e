"""The record of one read or change of a file, and how to tell a file's path from other text.

The modules that read tools' arguments, shell scripts, patches and programs all report their findings as `FileAccess`.
Paths are only ever text here: the files are on the client's machine, and Foldline never opens them.
"""

import re
from dataclasses import dataclass
from typing import Literal

AccessKind = Literal[
    "read",
    "created",  # written as a whole; a call does not show whether the file was there before
    "modified",
    "restored",  # put back to a version that git holds, as by `git restore a.py`
    "deleted",
]

LONGEST_PATH = 400  # characters; a longer text is not taken for a path

# `src/a.py`, but not `-v`, `/dev/null`, `https://example.com`, `12`, `*.py`, `$FILE` or `src/`
_FILE_PATH = re.compile(
    rf"""
    (?! - | /dev/ | /proc/ | \w+:// | \d+$ )    # A path is no option, device, URL or number,
    [^\x00-\x1f*?$`<>|;"]{{1,{LONGEST_PATH}}}  # has no control character and none that is special to a shell,
    (?<![./\\])                                # and does not end as a folder does.
    """,
    re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class FileAccess:
    """One read or change of a file. A change with neither `old` nor `new` may have changed any line."""

    path: str
    how: AccessKind
    old: str = ""  # the text that was taken out
    new: str = ""  # the text that was put in
    is_whole_file: bool = False  # all of it was written, so `new` is all that it holds, or is empty if that is unknown
    remark: str = ""  # words for the note on how the change was made, such as "moved from a.py" or "by a script"
    copied_from: str = ""  # for a copy or a move, the path of the file whose text this file now has

    @property
    def is_change(self) -> bool:
        return self.how != "read"


def accesses_of_move(source: str, destination: str) -> list[FileAccess]:
    """A move is recorded as deleting one file and creating another."""
    return [
        FileAccess(source, "deleted", remark=f"moved to {destination}"),
        FileAccess(destination, "created", is_whole_file=True, remark=f"moved from {source}", copied_from=source),
    ]


def could_be_file_path(text: str) -> bool:
    return bool(_FILE_PATH.fullmatch(text))


def base_name(path: str) -> str:
    """The file's name without its folders, for a Unix or a Windows path."""
    return path.replace("\\", "/").rpartition("/")[2]
