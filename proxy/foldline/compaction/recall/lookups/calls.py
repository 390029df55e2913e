"""Finds the look-ups in a history.

A look-up is a call of the `foldline_recall` tool, or an echo: a command that prints a marked line. An echo counts only
when the model's own call makes it and that call's result shows the printed line. So text in a result asks for nothing,
a denied call has printed nothing, and the shell has already undone whatever quoting the model used.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from foldline.agents.calls.arguments import decoded, strings_in
from foldline.agents.calls.written_calls import Written, written_calls
from foldline.compaction.recall.lookups.methods import (
    MARK,
    PYTHON,
    SHELL,
    TOOL,
    TOOL_NAME,
    LookupMethod,
    is_lookup_tool,
)
from foldline.core.conversation import Call, Conversation, Message, pairs_in

LONGEST_QUERY = 1000  # characters
LONGEST_TYPED_QUERY = 2 * LONGEST_QUERY  # with the model's quoting
MOST_ECHOES = 20  # `echo` commands that are read in one call
DENIAL_LENGTH = 200  # characters at the start of a result, in which a client says that it did not run the tool

# In a call: a command that prints, its flags or format, its opening quotes and brackets, and the mark.
_PRINT_COMMAND = r"\b(echo|printf?|text|log|Write-\w+)\b"
_FLAG_OR_FORMAT = r"(?: -\w+| ['\"]%s(?:\\+n)?['\"])"
_ECHO = re.compile(rf"{_PRINT_COMMAND}{_FLAG_OR_FORMAT}*[ ($f\\'\"`]{{1,6}}{MARK}")
_UNQUOTED_NUMBERS = re.compile(r" *(#\d[\d #,.-]*(?:from \d+)?)")

# In a result: the mark starts a line, or follows the label that a client puts before a command's output.
_LABEL = r"(?:output|stdout|result|observation|logs?)"
_PRINTED = re.compile(rf"(?:^|{_LABEL}[:>])[ \t]*(?P<line>['\"]?{MARK}(?P<query>.*?))(?=</\w+>|\r|$)", re.M | re.I)
_PRINTED_IN_JSON = re.compile(rf'(?:\\n|{_LABEL}": ?")(?P<line>{MARK}(?P<query>(?:[^"\\\n]|\\[^rn\n])*+))')
_DENIAL = re.compile(r"denied|rejected|declined|not (?:approved|allowed|permitted)|doesn't want|cancell?ed", re.I)
_APPENDED_BY_CLIENT = re.compile(r"\n\n?<[\w-]+>")

# In any text: an echo, with the start of the call that holds it, or a call of the tool.
_MENTION = re.compile(rf"(?:(?:\w+\(\w+=)?echo\W{{1,6}})?{MARK}[^\n;&|]*|{TOOL_NAME}\(.*")


class Lookup(NamedTuple):
    step: int  # the index at which the step of its call starts; it reads only what came before
    result: int  # the index of the message that is to hold its answer
    span: tuple[int, int]  # the part of that message's text that the answer replaces
    query: str
    method: LookupMethod
    in_json: bool = False  # that part is inside a JSON string


def lookups_in(conversation: Conversation, start: int, stop: int | None = None) -> Iterator[Lookup]:
    """The look-ups that the model made in the messages from `start` up to `stop`, oldest first."""
    index = start
    while index < (len(conversation) if stop is None else stop):
        if _mentions_a_lookup(conversation.messages[index]):
            step = conversation.step(index)
            yield from _lookups_of_step(conversation, step)
            index = step.stop
        else:
            index += 1


def without_lookups(text: str) -> str:
    """The text to index. A look-up is no part of the history, and would be the best match for the next one."""
    if MARK in text or TOOL_NAME in text:
        return _MENTION.sub("", text)
    return text


def _mentions_a_lookup(message: Message) -> bool:
    """A quick test, which spares nearly every step from being parsed."""
    if message.role != "assistant":
        return False
    texts = [message.text]
    for call in message.calls:
        texts += (call.name, call.arguments)
    return any(MARK in text or TOOL_NAME in text for text in texts)


def _lookups_of_step(conversation: Conversation, step: range) -> Iterator[Lookup]:
    for index, calls in _results_with_calls(conversation.messages, step):
        result = conversation.messages[index]
        if result.attachments:  # a replacement is text alone, and would lose them
            continue
        names = [name for name, _ in calls]
        typed = "\n".join(" ".join(strings_in(dict(arguments))) for _, arguments in calls)
        is_tool_call = len(names) == 1 and is_lookup_tool(names[0])
        if not is_tool_call:
            yield from _echoes(step.start, index, typed, result.text)
        elif not result.failed and not _DENIAL.search(result.text, 0, DENIAL_LENGTH):
            appended = _APPENDED_BY_CLIENT.search(result.text)
            end = appended.start() if appended else len(result.text)
            yield Lookup(step.start, index, (0, end), _tidied(typed.removeprefix(MARK)), TOOL)


def _results_with_calls(messages: Sequence[Message], step: range) -> Iterator[tuple[int, list[Written]]]:
    """The index of each of the step's results, with the name and arguments of each call that it answers."""
    paired = {pair.result: pair.call for pair in pairs_in(messages, step.start, step.stop) if not pair.follow_up}
    # Output that comes in the user role may be just after the step.
    for index in range(step.start, min(step.stop + 1, len(messages))):
        message = messages[index]
        before = messages[max(index - 1, step.start)]
        # In the user role, anything but the printed line may come from a person who broke in.
        is_output = message.role == "tool" or (message.role == "user" and MARK in message.text)
        if index in paired:
            yield index, [_as_written(paired[index])]
        elif is_output and before.role == "assistant":
            yield index, [_as_written(call) for call in before.calls] or written_calls(before.text)


