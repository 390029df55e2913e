"""What an agent's shell scripts do to files. All the scripts of a history pass through one tracker, in order.

An agent may write `fix.py` in one call and run `python fix.py` in a later one. So the tracker remembers the text of
each *runnable file* that the agent writes: a shell script, a patch, or a program that writes files.

Most scripts touch no file, so a script is parsed only if one of its words suggests that it does.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from foldline.agents.calls.file_access import FileAccess, base_name, could_be_file_path
from foldline.agents.calls.patches import changes_in_patch
from foldline.agents.calls.programs import file_changes_in_program, program_may_write_files
from foldline.agents.calls.results import ERROR_SEARCH_CHARACTERS
from foldline.agents.calls.shell import LONGEST_SCRIPT, SimpleCommand, commands_in
from foldline.agents.calls.shell_effects import (
    IN_PLACE_OPTION,
    PROGRAMS_THAT_READ_FILES,
    PROGRAMS_THAT_WRITE_FILES,
    file_accesses_of_command,
)

MOST_INNER_SCRIPTS = 3  # further shell scripts that are followed from one call, since a script may run itself
# A command's *operands* are its arguments that are not options. The file that it runs is among the first so many: in
# `uv run python a.py` it is the third.
OPERANDS_SEARCHED = 3

_PROGRAM_EXTENSIONS = (".py", ".js", ".mjs", ".cjs")
_SCRIPT_AND_PATCH_EXTENSIONS = (".sh", ".patch", ".diff")
_SHELLS = frozenset({"sh", "bash", "zsh", "source", "."})
_INTERPRETER = re.compile(r"python[\d.]*|node|bun|deno|uv")  # `python3.12`
_DRY_RUN_OPTIONS = frozenset({"--check", "--dry-run", "--stat"})  # with these, `git apply` and `patch` change nothing

# `apply`, `checkout` and `restore` are git's.
_WORDS_THAT_WRITE = PROGRAMS_THAT_WRITE_FILES | {"patch", "apply", "apply_patch", "checkout", "restore"}
# `> a.txt` and `>& a.txt`, but not `>/dev/null`, `2>&1`, `>&-` or `>=`
_REDIRECTION_TO_A_FILE = re.compile(r">(?! ?/dev/|&[\d-]|[>=])")
_PUNCTUATION_TO_SPACES = str.maketrans(dict.fromkeys(";&|()'\"/", " "))  # so that `ls;/bin/rm` has the word `rm`


class ShellFileTracker:
    """Follows the shell scripts of one history, and remembers the runnable files that the agent writes."""

    def __init__(self) -> None:
        self._runnable_files: dict[str, str] = {}  # their texts, by file name without folders
        self._inner_scripts_followed = 0  # within the current call

    def remember_if_script_or_patch(self, access: FileAccess) -> None:
        """Keeps a file's new text, if running or applying that file later would change other files."""
        if not access.is_whole_file:  # the access is a read, or gives only a part of the file's new text
            return
        text = access.new  # empty if unknown, so that the file's earlier text is forgotten
        if access.copied_from:
            text = self._runnable_files.get(base_name(access.copied_from), "")
        name = base_name(access.path)
        if name.endswith(_SCRIPT_AND_PATCH_EXTENSIONS):
            self._runnable_files[name] = text
        elif name.endswith(_PROGRAM_EXTENSIONS):
            if any(file_changes_in_program(text)):
                self._runnable_files[name] = text
            else:
                self._runnable_files.pop(name, None)  # an earlier version of the program may have written files

    def accesses_of(
        self, script: str, folder: str, result: str, *, failed: bool, wants_reads: bool
    ) -> list[FileAccess]:
        """What a script did to files when it was run in `folder`.

        `folder` is empty if the call names none. Paths are then given as the script has them, as they are after a `cd`
        to an unknown place.

        The commands that failed are skipped: the last if the script `failed`, and any with an error in `result`.
        Unless the caller `wants_reads`, a script that cannot have written a file is not parsed, and gives nothing.
        To bound the time, only the start of a very long script or result is read.
        """
        words = set(script[:LONGEST_SCRIPT].translate(_PUNCTUATION_TO_SPACES).split())
        names_a_runnable_file = not words.isdisjoint(self._runnable_files)
        may_have_wanted_reads = wants_reads and not words.isdisjoint(PROGRAMS_THAT_READ_FILES)
        if not (names_a_runnable_file or may_have_wanted_reads or _may_write(script, words)):
            return []
        self._inner_scripts_followed = 0
        return list(self._follow_script(script, folder, result[:ERROR_SEARCH_CHARACTERS], failed=failed))

    def _follow_script(self, script: str, folder: str, output: str, *, failed: bool) -> Iterator[FileAccess]:
        """What each command of the script does to files, following `cd` and the shell scripts that the script runs."""
        commands = commands_in(script)
        for command in commands:
            is_last = command is commands[-1]  # a script's exit status is that of its last command
            command_failed = (failed and is_last) or _reports_error_of(output, command)
            runs_a_shell_script = command.program in _SHELLS or command.program.endswith(".sh")
            if command.program == "cd":
                folder = _folder_after(command, folder)
            elif runs_a_shell_script and self._inner_scripts_followed < MOST_INNER_SCRIPTS:
                self._inner_scripts_followed += 1
                yield from self._follow_script(self._source_given_to(command), folder, output, failed=command_failed)
            elif not command_failed:
                yield from self._follow_command(command, folder)

    def _follow_command(self, command: SimpleCommand, folder: str) -> Iterator[FileAccess]:
        """What a command that succeeded did to files, with each path joined to the working folder."""
        accesses = [*self._changes_by_patch_or_program(command), *file_accesses_of_command(command)]
        for access in accesses:
            if could_be_file_path(access.path):
                self.remember_if_script_or_patch(access)
                yield replace(access, path=_join_to_folder(folder, access.path))

    def _changes_by_patch_or_program(self, command: SimpleCommand) -> Iterator[FileAccess]:
        """The changes made by the patch that a command applies, or by the Python or JavaScript that it runs."""
        is_git_apply = command.program == "git" and command.operands[:1] == ["apply"]
        if is_git_apply or command.program in ("patch", "apply_patch"):
            if _DRY_RUN_OPTIONS.isdisjoint(command.arguments):
                yield from changes_in_patch(self._source_given_to(command))
        elif _INTERPRETER.fullmatch(command.program) or command.program in self._runnable_files:
            yield from file_changes_in_program(self._source_given_to(command))

    def _source_given_to(self, command: SimpleCommand) -> str:
        """The text of the script, program or patch that a command runs or applies. Blank if the text is unknown.

        The text may be in one of several places. Usually only one holds any, so all are joined.
        """
        texts = [
            self._runnable_files.get(command.program, ""),  # `./fix.sh`, whose `program` is "fix.sh"
            command.stdin,  # `python <<EOF`
        ]
        for word in (*command.operands[:OPERANDS_SEARCHED], command.input_file):
            texts.append(self._source_behind(word))
        return "\n".join(texts)

    def _source_behind(self, word: str) -> str:
        """The text of the runnable file that a word names, or the word itself if it is code. Else empty."""
        file_name = base_name(word)
        if file_name in self._runnable_files:
            return self._runnable_files[file_name]  # `python fix.py`, `patch < fix.diff`
        is_code = " " in word  # a quoted operand with a space is taken for code, as in `python -c "import os"`
        return word if is_code else ""


