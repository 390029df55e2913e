"""Parses the written calls in the text of an answer.

The client finds such a call in the text, runs it, and sends the output as the next message. There are three kinds of
syntax, from the most certain to the least:

1. An *unmistakable* call is in a syntax that serves only for calls, such as `<function=read>`. It counts anywhere.
2. An *ending* call is a JSON object or an XML element. It counts only at the end of an answer, since either may also be
   data for a person.
3. A code block may be a call, or only quoted code.

This module says what the calls would be. Its callers judge from the next message whether the client ran them.
Each call is a `DecodedCall`: a tool's name and its arguments. Arguments that should be a JSON object, but are free
text, become `{"input": text}`.
"""

import re
from collections.abc import Iterator
from itertools import islice

from foldline.agents.calls.arguments import (
    Arguments,
    DecodedCall,
    decode_arguments,
    first_string_under,
    strings_in,
)
from foldline.agents.calls.tool_files import edits_files

# Limits that keep the time for one answer short.
MOST_CHARACTERS = 200_000  # of a longer answer, only the last so many characters are read
MOST_CALLS = 20  # calls that are read from one answer
MOST_ARGUMENTS = 20  # arguments that are read from one call
MOST_BLOCKS = 1000  # code blocks that are read from one answer
CLOSING_TAG_WITHIN = 60  # characters at the end of an answer in which a tool's closing tag is looked for
PATH_LINE_WITHIN = 400  # characters above a code block in which its file's name is looked for

# If no code block of an answer is a shell script or a search-and-replace edit, so many last blocks count as calls.
MOST_OTHER_BLOCKS = 3

# A code block names no tool, so this module makes up a name for it.
_SHELL_BLOCK_TOOL = "shell"
_SEARCH_AND_REPLACE_TOOL = "edit"

_SEARCH_LINE_END = " SEARCH\n"  # the end of `<<<<<<< SEARCH`, the line that opens a search-and-replace edit
# The two keys in `{"name": "read", "arguments": {"path": "a.py"}}`, in their usual spellings. The whole key must
# match, so `tool_name` does not.
_TOOL_KEY = re.compile(r"name|tool|action")
_ARGUMENTS_KEYS = ("arguments", "parameters", "args", "action_input", "tool_input")


def written_calls(text: str) -> list[DecodedCall]:
    """The calls in an answer's text, in the most certain kind of syntax that the answer uses."""
    text = text[-MOST_CHARACTERS:]
    calls = unmistakable_calls(text) or ending_calls(text)
    if calls:
        return calls
    block_calls = list(islice(_calls_in_code_blocks(text), MOST_BLOCKS))
    scripts_and_edits = [call for call in block_calls if call.tool in (_SHELL_BLOCK_TOOL, _SEARCH_AND_REPLACE_TOOL)]
    if scripts_and_edits:  # beside those, every other block is taken for quoted code, even a diff
        return scripts_and_edits[-MOST_CALLS:]
    return block_calls[-MOST_OTHER_BLOCKS:]


def written_edits(text: str) -> list[DecodedCall]:
    """The written calls that change a file which they name. A client may apply those without sending any result."""
    # A quick test: an edit is a search-and-replace block, or an XML element that ends the answer.
    may_hold_an_edit = _SEARCH_LINE_END in text or text.endswith(">")
    if not may_hold_an_edit:
        return []
    edits = []
    for call in written_calls(text):
        if "path" in call.arguments and edits_files(call.tool, call.arguments):
            edits.append(call)
    return edits


def _call_in_json(json_object: Arguments) -> DecodedCall:
    """The call in `{"name": ..., "arguments": ...}`. If no key holds the arguments, all the fields are arguments."""
    tool = first_string_under(json_object, key_pattern=_TOOL_KEY) or ""
    arguments: object = json_object
    for key in _ARGUMENTS_KEYS:
        if key in json_object:
            arguments = json_object[key]
            break
    if isinstance(arguments, dict):
        return DecodedCall(tool, arguments)
    arguments_as_text = "".join(strings_in(arguments))  # JSON inside a string, or free text
    return DecodedCall(tool, decode_arguments(arguments_as_text))


# Unmistakable calls

# `<function=read>` or `<invoke name="read">`, and inside it `<parameter=path>` or `<parameter name="path">`
_FUNCTION_TAG = re.compile(r"""<(?:function=|invoke name=["'])([\w.-]{1,80})["']?>""")
_PARAMETER_TAG = re.compile(r"""<parameter(?:=| name=["'])([\w-]{1,80})["']?>""")
# `<tool_call>{"name": "read", "arguments": {"path": "a.py"}}</tool_call>`
_TAG_BEFORE_JSON = re.compile(r"<(?:tool_call|function_call|tool_use)>")
# The ReAct style of prompt: `Action: search` with `Action Input: fares` below it, or `Action: search[fares]`
_REACT_ACTION = re.compile(r"^Action: *(?P<tool>[\w.-]{1,80})(?:\s{1,20}Action Input:|(?P<bracket>\[))", re.MULTILINE)

