"""A history as the things that the agent did: each call with its result, be it a tool call or one written as text."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from foldline.agents.calls.arguments import Arguments, accessed_by, command_of, decoded, folder_of, unwrapped
from foldline.agents.calls.file_access import FileAccess
from foldline.agents.calls.results import ERROR_EDGE, error_in, file_in_view, has_failed, hides_failure
from foldline.agents.calls.shell_files import ScriptFollower
from foldline.agents.calls.written_calls import written_calls, written_edits
from foldline.core.conversation import Message, pairs_in

READS_PARSED_WITHIN = 300  # messages; to save time, an older command is parsed only if it may have written a file
VIEWER_EDITS = ("edit", "insert", "create")  # SWE-agent's commands that change the file which is open in its viewer


@dataclass(frozen=True, slots=True)
class Action:
    index: int  # of the assistant's message
    result: int  # the index of its result
    tool: str
    arguments: Arguments
    command: str  # the shell script that it ran, if it ran one
    failed: bool
    accesses: tuple[FileAccess, ...]  # only those that happened: a failed edit has none
    hosted_output: str | None = None  # if the provider made the call; `result` is then the assistant's own message


class _AnsweredCall(NamedTuple):
    made: int  # the index of the assistant's message
    result: int  # the index of its result
    tool: str
    arguments: Arguments


class _CallOutcome(NamedTuple):
    failed: bool
    accesses: list[FileAccess]


def actions_in(messages: Sequence[Message], start: int = 0) -> list[Action]:
    """The calls from the step at `start` on that have been answered, oldest first."""
    actions = []
    scripts = ScriptFollower()
    for call in _answered_calls(messages, start):
        tool, arguments = unwrapped(call.tool, call.arguments)
        result = messages[call.result]
        command = command_of(tool, arguments)
        if command:
            is_recent = len(messages) - call.made <= READS_PARSED_WITHIN
            failed, accesses = _outcome_of_command(command, folder_of(arguments), result, scripts, reads=is_recent)
        else:
            failed, accesses = _outcome_of_tool(tool, arguments, result)
            for access in accesses:
                scripts.remember(access)
        accesses = accesses or _accesses_in_viewer(command or tool, result)
        actions.append(Action(call.made, call.result, tool, arguments, command, failed, tuple(accesses)))
    return actions


def hosted_actions(message: Message, index: int) -> Iterator[Action]:
    """The calls that the provider made within the message at `index`. They touch no file of the client."""
    for hosted in message.hosted:
        tool, arguments = unwrapped(hosted.call.name, decoded(hosted.call.arguments))
        failed = hosted.failed or has_failed(hosted.output, runs=True, edits=False)
        yield Action(index, index, tool, arguments, "", failed, (), hosted.output)


def errors_in(actions: Iterable[Action], messages: Sequence[Message]) -> Iterator[tuple[Action, str]]:
    """Each failed action whose result says why, with the line that does."""
    for action in actions:
        error = error_in(messages[action.result].text) if action.failed else ""
        if error:
            yield action, error


def _answered_calls(messages: Sequence[Message], start: int) -> Iterator[_AnsweredCall]:
    pairs = {pair.result: pair for pair in pairs_in(messages, start) if not pair.follow_up}
    for index in range(start, len(messages)):
        if index in pairs:
            pair = pairs[index]
            yield _AnsweredCall(pair.made, index, pair.call.name, decoded(pair.call.arguments))
        elif index > start:
            for tool, arguments in _written_calls_answered(messages[index - 1], messages[index]):
                yield _AnsweredCall(index - 1, index, tool, arguments)


def _written_calls_answered(answer: Message, reply: Message) -> list[tuple[str, Arguments]]:
    """The calls in the text of `answer` that were carried out, to judge by the message after it."""
    if answer.role != "assistant" or reply.call_id is not None:
        return []
    if reply.role == "tool":
        return written_calls(answer.text) or [("", {})]  # there is output, so something was called
    if reply.role == "user":
        return written_edits(answer.text)
    return []


def _outcome_of_command(
    command: str, folder: str, result: Message, scripts: ScriptFollower, *, reads: bool
) -> _CallOutcome:
    """Whether a shell command failed, and what it did to files. It may have changed some before it failed."""
    failed = result.failed or has_failed(result.text, runs=True, edits=False)
    accesses = scripts.accesses_of(command, folder, result.text[:ERROR_EDGE], failed=failed, reads=reads)
    return _CallOutcome(failed or hides_failure(command, result.text), accesses)


def _outcome_of_tool(tool: str, arguments: Arguments, result: Message) -> _CallOutcome:
    """Whether a call that runs no shell command failed, and what it did to files."""
    accesses = accessed_by(tool, arguments)
    edits = any(access.how != "read" for access in accesses)
    if result.failed or has_failed(result.text, runs=not accesses, edits=edits):
        return _CallOutcome(failed=True, accesses=[])
    return _CallOutcome(failed=False, accesses=accesses)


def _accesses_in_viewer(command: str, result: Message) -> list[FileAccess]:
    """What a command of SWE-agent's file viewer did. It takes no path, and works on the file that its result names."""
    path = file_in_view(result.text)
    if not path:
        return []
    return [FileAccess(path, "modified" if command.startswith(VIEWER_EDITS) else "read")]
