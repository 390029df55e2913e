"""The calls of an agent that has no tool calls, and writes them into its answer."""

import re
from collections.abc import Iterator
from itertools import islice

from foldline.compaction.note.work.arguments import LONGEST_TEXT, Arguments, decoded, strings_in, text_of

Written = tuple[str, Arguments]  # a tool's name, and its arguments
MOST = 20  # calls in one answer, and arguments of one call
MOST_BLOCKS = 1000

_FUNCTION = re.compile(r"""<(?:function=|invoke name=["'])([\w.-]{1,80})["']?>""")
_PARAMETER = re.compile(r"""<parameter(?:=| name=["'])([\w-]{1,80})["']?>""")
_JSON_CALL = re.compile(r"<(?:tool_call|function_call|tool_use)>")
_NAME = re.compile(r"name|tool|action")
_REACT = re.compile(r"^Action: *([\w.-]{1,80})(?:\s{1,20}Action Input:|\[)", re.M)
_CLOSING = re.compile(r"</([a-z]+(?:_[a-z]+)+|execute|bash|command)>$")
_ELEMENT = re.compile(r"<(\w{1,40})>")
_FENCE = re.compile(r"^```([\w-]*)[ \t]*\n", re.M)


def written_calls(text: str) -> list[Written]:
    text = text[-LONGEST_TEXT:]
    if calls := declared_calls(text) or tagged_calls(text):
        return calls
    # An agent that names the shell on the block to be run also quotes code, in other blocks.
    blocks = list(islice(_fenced(text), MOST_BLOCKS))
    return [block for block in blocks if block[0] in ("shell", "edit")][-MOST:] or blocks[-3:]


def declared_calls(text: str) -> list[Written]:
    """Calls in a syntax that serves no other purpose."""
    if len(parts := _FUNCTION.split(text, MOST)) > 1:
        return [(name, _parameters(body)) for name, body in zip(parts[1::2], parts[2::2], strict=True)]
    if len(parts := _JSON_CALL.split(text, MOST)) > 1:
        return [_json_call(part.rpartition("}")[0] + "}") for part in parts[1:]]
    if "Action:" in text and (match := _REACT.search(text)):
        return [(match[1], decoded(text[match.end() :].strip().removesuffix("]" if match[0][-1] == "[" else "")))]
    return []


def tagged_calls(text: str) -> list[Written]:
    """An element that ends the answer, is named for the tool, and has an element for each argument."""
    text = text.rstrip()
    if not (closing := _CLOSING.search(text[-60:])) or (start := text.rfind(f"<{closing[1]}>")) < 0:
        return []
    body = rest = text[start + len(closing[1]) + 2 : -len(closing[0])].strip()
    arguments: dict[str, str] = {}
    while len(arguments) < MOST and (element := _ELEMENT.match(rest)) and element[1] not in arguments:
        value, _, rest = rest[element.end() :].partition(f"</{element[1]}>")
        arguments[element[1]], rest = value.strip("\n"), rest.lstrip()
    return [(closing[1], arguments or {"command" if closing[1] == "command" else "code": body})]


def _parameters(body: str) -> Arguments:
    parts = _PARAMETER.split(body, MOST)
    values = (part.partition("</parameter>")[0].strip("\n") for part in parts[2::2])
    return dict(zip(parts[1::2], values, strict=True))


def _json_call(text: str) -> Written:
    call = decoded(text)
    arguments = next((call[key] for key in ("arguments", "parameters", "args", "action_input") if key in call), call)
    return text_of(call, _NAME) or "", arguments if isinstance(arguments, dict) else decoded(
        "".join(strings_in(arguments))
    )


def _fenced(text: str) -> Iterator[Written]:
    at = 0
    while (fence := _FENCE.search(text, at)) and (end := text.find("\n```", fence.end() - 1)) >= 0:
        language, body, at = fence[1].lower(), text[fence.end() : end], end + 4
        if " SEARCH\n" in body:  # the file is named on the line above, inside the fence or outside it
            above = text[max(fence.start() - 400, 0) : fence.end() + body.index(" SEARCH\n")].split("\n")[:-1]
            yield "edit", {"path": "".join([line for line in above if "```" not in line][-1:]).strip(), "diff": body}
        elif language in ("diff", "patch"):
            yield "patch", {"patch": body}
        elif language == "json":
            yield _json_call(body)
        elif language in ("", "sh", "zsh", "console") or "bash" in language or "shell" in language:
            yield "shell" if language else "", {"command": body}
        else:
            yield language, {"code": body}
