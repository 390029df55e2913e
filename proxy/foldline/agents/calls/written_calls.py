"""Parses the calls that an agent without tool calling writes as text in its answer.

There are three kinds of syntax, from the most certain to the least: one that serves only for calls, one that counts
only at the end of an answer, and a code block.
"""

import re
from collections.abc import Iterator
from itertools import islice

from foldline.agents.calls.arguments import LONGEST_TEXT, Arguments, decoded, edits_files, strings_in, text_of

Written = tuple[str, Arguments]  # a tool's name, and its arguments

# Limits that keep the time for one answer short.
MOST_CALLS = 20  # calls that are read from one answer
MOST_ARGUMENTS = 20  # arguments that are read from one call
MOST_BLOCKS = 1000  # code blocks that are read from one answer

MOST_OTHER_BLOCKS = 3  # an answer's last code blocks that count as calls, if none is a shell script or an edit
LONGEST_CLOSING_TAG = 60  # characters
LONGEST_PATH_LINE = 400  # characters above a code block in which its file's name is looked for

_SEARCH_LINE_END = " SEARCH\n"  # of `<<<<<<< SEARCH`, the line that opens an edit
_TOOL_KEY = re.compile(r"name|tool|action")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "action_input", "tool_input")


def written_calls(text: str) -> list[Written]:
    """The calls in an answer's text, in the most certain kind of syntax that it uses."""
    text = text[-LONGEST_TEXT:]
    calls = declared_calls(text) or ending_calls(text)
    if calls:
        return calls
    blocks = list(islice(_code_blocks(text), MOST_BLOCKS))
    # If some blocks are marked as shell or are edits, the other blocks are only quoted code.
    marked = [(tool, arguments) for tool, arguments in blocks if tool in ("shell", "edit")]
    return marked[-MOST_CALLS:] or blocks[-MOST_OTHER_BLOCKS:]


def written_edits(text: str) -> list[Written]:
    """Edits that an agent applies without sending a result, so the next user message may be a person's."""
    may_hold_an_edit = _SEARCH_LINE_END in text or text.endswith(">")  # an edit may also be an element
    if not may_hold_an_edit:
        return []
    edits = []
    for tool, arguments in written_calls(text):
        if "path" in arguments and edits_files(tool, arguments):
            edits.append((tool, arguments))
    return edits


def _call_in_json(record: Arguments) -> Written:
    """The call in `{"name": ..., "arguments": ...}`, under any usual keys. Without those, all fields are arguments."""
    given: object = record
    for key in _ARGUMENT_KEYS:
        if key in record:
            given = record[key]
            break
    tool = text_of(record, _TOOL_KEY) or ""
    if isinstance(given, dict):
        return tool, given
    arguments_as_text = "".join(strings_in(given))  # JSON inside a string, or free text
    return tool, decoded(arguments_as_text)


# Syntaxes that serve only for calls

_FUNCTION_TAG = re.compile(r"""<(?:function=|invoke name=["'])([\w.-]{1,80})["']?>""")
_PARAMETER_TAG = re.compile(r"""<parameter(?:=| name=["'])([\w-]{1,80})["']?>""")
_TAG_AROUND_JSON = re.compile(r"<(?:tool_call|function_call|tool_use)>")
# `Action: search` with `Action Input: ...` below it, or `Action: search[...]`.
_REACT_ACTION = re.compile(r"^Action: *(?P<tool>[\w.-]{1,80})(?:\s{1,20}Action Input:|(?P<bracket>\[))", re.M)

# smolagents prints its calls as a Python list of dicts, under a heading.
_PRINTED_HEADING = "Calling tools:\n"
_PRINTED_NAME = re.compile(r"'name': '([\w.-]{1,80})', 'arguments': ")
_PRINTED_NEXT_CALL = "}}, {'id'"  # the end of one call's dict, and the start of the next
_PRINTED_STRING = re.compile(r"""(?:^|'(?P<key>\w{1,40})': ?)(?P<quoted>'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")""")
_ESCAPE = re.compile(r"\\(.)")
_ESCAPED_CHARACTERS = {"n": "\n", "t": "\t"}


def declared_calls(text: str) -> list[Written]:
    """The calls in a syntax that serves only for calls: function tags, JSON in a tag, ReAct's, or smolagents'."""
    functions = _named_stretches(_FUNCTION_TAG, text, MOST_CALLS)
    if functions:
        return [(tool, _parameters(body)) for tool, body in functions]

    _, *records = _TAG_AROUND_JSON.split(text, MOST_CALLS)
    if records:
        calls = []
        for record in records:
            without_closing_tag = record.rpartition("}")[0] + "}"
            calls.append(_call_in_json(decoded(without_closing_tag)))
        return calls

    action = _REACT_ACTION.search(text) if "Action:" in text else None
    if action:
        given = text[action.end() :].strip()
        if action["bracket"]:
            given = given.removesuffix("]")
        return [(action["tool"], decoded(given))]

    if _PRINTED_HEADING in text:
        printed = _named_stretches(_PRINTED_NAME, text.rpartition(_PRINTED_HEADING)[2], MOST_CALLS)
        return [(tool, _printed_arguments(body)) for tool, body in printed]
    return []


