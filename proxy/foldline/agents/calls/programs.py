"""The files that a Python or JavaScript program writes, as far as its source names them. Nothing is run or parsed."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from foldline.agents.calls.file_access import FileAccess

MOST_WRITES = 50  # writes that are followed up in one program, since each costs a search through its source
MOST_GUESSES = 10  # files that are listed as possibly changed; more would be noise
PATH_OBJECT_WITHIN = 200  # characters before `.write_text(` in which its file is looked for

_TARGET = r"""("[^"\n]{1,300}"|'[^'\n]{1,300}'|\w{1,60})"""  # a string literal or a variable
_OPENS_TO_WRITE = re.compile(rf"""open\({_TARGET}, ?(?:mode=)?["'](?:[wax]|r\+)|writeFile(?:Sync)?\({_TARGET}""")
_PATHLIB_WRITE = re.compile(r"\.write_(?:text|bytes)\(")
_PATH_OBJECT = re.compile(rf"(?:Path\(|(?<!\w)){_TARGET}\)?$")  # `Path("a.py")` or `path`, at the end of a text
# What follows a variable's name in `path = "a.py"` and in `path = pathlib.Path("a.py")`.
_ASSIGNED_LITERAL = re.compile(r""" ?= ?(?:(?:\w{1,20}\.)?Path\()?["']([^"'\n]{1,300})["']\)? *[;#\r\n]""")
_QUOTED_FILE = re.compile(r"""["']([\w./-]{1,300}\.[a-z]{1,4})["']""")


class _WrittenTarget(NamedTuple):
    source: str  # a string literal with its quotes, or a variable's name
    offset: int  # of the write in the program


def written_by(program: str) -> Iterator[FileAccess]:
    """The files that a program writes. If a path is computed, the files that it mentions count as possibly written."""
    if "write" not in program and "dump" not in program:
        return
    paths = [_path_of(target, program) for target in _targets(program)[:MOST_WRITES]]
    for path in filter(None, paths):
        yield FileAccess(path, "modified", means="by a script")
    if all(paths):
        return

    # One path is computed, as in a loop, so any file that the program mentions may be meant.
    mentioned = [path for path in dict.fromkeys(_QUOTED_FILE.findall(program)) if path not in paths]
    for path in mentioned[:MOST_GUESSES]:
        yield FileAccess(path, "modified", means="possibly, by a script")


def _targets(program: str) -> list[_WrittenTarget]:
    """What the program gives as the file in each of its writes."""
    targets = []
    for call in _OPENS_TO_WRITE.finditer(program):
        in_python, in_javascript = call.groups()
        targets.append(_WrittenTarget(in_python or in_javascript, call.start()))
    for call in islice(_PATHLIB_WRITE.finditer(program), MOST_WRITES):
        path_object = _PATH_OBJECT.search(program, max(call.start() - PATH_OBJECT_WITHIN, 0), call.start())
        if path_object:
            targets.append(_WrittenTarget(path_object[1], call.start()))
    return targets


def _path_of(target: _WrittenTarget, program: str) -> str:
    """The literal itself, or the literal that the variable was last given. Empty if its value is computed."""
    if target.source.startswith(("'", '"')):
        return target.source[1:-1]

    variable = target.source
    start = 0  # of the variable's name in its last assignment; no separator comes before one that opens the program
    for separator in "\n ;":
        for sign in (" =", "="):
            found = program.rfind(f"{separator}{variable}{sign}", 0, target.offset)
            start = max(start, found + len(separator))
    literal = _ASSIGNED_LITERAL.match(program, start + len(variable))
    return literal[1] if literal and program.startswith(variable, start) else ""
