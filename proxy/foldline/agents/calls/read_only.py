"""Decides whether a call is known only to read. In doubt, the answer is no.

Compaction relies on a yes in two ways. A stub may tell the model to make the call again, and the note may leave the
call out. Either does harm if the call sent a mail or paid a refund, whereas a wrong no only costs some tokens.
"""

import re

from foldline.agents.calls.arguments import (
    Arguments,
    decode_arguments,
    first_string_under,
    inner_call_or_same,
    shell_script_of,
    strings_under,
)
from foldline.agents.calls.purposes import snake_case_name
from foldline.agents.calls.shell import SimpleCommand, commands_in
from foldline.agents.calls.written_calls import written_calls
from foldline.core.conversation import Conversation


def is_result_of_a_read(conversation: Conversation, index: int) -> bool:
    """Whether the message at `index` is the result of a call that is known only to read."""
    is_result_of_a_tool_call = conversation.messages[index].call_id is not None
    if is_result_of_a_tool_call:
        pair = conversation.pair_of(index)  # the result together with its call; None if the history lacks the call
        # A pair is not certain if calls of several tools share one id, since the result may then be any of theirs.
        if pair is None or not pair.certain:
            return False
        return only_reads(pair.call.name, decode_arguments(pair.call.arguments))

    # An agent without tool calling writes its calls in the text of the message before their result.
    if index == 0:
        return False
    calls = written_calls(conversation.messages[index - 1].text)
    return bool(calls) and all(only_reads(call.tool, call.arguments) for call in calls)


# Tools

# The key of the argument by which a tool that can do several things is told which: `editor(command="view")`,
# `fetch(method="POST")`. That argument's value is an *operation*.
# A key is matched in lower case and without `_` or `-`, so `httpmethod` finds `http_method`.
_OPERATION_KEY = re.compile(r"command|action|operation|op|method|httpmethod")
_READING_OPERATIONS = ("view", "read", "get", "list")

# A name in snake case that starts with a verb of reading: `read`, `get_order`, `web_search`
_NAME_OF_A_READING_TOOL = re.compile(
    r"(?:web_?|file_)?(?:read|get|list|ls|view|search|find|grep|glob|fetch|lookup|look_up)(?:_\w+)?"
)

# Words in a tool's name. A conjunction announces a second verb, whichever that is, as in `get_and_frobnicate`.
_CONJUNCTIONS = ("and", "or", "then")
# A word that can be a verb or a noun is listed if it is mostly a verb, as `update` is. Words that mostly name a record
# are not: `get_order`, `get_commit` and `get_post` are reads.
_VERBS_OF_CHANGE = """
    accept ack acknowledge activate add append apply approve archive assign attach ban buy cancel claim clean cleanup
    clear clone close confirm consume copy create deactivate decrement del delete deploy dequeue destroy detach disable
    discard dismiss drop edit enable enqueue erase evict expire fix flush grant import increment insert install
    invalidate invite kill lock mark merge migrate modify move notify overwrite patch pay pop prune publish purge push
    put rebuild refresh register reindex reject remove rename renew replace reply reserve reset resolve restart restore
    revert revoke rewrite rm rotate save send set share stop submit subscribe sync terminate toggle trash trigger trim
    truncate unassign uninstall unlink unlock unset unsubscribe update upload upsert wipe write
"""
WORDS_OF_CHANGE = frozenset({*_CONJUNCTIONS, *_VERBS_OF_CHANGE.split()})
# These editors are named after one of their operations, and also have the operation `view`.
_EDITORS_THAT_ALSO_VIEW = ("str_replace_editor", "str_replace_based_edit_tool")


