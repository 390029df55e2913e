"""What the usual Unix programs do to the files that they are given. `_EFFECTS`, at the end, lists the programs."""

import posixpath
import re
from collections.abc import Callable, Iterator
from itertools import pairwise

from foldline.agents.calls.file_access import FileAccess, name_of
from foldline.agents.calls.shell import SimpleCommand

READERS = frozenset({"cat", "head", "tail", "nl", "less", "more", "bat", "sed"})
IN_PLACE = re.compile(r"-[a-zA-Z]{0,4}i|--in-place")  # the option that makes sed or perl edit a file

_OPTION_BEFORE_A_SCRIPT = re.compile(r"-\w{0,4}[ef]")  # as in `sed -e` and `perl -pe`
_EXTENSION = re.compile(r"\.[a-z]+$")
_GIT_OPTIONS_THAT_SPARE_FILES = frozenset({"-b", "-B", "--staged"})  # of checkout and restore


def effects_of(command: SimpleCommand) -> Iterator[FileAccess]:
    """What a command does to files, through its program and through its redirections."""
    if command.program in _EFFECTS:
        yield from _EFFECTS[command.program](command)
    for operator, path in command.outputs:
        yield _written(path, _known_output(command), appends=operator.endswith(">>"))


def _known_output(command: SimpleCommand) -> str:
    """What the command prints, where the script itself shows that."""
    if command.program == "echo":
        return " ".join(command.words)
    return command.stdin if command.program == "cat" else ""


def _written(path: str, text: str, *, appends: bool) -> FileAccess:
    return FileAccess(path, "modified" if appends else "created", new=text, whole=not appends)


# One function for each kind of program


def _read(command: SimpleCommand) -> Iterator[FileAccess]:
    for path in command.operands:
        yield FileAccess(path, "read")


def _tee(command: SimpleCommand) -> Iterator[FileAccess]:
    for path in command.operands:
        yield _written(path, command.stdin, appends="-a" in command.words)


def _stream_edit(command: SimpleCommand) -> Iterator[FileAccess]:
    """sed and perl take their scripts after an option or else as the first operand. The other operands are files."""
    scripts = [word for option, word in pairwise(command.words) if _OPTION_BEFORE_A_SCRIPT.fullmatch(option)]
    scripts = scripts or command.operands[:1]
    paths = [operand for operand in command.operands if operand not in scripts]
    is_sed = command.program == "sed"

    if any(IN_PLACE.match(word) for word in command.words):
        old, new = _sed_change(scripts[0]) if is_sed and len(scripts) == 1 else ("", "")
        for path in paths:
            yield FileAccess(path, "modified", old, new, means=f"{command.program} {scripts[0]}")
    elif is_sed:
        for path in paths:
            yield FileAccess(path, "read")


def _line_edit(command: SimpleCommand) -> Iterator[FileAccess]:
    """ed and ex edit the file that is their last operand."""
    if command.operands:
        yield FileAccess(command.operands[-1], "modified", means=f"with {command.program}")


def _editor(command: SimpleCommand) -> Iterator[FileAccess]:
    """An agent's editing tool that is run as a program, with a verb and a path."""
    match command.operands:
        case ["view", path, *_]:
            yield FileAccess(path, "read")
        case ["create", path, *_]:
            yield FileAccess(path, "created")
        case [_, path, *_]:
            yield FileAccess(path, "modified")


def _remove(command: SimpleCommand) -> Iterator[FileAccess]:
    for path in command.operands:
        yield FileAccess(path.rstrip("/"), "deleted")


def _touch(command: SimpleCommand) -> Iterator[FileAccess]:
    for path in command.operands:
        yield FileAccess(path, "created")


def _copy_or_move(command: SimpleCommand) -> Iterator[FileAccess]:
    if not command.operands:
        return
    *sources, target = command.operands
    target_is_a_folder = len(sources) > 1 or target.endswith(("/", "."))
    for source in sources:
        path = posixpath.join(target, name_of(source)) if target_is_a_folder else target
        if command.program == "mv":
            yield FileAccess(source, "deleted", means=f"moved to {path}")
            yield FileAccess(path, "created", whole=True, means=f"moved from {source}")
        else:
            yield FileAccess(path, "created", whole=True, means=f"copied from {source}")


def _git(command: SimpleCommand) -> Iterator[FileAccess]:
    if not command.words:
        return
    verb, *words = command.words
    if verb in ("rm", "mv") and "--cached" not in words:
        yield from _EFFECTS[verb](SimpleCommand(verb, words))
    elif verb in ("checkout", "restore") and _GIT_OPTIONS_THAT_SPARE_FILES.isdisjoint(words):
        for path in _paths_given_to_git(words):
            yield FileAccess(path, "restored")


def _paths_given_to_git(words: list[str]) -> list[str]:
    """The files among the arguments of `git checkout` or `git restore`."""
    if "--" in words:
        return words[words.index("--") + 1 :]
    return [word for word in words if _EXTENSION.search(word)]  # a word without one is taken for a branch


# sed scripts

LONGEST_SED_SCRIPT = 10_000  # characters that are worth matching
SHORTEST_LITERAL = 4  # characters of plain text in a pattern; fewer could match any line

_SED_PATTERN = r"(?:[^/\\\n]|\\.){1,500}+"
_SED_ADDRESS = rf"(?:\d+|\$|/{_SED_PATTERN}/)"
_SED_INSERT = re.compile(rf"{_SED_ADDRESS} ?[ai](?:\\\n?| )(?P<text>.*)", re.DOTALL)  # `12a text`
_SED_DELETE = re.compile(rf"/(?P<pattern>{_SED_PATTERN})/d")
_SED_SUBSTITUTE = re.compile(
    rf"(?:{_SED_ADDRESS}(?:,{_SED_ADDRESS})?)? ?s(?P<slash>[/|#@,])"
    r"(?P<pattern>(?:(?!(?P=slash))[^\\]|\\.)++)(?P=slash)"
    r"(?:(?!(?P=slash))[^\\]|\\.)*+(?P=slash)g?"  # the replacement
)
# The parts of a pattern that do not stand for themselves, such as `\w`, `[a-z]`, `x*` and `^`.
_WILDCARD = re.compile(r"\\[^/*\[\].^$\\]|(?<!\\)(?:\[[^\]]{0,50}\]|.[*+?]|[.^$*(){}])")


def _sed_change(script: str) -> tuple[str, str]:
    """Text that each changed line held, and text that was added. With neither, any line may have changed."""
    if len(script) >= LONGEST_SED_SCRIPT:
        return "", ""
    insert = _SED_INSERT.fullmatch(script)
    if insert:
        return "", insert["text"].replace("\\\n", "\n").replace("\\n", "\n")
    change = _SED_DELETE.fullmatch(script) or _SED_SUBSTITUTE.fullmatch(script)
    if not change or "|" in change["pattern"]:  # with alternatives, no one text is in every line
        return "", ""
    literals = [part.replace("\\", "").strip() for part in _WILDCARD.split(change["pattern"])]
    longest = max(literals, key=len)
    return (longest, "") if len(longest) >= SHORTEST_LITERAL else ("", "")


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
    "touch": _touch,
    "cp": _copy_or_move,
    "mv": _copy_or_move,
    "git": _git,
}
WRITERS = frozenset(_EFFECTS) - READERS - {"perl", "git"}  # programs that change a file whatever their options
