"""The files that a Python or JavaScript program writes, as far as its source names them."""

import re
from collections.abc import Iterator
from itertools import islice

from foldline.agents.calls.file_access import FileAccess

_TARGET = r"""("[^"\n]{1,300}"|'[^'\n]{1,300}'|\w{1,60})"""
_OPENS = re.compile(rf"""open\({_TARGET}, ?(?:mode=)?["'](?:[wax]|r\+)|writeFile(?:Sync)?\({_TARGET}""")
_WRITES = re.compile(r"\.write_(?:text|bytes)\(")
_RECEIVER = re.compile(rf"(?:Path\(|(?<!\w)){_TARGET}\)?$")
_LITERAL = re.compile(r""" ?= ?(?:(?:\w{1,20}\.)?Path\()?["']([^"'\n]{1,300})["']\)? *[;#\r\n]""")
_FILE = re.compile(r"""["']([\w./-]{1,300}\.[a-z]{1,4})["']""")
MOST_WRITES = 50
MOST_GUESSES = 10


def written_by(program: str) -> Iterator[FileAccess]:
    if "write" not in program and "dump" not in program:
        return
    targets = [(match[1] or match[2], match.start()) for match in _OPENS.finditer(program)]
    for call in islice(_WRITES.finditer(program), MOST_WRITES):
        if receiver := _RECEIVER.search(program, max(call.start() - 200, 0), call.start()):
            targets.append((receiver[1], call.start()))
    paths = [name[1:-1] if name[0] in "'\"" else _assigned(program, name, at) for name, at in targets[:MOST_WRITES]]
    yield from (FileAccess(path, "modified", means="by a script") for path in paths if path)
    if not all(paths):  # a loop's variable, a parameter or a joined path
        named = [path for path in dict.fromkeys(_FILE.findall(program)) if path not in paths]
        yield from (FileAccess(path, "modified", means="possibly, by a script") for path in named[:MOST_GUESSES])


def _assigned(program: str, variable: str, before: int) -> str:
    """The literal that the variable was last given."""
    at = max(program.rfind(f"{edge}{variable}{sign}", 0, before) for edge in "\n ;" for sign in (" =", "="))
    literal = _LITERAL.match(program, at + 1 + len(variable))
    return literal[1] if literal and program.startswith(variable, at + 1) else ""
