"""What one action did to one file, and how to recognise a path and find the file's name in it."""

import re
from dataclasses import dataclass
from typing import Literal

How = Literal["read", "created", "modified", "restored", "deleted"]

_PATH = re.compile(
    r"""
    (?! - | /dev/ | /proc/ | \w+:// | \d+$ )  # It is no option, device, address or number,
    [^\x00-\x1f*?$`<>|;"]{1,400}              # has nothing that a shell would expand,
    (?<![./\\])                               # and does not end as a folder does.
    """,
    re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class FileAccess:
    """One read or change of a file. An edit with neither `old` nor `new` may have changed any line."""

    path: str
    how: How
    old: str = ""  # the text that was taken out
    new: str = ""  # the text that was put in
    whole: bool = False  # `new` is all that the file now holds
    means: str = ""  # how it was done, such as "moved from a.py", where the texts do not show it


def is_path(text: str) -> bool:
    """Whether it names one file, and not a device, an address, an option, a pattern or a variable."""
    return bool(_PATH.fullmatch(text))


def name_of(path: str) -> str:
    """The file's name without its folders, on any system."""
    return path.replace("\\", "/").rpartition("/")[2]
