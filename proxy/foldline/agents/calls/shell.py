"""Splits a shell script into the simple commands that it runs, in order. Nothing is executed.

From these commands, `shell_files.py` finds the files that a script touches, and `read_only.py` whether it only reads.
Pipes, `&&` and `if` only separate commands here, so every branch counts as run. A variable is expanded only if the
script itself sets it.

A lexer is enough for that, and takes linear time. A parser does not: tree-sitter-bash blocks every thread for 30
seconds on a pipeline of 50 KB.
"""

import re
import string
from dataclasses import dataclass, field
from typing import NamedTuple

from foldline.agents.calls.file_access import LONGEST_PATH

# Limits that keep the time for one script short. The rest of a longer script is ignored.
LONGEST_SCRIPT = 60_000  # characters
MOST_TOKENS = 1000  # words and operators
MOST_LOOP_VALUES = 20  # values of a `for` loop's variable that are followed

# The next token. `cat "a b" > c;` has the words `cat`, `"a b"` and `c`, the redirection `>` and the separator `;`.
_TOKEN = re.compile(
    r"""
    (?: [ \t\r] | \\\n | \#[^\n]* )*+  # Spaces, continued lines and comments are skipped.
    (?:
        (?P<redirection> \d?(?:<<<|<<-?|>>|>[|&]?|<&?) | &>>? )  # such as <, >>, 2>& and <<
      | (?P<word> (?:
            '[^']*'  # text in single quotes
          | \$'(?:[^'\\]|\\.)*+'  # the same after a `$`, where a backslash escapes a quote: $'it\'s'
          | "(?:     # text in double quotes, which is made of:
                \$\(cat\ <<-?\ ?['"]?(?P<delimiter>\w+)  # a here-document, as in `git commit -m "$(cat <<EOF`,
                .*?(?:\n\t*(?P=delimiter)\b|\Z)          # with any quotes in it, up to its closing `EOF`,
              | [^"\\] | \\.                             # or ordinary and escaped characters
            )*+"
          | \$\([^()]*\)           # a command's output, such as $(date)
          | \(\([^()]*\)\)         # arithmetic, such as ((i > 1))
          | \\.                    # an escaped character
          | [^ \t\r\n;&|()<>'"\\]  # an ordinary character
        )++ )
      | (?P<separator> [\n;&|()] )  # ends a command
    )
    """,
    re.DOTALL | re.VERBOSE,
)
# A quoted part of a word: `'a b'`, `"a b"`, or one character after a backslash
_QUOTED_PART = re.compile(r"""'(?P<single>[^']*)'|"(?P<double>(?:[^"\\]|\\.)*+)"|\\(?P<escaped>.)""", re.DOTALL)
_ESCAPE_IN_DOUBLE_QUOTES = re.compile(r'\\(["\\$`])')  # `\"` and `\$`, but not `\n`, whose backslash a shell keeps
# Words that may stand before a program's name, such as all but the last in `if sudo timeout 30s make`.
_WORD_BEFORE_A_PROGRAM = re.compile(
    r"sudo|env|time|timeout|\d+[sm]?|command|nohup|exec|export|if|then|elif|else|while|until|do|[{!]"
)
_ASSIGNMENT = re.compile(r"(?P<name>\w+)=(?P<value>.*)", re.DOTALL)  # `FILE=a.py`
_VARIABLE_USE = re.compile(r"\$(?:(?P<bare>\w+)|\{(?P<braced>\w+)\})")  # `$FILE` or `${FILE}`
_OUTPUT_REDIRECTIONS = (">", ">>", ">|", "&>", "&>>")
_FILE_DESCRIPTOR = re.compile(r"\d+-?|-")  # after `>&`, as in `2>&1` or `>&-`; any other word there names a file
_HERE_DOCUMENT_REDIRECTIONS = ("<<", "<<-")
_CONDITION_PROGRAMS = ("[[", "[")  # in `[[ a > b ]]`, the `>` compares and writes no file


class OutputFile(NamedTuple):
    path: str
    appends: bool  # true for `>>`; a plain `>` overwrites


@dataclass(slots=True)
class SimpleCommand:
    """One program with its arguments and redirections, such as `grep -n fare a.py > found.txt`."""

    program: str = ""  # without its folder; empty for a bare redirection such as `> a.txt`
    arguments: list[str] = field(default_factory=list)  # the words after the program, without their quotes
    output_files: list[OutputFile] = field(default_factory=list)
    stdin: str = ""  # the text of a here-document (`<<EOF`) or a here-string (`<<< text`)
    input_file: str = ""  # the file after `<`

    @property
    def operands(self) -> list[str]:
        """The arguments that are not options. An option's value, such as the 5 in `head -n 5`, is among them."""
        return [argument for argument in self.arguments if argument and not argument.startswith("-")]


def commands_in(script: str) -> list[SimpleCommand]:
    """The script's commands in order, without empty ones and conditions such as `[ -f a.py ]`."""
    commands = []
    for command in _Lexer(script[:LONGEST_SCRIPT]).read_commands():
        is_empty = not command.program and not command.output_files
        if not is_empty and command.program not in _CONDITION_PROGRAMS:
            commands.append(command)
    return commands


class _AwaitedHereDocument(NamedTuple):
    """A here-document that a command has announced with `<<EOF`. Its text starts on the script's next line."""

    command: SimpleCommand
    delimiter: str  # `EOF`
    may_be_indented: bool  # true for `<<-EOF`, whose closing line may start with tabs