def _as_written(call: Call) -> Written:
    return call.name, decoded(call.arguments)


def _echoes(step: int, result: int, script: str, output: str) -> Iterator[Lookup]:
    """A look-up for each echo in `script` whose line is in `output`."""
    _, *pieces = _ECHO.split(script, MOST_ECHOES)  # each echo's command, and then all that follows its mark
    if not pieces:
        return
    printed = _printed_lines(step, result, output)
    for command, rest in zip(pieces[0::2], pieces[1::2], strict=True):
        typed = rest.partition("\n")[0][:LONGEST_TYPED_QUERY]
        # A shell may drop a word, such as a variable that is not set. It cannot add one that the model did not type.
        typed_words = _words(typed)
        candidates = [line for line in printed if _words(line.query) <= typed_words]
        if not candidates:
            continue
        lookup = max(candidates, key=lambda line: len(line.query))
        printed.remove(lookup)
        # Without quotes, the shell takes `#123` for a comment and prints only the mark.
        numbers = _UNQUOTED_NUMBERS.match(typed)
        if numbers and not lookup.query:
            lookup = lookup._replace(query=numbers[1].strip())
        yield lookup._replace(method=PYTHON if command == "print" else SHELL)


def _printed_lines(step: int, result: int, output: str) -> list[Lookup]:
    """Each marked line of a result as a look-up, whoever may have printed it."""
    lines = []
    for match in _PRINTED.finditer(output):
        lines.append(Lookup(step, result, match.span("line"), _tidied(match["query"]), SHELL))
    if lines:
        return lines
    for match in _PRINTED_IN_JSON.finditer(output):
        unescaped = decoded(f'{{"query": "{match["query"]}"}}').get("query")
        query = _tidied("".join(strings_in(unescaped)))
        lines.append(Lookup(step, result, match.span("line"), query, SHELL, in_json=True))
    return lines


def _tidied(query: str) -> str:
    """The query without the quotes around it, which Windows' `echo` prints."""
    return query[:LONGEST_QUERY].strip(" \t\n'\"")


def _words(text: str) -> set[str]:
    """The words of a query. A quote inside a word is spelt in too many ways, so it always splits the word."""
    return set(re.findall(r"[^\W_]+", text))
