"""A history as the things that the agent did: each call with its result, made as a tool call or in text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from foldline.agents.calls import arguments as shapes
from foldline.agents.calls.arguments import Arguments
from foldline.agents.calls.file_access import FileAccess
from foldline.agents.calls.results import ERROR_EDGE, file_in_view, has_failed, hides_failure
from foldline.agents.calls.shell_files import Shell
from foldline.agents.calls.written_calls import written_calls, written_edits
from foldline.core.conversation import Message, pairs_in

RECENT_READS = 300  # messages; an older shell command is parsed only if it may have written a file
VIEWER_EDITS = ("edit", "insert", "create")


@dataclass(frozen=True, slots=True)
class Action:
    index: int  # of the assistant's message
    result: int  # the index of its result
    tool: str
    arguments: Arguments
    command: str  # the shell script that it ran, if it ran one
    failed: bool
    accesses: tuple[FileAccess, ...]  # only those that happened: a failed edit has none


def actions_in(messages: Sequence[Message], start: int = 0) -> list[Action]:
    """The calls from the step at `start` on that have been answered, oldest first."""
    actions: list[Action] = []
    shell = Shell()
    for index, called, given, result in _calls_with_results(messages, start):
        tool, arguments = shapes.unwrapped(called, given)
        answer, command = messages[result], shapes.command_of(tool, arguments)
        if command:
            failed = answer.failed or has_failed(answer.text, runs=True, edits=False)
            folder, reads = shapes.folder_of(arguments), len(messages) - index <= RECENT_READS
            accesses = shell.run(command, folder, answer.text[:ERROR_EDGE], failed=failed, reads=reads)
            failed = failed or hides_failure(command, answer.text)
        else:
            accesses = shapes.accessed_by(tool, arguments)
            edits = any(access.how != "read" for access in accesses)
            failed = answer.failed or has_failed(answer.text, runs=not accesses, edits=edits)
            accesses = [] if failed else accesses
            for access in accesses:
                shell.remember(access)
        if not accesses and (path := file_in_view(answer.text)):
            accesses = [FileAccess(path, "modified" if (command or tool).startswith(VIEWER_EDITS) else "read")]
        actions.append(Action(index, result, tool, arguments, command, failed, tuple(accesses)))
    return actions


def _calls_with_results(messages: Sequence[Message], start: int) -> Iterator[tuple[int, str, Arguments, int]]:
    """Where each call is, its tool and arguments, and where its result is."""
    pairs = {pair.result: pair for pair in pairs_in(messages, start) if not pair.follow_up}
    for index in range(start, len(messages)):
        message = messages[index]
        if index in pairs:
            pair = pairs[index]
            yield pair.made, pair.call.name, shapes.decoded(pair.call.arguments), index
        elif message.call_id is None and index > start and (before := messages[index - 1]).role == "assistant":
            if message.role == "tool":
                yield from ((index - 1, *call, index) for call in written_calls(before.text) or [("", {})])
            elif message.role == "user":
                yield from ((index - 1, *call, index) for call in written_edits(before.text))