class _Lexer:
    """Reads one script, once, from left to right."""

    def __init__(self, script: str) -> None:
        self._script = script
        self._offset = 0  # of the first character that has not been read
        self._commands = [SimpleCommand()]  # the last is the command that is being read
        self._variables: dict[str, list[str]] = {}  # values by name; a loop's variable has several
        self._awaited_here_documents: list[_AwaitedHereDocument] = []

    def read_commands(self) -> list[SimpleCommand]:
        redirection = ""  # the previous token, if it was a redirection
        for _ in range(MOST_TOKENS):
            token = _TOKEN.match(self._script, self._offset)
            if token is None:  # the script is at its end, or has a quote that is never closed
                break
            self._offset = token.end()
            if token["redirection"]:
                redirection = token["redirection"].lstrip(string.digits)  # `2>` writes a file just as `>` does
                continue
            if token["word"]:
                self._take_word(token["word"], redirection)
            else:
                self._end_command()
                if token["separator"] == "\n":
                    self._read_awaited_here_documents()
            redirection = ""
        return self._commands

    def _take_word(self, word: str, redirection: str) -> None:
        """Takes a word as a here-document's delimiter, as an assignment, or as a part of the current command."""
        command = self._commands[-1]
        if redirection in _HERE_DOCUMENT_REDIRECTIONS:
            awaited = _AwaitedHereDocument(command, delimiter=_unquoted(word), may_be_indented=redirection == "<<-")
            self._awaited_here_documents.append(awaited)
            return
        if not command.program:  # after the program, `a=b` is an ordinary argument
            assignment = _ASSIGNMENT.match(word)
            if assignment:
                self._variables[assignment["name"]] = self._expand_variable_in(assignment["value"])
                return
        for expanded_word in self._expand_variable_in(word):
            _add_word(command, redirection, expanded_word)

    def _end_command(self) -> None:
        """Starts the next command. If the one that ends is `for f in a.py b.py`, its variable gets those values."""
        command = self._commands[-1]
        if command.program == "for" and command.arguments:
            variable = command.arguments[0]
            values = command.arguments[2:]  # after the variable and `in`
            self._variables[variable] = values[:MOST_LOOP_VALUES]
        self._commands.append(SimpleCommand())

    def _read_awaited_here_documents(self) -> None:
        for awaited in self._awaited_here_documents:
            awaited.command.stdin = self._read_here_document(awaited)
        self._awaited_here_documents = []

    def _read_here_document(self, awaited: _AwaitedHereDocument) -> str:
        """Reads the lines up to the one that holds only the delimiter, or else up to the script's end."""
        start = self._offset
        indent = r"\t*" if awaited.may_be_indented else ""
        closing_pattern = re.compile(rf"^{indent}{re.escape(awaited.delimiter)}$\n?", re.MULTILINE)
        closing_line = closing_pattern.search(self._script, start)
        if closing_line is None:
            self._offset = len(self._script)
            return self._script[start:]
        self._offset = closing_line.end()
        return self._script[start : closing_line.start()]

    def _expand_variable_in(self, word: str) -> list[str]:
        """The word without quotes, once for each value of its first variable, or as it is if no value is known.

        So in `for f in a b; do rm $f.py; done`, the loop's body becomes `rm a.py b.py`, which stands for both rounds.
        """
        text = _unquoted(word)
        is_too_long_for_a_path = len(word) >= LONGEST_PATH  # variables are expanded only to find paths
        has_single_quotes = "'" in word  # a shell expands nothing inside those
        if is_too_long_for_a_path or has_single_quotes:
            return [text]
        use = _VARIABLE_USE.search(text)
        if use is None:
            return [text]
        values = self._variables.get(use["bare"] or use["braced"])
        if not values:
            return [text]

        words = []
        for value in values:
            expanded = text[: use.start()] + value + text[use.end() :]
            # Variables that are built from each other could grow without end, so a long word is cut. It keeps one
            # character more than a path may have, so that its start is not taken for a path.
            words.append(expanded[: LONGEST_PATH + 1])
        return words


def _add_word(command: SimpleCommand, redirection: str, word: str) -> None:
    """Makes a word the command's input, output, argument or program. `redirection` is the one before it, if any."""
    if redirection == "<":
        command.input_file = word
    elif redirection == "<<<":
        command.stdin = word
    elif redirection in _OUTPUT_REDIRECTIONS:
        command.output_files.append(OutputFile(word, appends=redirection.endswith(">>")))
    elif redirection == ">&" and not _FILE_DESCRIPTOR.fullmatch(word):
        command.output_files.append(OutputFile(word, appends=False))
    elif redirection:
        return  # the word is a file descriptor, such as the 1 in `2>&1`
    elif command.program:
        command.arguments.append(word)
    elif not _WORD_BEFORE_A_PROGRAM.fullmatch(word):
        command.program = word.rpartition("/")[2]


def _unquoted(word: str) -> str:
    """The word as a program receives it: `"a b".py` is `a b.py`."""
    return _QUOTED_PART.sub(_text_of_quoted_part, word)


def _text_of_quoted_part(part: re.Match[str]) -> str:
    if part["double"]:
        return _ESCAPE_IN_DOUBLE_QUOTES.sub(r"\1", part["double"])
    return part["single"] or part["escaped"] or ""
