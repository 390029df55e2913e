"""Tells the *routine* commands of a shell script, which only look or check, from those that may have lasting effects.

The note keeps a record of every script, and gives room last to those that are routine throughout. A command is routine
only if it says so, as `npm test` and `kubectl get pods` do. Whatever is not understood, such as `./close.sh`, is not.

This is a guess for ranking, and a test suite can do anything. Whether a call is safe to make again needs certainty,
and `read_only.py` decides that.
"""

import re
from itertools import pairwise

from foldline.agents.calls.read_only import OPTION_THAT_ACTS, READING_PROGRAMS, WORDS_OF_CHANGE, has_an_inner_command
from foldline.agents.calls.shell import SimpleCommand, commands_in

MOST_SUBCOMMANDS = 2  # words after a program that say what it does, as in `npm run build` and `gh pr view`

# These only pass text on or steer the script. A file that one of them writes is in the ledger's list of changed files.
_FILTERS_AND_SHELL_WORDS = "awk cut jq printf sed sort tr uniq done fi for set sleep true }"
_HELPING_PROGRAMS = frozenset({*READING_PROGRAMS, *_FILTERS_AND_SHELL_WORDS.split()})

_PLAIN_WORD = re.compile(r"[a-z][a-z:-]{0,30}")  # `push`, `test:unit` or `ls-remote`, but no path, id or sentence
# The whole name of a program or a subcommand: `get`, `pytest`, `eslint`, `test:unit` or `describe-instances`.
_NAME_THAT_LOOKS_OR_CHECKS = re.compile(
    r"""
    (?: get | list | ls | view | show | describe | search | fetch | status | diff | logs?
      | (?:py|vi|unit)?test | [a-z]*lint | (?:type)?check | build | compile | fmt | vet
    ) (?: [:-][\w:-]+ )?
    """,
    re.VERBOSE,
)


def commands_beyond_routine(script: str) -> list[SimpleCommand]:
    """The script's commands that may have lasting effects, in order. Empty if the whole script is routine."""
    return [command for command in commands_in(script) if not _is_routine(command)]


def _is_routine(command: SimpleCommand) -> bool:
    for argument in command.arguments:
        if has_an_inner_command(argument):  # `echo $(./pay.sh)`
            return False
    if command.program in _HELPING_PROGRAMS or not command.program:
        return not any(OPTION_THAT_ACTS.match(argument) for argument in command.arguments)  # `find -delete`

    # As in a tool's name, one word of change outweighs the rest: `./deploy.sh test`, `docker build --push`.
    names = [command.program, *subcommands_of(command)]
    words = re.split(r"[\W_]", " ".join(names))
    words += [argument.lstrip("-") for argument in command.arguments]
    if not WORDS_OF_CHANGE.isdisjoint(words):
        return False
    return _is_a_plain_make(command) or any(_NAME_THAT_LOOKS_OR_CHECKS.fullmatch(name) for name in names)


def _is_a_plain_make(command: SimpleCommand) -> bool:
    """By convention, `make` and `make all -j 4` only build, although they do not say so."""
    return command.program == "make" and all(operand == "all" or operand.isdigit() for operand in command.operands)


def subcommands_of(command: SimpleCommand) -> list[str]:
    """The first plain words after the program: `pr` and `merge` in `gh --repo shop pr merge 7`.

    A word that follows an option is skipped, since it may be that option's value. The last word may really be an
    argument, as in `git push origin`.
    """
    arguments = command.arguments
    if arguments[:1] == ["-m"]:  # `python -m pytest`
        arguments = arguments[1:]
    words = []
    for previous, argument in pairwise([command.program, *arguments]):
        if _PLAIN_WORD.fullmatch(argument) and not previous.startswith("-"):
            words.append(argument)
    return words[:MOST_SUBCOMMANDS]
