"""Finds the look-ups in a history.

A look-up is a call of the `foldline_recall` tool, or an *echo*: a command that prints a line with the look-up's *mark*,
which is `foldline recall:`.

    call     bash(command="echo 'foldline recall: locker code'")
    result   foldline recall: locker code

An echo counts only when the model's own call has *typed* it and that call's result shows the *printed* line. So neither
a file that holds the mark nor a call that the person denied makes a look-up. The query is read from the printed line,
where the shell has already undone the model's quoting.

Here an *answer* is Foldline's to a look-up. `answers.py` puts it in place of the printed line, or of the tool's output.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from foldline.agents.calls.arguments import DecodedCall, decode_arguments, strings_in
from foldline.agents.calls.written_calls import written_calls
from foldline.compaction.recall.lookups.methods import (
    BY_PYTHON,
    BY_SHELL,
    BY_TOOL,
    LOOKUP_MARK,
    LOOKUP_TOOL_NAME,
    LookupMethod,
    is_lookup_tool,
)
from foldline.core.conversation import Call, Conversation, Message, call_result_pairs

LONGEST_QUERY = 1000  # characters; the rest is ignored
LONGEST_TYPED_QUERY = 2 * LONGEST_QUERY  # characters, with the model's quoting
MOST_ECHOES = 20  # that are read in one call
SEARCHED_FOR_A_DENIAL = 200  # characters at the start of a result, in which a client says that it did not run the tool

# In a call. An echo is a command that prints, its flags or format, its opening quotes and brackets, and the mark:
# `echo -e "foldline recall:`, `printf '%s\n' 'foldline recall:` or `console.log("foldline recall:`.
# Codex's script tool prints with `text(...)`, and PowerShell with `Write-Output`.
_PRINT_COMMAND = r"\b(echo|printf?|text|log|Write-\w+)\b"
_FLAG_OR_FORMAT = r"(?: -\w+| ['\"]%s(?:\\+n)?['\"])"
_START_OF_A_STRING = r"[ ($f\\'\"`]{1,6}"  # such as ` '`, `("`, Python's `(f"`, bash's ` $'`, or an escaped ` \"`
_ECHO = re.compile(f"{_PRINT_COMMAND}{_FLAG_OR_FORMAT}*{_START_OF_A_STRING}{LOOKUP_MARK}")
# `#12-15 #20`, or `#12 from 4000`, which reads on from character 4,000 of that message.
_MESSAGE_NUMBERS = re.compile(r" *(#\d[\d #,.-]*(?:from \d+)?)")

# In a result. The mark starts a line, or follows the label that a client puts before a command's output. The line may
# also end at a closing tag: `Output: foldline recall: locker`, or `<stdout>foldline recall: locker</stdout>`.
_OUTPUT_LABEL = r"(?:output|stdout|result|observation|logs?)"
_PRINTED_LINE = re.compile(
    rf"(?:^|{_OUTPUT_LABEL}[:>])[ \t]*(?P<line>['\"]?{LOOKUP_MARK}(?P<query>.*?))(?=</\w+>|\r|$)", re.M | re.I
)
# The same inside a JSON string: `{"stdout": "foldline recall: locker\n"}`.
_PRINTED_LINE_IN_JSON = re.compile(
    rf'(?:\\n|{_OUTPUT_LABEL}": ?")(?P<line>{LOOKUP_MARK}(?P<query>(?:[^"\\\n]|\\[^rn\n])*+))'
)
# As in "Permission denied", or "The user doesn't want to proceed with this tool use."
_DENIAL = re.compile(r"denied|rejected|declined|not (?:approved|allowed|permitted)|doesn't want|cancell?ed", re.I)
_APPENDED_BY_CLIENT = re.compile(r"\n\n?<[\w-]+>")  # a tag that starts a line, such as `<system-reminder>`

# In a passage's text, where a call reads `bash(command=echo 'foldline recall: locker')` or `foldline_recall(query=x)`.
_LOOKUP_IN_A_PASSAGE = re.compile(rf"(?:(?:\w+\(\w+=)?echo\W{{1,6}})?{LOOKUP_MARK}[^\n;&|]*|{LOOKUP_TOOL_NAME}\(.*")


class Lookup(NamedTuple):
    step_start: int  # the index of the first message of its call's step; a look-up reads only what came before that
    result_index: int  # of the message that is to hold its answer
    span: tuple[int, int]  # the start and the end of the part of that message's text that the answer replaces
    query: str
    method: LookupMethod  # how the model asked; an answer suggests further look-ups in the same way
    in_json: bool = False  # the span is inside a JSON string


class _PrintedLine(NamedTuple):
    """A line with the mark in a result, whoever may have printed it."""

    span: tuple[int, int]  # the line's start and end in the result's text
    query: str  # what follows the mark
    in_json: bool  # the line is inside a JSON string


def lookups_in(conversation: Conversation, start: int, stop: int | None = None) -> Iterator[Lookup]:
    """The look-ups that the model made in the messages from `start` up to `stop` or the end, oldest first."""
    if stop is None:
        stop = len(conversation)
    index = start
    while index < stop:
        if _may_make_a_lookup(conversation.messages[index]):
            step = conversation.step(index)
            yield from _lookups_of_step(conversation, step)
            index = step.stop
        else:
            index += 1


def without_lookups(passage_text: str) -> str:
    """The text for the search index. A look-up left in it would be the best match for the next one with those words."""
    if _has_mark_or_tool_name(passage_text):
        return _LOOKUP_IN_A_PASSAGE.sub("", passage_text)
    return passage_text


def _has_mark_or_tool_name(text: str) -> bool:
    return LOOKUP_MARK in text or LOOKUP_TOOL_NAME in text


def _may_make_a_lookup(message: Message) -> bool:
    """A quick test, which spares nearly every step from being parsed."""
    if message.role != "assistant":
        return False
    texts = [message.text]
    for call in message.calls:
        texts += (call.name, call.arguments)
    return any(_has_mark_or_tool_name(text) for text in texts)


def _lookups_of_step(conversation: Conversation, step: range) -> Iterator[Lookup]:
    for result_index, calls in _results_with_calls(conversation.messages, step):
        result = conversation.messages[result_index]
        if result.attachments:  # an answer is text alone, and would lose them
            continue
        tool_names = []
        typed_in_calls = []
        for tool_name, arguments in calls:
            tool_names.append(tool_name)
            typed_in_calls.append(" ".join(strings_in(dict(arguments))))
        typed = "\n".join(typed_in_calls)

        calls_the_lookup_tool = len(tool_names) == 1 and is_lookup_tool(tool_names[0])
        if not calls_the_lookup_tool:
            yield from _echoes(step.start, result_index, script=typed, output=result.text)
        elif not _failed_or_was_denied(result):
            query = _tidied(typed.removeprefix(LOOKUP_MARK))  # a model may give the mark to the tool too
            yield Lookup(step.start, result_index, _span_of_output(result.text), query, BY_TOOL)


def _failed_or_was_denied(result: Message) -> bool:
    return result.failed or bool(_DENIAL.search(result.text[:SEARCHED_FOR_A_DENIAL]))


def _span_of_output(result_text: str) -> tuple[int, int]:
    """The part of a result that the tool itself returned. What the client has appended must outlast the answer."""
    appended = _APPENDED_BY_CLIENT.search(result_text)
    return 0, appended.start() if appended else len(result_text)


def _results_with_calls(messages: Sequence[Message], step: range) -> Iterator[tuple[int, list[DecodedCall]]]:
    """The index of each of the step's results, with the tool's name and the arguments of each call that it answers.

    A result with a call's id answers that one call. An agent without tool calls writes its calls in the assistant's
    text, and sends the output of them all as the next message, often in the user role.
    """
    call_by_result = {}
    for pair in call_result_pairs(messages, step.start, step.stop):
        if not pair.follow_up:  # only a call's first result counts; a tool that runs in the background sends more
            call_by_result[pair.result_index] = pair.call

    stop = min(step.stop + 1, len(messages))  # output in the user role may start a step of its own
    for index in range(step.start, stop):
        if index in call_by_result:
            yield index, [_name_and_arguments(call_by_result[index])]
            continue
        message = messages[index]
        previous = messages[max(index - 1, step.start)]
        # A user message without the mark may be from a person who interrupted the agent, and must not be replaced.
        is_output = message.role == "tool" or (message.role == "user" and LOOKUP_MARK in message.text)
        if is_output and previous.role == "assistant":
            calls = [_name_and_arguments(call) for call in previous.calls]
            yield index, calls or written_calls(previous.text)


def _name_and_arguments(call: Call) -> DecodedCall:
    return DecodedCall(call.name, decode_arguments(call.arguments))


def _echoes(step_start: int, result_index: int, *, script: str, output: str) -> Iterator[Lookup]:
    """A look-up for each echo in `script` whose line is in `output`. Each printed line serves one echo at most."""
    # The split gives the text before the first echo, and then for each echo its command and the text after its mark.
    _, *pieces = _ECHO.split(script, maxsplit=MOST_ECHOES)
    if not pieces:
        return
    commands, texts_after_marks = pieces[0::2], pieces[1::2]
    unused_lines = _printed_lines(output)
    for command, after_mark in zip(commands, texts_after_marks, strict=True):
        rest_of_line, _, _ = after_mark.partition("\n")
        typed_query = rest_of_line[:LONGEST_TYPED_QUERY]
        line = _line_printed_by(typed_query, unused_lines)
        if line is None:
            continue
        unused_lines.remove(line)
        query = line.query
        # Without quotes, the shell takes `#123` for a comment and prints only the mark.
        typed_numbers = _MESSAGE_NUMBERS.match(typed_query)
        if typed_numbers and not query:
            query = typed_numbers[1].strip()
        method = BY_PYTHON if command == "print" else BY_SHELL  # some agents run only Python, and have no shell
        yield Lookup(step_start, result_index, line.span, query, method, line.in_json)


def _line_printed_by(typed_query: str, lines: Sequence[_PrintedLine]) -> _PrintedLine | None:
    """The longest of the lines that has only words which the model typed. None if there is no such line.

    A shell may drop a word, such as a variable that is not set. It cannot add one that the model did not type.
    """
    typed_words = _words(typed_query)
    candidates = [line for line in lines if _words(line.query).issubset(typed_words)]
    return max(candidates, key=lambda line: len(line.query), default=None)


def _printed_lines(output: str) -> list[_PrintedLine]:
    """The marked lines of a result. Only if it has none in plain text are they looked for inside JSON strings."""
    lines = []
    for match in _PRINTED_LINE.finditer(output):
        lines.append(_PrintedLine(match.span("line"), _tidied(match["query"]), in_json=False))
    if lines:
        return lines
    for match in _PRINTED_LINE_IN_JSON.finditer(output):
        lines.append(_PrintedLine(match.span("line"), _tidied(_json_unescaped(match["query"])), in_json=True))
    return lines


def _json_unescaped(escaped: str) -> str:
    """The text that the inside of a JSON string stands for. Empty if its escapes are not valid."""
    as_arguments = decode_arguments(f'{{"text": "{escaped}"}}')
    return "".join(strings_in(as_arguments.get("text")))


def _tidied(query: str) -> str:
    """The query without the quotes around it, which Windows' `echo` prints."""
    return query[:LONGEST_QUERY].strip(" \t\n'\"")


def _words(text: str) -> set[str]:
    """The runs of letters and digits. A typed `it'\\''s` is printed as `it's`, and both give `it` and `s`."""
    return set(re.findall(r"[^\W_]+", text))
