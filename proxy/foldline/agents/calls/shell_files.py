"""What an agent's shell scripts do to files. A script is parsed only if its words suggest a file access."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from foldline.agents.calls.file_access import FileAccess, is_path, name_of
from foldline.agents.calls.patches import patched
from foldline.agents.calls.programs import written_by
from foldline.agents.calls.shell import LONGEST, SimpleCommand, commands_in
from foldline.agents.calls.shell_effects import IN_PLACE, READERS, WRITERS, effects_of

MOST_NESTED = 3  # scripts that are followed from one command line

_SHELLS = frozenset({"sh", "bash", "zsh", "source", "."})
_WRITERS = WRITERS | {"patch", "apply", "apply_patch", "checkout", "restore"}
_INTERPRETER = re.compile(r"python[\d.]*|node|bun|deno|uv")
_REDIRECT = re.compile(r">(?! ?/dev/|[&>=])")
_SEPARATORS = str.maketrans(dict.fromkeys(";&|()'\"/", " "))


@dataclass
class Shell:
    """Remembers the scripts and patches that the agent wrote, to know what running one of them later does."""

    _scripts: dict[str, str] = field(default_factory=dict)
    _nested = 0

    def remember(self, access: FileAccess) -> None:
        if access.whole and access.path.endswith((".py", ".js", ".mjs", ".cjs", ".sh", ".patch", ".diff")):
            self._scripts.pop(name := name_of(access.path), None)
            if name.endswith((".sh", ".patch", ".diff")) or any(written_by(access.new)):
                self._scripts[name] = access.new

    def run(self, script: str, folder: str, output: str, *, failed: bool, reads: bool) -> list[FileAccess]:
        """Skips the commands that failed: the last if the script `failed`, and any with an error in `output`."""
        words = set(script[:LONGEST].translate(_SEPARATORS).split())
        if not (_may_write(script, words) or self._scripts.keys() & words or (reads and words & READERS)):
            return []
        self._nested = 0
        return list(self._accesses(script, folder, f"\n{output}", failed))

    def _accesses(self, script: str, folder: str, output: str, failed: bool) -> Iterator[FileAccess]:
        commands = commands_in(script)
        for command in commands:
            fails = (failed and command is commands[-1]) or _reports_error(output, command)
            if command.program == "cd":
                place = "".join(command.operands[:1])
                folder = _within(folder, place) if place and is_path(f"{place}_") else ""
            elif (command.program in _SHELLS or command.program.endswith(".sh")) and self._nested < MOST_NESTED:
                self._nested += 1
                yield from self._accesses(self._script_of(command), folder, output, fails)
            elif not fails:
                for access in (*self._interpreted(command), *effects_of(command)):
                    if is_path(access.path):
                        self.remember(access)
                        yield replace(access, path=_within(folder, access.path))

    def _interpreted(self, command: SimpleCommand) -> Iterator[FileAccess]:
        if command.program in ("patch", "apply_patch") or (command.program, *command.operands[:1]) == ("git", "apply"):
            if not {"--check", "--dry-run", "--stat"} & set(command.words):
                yield from patched(self._script_of(command))
        elif _INTERPRETER.fullmatch(command.program) or command.program in self._scripts:
            yield from written_by(self._script_of(command))

    def _script_of(self, command: SimpleCommand) -> str:
        """The script or patch that a command is given: inline, or as a file that the agent wrote."""
        words = (*command.operands[:3], command.source)
        texts = (self._scripts.get(name_of(word), word if " " in word else "") for word in words)
        return "\n".join((self._scripts.get(command.program, ""), command.stdin, *texts))


def _may_write(script: str, words: set[str]) -> bool:
    return bool(
        words & _WRITERS
        or _REDIRECT.search(script, 0, LONGEST)
        or (words & {"sed", "perl"} and any(map(IN_PLACE.match, words)))
        or "write" in script
        or "dump" in script
    )


def _reports_error(output: str, command: SimpleCommand) -> bool:
    if command.program == "rm" and "No such file" in output:  # it is gone either way
        return False
    return f"\n{command.program}: " in output or any(f"sh: {path}: " in output for _, path in command.outputs)


def _within(folder: str, path: str) -> str:
    return path if path.startswith("~") else posixpath.normpath(posixpath.join(folder, path))