def _named_stretches(marker: re.Pattern[str], text: str, most: int) -> list[tuple[str, str]]:
    """For each marker, the name that it captures and the text up to the next one."""
    _, *names_and_texts = marker.split(text, most)
    return list(zip(names_and_texts[::2], names_and_texts[1::2], strict=True))


def _parameters(body: str) -> Arguments:
    arguments = {}
    for name, rest in _named_stretches(_PARAMETER_TAG, body, MOST_ARGUMENTS):
        arguments[name] = rest.partition("</parameter>")[0].strip("\n")
    return arguments


def _printed_arguments(body: str) -> Arguments:
    """The string fields of a printed dict. A bare string is taken as the argument `code`."""
    printed = body.partition(_PRINTED_NEXT_CALL)[0]
    arguments = {}
    for field in islice(_PRINTED_STRING.finditer(printed), MOST_ARGUMENTS):
        arguments[field["key"] or "code"] = _ESCAPE.sub(_unescaped, field["quoted"][1:-1])
    return arguments


def _unescaped(escape: re.Match[str]) -> str:
    return _ESCAPED_CHARACTERS.get(escape[1], escape[1])


# Syntaxes that count only at the end of an answer, since they may also be data for a person

_CLOSING_TOOL_TAG = re.compile(r"</([a-z]+(?:_[a-z]+)+|execute|bash|command)>$")  # tools are named in snake case
_OPENING_TAG = re.compile(r"<(\w{1,40})>")


def ending_calls(text: str) -> list[Written]:
    """The calls in the JSON object or the element with which an answer ends."""
    text = text.rstrip()
    if not text.endswith(("}", "}\n```")):
        return _calls_in_element(text)
    record = decoded(text.removesuffix("```").rpartition("```json")[2])
    is_a_call = any(key in record for key in (*_ARGUMENT_KEYS, "command", "commands"))
    return [_call_in_json(record)] if is_a_call else []


def _calls_in_element(text: str) -> list[Written]:
    """Cline's syntax, such as `<read_file><path>a.py</path></read_file>`."""
    closing = _CLOSING_TOOL_TAG.search(text[-LONGEST_CLOSING_TAG:])
    if not closing:
        return []
    tool = closing[1]
    _, opened, rest = text.rpartition(f"<{tool}>")
    if not opened:
        return []
    body = rest.removesuffix(closing[0]).strip()

    # Roo Code asks for several files at once, as `<args><file>...</file><file>...</file></args>`.
    files = body.split("<file>", MOST_CALLS)[1:] if body.startswith("<args>") else []
    call_texts = files or [body]
    # An element with no elements inside it, such as `<bash>ls</bash>`, has its whole body as its one argument.
    body_as_argument = {"command" if tool == "command" else "code": body}
    return [(tool, _elements(call_text.lstrip()) or body_as_argument) for call_text in call_texts]


def _elements(text: str) -> Arguments:
    """The elements with which the text starts, up to one whose name is repeated."""
    arguments: dict[str, str] = {}
    while len(arguments) < MOST_ARGUMENTS:
        tag = _OPENING_TAG.match(text)
        if not tag or tag[1] in arguments:
            break
        value, _, rest = text[tag.end() :].partition(f"</{tag[1]}>")
        arguments[tag[1]] = value.strip("\n")
        text = rest.lstrip()
    return arguments


# Code blocks

_OPENING_FENCE = re.compile(r"^(?P<ticks>`{3,5})(?P<language>[\w+#-]*)[ \t]*\n", re.M)


def _code_blocks(text: str) -> Iterator[Written]:
    """Each closed code block of the text, as the call that it would be."""
    fence = _OPENING_FENCE.search(text)
    while fence:
        line_break = fence.end() - len("\n")  # in an empty block, the closing fence follows this very line break
        end = text.find(f"\n{fence['ticks']}", line_break)
        if end < 0:
            return
        body = text[fence.end() : end]
        if _SEARCH_LINE_END in body:
            above = text[max(fence.start() - LONGEST_PATH_LINE, 0) : fence.end() + body.index(_SEARCH_LINE_END)]
            yield "edit", {"path": _path_at_the_end(above), "diff": body}
        else:
            yield _call_in_block(fence["language"].lower(), body)
        fence = _OPENING_FENCE.search(text, end + len("\n```"))


def _path_at_the_end(above: str) -> str:
    """An edit's file. It is named on the line above `<<<<<<< SEARCH`, inside the fence or outside it."""
    whole_lines = above.split("\n")[:-1]
    for line in reversed(whole_lines):
        if "```" not in line:
            return line.strip()
    return ""


def _call_in_block(language: str, body: str) -> Written:
    if language in ("diff", "patch"):
        return "patch", {"patch": body}
    if language == "json":
        return _call_in_json(decoded(body))
    if not language:
        return "", {"command": body}  # no tool is named, since the block may be a command or only quoted text
    if language in ("sh", "zsh", "console") or "bash" in language or "shell" in language:
        return "shell", {"command": body}
    return language, {"code": body}
