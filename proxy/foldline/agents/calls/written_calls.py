"""Parses the calls that an agent without tool calling writes as text in its answer."""

import re
from collections.abc import Iterator
from itertools import islice

from foldline.agents.calls.arguments import LONGEST_TEXT, Arguments, decoded, edits_files, strings_in, text_of

Written = tuple[str, Arguments]  # a tool's name, and its arguments
MOST = 20  # calls in one answer, and arguments of one call
MOST_BLOCKS = 1000

_FUNCTION = re.compile(r"""<(?:function=|invoke name=["'])([\w.-]{1,80})["']?>""")
_PARAMETER = re.compile(r"""<parameter(?:=| name=["'])([\w-]{1,80})["']?>""")
_JSON_CALL = re.compile(r"<(?:tool_call|function_call|tool_use)>")
_NAME = re.compile(r"name|tool|action")
_REACT = re.compile(r"^Action: *([\w.-]{1,80})(?:\s{1,20}Action Input:|\[)", re.M)
_LISTED = "Calling tools:\n"
_FUNCTION_FIELD = re.compile(r"'name': '([\w.-]{1,80})', 'arguments': ")
_FIELD = re.compile(r"""(?:^|'(\w{1,40})': ?)('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")""")
_ESCAPE = re.compile(r"\\(.)")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "action_input", "tool_input")
_CLOSING = re.compile(r"</([a-z]+(?:_[a-z]+)+|execute|bash|command)>$")
_ELEMENT = re.compile(r"<(\w{1,40})>")
_FENCE = re.compile(r"^(`{3,5})([\w+#-]*)[ \t]*\n", re.M)


def written_calls(text: str) -> list[Written]:
    text = text[-LONGEST_TEXT:]
    if calls := declared_calls(text) or ending_calls(text):
        return calls
    # If some blocks are marked as shell or are edits, the other blocks are only quoted code.
    blocks = list(islice(_fenced(text), MOST_BLOCKS))
    return [block for block in blocks if block[0] in ("shell", "edit")][-MOST:] or blocks[-3:]


def written_edits(text: str) -> list[Written]:
    """Edits that an agent applies without sending a result, so the next user message may be a person's."""
    if " SEARCH\n" not in text and not text.endswith(">"):
        return []
    return [(tool, given) for tool, given in written_calls(text) if "path" in given and edits_files(tool, given)]


def declared_calls(text: str) -> list[Written]:
    """Calls in a syntax that serves no other purpose."""
    if len(parts := _FUNCTION.split(text, MOST)) > 1:
        return [(name, _parameters(body)) for name, body in zip(parts[1::2], parts[2::2], strict=True)]
    if len(parts := _JSON_CALL.split(text, MOST)) > 1:
        return [_call(decoded(part.rpartition("}")[0] + "}")) for part in parts[1:]]
    if "Action:" in text and (match := _REACT.search(text)):
        return [(match[1], decoded(text[match.end() :].strip().removesuffix("]" if match[0][-1] == "[" else "")))]
    return _listed(text.rpartition(_LISTED)[2]) if _LISTED in text else []


def ending_calls(text: str) -> list[Written]:
    """Calls that end the answer, in a syntax that may also be data for a person."""
    text = text.rstrip()
    if not text.endswith(("}", "}\n```")):
        return _tagged(text)
    record = decoded(text.removesuffix("```").rpartition("```json")[2])
    return [_call(record)] if record.keys() & {*_ARGUMENT_KEYS, "command", "commands"} else []


def _listed(literal: str) -> list[Written]:
    """Tool calls as Python prints them."""
    parts = _FUNCTION_FIELD.split(literal, MOST)
    return [
        (name, _fields(body.partition("}}, {'id'")[0])) for name, body in zip(parts[1::2], parts[2::2], strict=True)
    ]


def _fields(literal: str) -> Arguments:
    """The string fields of a printed dict. A bare string is taken as the argument `code`."""
    found = islice(_FIELD.finditer(literal), MOST)
    return {field[1] or "code": _ESCAPE.sub(_unescaped, field[2][1:-1]) for field in found}


def _unescaped(escape: re.Match[str]) -> str:
    return {"n": "\n", "t": "\t"}.get(escape[1], escape[1])


def _tagged(text: str) -> list[Written]:
    """An element that is named for the tool, and has an element for each argument."""
    if not (closing := _CLOSING.search(text[-60:])) or (start := text.rfind(f"<{closing[1]}>")) < 0:
        return []
    body = text[start + len(closing[1]) + 2 : -len(closing[0])].strip()
    files = body.split("<file>", MOST)[1:] if body.startswith("<args>") else []
    bare = {"command" if closing[1] == "command" else "code": body}
    return [(closing[1], _elements(part.lstrip()) or bare) for part in files or [body]]


def _elements(text: str) -> Arguments:
    arguments: dict[str, str] = {}
    while len(arguments) < MOST and (element := _ELEMENT.match(text)) and element[1] not in arguments:
        value, _, text = text[element.end() :].partition(f"</{element[1]}>")
        arguments[element[1]], text = value.strip("\n"), text.lstrip()
    return arguments


def _parameters(body: str) -> Arguments:
    parts = _PARAMETER.split(body, MOST)
    values = (part.partition("</parameter>")[0].strip("\n") for part in parts[2::2])
    return dict(zip(parts[1::2], values, strict=True))


def _call(record: Arguments) -> Written:
    given = next((record[key] for key in _ARGUMENT_KEYS if key in record), record)
    arguments = given if isinstance(given, dict) else decoded("".join(strings_in(given)))
    return text_of(record, _NAME) or "", arguments


def _fenced(text: str) -> Iterator[Written]:
    at = 0
    while (fence := _FENCE.search(text, at)) and (end := text.find(f"\n{fence[1]}", fence.end() - 1)) >= 0:
        language, body, at = fence[2].lower(), text[fence.end() : end], end + 4
        if " SEARCH\n" in body:  # the file is named on the line above, inside the fence or outside it
            above = text[max(fence.start() - 400, 0) : fence.end() + body.index(" SEARCH\n")].split("\n")[:-1]
            yield "edit", {"path": "".join([line for line in above if "```" not in line][-1:]).strip(), "diff": body}
        elif language in ("diff", "patch"):
            yield "patch", {"patch": body}
        elif language == "json":
            yield _call(decoded(body))
        elif language in ("", "sh", "zsh", "console") or "bash" in language or "shell" in language:
            yield "shell" if language else "", {"command": body}
        else:
            yield language, {"code": body}
