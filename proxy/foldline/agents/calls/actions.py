"""Turns a history into actions.

The note, intake and recall all learn from actions what the agent did. A call counts whether the model made it through
the API's tool calling or wrote it in its answer's text. A call that has no result yet is not an action.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from foldline.agents.calls.arguments import (
    Arguments,
    DecodedCall,
    decode_arguments,
    inner_call_or_same,
    shell_script_of,
    working_folder_of,
)
from foldline.agents.calls.file_access import FileAccess
from foldline.agents.calls.output import file_open_in_viewer
from foldline.agents.calls.results import (
    command_has_failed,
    edit_has_failed,
    error_in,
    opens_with_failure,
    pipe_hides_failed_tests,
)
from foldline.agents.calls.shell_files import ShellFileTracker
from foldline.agents.calls.tool_files import file_accesses_of_tool
from foldline.agents.calls.written_calls import written_calls, written_edits
from foldline.core.conversation import Message, call_result_pairs

# A shell script among this many latest messages is always parsed. To save time, an older script is parsed only if it
# may have written a file, so the reads of other old scripts are missed.
RECENT_MESSAGES = 300

# SWE-agent keeps one file open in a viewer. These commands change that file without naming it, as in `edit 12:14`.
VIEWER_EDIT_COMMANDS = ("edit", "insert", "create")


@dataclass(frozen=True, slots=True)
class Action:
    call_index: int  # in the history, of the assistant's message that makes the call
    result_index: int  # in the history, of the message that holds the result
    tool: str  # empty if the call was written as text that names no tool
    arguments: Arguments
    command: str  # the shell script that the call ran; empty if it ran none
    failed: bool
    accesses: tuple[FileAccess, ...]  # the reads and changes of files that did happen, so a failed edit has none
    # None unless the call is hosted. Such a call's output is in the assistant's own message, so its indices are equal.
    hosted_output: str | None = None


class _AnsweredCall(NamedTuple):
    call_index: int
    result_index: int
    decoded: DecodedCall


class _CallOutcome(NamedTuple):
    failed: bool
    accesses: list[FileAccess]


def actions_in(messages: Sequence[Message], start: int = 0) -> list[Action]:
    """The calls that the client ran, oldest first. `start` is the index of the first step to look at."""
    actions = []
    shell = ShellFileTracker()
    for call in _answered_calls(messages, start):
        # A call that only passes another on, such as `use_tool(tool="read", arguments=...)`, counts as that other call.
        tool, arguments = inner_call_or_same(call.decoded.tool, call.decoded.arguments)
        result = messages[call.result_index]
        script = shell_script_of(tool, arguments)
        if script:
            is_recent = len(messages) - call.call_index <= RECENT_MESSAGES
            folder = working_folder_of(arguments)
            failed, accesses = _outcome_of_script(script, folder, result, shell, wants_reads=is_recent)
        else:
            failed, accesses = _outcome_of_tool(tool, arguments, result)
            for access in accesses:
                shell.remember_if_script_or_patch(access)  # a later `bash fix.sh` then counts as what `fix.sh` does
        if not accesses:
            accesses = _accesses_in_viewer(script or tool, result)
        actions.append(Action(call.call_index, call.result_index, tool, arguments, script, failed, tuple(accesses)))
    return actions


def hosted_actions(message: Message, index: int) -> Iterator[Action]:
    """The calls that the provider ran while the model wrote `message`, which is at `index` in the history.

    `hosted_calls` has only the calls to a remote MCP server, and not the provider's own tools, such as web search. Such
    a server touches none of the client's files.
    """
    for hosted in message.hosted_calls:
        tool, arguments = inner_call_or_same(hosted.call.name, decode_arguments(hosted.call.arguments))
        failed = hosted.failed or command_has_failed(hosted.output)
        yield Action(index, index, tool, arguments, command="", failed=failed, accesses=(), hosted_output=hosted.output)


def errors_in(actions: Iterable[Action], messages: Sequence[Message]) -> Iterator[tuple[Action, str]]:
    """Each failed action with the line of its result that says why. An action without such a line is left out."""
    for action in actions:
        if not action.failed:
            continue
        error = error_in(messages[action.result_index].text)
        if error:
            yield action, error


def _answered_calls(messages: Sequence[Message], start: int) -> Iterator[_AnsweredCall]:
    """The tool calls and the calls written as text, in the order of their results."""
    pairs_by_result = {}
    for pair in call_result_pairs(messages, start):
        if not pair.follow_up:  # a background tool may answer one call several times, and only the first counts
            pairs_by_result[pair.result_index] = pair

    for index in range(start, len(messages)):
        if index in pairs_by_result:
            pair = pairs_by_result[index]
            decoded = DecodedCall(pair.call.name, decode_arguments(pair.call.arguments))
            yield _AnsweredCall(call_index=pair.call_index, result_index=index, decoded=decoded)
        elif index > start:
            for decoded in _written_calls_carried_out(messages[index - 1], messages[index]):
                yield _AnsweredCall(call_index=index - 1, result_index=index, decoded=decoded)


def _written_calls_carried_out(answer: Message, next_message: Message) -> list[DecodedCall]:
    """The calls in the text of `answer` that the client carried out, to judge by the message after the answer."""
    answers_a_tool_call = next_message.call_id is not None
    if answer.role != "assistant" or answers_a_tool_call:
        return []
    if next_message.role == "tool":
        # This is output that answers no tool call. So the text called something, even if no call can be made out in it.
        return written_calls(answer.text) or [DecodedCall(tool="", arguments={})]
    if next_message.role == "user":
        return written_edits(answer.text)  # aider applies edits without sending a result
    return []


def _outcome_of_script(
    script: str, folder: str, result: Message, shell: ShellFileTracker, *, wants_reads: bool
) -> _CallOutcome:
    """Whether a shell script failed, and what it did to files. A script may have changed files before it failed."""
    failed = result.failed or command_has_failed(result.text)
    accesses = shell.accesses_of(script, folder, result.text, failed=failed, wants_reads=wants_reads)
    # `pytest | tail` exits with 0 even if tests fail. The call has then failed, although the shell ran on as usual.
    return _CallOutcome(failed or pipe_hides_failed_tests(script, result.text), accesses)


def _outcome_of_tool(tool: str, arguments: Arguments, result: Message) -> _CallOutcome:
    """Whether a call that runs no shell script failed, and what it did to files. A failed call did nothing to them."""
    accesses = file_accesses_of_tool(tool, arguments)
    if result.failed:
        failed = True
    elif not accesses:
        failed = command_has_failed(result.text)  # the tool may run code, and report an exit status or a traceback
    elif any(access.is_change for access in accesses):
        failed = edit_has_failed(result.text)
    else:
        failed = opens_with_failure(result.text)  # the result is a file's text, in which a traceback means nothing
    return _CallOutcome(failed, [] if failed else accesses)


def _accesses_in_viewer(command: str, result: Message) -> list[FileAccess]:
    """What a command of SWE-agent's file viewer, such as `scroll_down`, did. Only the result names the open file."""
    path = file_open_in_viewer(result.text)
    if not path:
        return []
    if command.startswith(VIEWER_EDIT_COMMANDS):
        return [FileAccess(path, "modified")]
    return [FileAccess(path, "read")]
