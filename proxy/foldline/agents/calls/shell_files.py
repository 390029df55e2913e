"""What an agent's shell scripts do to files, including the scripts and patches that it wrote earlier and now runs.

Most commands touch no file, so a script is parsed only if one of its words suggests that it does.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from foldline.agents.calls.file_access import FileAccess, is_path, name_of
from foldline.agents.calls.patches import patched
from foldline.agents.calls.programs import written_by
from foldline.agents.calls.shell import LONGEST_SCRIPT, SimpleCommand, commands_in
from foldline.agents.calls.shell_effects import IN_PLACE, READERS, WRITERS, effects_of

MOST_NESTED = 3  # scripts that are followed from one command line, since a script may run itself
SCRIPT_OPERANDS = 3  # the first operands of a command may be its script, as the third is in `uv run python a.py`

_PROGRAM_EXTENSIONS = (".py", ".js", ".mjs", ".cjs")
_SCRIPT_AND_PATCH_EXTENSIONS = (".sh", ".patch", ".diff")
_SHELLS = frozenset({"sh", "bash", "zsh", "source", "."})
_INTERPRETER = re.compile(r"python[\d.]*|node|bun|deno|uv")
_DRY_RUN_OPTIONS = frozenset({"--check", "--dry-run", "--stat"})

_WORDS_THAT_WRITE = WRITERS | {"patch", "apply", "apply_patch", "checkout", "restore"}
_REDIRECT_TO_A_FILE = re.compile(r">(?! ?/dev/|[&>=])")
_PUNCTUATION_TO_SPACES = str.maketrans(dict.fromkeys(";&|()'\"/", " "))


class ScriptFollower:
    """Follows one history's commands in order, and remembers the scripts and patches that the agent writes."""

    def __init__(self) -> None:
        self._scripts: dict[str, str] = {}  # their texts, by file name
        self._nested = 0  # scripts that have been followed from the current command line

    def remember(self, access: FileAccess) -> None:
        """Keeps a file's new text, if running or applying that file later would change other files."""
        if not access.whole:  # only a part of the file's new text is known
            return
        name = name_of(access.path)
        if name.endswith(_SCRIPT_AND_PATCH_EXTENSIONS):
            self._scripts[name] = access.new
        elif name.endswith(_PROGRAM_EXTENSIONS):
            self._scripts.pop(name, None)
            if any(written_by(access.new)):
                self._scripts[name] = access.new

    def accesses_of(self, script: str, folder: str, output: str, *, failed: bool, reads: bool) -> list[FileAccess]:
        """What a script that is run in `folder` does to files.

        The commands that failed are skipped: the last if the script `failed`, and any with an error in `output`.
        If `reads` is false, a script that can only read is not parsed.
        """
        words = set(script[:LONGEST_SCRIPT].translate(_PUNCTUATION_TO_SPACES).split())
        runs_a_known_script = not words.isdisjoint(self._scripts)
        may_read = reads and not words.isdisjoint(READERS)
        if not (runs_a_known_script or may_read or _may_write(script, words)):
            return []
        self._nested = 0
        return list(self._accesses(script, folder, output, failed))

    def _accesses(self, script: str, folder: str, output: str, failed: bool) -> Iterator[FileAccess]:
        """What each command of the script does to files, following `cd` and the shell scripts that it runs."""
        commands = commands_in(script)
        for command in commands:
            command_failed = (failed and command is commands[-1]) or _reports_error(output, command)
            is_a_shell = command.program in _SHELLS or command.program.endswith(".sh")
            if command.program == "cd":
                folder = _folder_after(command, folder)
            elif is_a_shell and self._nested < MOST_NESTED:
                self._nested += 1
                yield from self._accesses(self._script_of(command), folder, output, command_failed)
            elif not command_failed:
                for access in (*self._effects_of_its_script(command), *effects_of(command)):
                    if is_path(access.path):
                        self.remember(access)
                        yield replace(access, path=_within(folder, access.path))

    def _effects_of_its_script(self, command: SimpleCommand) -> Iterator[FileAccess]:
        """The files that are changed by the patch that a command applies, or by the program that it runs."""
        is_git_apply = command.program == "git" and command.operands[:1] == ["apply"]
        if is_git_apply or command.program in ("patch", "apply_patch"):
            if _DRY_RUN_OPTIONS.isdisjoint(command.words):
                yield from patched(self._script_of(command))
        elif _INTERPRETER.fullmatch(command.program) or command.program in self._scripts:
            yield from written_by(self._script_of(command))

    def _script_of(self, command: SimpleCommand) -> str:
        """The script or patch that a command is given: inline, or as a file that the agent wrote."""
        texts = [self._scripts.get(command.program, ""), command.stdin]
        for word in (*command.operands[:SCRIPT_OPERANDS], command.input_file):
            inline = word if " " in word else ""  # as in `python -c "import os"`
            texts.append(self._scripts.get(name_of(word), inline))
        return "\n".join(texts)


def _may_write(script: str, words: set[str]) -> bool:
    """Whether the script could change a file, to judge by its `words` without parsing it."""
    if not words.isdisjoint(_WORDS_THAT_WRITE) or _REDIRECT_TO_A_FILE.search(script, 0, LONGEST_SCRIPT):
        return True
    if ("sed" in words or "perl" in words) and any(IN_PLACE.match(word) for word in words):
        return True
    return "write" in script or "dump" in script  # an inline program may call `file.write` or `json.dump`


def _reports_error(output: str, command: SimpleCommand) -> bool:
    """Whether `output` holds an error from this command.

    Programs start an error with their name, and a shell names the file to which it could not write.
    """
    if command.program == "rm" and "No such file" in output:
        return False  # the file is gone either way
    if f"\n{command.program}: " in f"\n{output}":
        return True
    return any(f"sh: {path}: " in output for _, path in command.outputs)


def _folder_after(cd: SimpleCommand, folder: str) -> str:
    """The working folder after this `cd`. Empty if it cannot be told, as when it is a variable's value."""
    if not cd.operands:
        return ""
    destination = cd.operands[0]
    is_known = is_path(f"{destination}_")  # the suffix lets `..` and `src/` pass for a file's path
    return _within(folder, destination) if is_known else ""


def _within(folder: str, path: str) -> str:
    return path if path.startswith("~") else posixpath.normpath(posixpath.join(folder, path))
