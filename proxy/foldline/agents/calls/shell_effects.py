"""What the usual Unix programs do to the files that they are given."""

import posixpath
import re
from collections.abc import Callable, Iterator
from itertools import pairwise

from foldline.agents.calls.file_access import FileAccess, name_of
from foldline.agents.calls.sed import sed_change
from foldline.agents.calls.shell import SimpleCommand

READERS = frozenset({"cat", "head", "tail", "nl", "less", "more", "bat", "sed"})
IN_PLACE = re.compile(r"-[a-zA-Z]{0,4}i|--in-place")


def effects_of(command: SimpleCommand) -> Iterator[FileAccess]:
    if command.program in _EFFECTS:
        yield from _EFFECTS[command.program](command)
    yield from _redirected(command)


def _redirected(command: SimpleCommand) -> Iterator[FileAccess]:
    text = " ".join(command.words) if command.program == "echo" else command.stdin if command.program == "cat" else ""
    for operator, path in command.outputs:
        appends = operator.endswith(">>")
        yield FileAccess(path, "modified" if appends else "created", new=text, whole=not appends)


def _read(command: SimpleCommand) -> Iterator[FileAccess]:
    return (FileAccess(path, "read") for path in command.operands)


def _tee(command: SimpleCommand) -> Iterator[FileAccess]:
    appends = "-a" in command.words
    for path in command.operands:
        yield FileAccess(path, "modified" if appends else "created", new=command.stdin, whole=not appends)


def _stream_edit(command: SimpleCommand) -> Iterator[FileAccess]:
    words = command.words
    given = [word for flag, word in pairwise(words) if re.fullmatch(r"-\w{0,4}[ef]", flag)]
    operands = command.operands
    given = given or operands[:1]
    edits = any(map(IN_PLACE.match, words))
    old, new = sed_change(given[0]) if edits and command.program == "sed" and len(given) == 1 else ("", "")
    for path in (path for path in operands if path not in given):
        if edits:
            yield FileAccess(path, "modified", old, new, means=f"{command.program} {given[0]}")
        elif command.program == "sed":
            yield FileAccess(path, "read")


def _line_edit(command: SimpleCommand) -> Iterator[FileAccess]:
    return (FileAccess(path, "modified", means=f"with {command.program}") for path in command.operands[-1:])


def _editor(command: SimpleCommand) -> Iterator[FileAccess]:
    """An editing tool that is run as a program, with a verb and a path."""
    verb, path, *_ = *command.operands, "", ""
    yield FileAccess(path, "read" if verb == "view" else "created" if verb == "create" else "modified")


def _remove(command: SimpleCommand) -> Iterator[FileAccess]:
    return (FileAccess(path.rstrip("/"), "deleted") for path in command.operands)


def _create(command: SimpleCommand) -> Iterator[FileAccess]:
    return (FileAccess(path, "created") for path in command.operands)


def _copy(command: SimpleCommand) -> Iterator[FileAccess]:
    *sources, target = command.operands or [""]
    moves = command.program == "mv"
    for source in sources:
        path = posixpath.join(target, name_of(source)) if len(sources) > 1 or target.endswith(("/", ".")) else target
        if moves:
            yield FileAccess(source, "deleted", means=f"moved to {path}")
        yield FileAccess(path, "created", whole=True, means=f"{'moved' if moves else 'copied'} from {source}")


def _git(command: SimpleCommand) -> Iterator[FileAccess]:
    verb, *words = command.words or [""]
    if verb in ("rm", "mv") and "--cached" not in words:
        yield from _EFFECTS[verb](SimpleCommand(verb, words))
    elif verb in ("checkout", "restore") and not {"-b", "-B", "--staged"} & set(words):
        # Without `--`, a branch is told from a file by its lack of an extension.
        paths = words[words.index("--") + 1 :] if "--" in words else [w for w in words if re.search(r"\.[a-z]+$", w)]
        yield from (FileAccess(path, "restored") for path in paths)


_EFFECTS: dict[str, Callable[[SimpleCommand], Iterator[FileAccess]]] = {
    **dict.fromkeys(READERS, _read),
    "sed": _stream_edit,
    "perl": _stream_edit,
    "ed": _line_edit,
    "ex": _line_edit,
    "str_replace_editor": _editor,
    "tee": _tee,
    "rm": _remove,
    "unlink": _remove,
    "touch": _create,
    "cp": _copy,
    "mv": _copy,
    "git": _git,
}
WRITERS = frozenset(_EFFECTS) - READERS - {"perl", "git"}  # programs that change a file whatever their options
