"""Splits a shell script into the simple commands that it runs, in order.

A variable is expanded only if the script itself sets it. A lexer is enough for that, and takes linear time. A parser
does not: tree-sitter-bash blocks every thread for 30 seconds on a pipeline of 50 KB.
"""

import re
from dataclasses import dataclass, field

# Limits that keep the time for one script short. The rest of a longer script is ignored.
LONGEST_SCRIPT = 60_000  # characters
MOST_TOKENS = 1000  # words and operators
MOST_LOOP_VALUES = 20  # values of a `for` loop's variable that are followed
LONGEST_PATH = 400  # characters; a longer word is no path, so its variables do not matter

_TOKEN = re.compile(
    r"""
    (?: [ \t\r] | \\\n | \#[^\n]* )*+  # Spaces, continued lines and comments are skipped.
    (?:
        (?P<redirect> \d?(?:<<<|<<-?|>>|>[|&]?|<&?) | &>>? )
      | (?P<word> (?:
            '[^']*'
            # A here-document inside quotes, as in a commit message, may hold quotes of its own.
          | "(?:\$\(cat\ <<-?\ ?['"]?(?P<mark>\w+).*?(?:\n\t*(?P=mark)\b|\Z)|[^"\\]|\\.)*+"
          | \$\([^()]*\)    # a command's output
          | \(\([^()]*\)\)  # arithmetic
          | \\.
          | [^ \t\r\n;&|()<>'"\\]
        )++ )
      | (?P<end> [\n;&|()] )  # of a command
    )
    """,
    re.DOTALL | re.VERBOSE,
)
_QUOTED = re.compile(r"""'(?P<single>[^']*)'|"(?P<double>(?:[^"\\]|\\.)*+)"|\\(?P<escaped>.)""", re.DOTALL)
_ESCAPE_IN_DOUBLE_QUOTES = re.compile(r'\\(["\\$`])')
# Words that may stand before a program's name, as in `if sudo timeout 30s make`.
_BEFORE_A_PROGRAM = re.compile(
    r"sudo|env|time|timeout|\d+[sm]?|command|nohup|exec|export|if|then|elif|else|while|until|do|[{!]"
)
_ASSIGNMENT = re.compile(r"(?P<name>\w+)=(?P<value>.*)", re.DOTALL)
_VARIABLE = re.compile(r"\$(?:(?P<bare>\w+)|\{(?P<braced>\w+)\})")
_OUTPUT_OPERATORS = (">", ">>", ">|", "&>", "&>>")
_CONDITIONS = ("[[", "[")  # in these, `>` compares


@dataclass(slots=True)
class SimpleCommand:
    """One program with its arguments and redirections."""

    program: str = ""  # without its folder
    words: list[str] = field(default_factory=list)
    outputs: list[tuple[str, str]] = field(default_factory=list)  # each operator, and the file after it
    stdin: str = ""  # the text of a here-document
    input_file: str = ""  # the file after `<`

    @property
    def operands(self) -> list[str]:
        """Its words without the options."""
        return [word for word in self.words if word and not word.startswith("-")]


def commands_in(script: str) -> list[SimpleCommand]:
    """The script's commands in order, without empty ones and conditions such as `[ -f a.py ]`."""
    commands = _Lexer(script[:LONGEST_SCRIPT]).commands()
    return [
        command for command in commands if (command.program or command.outputs) and command.program not in _CONDITIONS
    ]


class _Lexer:
    def __init__(self, script: str) -> None:
        self._script = script
        self._offset = 0
        self._commands = [SimpleCommand()]  # the last is the one that is being read
        self._variables: dict[str, list[str]] = {}  # a loop's variable has several values
        # The commands of this line whose here-documents start on the next, each with the mark that ends its document.
        self._awaiting_documents: list[tuple[SimpleCommand, str]] = []

    def commands(self) -> list[SimpleCommand]:
        operator = ""  # the redirection just before this token, without its file descriptor
        for _ in range(MOST_TOKENS):
            token = _TOKEN.match(self._script, self._offset)
            if token is None:
                break
            self._offset = token.end()
            if token["word"]:
                self._take_word(token["word"], operator)
            elif token["end"]:
                self._end_command()
            if token["end"] == "\n":
                self._take_documents()
            operator = (token["redirect"] or "").lstrip("0123456789")
        return self._commands

    def _take_word(self, word: str, operator: str) -> None:
        command = self._commands[-1]
        if operator in ("<<", "<<-"):
            self._awaiting_documents.append((command, _unquoted(word)))
            return
        assignment = None if command.program else _ASSIGNMENT.match(word)
        if assignment:
            self._variables[assignment["name"]] = self._expanded(assignment["value"])
            return
        for value in self._expanded(word):
            _add_word(command, operator, value)

    def _end_command(self) -> None:
        command = self._commands[-1]
        if command.program == "for" and command.words:
            variable = command.words[0]
            values = command.words[2:]  # after `in`
            self._variables[variable] = values[:MOST_LOOP_VALUES]
        self._commands.append(SimpleCommand())

    def _take_documents(self) -> None:
        for command, mark in self._awaiting_documents:
            command.stdin = self._take_document(mark)
        self._awaiting_documents = []

    def _take_document(self, mark: str) -> str:
        """The lines up to the one that holds only `mark`, or up to the end."""
        start = self._offset
        mark_line = re.compile(rf"^\t?{re.escape(mark)}$\n?", re.MULTILINE).search(self._script, start)
        self._offset = mark_line.end() if mark_line else len(self._script)
        return self._script[start : mark_line.start()] if mark_line else self._script[start:]

    def _expanded(self, word: str) -> list[str]:
        """One word for each value of its first variable, so that a loop's body stands for every round."""
        text = _unquoted(word)
        has_single_quotes = "'" in word  # a shell expands nothing inside those
        if len(word) >= LONGEST_PATH or has_single_quotes:
            return [text]
        use = _VARIABLE.search(text)
        values = self._variables.get(use["bare"] or use["braced"]) if use else None
        if not use or not values:
            return [text]
        before, after = text[: use.start()], text[use.end() :]
        # Cutting a word just past the longest path stops variables that are built from each other from growing.
        return [f"{before}{value}{after}"[: LONGEST_PATH + 1] for value in values]


def _add_word(command: SimpleCommand, operator: str, word: str) -> None:
    """Files a word under the command as its input, output, argument or program, by the redirection before it."""
    if operator == "<":
        command.input_file = word
    elif operator == "<<<":
        command.stdin = word
    elif operator in _OUTPUT_OPERATORS:
        command.outputs.append((operator, word))
    elif operator:
        return  # a file descriptor, as in `2>&1`
    elif command.program:
        command.words.append(word)
    elif not _BEFORE_A_PROGRAM.fullmatch(word):
        command.program = word.rpartition("/")[2]


def _unquoted(word: str) -> str:
    return _QUOTED.sub(_content_of_quotes, word)


def _content_of_quotes(quoted: re.Match[str]) -> str:
    if quoted["double"]:
        return _ESCAPE_IN_DOUBLE_QUOTES.sub(r"\1", quoted["double"])
    return quoted["single"] or quoted["escaped"] or ""
