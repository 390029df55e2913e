"""The files that a Python or JavaScript program writes, as far as its source names them.

Agents often edit files through a short program, and the note's ledger has to list those files too. An access's `remark`
tells the note's reader how the change was made. The source is only searched with patterns. It is never run or parsed.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from foldline.agents.calls.file_access import FileAccess

MOST_WRITES = 50  # writes in one program whose path is looked for, since each costs a search through the source
MOST_GUESSES = 10  # files that are listed as possibly changed; more would be noise
PATH_OBJECT_WITHIN = 200  # characters before `.write_text(` in which its file is looked for

_LITERAL_OR_VARIABLE = r"""("[^"\n]{1,300}"|'[^'\n]{1,300}'|\w{1,60})"""  # `"a.py"`, `'a.py'` or `path`
_CALL_THAT_WRITES = re.compile(
    rf"""open\({_LITERAL_OR_VARIABLE}, ?(?:mode=)?["'](?:[wax]|r\+)"""  # Python's `open("a.py", "w")`
    rf"|writeFile(?:Sync)?\({_LITERAL_OR_VARIABLE}"  # JavaScript's `fs.writeFileSync("a.js", text)`
)
_PATHLIB_WRITE = re.compile(r"\.write_(?:text|bytes)\(")  # in `Path("a.py").write_text(text)`
_PATH_OBJECT_AT_END = re.compile(rf"(?:Path\(|(?<!\w)){_LITERAL_OR_VARIABLE}\)?$")  # `Path("a.py")` or `path`
# What follows the variable's name in `path = "a.py"` and in `path = pathlib.Path("a.py")`.
_ASSIGNED_LITERAL = re.compile(r""" ?= ?(?:(?:\w{1,20}\.)?Path\()?["']([^"'\n]{1,300})["']\)? *[;#\r\n]""")
_QUOTED_FILE_NAME = re.compile(r"""["']([\w./-]{1,300}\.[a-z]{1,4})["']""")  # `"src/a.py"`, anywhere


class _FileWrite(NamedTuple):
    file_expression: str  # how the program names the file: a string literal with its quotes, or a variable's name
    offset: int  # where the write is in the program's source


def program_may_write_files(source: str) -> bool:
    """A quick test. A program that writes a file nearly always calls something like `file.write` or `json.dump`."""
    return "write" in source or "dump" in source


def file_changes_in_program(program: str) -> Iterator[FileAccess]:
    """The files that a program writes. If it computes a path, each file that it mentions counts as possibly written."""
    if not program_may_write_files(program):
        return
    known_paths = []
    has_computed_path = False
    for write in _writes_in(program)[:MOST_WRITES]:
        path = _path_written(write, program)
        if path:
            known_paths.append(path)
            yield FileAccess(path, "modified", remark="by a script")
        else:
            has_computed_path = True

    if has_computed_path:  # as in `for path in ["a.py", "b.py"]: open(path, "w")`
        mentioned_paths = dict.fromkeys(_QUOTED_FILE_NAME.findall(program))  # in order, without repeats
        guesses = [path for path in mentioned_paths if path not in known_paths]
        for path in guesses[:MOST_GUESSES]:
            yield FileAccess(path, "modified", remark="possibly, by a script")


def _writes_in(program: str) -> list[_FileWrite]:
    writes = []
    for call in _CALL_THAT_WRITES.finditer(program):
        python_file, javascript_file = call.groups()
        writes.append(_FileWrite(python_file or javascript_file, call.start()))
    for call in islice(_PATHLIB_WRITE.finditer(program), MOST_WRITES):
        search_start = max(call.start() - PATH_OBJECT_WITHIN, 0)
        path_object = _PATH_OBJECT_AT_END.search(program, search_start, call.start())
        if path_object:
            writes.append(_FileWrite(path_object[1], call.start()))
    return writes


def _path_written(write: _FileWrite, program: str) -> str:
    """The path in the write's literal, or in the literal that its variable was last given. Empty if it is computed."""
    is_literal = write.file_expression.startswith(("'", '"'))
    if is_literal:
        return write.file_expression[1:-1]

    variable = write.file_expression
    assignment_start = _start_of_last_assignment(variable, program, before=write.offset)
    if assignment_start is None:
        return ""
    literal = _ASSIGNED_LITERAL.match(program, assignment_start + len(variable))
    return literal[1] if literal else ""


def _start_of_last_assignment(variable: str, program: str, before: int) -> int | None:
    """The offset of the variable's name in its last assignment ahead of the offset `before`. None if there is none."""
    starts = []
    if program.startswith((f"{variable} =", f"{variable}=")):  # the first statement has no separator ahead of it
        starts.append(0)
    for separator in ("\n", " ", ";"):
        for equals_sign in (" =", "="):
            separator_offset = program.rfind(f"{separator}{variable}{equals_sign}", 0, before)
            if separator_offset >= 0:
                starts.append(separator_offset + len(separator))
    return max(starts, default=None)
