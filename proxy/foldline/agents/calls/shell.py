"""A shell script as the simple commands that it runs, in order. Only its own variables are expanded.

A lexer is enough for that, and takes linear time. tree-sitter-bash holds the GIL for 30 s on a 50 KB pipeline.
"""

import re
from dataclasses import dataclass, field

LONGEST = 60_000  # characters of a script that are read
MOST_TOKENS = 1000
MOST_VALUES = 20  # of a loop
LONGEST_PATH = 400

_TOKEN = re.compile(
    r"""(?:[ \t\r]|\\\n|\#[^\n]*)*+(?:
        (?P<redirect>\d?(?:<<<|<<-?|>>|>[|&]?|<&?)|&>>?)
      | (?P<word>(?:
            '[^']*'
            # A here-document inside quotes, as in a commit message, may hold quotes of its own.
          | "(?:\$\(cat\ <<-?\ ?['"]?(?P<mark>\w+).*?(?:\n\t*(?P=mark)\b|\Z)|[^"\\]|\\.)*+"
          | \$\([^()]*\) | \(\([^()]*\)\) | \\. | [^ \t\r\n;&|()<>'"\\]
        )++)
      | (?P<end>[\n;&|()])
    )""",
    re.S | re.X,
)
_QUOTED = re.compile(r"""'([^']*)'|"((?:[^"\\]|\\.)*+)"|\\(.)""", re.S)
_ESCAPED = re.compile(r'\\(["\\$`])')
_PREFIXES = re.compile(
    r"sudo|env|time|timeout|\d+[sm]?|command|nohup|exec|export|if|then|elif|else|while|until|do|[{!]"
)
_ASSIGNMENT = re.compile(r"(\w+)=(.*)", re.S)
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)\})")


@dataclass(slots=True)
class SimpleCommand:
    """One program with its arguments and redirections."""

    program: str = ""  # without its folder
    words: list[str] = field(default_factory=list)
    outputs: list[tuple[str, str]] = field(default_factory=list)  # each operator, and the file after it
    stdin: str = ""  # the text of a here-document
    source: str = ""  # the file that is its input

    @property
    def operands(self) -> list[str]:
        return [word for word in self.words if word and not word.startswith("-")]


def commands_in(script: str) -> list[SimpleCommand]:
    script, at, operator = script[:LONGEST], 0, ""
    commands = [SimpleCommand()]
    documents: list[tuple[SimpleCommand, str]] = []  # here-documents that begin on the next line, with their end marks
    variables: dict[str, list[str]] = {}
    for _ in range(MOST_TOKENS):
        if not (token := _TOKEN.match(script, at)):
            break
        at = token.end()
        if token["word"] and operator in ("<<", "<<-"):
            documents.append((commands[-1], _unquoted(token["word"])))
        elif token["word"] and not commands[-1].program and (assignment := _ASSIGNMENT.match(token["word"])):
            variables[assignment[1]] = _expanded(assignment[2], variables)
        elif token["word"]:
            for word in _expanded(token["word"], variables):
                _add(commands[-1], operator, word)
        elif token["end"]:
            if commands[-1].program == "for" and (words := commands[-1].words):
                variables[words[0]] = words[2 : 2 + MOST_VALUES]
            commands.append(SimpleCommand())
        while token["end"] == "\n" and documents:
            command, mark = documents.pop(0)
            command.stdin, at = _document(script, at, mark)
        operator = (token["redirect"] or "").lstrip("0123456789")
    return [c for c in commands if (c.program or c.outputs) and c.program not in ("[[", "[")]


def _add(command: SimpleCommand, operator: str, word: str) -> None:
    if operator == "<":
        command.source = word
    elif operator == "<<<":
        command.stdin = word
    elif operator in (">", ">>", ">|", "&>", "&>>"):
        command.outputs.append((operator, word))
    elif not operator and command.program:
        command.words.append(word)
    elif not operator and not _PREFIXES.fullmatch(word):
        command.program = word.rpartition("/")[2]


def _expanded(word: str, variables: dict[str, list[str]]) -> list[str]:
    """One word for each value of its variable, so that a loop's body covers every iteration."""
    text = _unquoted(word)
    use = _VARIABLE.search(text) if len(word) < LONGEST_PATH and "'" not in word else None
    if not use or not (values := variables.get(use[1] or use[2])):
        return [text]
    return [f"{text[: use.start()]}{value}{text[use.end() :]}"[: LONGEST_PATH + 1] for value in values]


def _document(script: str, at: int, mark: str) -> tuple[str, int]:
    """A here-document's text, and where the script goes on."""
    ends = [end for indent in ("", "\t") if (end := f"{script}\n".find(f"\n{indent}{mark}\n", at - 1)) >= 0]
    end = min(ends, default=len(script))
    return script[at : end + 1], min(f"{script}\n\n".find("\n", end + 1) + 1, len(script))


def _unquoted(word: str) -> str:
    return _QUOTED.sub(lambda part: part[1] or part[3] or _ESCAPED.sub(r"\1", part[2] or ""), word)