# The library smolagents prints its calls as a Python list of dicts, under a heading:
#     Calling tools:
#     [{'id': '1', 'type': 'function', 'function': {'name': 'read', 'arguments': {'path': 'a.py'}}}, {'id': '2', ...
_SMOLAGENTS_HEADING = "Calling tools:\n"
_SMOLAGENTS_TOOL_NAME = re.compile(r"'name': '([\w.-]{1,80})', 'arguments': ")
_SMOLAGENTS_NEXT_CALL = "}}, {'id'"  # the end of one call's dict, and the start of the next
# `'path': 'a.py'`, or a string without a key at the very start
_SMOLAGENTS_ARGUMENT = re.compile(r"""(?:^|'(?P<key>\w{1,40})': ?)(?P<quoted>'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")""")
_BACKSLASH_ESCAPE = re.compile(r"\\(.)")  # `\n` or `\'`
_CHARACTER_OF_ESCAPE = {"n": "\n", "t": "\t"}  # any other escaped character stands for itself


def unmistakable_calls(text: str) -> list[DecodedCall]:
    """The calls in the first of these syntaxes that the text uses. Each serves only for calls."""
    return _function_tag_calls(text) or _tagged_json_calls(text) or _react_calls(text) or _smolagents_calls(text)


def _function_tag_calls(text: str) -> list[DecodedCall]:
    calls = []
    for tool, body in _names_with_bodies(_FUNCTION_TAG, text, MOST_CALLS):
        arguments = {}
        for key, after_tag in _names_with_bodies(_PARAMETER_TAG, body, MOST_ARGUMENTS):
            arguments[key] = after_tag.partition("</parameter>")[0].strip("\n")
        calls.append(DecodedCall(tool, arguments))
    return calls


def _tagged_json_calls(text: str) -> list[DecodedCall]:
    _before_first_tag, *texts_after_tags = _TAG_BEFORE_JSON.split(text, maxsplit=MOST_CALLS)
    calls = []
    for after_tag in texts_after_tags:
        up_to_last_brace = after_tag.rpartition("}")[0] + "}"  # without the closing tag
        calls.append(_call_in_json(decode_arguments(up_to_last_brace)))
    return calls


def _react_calls(text: str) -> list[DecodedCall]:
    """An answer in this style makes one call, whose input runs to the end of the text."""
    if "Action:" not in text:  # a quick test, which spares most answers the pattern
        return []
    action = _REACT_ACTION.search(text)
    if not action:
        return []
    action_input = text[action.end() :].strip()
    if action["bracket"]:
        action_input = action_input.removesuffix("]")
    return [DecodedCall(action["tool"], decode_arguments(action_input))]


def _smolagents_calls(text: str) -> list[DecodedCall]:
    _, heading, printed_list = text.rpartition(_SMOLAGENTS_HEADING)
    if not heading:
        return []
    calls = []
    for tool, body in _names_with_bodies(_SMOLAGENTS_TOOL_NAME, printed_list, MOST_CALLS):
        printed_arguments = body.partition(_SMOLAGENTS_NEXT_CALL)[0]
        calls.append(DecodedCall(tool, _smolagents_arguments(printed_arguments)))
    return calls


def _smolagents_arguments(printed: str) -> Arguments:
    """The string fields of a printed dict. A string in place of the dict is a program, and gets the key `code`."""
    arguments = {}
    for field in islice(_SMOLAGENTS_ARGUMENT.finditer(printed), MOST_ARGUMENTS):
        without_quotes = field["quoted"][1:-1]
        arguments[field["key"] or "code"] = _BACKSLASH_ESCAPE.sub(_unescaped_character, without_quotes)
    return arguments


def _unescaped_character(escape: re.Match[str]) -> str:
    character = escape[1]
    return _CHARACTER_OF_ESCAPE.get(character, character)


def _names_with_bodies(marker: re.Pattern[str], text: str, most_markers: int) -> list[tuple[str, str]]:
    """For each match of `marker`, the name that its one group captures, and the text up to the next match."""
    _before_first_marker, *names_and_bodies = marker.split(text, maxsplit=most_markers)  # name, body, name, body...
    names = names_and_bodies[::2]
    bodies = names_and_bodies[1::2]
    return list(zip(names, bodies, strict=True))


# Ending calls

# `</read_file>` or `</bash>`. The name must have a `_` or be one of the three listed, so HTML's `</div>` is no call.
_CLOSING_TOOL_TAG = re.compile(r"</(?P<tool>[a-z]+(?:_[a-z]+)+|execute|bash|command)>$")
_OPENING_TAG = re.compile(r"<(?P<name>\w{1,40})>")  # `<path>`
_KEYS_THAT_SHOW_A_CALL = (*_ARGUMENTS_KEYS, "command", "commands")  # a JSON object with none of these is only data