def _may_write(script: str, words: set[str]) -> bool:
    """Whether the script could change a file, to judge by its text and its `words` without parsing it."""
    if not words.isdisjoint(_WORDS_THAT_WRITE) or _REDIRECTION_TO_A_FILE.search(script, 0, LONGEST_SCRIPT):
        return True
    if ("sed" in words or "perl" in words) and any(IN_PLACE_OPTION.match(word) for word in words):
        return True
    return program_may_write_files(script)  # the script may hold a program, as `python -c "..."` does


def _reports_error_of(output: str, command: SimpleCommand) -> bool:
    """Whether a script's output holds an error from this command.

    A program starts an error's line with its own name: `cp: cannot stat 'a.py'`. A shell names the file to which it
    could not redirect: `bash: out/a.txt: No such file or directory`.
    """
    if command.program == "rm" and "No such file" in output:
        return False  # the file is gone either way
    error_start = f"{command.program}: "
    if output.startswith(error_start) or f"\n{error_start}" in output:
        return True
    return any(f"sh: {file.path}: " in output for file in command.output_files)


def _folder_after(cd: SimpleCommand, folder: str) -> str:
    """The working folder after this `cd`. Empty if it cannot be told, as after `cd $DIR` or a bare `cd`."""
    if not cd.operands:
        return ""
    destination = cd.operands[0]
    # `could_be_file_path` rejects `$DIR` and `*`, but also the folders `..` and `src/`. Those pass with a `_` added.
    if not could_be_file_path(f"{destination}_"):
        return ""
    return _join_to_folder(folder, destination)


def _join_to_folder(folder: str, path: str) -> str:
    """`src` and `../a.py` give `a.py`. A path that starts with `/` or `~` does not depend on the folder."""
    if path.startswith("~"):
        return path
    return posixpath.normpath(posixpath.join(folder, path))
