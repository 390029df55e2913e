"""What one shell command does to the files that it names, if the command succeeds.

`shell_files.py`, which reads whole scripts, asks this of each command. It then drops whatever is no path, such as the 5
in `head -n 5 a.py`. The table at the end lists the known programs. Any other program writes only where its output is
redirected, as far as this module can tell.

A command's *operands* are those of its arguments that do not start with `-`. Its `stdin` is the text of a
here-document (`<<EOF`) or a here-string (`<<< text`), and otherwise empty.
"""

import posixpath
import re
from collections.abc import Callable, Iterator
from itertools import pairwise

from foldline.agents.calls.file_access import FileAccess, accesses_of_move, base_name
from foldline.agents.calls.sed_scripts import UNKNOWN_CHANGE, change_made_by_sed
from foldline.agents.calls.shell import SimpleCommand

# Makes sed or perl edit a file: `sed -i`, `perl -pi`. The `i` in `perl -Ilib` is no such option, since perl's `I`, `M`
# and `m` are followed by a name.
IN_PLACE_OPTION = re.compile(r"-(?:(?![IMm])[a-zA-Z]){0,4}i|--in-place")

_OPTION_BEFORE_A_SCRIPT = re.compile(r"-\w{0,4}[ef]")  # as in `sed -e`, `sed -f` and `perl -pe`
_FILE_EXTENSION = re.compile(r"\.(?!x$)[a-z]+$")  # `.py`, but not the end of a branch such as `release-1.x`
_TARGET_FOLDER_OPTION = re.compile(r"-[a-zA-Z]{0,4}t|--target-directory")  # as in `mv -t` and `cp -rt`


def file_accesses_of_command(command: SimpleCommand) -> Iterator[FileAccess]:
    """What a command does to files, through its program and through its redirections."""
    accesses_of_program = _ACCESSES_BY_PROGRAM.get(command.program)
    if accesses_of_program:
        yield from accesses_of_program(command)
    for output in command.output_files:
        yield _write_access(output.path, _printed_text(command), appends=output.appends)


def _printed_text(command: SimpleCommand) -> str:
    """What the command prints, where the script itself shows that: `echo text` and `cat <<EOF`. Otherwise empty."""
    if command.program == "echo":
        return " ".join(command.arguments)
    if command.program == "cat":
        return command.stdin
    return ""


def _write_access(path: str, text: str, *, appends: bool) -> FileAccess:
    """`text` is empty if it is unknown, as after `make > build.log`. A `FileAccess` takes an empty `new` that way."""
    if appends:
        return FileAccess(path, "modified", new=text)
    return FileAccess(path, "created", new=text, is_whole_file=True)


# One function for each kind of program


def _accesses_of_reader(command: SimpleCommand) -> Iterator[FileAccess]:
    for path in command.operands:
        yield FileAccess(path, "read")


def _accesses_of_tee(command: SimpleCommand) -> Iterator[FileAccess]:
    appends = "-a" in command.arguments or "--append" in command.arguments
    for path in command.operands:
        yield _write_access(path, command.stdin, appends=appends)


def _accesses_of_sed_or_perl(command: SimpleCommand) -> Iterator[FileAccess]:
    """Both take their scripts after an option or else as the first operand. The other operands are files."""
    scripts = []
    for previous, argument in pairwise(command.arguments):
        if _OPTION_BEFORE_A_SCRIPT.fullmatch(previous):
            scripts.append(argument)
    if not scripts:
        scripts = command.operands[:1]
    paths = [operand for operand in command.operands if operand not in scripts]
    is_sed = command.program == "sed"
    edits_in_place = any(IN_PLACE_OPTION.match(argument) for argument in command.arguments)

    if edits_in_place:
        # For `s/round_up/ceil/`, `old` is "round_up". In `UNKNOWN_CHANGE`, `old` and `new` are both empty.
        change = change_made_by_sed(scripts[0]) if is_sed and len(scripts) == 1 else UNKNOWN_CHANGE
        for path in paths:
            yield FileAccess(path, "modified", old=change.old, new=change.new, remark=f"{command.program} {scripts[0]}")
    elif is_sed:
        for path in paths:
            yield FileAccess(path, "read")


def _accesses_of_ed_or_ex(command: SimpleCommand) -> Iterator[FileAccess]:
    """Both editors change the file that is their last operand."""
    if command.operands:
        yield FileAccess(command.operands[-1], "modified", remark=f"with {command.program}")


