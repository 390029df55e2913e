"""Whether a call is known only to read, so that making it again can do no harm. In doubt, it is not."""

import re

from foldline.agents.calls import arguments as shapes
from foldline.agents.calls.arguments import Arguments
from foldline.agents.calls.purposes import plain_name
from foldline.agents.calls.shell import SimpleCommand, commands_in
from foldline.agents.calls.written_calls import written_calls
from foldline.core.conversation import Conversation

LONGEST_SCRIPT = 1000  # characters; a script that only looks at files is short, and so it is certain to be parsed whole

_READING_TOOL = re.compile(
    r"(?:web_?|file_)?(?:read|get|list|ls|view|search|find|grep|glob|fetch|lookup|look_up)(?:_\w+)?"
)
_SECOND_VERB = re.compile(r"_(?:and|or|then|replace)(?:_|$)")  # as in `get_or_create_user` and `search_replace`
_OPERATION_KEY = re.compile(r"command|action|operation|op|method|httpmethod")  # of a tool that can do several things
_READING_OPERATIONS = ("view", "read", "get", "list")

_READING_PROGRAMS = ("cat", "cd", "echo", "find", "grep", "head", "ls", "nl", "pwd", "rg", "tail", "wc")
_READING_GIT_VERBS = ("status", "diff", "log", "show", "blame", "grep")
_OPTION_THAT_ACTS = re.compile(r"-(?:delete|exec|ok|fprint|fls)|--(?:output|pre)\b")  # of find, git and rg
_PRINTS_LINES = re.compile(r"[\d,$p; ]+")  # the only sed script that counts, such as `10,40p`
_SUBSTITUTIONS = ("$(", "`", "<(")  # each starts a command inside a command


def is_result_of_a_read(conversation: Conversation, index: int) -> bool:
    """Whether the call that gave this result is known only to read."""
    pair = conversation.pair_of(index)
    if pair:
        return pair.certain and only_reads(pair.call.name, shapes.decoded(pair.call.arguments))
    if index == 0 or conversation.messages[index].call_id is not None:
        return False
    calls = written_calls(conversation.messages[index - 1].text)
    return bool(calls) and all(only_reads(tool, arguments) for tool, arguments in calls)


def only_reads(tool: str, arguments: Arguments) -> bool:
    tool, arguments = shapes.unwrapped(tool, arguments)
    operation = shapes.text_of(arguments, _OPERATION_KEY)
    if operation and operation.lower() in _READING_OPERATIONS:
        return True
    script = shapes.command_of(tool, arguments)
    if script:
        return _script_only_reads(script)
    for value in arguments.values():
        if isinstance(value, dict):  # as in `fetch(url, options={"method": "POST"})`
            inner_operation = shapes.text_of(value, _OPERATION_KEY)
            if inner_operation and inner_operation.lower() not in _READING_OPERATIONS:
                return False
    name = plain_name(tool)
    return not operation and bool(_READING_TOOL.fullmatch(name)) and not _SECOND_VERB.search(name)


def _script_only_reads(script: str) -> bool:
    if len(script) > LONGEST_SCRIPT or any(opening in script for opening in _SUBSTITUTIONS):
        return False
    commands = commands_in(script)
    return bool(commands) and all(map(_command_only_reads, commands))


def _command_only_reads(command: SimpleCommand) -> bool:
    if any(path != "/dev/null" for _, path in command.outputs):
        return False
    if any(_OPTION_THAT_ACTS.match(word) for word in command.words):
        return False
    if command.program == "git":
        return bool(command.words) and command.words[0] in _READING_GIT_VERBS
    if command.program == "sed":
        options = [word for word in command.words if word.startswith("-")]
        return options == ["-n"] and bool(command.operands and _PRINTS_LINES.fullmatch(command.operands[0]))
    return command.program in _READING_PROGRAMS
