"""A shell script as the simple commands that it runs, in order. Nothing is expanded, and nothing is run."""

import re
from dataclasses import dataclass, field

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

LONGEST = 50_000  # characters of a script that are read
MOST_NODES = 400
_BITE = 1024  # bytes; the parser holds the GIL, and gives it up only when it asks for more
_BASH = Language(tree_sitter_bash.language())
_WRAPPERS = frozenset({"sudo", "env", "time", "command", "nohup", "exec"})
_QUOTED = re.compile(r"""'([^']*)'|"((?:[^"\\]|\\.)*+)"|\\(.)""", re.S)
_ESCAPED = re.compile(r'\\(["\\$`])')


@dataclass(slots=True)
class Simple:
    """One program with its arguments and redirections."""

    program: str  # without its folder
    words: list[str]
    outputs: list[tuple[str, str]] = field(default_factory=list)  # each operator, and the file after it
    stdin: str = ""  # the text of a here-document
    source: str = ""  # the file that is its input

    @property
    def operands(self) -> list[str]:
        return [word for word in self.words if word and not word.startswith("-")]


def commands_in(script: str) -> list[Simple]:
    data = script[:LONGEST].encode(errors="replace") + b"\n"
    tree = Parser(_BASH).parse(lambda offset, _: data[offset : offset + _BITE])
    commands: list[Simple] = []
    waiting = [tree.root_node]
    for _ in range(MOST_NODES):
        if not waiting:
            break
        node = waiting.pop()
        if node.type == "command":
            commands.append(_simple(node, data))
        elif node.type == "file_redirect" and commands:
            _redirect(commands[-1], node, data)
        elif node.type == "heredoc_redirect" and commands:
            bodies = (child for child in node.named_children if child.type == "heredoc_body")
            commands[-1].stdin = "".join(_text(body, data) for body in bodies)
        if node.type not in ("command", "file_redirect", "heredoc_body", "function_definition"):
            waiting += reversed(node.named_children)
    return commands


def _simple(node: Node, data: bytes) -> Simple:
    parts = (*node.children_by_field_name("name"), *node.children_by_field_name("argument"))
    words = [_word(part, data) for part in parts]
    start = next((n for n, word in enumerate(words) if word not in _WRAPPERS and "=" not in word), len(words))
    program, *arguments = words[start:] or [""]
    return Simple(program.rpartition("/")[2], arguments)


def _redirect(command: Simple, node: Node, data: bytes) -> None:
    operator = next((child.type for child in node.children if not child.is_named), "")
    # The grammar takes the arguments that follow a redirection for more destinations.
    target, *arguments = [_word(child, data) for child in node.children_by_field_name("destination")] or [""]
    command.words += arguments
    if operator == "<":
        command.source = target
    elif operator in (">", ">>", ">|", "&>", "&>>"):
        command.outputs.append((operator, target))


def _text(node: Node, data: bytes) -> str:
    return data[node.start_byte : node.end_byte].decode(errors="replace")


def _word(node: Node, data: bytes) -> str:
    return _QUOTED.sub(lambda part: part[1] or part[3] or _ESCAPED.sub(r"\1", part[2] or ""), _text(node, data))