def _accesses_of_str_replace_editor(command: SimpleCommand) -> Iterator[FileAccess]:
    """Some agents run their editing tool as a program: `str_replace_editor view a.py`."""
    match command.operands:
        case ["view", path, *_]:
            yield FileAccess(path, "read")
        case ["create", path, *_]:
            yield FileAccess(path, "created")
        case [_other_operation, path, *_]:
            yield FileAccess(path, "modified")


def _accesses_of_rm(command: SimpleCommand) -> Iterator[FileAccess]:
    for path in command.operands:
        # The ledger lists deleted folders too, but `shell_files.py` would drop `build/` for its slash.
        yield FileAccess(path.rstrip("/"), "deleted")


def _accesses_of_touch(command: SimpleCommand) -> Iterator[FileAccess]:
    for path in command.operands:
        yield FileAccess(path, "created")


def _accesses_of_cp_or_mv(command: SimpleCommand) -> Iterator[FileAccess]:
    target = _target_folder_option(command.arguments)
    if target:
        sources = [operand for operand in command.operands if operand != target]
        target_is_a_folder = True
    elif command.operands:
        *sources, target = command.operands
        target_is_a_folder = len(sources) > 1 or target.endswith(("/", "."))
    else:
        return
    for source in sources:
        destination = posixpath.join(target, base_name(source)) if target_is_a_folder else target
        if command.program == "mv":
            yield from accesses_of_move(source, destination)
        else:
            remark = f"copied from {source}"
            yield FileAccess(destination, "created", is_whole_file=True, remark=remark, copied_from=source)


def _target_folder_option(arguments: list[str]) -> str:
    """`out` for `cp -t out a.py` and for `cp --target-directory=out a.py`. Empty if there is no such option."""
    for argument, next_argument in pairwise([*arguments, ""]):
        option, _, attached_value = argument.partition("=")
        if _TARGET_FOLDER_OPTION.fullmatch(option):
            return attached_value or next_argument
    return ""


def _accesses_of_git(command: SimpleCommand) -> Iterator[FileAccess]:
    """Only the subcommands that name the files which they change are understood."""
    if not command.arguments:
        return
    subcommand, *arguments = command.arguments
    if subcommand in ("rm", "mv") and "--cached" not in arguments:  # `--cached` changes only git's index
        without_git = SimpleCommand(program=subcommand, arguments=arguments)
        yield from file_accesses_of_command(without_git)
    elif subcommand in ("checkout", "restore") and not _git_leaves_files_alone(arguments):
        for path in _paths_restored_by_git(arguments):
            yield FileAccess(path, "restored")


def _git_leaves_files_alone(arguments: list[str]) -> bool:
    """Whether `git checkout` only starts a branch, or `git restore` changes only git's index."""
    if "-b" in arguments or "-B" in arguments:
        return True
    return "--staged" in arguments and "--worktree" not in arguments and "-W" not in arguments


def _paths_restored_by_git(arguments: list[str]) -> list[str]:
    """The files among the arguments of `git checkout` or `git restore`."""
    if "--" in arguments:  # as in `git checkout main -- a.py`
        return arguments[arguments.index("--") + 1 :]
    # An argument without an extension is taken for a branch.
    return [argument for argument in arguments if _FILE_EXTENSION.search(argument)]


# The known programs

_READERS = ("cat", "head", "tail", "nl", "less", "more", "bat")
# These programs usually change a file, whatever their options. With sed, perl and git, that depends on the arguments.
_ACCESSES_BY_WRITING_PROGRAM = {
    "ed": _accesses_of_ed_or_ex,
    "ex": _accesses_of_ed_or_ex,
    "str_replace_editor": _accesses_of_str_replace_editor,
    "tee": _accesses_of_tee,
    "rm": _accesses_of_rm,
    "unlink": _accesses_of_rm,
    "touch": _accesses_of_touch,
    "cp": _accesses_of_cp_or_mv,
    "mv": _accesses_of_cp_or_mv,
}
_ACCESSES_BY_PROGRAM: dict[str, Callable[[SimpleCommand], Iterator[FileAccess]]] = {
    **dict.fromkeys(_READERS, _accesses_of_reader),
    **_ACCESSES_BY_WRITING_PROGRAM,
    "sed": _accesses_of_sed_or_perl,
    "perl": _accesses_of_sed_or_perl,
    "git": _accesses_of_git,
}

# `shell_files.py` looks for these names in a script, to decide whether the script is worth parsing.
PROGRAMS_THAT_READ_FILES = frozenset({*_READERS, "sed"})
PROGRAMS_THAT_WRITE_FILES = frozenset(_ACCESSES_BY_WRITING_PROGRAM)
