"""A history as the things that the agent did: each call with its result, whether it was a tool call or written."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from foldline.compaction.note.work import arguments as shapes
from foldline.compaction.note.work.arguments import Arguments
from foldline.compaction.note.work.results import ERROR_EDGE, has_failed, hides_failure
from foldline.compaction.note.work.shell_files import Shell
from foldline.compaction.note.work.touch import Touch
from foldline.compaction.note.work.written_calls import written_calls
from foldline.conversation import Message

READS_REACH = 300  # messages; an older shell command is not parsed only to learn what it read


@dataclass(frozen=True, slots=True)
class Action:
    index: int  # of the assistant's message
    result: int  # the index of its result
    tool: str
    arguments: Arguments
    command: str  # the shell script that it ran, if it ran one
    failed: bool
    touches: tuple[Touch, ...]  # what it did do: a failed edit touches nothing


def actions_in(messages: Sequence[Message], start: int = 0) -> list[Action]:
    """The calls from the step at `start` on that have been answered, oldest first."""
    actions: list[Action] = []
    shell = Shell()
    for index in range(start, len(messages)):
        for tool, arguments, result in _answered(messages, index):
            answer, command = messages[result], shapes.command_of(tool, arguments)
            if command:
                failed = answer.failed or has_failed(answer.text, runs=True, edits=False)
                folder, output = shapes.folder_of(arguments), answer.text[:ERROR_EDGE]
                reads = len(messages) - index <= READS_REACH
                touches = shell.run(command, folder, output, failed=failed, reads=reads)
                failed = failed or hides_failure(command, answer.text)
            else:
                touches = shapes.touched_by(tool, arguments)
                edits = any(touch.how != "read" for touch in touches)
                failed = answer.failed or has_failed(answer.text, runs=not touches, edits=edits)
                touches = [] if failed else touches
                for touch in touches:
                    shell.remember(touch)
            actions.append(Action(index, result, tool, arguments, command, failed, tuple(touches)))
    return actions


def _answered(messages: Sequence[Message], index: int) -> Iterator[tuple[str, Arguments, int]]:
    message = messages[index]
    if message.role != "assistant":
        return
    results: dict[str | None, int] = {}
    if message.calls:
        # Ids repeat across a history, so a result is looked for in its call's own step.
        end = index + 1
        while end < len(messages) and messages[end].continues and not (results and messages[end].role == "assistant"):
            if messages[end].role == "tool":
                results.setdefault(messages[end].call_id, end)
            end += 1
        for call in message.calls:
            if call.id in results:
                yield call.name, shapes.decoded(call.arguments), results[call.id]
    elif index + 1 < len(messages) and messages[index + 1].role == "tool" and messages[index + 1].call_id is None:
        for tool, arguments in written_calls(message.text) or [("", {})]:
            yield tool, arguments, index + 1