def ending_calls(text: str) -> list[DecodedCall]:
    """The calls in the JSON object or the XML element with which an answer ends."""
    text = text.rstrip()
    if text.endswith(("}", "}\n```")):
        return _calls_in_ending_json(text)
    return _calls_in_ending_element(text)


def _calls_in_ending_json(text: str) -> list[DecodedCall]:
    """The object has to be the whole answer, or else to be in a last code block that is marked as JSON."""
    json_text = text.removesuffix("```").rpartition("```json")[2]
    json_object = decode_arguments(json_text)
    is_a_call = any(key in json_object for key in _KEYS_THAT_SHOW_A_CALL)
    return [_call_in_json(json_object)] if is_a_call else []


def _calls_in_ending_element(text: str) -> list[DecodedCall]:
    """The syntax of the client Cline, such as `<read_file><path>a.py</path></read_file>`."""
    closing_tag = _CLOSING_TOOL_TAG.search(text[-CLOSING_TAG_WITHIN:])
    if not closing_tag:
        return []
    tool = closing_tag["tool"]
    _, opening_tag, after_opening_tag = text.rpartition(f"<{tool}>")
    if not opening_tag:
        return []
    body = after_opening_tag.removesuffix(f"</{tool}>").strip()

    call_bodies = [body]
    if body.startswith("<args>") and "<file>" in body:
        # Roo Code names several files at once: `<args><file>...</file><file>...</file></args>`. Each is a call here.
        call_bodies = body.split("<file>", MOST_CALLS)[1:]

    calls = []
    for call_body in call_bodies:
        arguments = _arguments_in_elements(call_body.lstrip())
        if not arguments:  # as in `<bash>ls</bash>`, where the whole body is the one argument
            key = "command" if tool == "command" else "code"
            arguments = {key: body}
        calls.append(DecodedCall(tool, arguments))
    return calls


def _arguments_in_elements(text: str) -> Arguments:
    """`<path>a.py</path>` gives `{"path": "a.py"}`. Reading stops at a repeated name, and at text outside elements."""
    arguments: dict[str, str] = {}
    while len(arguments) < MOST_ARGUMENTS:
        tag = _OPENING_TAG.match(text)
        if not tag or tag["name"] in arguments:
            break
        name = tag["name"]
        value, _, rest = text[tag.end() :].partition(f"</{name}>")
        arguments[name] = value.strip("\n")
        text = rest.lstrip()
    return arguments


# Code blocks

# The line that opens a block, such as ```bash
_OPENING_FENCE = re.compile(r"^(?P<backticks>`{3,5})(?P<language>[\w+#-]*)[ \t]*\n", re.MULTILINE)


def _calls_in_code_blocks(text: str) -> Iterator[DecodedCall]:
    """Each closed code block of the text, as the call that it would be."""
    fence = _OPENING_FENCE.search(text)
    while fence:
        body_start = fence.end()
        # The search starts at the opening line's own line break, which in an empty block precedes the closing fence.
        body_end = text.find(f"\n{fence['backticks']}", body_start - len("\n"))
        if body_end < 0:
            return
        body = text[body_start:body_end]
        if _SEARCH_LINE_END in body:
            offset_above_block = max(fence.start() - PATH_LINE_WITHIN, 0)
            offset_in_search_line = body_start + body.index(_SEARCH_LINE_END)
            path = _path_above_search_line(text[offset_above_block:offset_in_search_line])
            yield DecodedCall(_SEARCH_AND_REPLACE_TOOL, {"path": path, "diff": body})
        else:
            yield _call_in_block(fence["language"].lower(), body)
        fence = _OPENING_FENCE.search(text, body_end + len("\n```"))


def _path_above_search_line(text: str) -> str:
    """An edit's file, from a text that ends within the line `<<<<<<< SEARCH`. Empty if no line is above that one.

    The file is named on the nearest line above that is not the block's fence, so either inside the block or outside.
    """
    *lines_above, _search_line = text.split("\n")
    for line in reversed(lines_above):
        if "```" not in line:
            return line.strip()
    return ""


def _call_in_block(language: str, body: str) -> DecodedCall:
    """The call that a code block stands for, by the language on its fence."""
    if language in ("diff", "patch"):
        return DecodedCall("patch", {"patch": body})
    if language == "json":
        return _call_in_json(decode_arguments(body))
    if not language:  # the block may be a command or only quoted text, so no tool is named
        return DecodedCall("", {"command": body})
    if language in ("sh", "zsh", "console") or "bash" in language or "shell" in language:
        return DecodedCall(_SHELL_BLOCK_TOOL, {"command": body})
    return DecodedCall(language, {"code": body})
