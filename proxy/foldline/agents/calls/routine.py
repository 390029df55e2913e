"""Tells the *routine* commands of a shell script, which only look or check, from those that may have lasting effects.

The note keeps a record of every script, and gives room last to those that are routine throughout. A command is routine
only if it says so, as `npm test` and `kubectl get pods` do. Whatever is not understood, such as `./close.sh`, is not.

`compaction/note/like_calls.py` asks here. The verdict is only a guess for ranking, since even `npm test` may run any
code. To call something safe to run again takes certainty, and `read_only.py` decides that.
"""

import re
from itertools import pairwise
from typing import NamedTuple

from foldline.agents.calls.read_only import OPTION_THAT_ACTS, READING_PROGRAMS, WORDS_OF_CHANGE, has_an_inner_command
from foldline.agents.calls.shell import SimpleCommand, commands_in

MOST_SUBCOMMANDS = 2  # words after a program that say what it does, as in `npm run build` and `gh pr view`

# These only read, pass text on or steer the script. One of them may write a file, as `sed -i` does, and still counts as
# routine, since the ledger's list of changed files has that change.
_FILTERS_AND_SHELL_WORDS = "awk cut jq printf sed sort tr uniq done fi for set sleep true }"
_READERS_FILTERS_AND_SHELL_WORDS = frozenset({*READING_PROGRAMS, *_FILTERS_AND_SHELL_WORDS.split()})

# `push`, `test:unit` or `ls-remote`, but no path, id or sentence.
_POSSIBLE_SUBCOMMAND = re.compile(r"[a-z][a-z:-]{0,30}")
# The whole name of a program or a subcommand: `get`, `pytest`, `eslint`, `test:unit` or `describe-instances`.
_NAME_THAT_LOOKS_OR_CHECKS = re.compile(
    r"""
    (?: get | list | ls | view | show | describe | search | fetch | status | diff | logs?
      | (?:py|vi|unit)?test | [a-z]*lint | (?:type)?check | build | compile | fmt | vet
    ) (?: [:-][\w:-]+ )?
    """,
    re.VERBOSE,
)


class NonRoutineCommand(NamedTuple):
    """A command that may have lasting effects, such as `gh --repo shop pr merge 7`."""

    program: str  # "gh"
    subcommands: tuple[str, ...]  # "pr" and "merge"
    arguments: list[str]  # every word after the program


def commands_beyond_routine(script: str) -> list[NonRoutineCommand]:
    """The script's commands that may have lasting effects, in order. Empty if the whole script is routine."""
    non_routine = []
    for command in commands_in(script):
        subcommands = _subcommands_of(command)
        if not _is_routine(command, subcommands):
            non_routine.append(NonRoutineCommand(command.program, subcommands, command.arguments))
    return non_routine


def _is_routine(command: SimpleCommand, subcommands: tuple[str, ...]) -> bool:
    is_a_bare_redirection = not command.program  # `> a.txt`
    if command.program in _READERS_FILTERS_AND_SHELL_WORDS or is_a_bare_redirection:
        seems_routine = not any(OPTION_THAT_ACTS.match(argument) for argument in command.arguments)  # `find -delete`
    else:
        seems_routine = _says_that_it_looks_or_checks(command, names=(command.program, *subcommands))
    return seems_routine and not any(map(has_an_inner_command, command.arguments))  # `echo $(./pay.sh)`


def _says_that_it_looks_or_checks(command: SimpleCommand, names: tuple[str, ...]) -> bool:
    """`names` are the command's program and its subcommands."""
    if not _is_a_plain_make(command) and not any(map(_NAME_THAT_LOOKS_OR_CHECKS.fullmatch, names)):
        return False
    # One word of change, such as "deploy" or "push", outweighs the rest: `./deploy.sh test`, `docker build --push`.
    words = re.split(r"[\W_]", " ".join(names))
    words += [argument.lstrip("-") for argument in command.arguments]
    return WORDS_OF_CHANGE.isdisjoint(words)


def _is_a_plain_make(command: SimpleCommand) -> bool:
    """By convention, `make` and `make all -j 4` only build, although they do not say so."""
    return command.program == "make" and all(operand == "all" or operand.isdigit() for operand in command.operands)


def _subcommands_of(command: SimpleCommand) -> tuple[str, ...]:
    """The first lower-case words after the program: `pr` and `merge` in `gh --repo shop pr merge 7`.

    A word that follows an option is skipped, since it may be that option's value. The last word may really be an
    argument, as in `git push origin`.
    """
    arguments = command.arguments
    if arguments[:1] == ["-m"]:  # `python -m pytest`
        arguments = arguments[1:]
    words = []
    for previous, argument in pairwise([command.program, *arguments]):
        if _POSSIBLE_SUBCOMMAND.fullmatch(argument) and not previous.startswith("-"):
            words.append(argument)
    return tuple(words[:MOST_SUBCOMMANDS])
