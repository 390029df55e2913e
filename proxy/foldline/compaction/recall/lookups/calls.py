"""Finding the look-ups in a history.

An echo is a look-up when the model's own call makes it and that call's result shows the printed line. So text in a
result asks for nothing, a denied call printed nothing, and the shell has already undone whatever quoting was used.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from foldline.agents.calls.arguments import decoded, strings_in
from foldline.agents.calls.written_calls import Written, written_calls
from foldline.compaction.recall.lookups.methods import MARK, PYTHON, SHELL, TOOL, TOOL_NAME, LookupMethod
from foldline.core.conversation import Conversation, Message, pairs_in

LONGEST_QUERY = 1000  # characters
MOST_ECHOES = 20  # in one call
DENIAL_EDGE = 200  # characters at the start of a result

_ECHO = re.compile(rf"\b(echo|printf?|text|log|Write-\w+)\b(?: -\w+| ['\"]%s(?:\\+n)?['\"])*[ ($f\\'\"`]{{1,6}}{MARK}")
_LABEL = r"(?:output|stdout|result|observation|logs?)"
_PRINTED = re.compile(rf"(?:^|{_LABEL}[:>])[ \t]*(?P<line>['\"]?{MARK}(?P<query>.*?))(?=</\w+>|\r|$)", re.M | re.I)
_PRINTED_IN_JSON = re.compile(rf'(?:\\n|{_LABEL}": ?")(?P<line>{MARK}(?P<query>(?:[^"\\\n]|\\[^rn\n])*+))')
_DENIAL = re.compile(r"denied|rejected|declined|not (?:approved|allowed|permitted)|doesn't want|cancell?ed", re.I)
_APPENDED = re.compile(r"\n\n?<[\w-]+>")
_MENTION = re.compile(rf"(?:(?:\w+\(\w+=)?echo\W{{1,6}})?{MARK}[^\n;&|]*|{TOOL_NAME}\(.*")


class Lookup(NamedTuple):
    step: int  # where the step of its call starts; it reads only what came before
    result: int
    span: tuple[int, int]  # the part of the result's text that the answer replaces
    query: str
    way: LookupMethod
    in_json: bool = False  # that part is inside a JSON string


def lookups_in(conversation: Conversation, start: int) -> Iterator[Lookup]:
    """Those made from `start` on. A step that does not mention one is not parsed."""
    end = start
    for index in range(start, len(conversation)):
        if index >= end and _mentions(conversation.messages[index]):
            step = conversation.step(index)
            yield from _made_in(conversation, step)
            end = step.stop


def without_lookups(text: str) -> str:
    """The text to index. A look-up is no part of the history, and would be the best match for the next one."""
    return _MENTION.sub("", text) if "foldline" in text else text


def _mentions(message: Message) -> bool:
    if message.role != "assistant":
        return False
    texts = (message.text, *(text for call in message.calls for text in (call.name, call.arguments)))
    return any(MARK in text or TOOL_NAME in text for text in texts)


def _made_in(conversation: Conversation, step: range) -> Iterator[Lookup]:
    for index, calls in _results(conversation.messages, step):
        result = conversation.messages[index]
        if result.attachments:  # a replacement is text alone
            continue
        typed = "\n".join(" ".join(strings_in(dict(arguments))) for _, arguments in calls)
        if len(calls) != 1 or not calls[0][0].endswith(TOOL_NAME):
            yield from _echoed(step.start, index, typed, result.text)
        elif not (result.failed or _DENIAL.search(result.text, 0, DENIAL_EDGE)):
            end = appended.start() if (appended := _APPENDED.search(result.text)) else len(result.text)
            yield Lookup(step.start, index, (0, end), _tidied(typed.removeprefix(MARK)), TOOL)


def _results(messages: Sequence[Message], step: range) -> Iterator[tuple[int, list[Written]]]:
    """Each result with the calls that it answers. Output that comes in the user role may be just after the step."""
    calls = {pair.result: pair.call for pair in pairs_in(messages, step.start, step.stop) if not pair.follow_up}
    for index in range(step.start, min(step.stop + 1, len(messages))):
        message, before = messages[index], messages[max(index - 1, step.start)]
        if index in calls:
            call = calls[index]
            yield index, [(call.name, decoded(call.arguments))]
        # In the user role, anything but the printed line may come from a person who broke in.
        elif before.role == "assistant" and (
            message.role == "tool" or (message.role == "user" and MARK in message.text)
        ):
            made = [(call.name, decoded(call.arguments)) for call in before.calls]
            yield index, made or written_calls(before.text)


def _echoed(step: int, index: int, script: str, output: str) -> Iterator[Lookup]:
    parts = _ECHO.split(script, MOST_ECHOES)
    printed = list(_printed(step, index, output)) if len(parts) > 1 else []
    for verb, rest in zip(parts[1::2], parts[2::2], strict=True):
        typed = rest.partition("\n")[0][: 2 * LONGEST_QUERY]
        # A shell may drop a word, such as a variable that is not set. It cannot add one that the model did not type.
        if own := [lookup for lookup in printed if _words(lookup.query) <= _words(typed)]:
            printed.remove(lookup := max(own, key=lambda lookup: len(lookup.query)))
            # Without quotes, the shell takes `#123` for a comment.
            query = lookup.query or "".join(re.findall(r"^ *(#\d[\d #,.-]*(?:from \d+)?)", typed))
            yield lookup._replace(query=query.strip(), way=PYTHON if verb == "print" else SHELL)


def _printed(step: int, index: int, output: str) -> Iterator[Lookup]:
    plain = list(_PRINTED.finditer(output))
    for match in plain:
        yield Lookup(step, index, match.span("line"), _tidied(match["query"]), SHELL)
    for match in () if plain else _PRINTED_IN_JSON.finditer(output):
        query = "".join(strings_in(decoded(f'{{"query": "{match["query"]}"}}').get("query")))
        yield Lookup(step, index, match.span("line"), _tidied(query), SHELL, in_json=True)


def _tidied(query: str) -> str:
    """Windows' `echo` prints its quotes."""
    return query[:LONGEST_QUERY].strip(" \t\n'\"")


def _words(text: str) -> set[str]:
    """A quote inside a word is spelt in too many ways, so it splits the word on both sides."""
    return set(re.findall(r"[^\W_]+", text))