def only_reads(tool: str, arguments: Arguments) -> bool:
    """Whether nothing in the call shows a change, and its script, operation or tool's name shows a read."""
    tool, arguments = inner_call_or_same(tool, arguments)  # `use_tool(tool="read", arguments=...)` is judged as `read`
    if has_a_sign_of_change(tool, arguments):
        return False
    script = shell_script_of(tool, arguments)
    # In `memory(command="view")`, what looks like a script of one word is an operation.
    if script and script.lower() not in _READING_OPERATIONS:
        return _script_only_reads(script)
    # `has_a_sign_of_change` has ruled out every operation that does not read.
    has_a_reading_operation = bool(first_string_under(arguments, _OPERATION_KEY))
    return has_a_reading_operation or bool(_NAME_OF_A_READING_TOOL.fullmatch(snake_case_name(tool)))


def has_a_sign_of_change(tool: str, arguments: Arguments) -> bool:
    """Whether any word of the tool's name, or any operation, says that the call may change something.

    One such sign outweighs every sign of a read. So `search_delete`, `create_webhook(method="GET")` and
    `fetch(options={"method": "POST"})` are no reads. A call's shell script is not judged here.
    """
    name = snake_case_name(tool)
    if name not in _EDITORS_THAT_ALSO_VIEW and not WORDS_OF_CHANGE.isdisjoint(name.split("_")):
        return True

    operations = strings_under(arguments, _OPERATION_KEY)
    for value in arguments.values():
        if isinstance(value, dict):
            operations += strings_under(value, _OPERATION_KEY)
    script = shell_script_of(tool, arguments)  # in `bash(command="ls")`, the `command` is not an operation
    for operation in operations:
        if operation and operation != script and operation.lower() not in _READING_OPERATIONS:
            return True
    return False


# Shell scripts

# Characters. `commands_in` ignores whatever follows a script's first 1,000 words and operators. Each of those takes at
# least one character, so a script of this length cannot hide a command. Scripts that only look at files are short.
LONGEST_READING_SCRIPT = 1000

READING_PROGRAMS = ("cat", "cd", "echo", "find", "grep", "head", "ls", "nl", "pwd", "rg", "tail", "wc")
_READING_GIT_SUBCOMMANDS = ("status", "diff", "log", "show", "blame", "grep")
# Options that make one of those write a file or run a program: `find -delete`, `git diff --output=a`, `rg --pre cmd`
OPTION_THAT_ACTS = re.compile(r"-(?:delete|exec|ok|fprint|fls)|--(?:output|pre)\b")
_SED_SCRIPT_THAT_PRINTS_LINES = re.compile(r"[\d,$p; ]+")  # `10,40p`, or `1p;$p`
# Each of these starts a command inside a command, as in `echo $(./pay)`. `commands_in` may not list the inner one.
_STARTS_OF_AN_INNER_COMMAND = ("$(", "`", "<(")


def has_an_inner_command(text: str) -> bool:
    return any(start in text for start in _STARTS_OF_AN_INNER_COMMAND)


def _script_only_reads(script: str) -> bool:
    if len(script) > LONGEST_READING_SCRIPT or has_an_inner_command(script):
        return False
    commands = commands_in(script)
    return bool(commands) and all(_command_only_reads(command) for command in commands)


def _command_only_reads(command: SimpleCommand) -> bool:
    if any(output.path != "/dev/null" for output in command.output_files):
        return False
    if any(OPTION_THAT_ACTS.match(argument) for argument in command.arguments):
        return False
    if command.program == "git":
        return bool(command.arguments) and command.arguments[0] in _READING_GIT_SUBCOMMANDS
    if command.program == "sed":
        return _sed_only_prints_lines(command)
    return command.program in READING_PROGRAMS


def _sed_only_prints_lines(sed: SimpleCommand) -> bool:
    """Whether the command has the form `sed -n 10,40p a.py`. Other options and other sed scripts can write files."""
    options = [argument for argument in sed.arguments if argument.startswith("-")]
    if options != ["-n"] or not sed.operands:
        return False
    sed_script = sed.operands[0]  # the first argument that is not an option
    return bool(_SED_SCRIPT_THAT_PRINTS_LINES.fullmatch(sed_script))
