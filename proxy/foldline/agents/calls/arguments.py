"""Reads a call's arguments, and finds the shell script among them. The rest of this package builds on it.

Tools spell one argument in many ways, so an argument is looked up by a *key pattern*, and an unknown tool needs no
configuration. A key pattern has to match the whole key, in lower case and without `_` or `-`. So `filepath` finds both
`file_path` and `filePath`.

A model wrote the arguments, so they may hold anything. Malformed arguments are never an error here.
"""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

Arguments = Mapping[str, object]

# Limits that keep the time for one call short, whatever it holds. Real calls stay far below them.
LONGEST_JSON = 1_000_000  # characters that are parsed as JSON
LONGEST_TEXT = 200_000  # characters of one argument that are read
DEEPEST_VALUE = 4  # levels of nested lists and objects that are read
MOST_VALUES = 200  # values that are read from one list or object

CACHED_KEY_MATCHES = 4096  # a client has some dozens of tools, and each is matched against some twenty key patterns
# No argument is found in a call whose keys together have this many characters. That keeps each cached match small.
TOO_MANY_KEY_CHARACTERS = 500

# `path`, `target_file`, `absolute_path`, `relative_workspace_path`, `files`, `uri`
PATH_KEY = re.compile(
    r"(?:target|out(?:put)?|abs(?:olute)?|rel(?:ative)?|full|notebook)?(?:workspace)?"
    r"(?:file|path|filepath|filename)s?|uri"
)
# A program's source, as in `python(code="print(1)")`. `decode_arguments` also puts free text under `input`.
CODE_KEY = re.compile(r"code|input")


class DecodedCall(NamedTuple):
    tool: str
    arguments: Arguments


# Reading arguments


def decode_arguments(text: str) -> Arguments:
    """The arguments in the JSON object `text`. Some tools take free text instead, which becomes `{"input": text}`."""
    try:
        value = json.loads(text[:LONGEST_JSON])
    except (ValueError, RecursionError):
        value = None
    if isinstance(value, dict):
        return value
    return {"input": text} if text else {}


def strings_in(value: object, levels_left: int = DEEPEST_VALUE) -> Iterator[str]:
    """The strings in a JSON value, without the keys: `{"a": ["x", 1], "b": "y"}` gives `x` and `y`."""
    if isinstance(value, str):
        yield value[:LONGEST_TEXT]
    elif levels_left > 0 and isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        for item in islice(items, MOST_VALUES):
            yield from strings_in(item, levels_left - 1)


def first_value_under(arguments: Arguments, key_pattern: re.Pattern[str]) -> object:
    """The value of the first argument whose key matches. None if no key does."""
    keys = _matching_keys(arguments, key_pattern)
    return arguments[keys[0]] if keys else None


def first_string_under(arguments: Arguments, key_pattern: re.Pattern[str]) -> str | None:
    """The first string whose key matches. None if there is none; "" is a value, as when an edit deletes text."""
    for key in _matching_keys(arguments, key_pattern):
        value = arguments[key]
        if isinstance(value, str):
            return value[:LONGEST_TEXT]
    return None


def strings_under(arguments: Arguments, key_pattern: re.Pattern[str]) -> list[str]:
    """Like `first_string_under`, but for every key that matches. A list or an object under such a key is skipped."""
    texts = []
    for key in _matching_keys(arguments, key_pattern):
        value = arguments[key]
        if isinstance(value, str):
            texts.append(value[:LONGEST_TEXT])
    return texts


def _matching_keys(arguments: Arguments, key_pattern: re.Pattern[str]) -> tuple[str, ...]:
    keys = tuple(arguments)
    if len("".join(keys)) >= TOO_MANY_KEY_CHARACTERS:
        return ()
    return _cached_matching_keys(keys, key_pattern.pattern)  # a pattern's text is faster to look up than the pattern


@lru_cache(CACHED_KEY_MATCHES)
def _cached_matching_keys(keys: tuple[str, ...], key_pattern: str) -> tuple[str, ...]:
    matching = []
    for key in keys:
        plain_key = key.lower().replace("_", "").replace("-", "")
        if re.fullmatch(key_pattern, plain_key):
            matching.append(key)
    return tuple(matching)


# A call inside another call

# The two keys in `use_mcp_tool(tool_name="read", arguments={"path": "a.py"})`. Those arguments may also be a string.
_INNER_TOOL_KEY = re.compile(r"tool(?:name)?")
_PASSED_ARGUMENTS_KEY = re.compile(r"arguments|args|param(?:eter)?s|(?:tool)?input")
# Some tools nest their own arguments, as in `shell(action={"commands": ["ls"]})` and `patch(operation={"path": "a"})`.
# A string under either of those two keys is an ordinary argument, as in `inventory(tool="drill", action="lend")`.
_INNER_ARGUMENTS_KEY = re.compile(rf"operation|action|{_PASSED_ARGUMENTS_KEY.pattern}")


def inner_call_or_same(tool: str, arguments: Arguments) -> DecodedCall:
    """The inner call, if this call only passes another one on. Any other call is returned as it is.

    The outer call's other arguments stay, so `use_tool(server="docs", tool="read", arguments={"path": "a.py"})` becomes
    `read(server="docs", path="a.py")`. Without an inner tool, `editor(args={"path": "a"})` becomes `editor(path="a")`.
    """
    inner_keys = _matching_keys(arguments, _INNER_ARGUMENTS_KEY)
    if not inner_keys or not arguments[inner_keys[0]]:
        return DecodedCall(tool, arguments)
    inner_key = inner_keys[0]
    inner_arguments = arguments[inner_key]
    inner_tool = first_string_under(arguments, _INNER_TOOL_KEY)
    may_be_a_string = bool(inner_tool) and inner_key in _matching_keys(arguments, _PASSED_ARGUMENTS_KEY)
    if isinstance(inner_arguments, str) and may_be_a_string:
        inner_arguments = decode_arguments(inner_arguments)
    if not isinstance(inner_arguments, dict):
        return DecodedCall(tool, arguments)

    tool_keys = _matching_keys(arguments, _INNER_TOOL_KEY)
    other_arguments = {}
    for key, value in arguments.items():
        names_the_inner_tool = key in tool_keys and value == inner_tool
        if key != inner_key and not names_the_inner_tool:
            other_arguments[key] = value
    return DecodedCall(inner_tool or tool, other_arguments | inner_arguments)


# The shell script that a call runs

# `command`, `cmd`, `bash_command`, `script`, and the `keystrokes` that an agent types into a terminal
_COMMAND_KEY = re.compile(r"(?:shell|bash)?(?:cmd|commands?|commandline|script|keystrokes)")
_WORKING_FOLDER_KEY = re.compile(r"cwd|workdir|working(?:dir|directory)")  # also `working_dir`
_SHELL_TOOL_NAME = re.compile(r"shell|bash|terminal")  # anywhere in the name, as in `execute_bash`
_NAME_OF_A_TOOL_THAT_ONLY_RUNS = re.compile(r"shell|bash|terminal|run|exec|command|cmd")  # anywhere, as in `run_cmd`
# The script itself, how it is run, what the model says about it, and leave to run it, such as `sandbox_permissions`.
_KEY_THAT_NAMES_NO_TARGET = re.compile(
    rf"{_COMMAND_KEY.pattern}|{CODE_KEY.pattern}|{_WORKING_FOLDER_KEY.pattern}|shell|isinput"
    r"|description|explanation|justification|summary|thought|reason(?:ing)?|purpose|intent"
    r"|\w*(?:permissions|approval|risk)"
)
LONGEST_TARGET = 64  # characters, which is room for the name of a host or a pod; a longer text is prose or data
# Captures `"ls"`, with its quotes, in `exec({cmd: "ls"})`.
_COMMAND_LITERAL = re.compile(r"""[{ ,]"?cmd"?: ?("(?:[^"\\\n]|\\.)*+")""")


def shell_script_of(tool: str, arguments: Arguments) -> str:
    """The shell script that a call runs. Empty if the call runs none."""
    command = first_value_under(arguments, _COMMAND_KEY)
    if isinstance(command, list):
        return _script_from_list(list(strings_in(command)))
    if isinstance(command, str):
        is_one_word = command.isidentifier()
        if is_one_word and first_value_under(arguments, PATH_KEY):
            return ""  # the word is an editor's operation, as in `editor(command="view", path="a.py")`
        return command[:LONGEST_TEXT]

    code = first_string_under(arguments, CODE_KEY)
    if not code:
        return ""
    if _SHELL_TOOL_NAME.search(tool.lower()):
        return code
    return _commands_in_codex_program(code)


def working_folder_of(arguments: Arguments) -> str:
    """The folder in which a call runs its shell script. Empty if the call names none."""
    return first_string_under(arguments, _WORKING_FOLDER_KEY) or ""


def target_of_script(tool: str, arguments: Arguments) -> dict[str, str]:
    """What says where a command went, such as the `host` in `ssh(host="db1", command="reboot")`. Empty for most shells.

    That is the tool's name, unless it is a shell's, and each other short text or id among the arguments. The ledger
    shows it beside the command, so that a reboot of one host does not pass for a reboot of another.
    """
    target = {}
    if tool and not _NAME_OF_A_TOOL_THAT_ONLY_RUNS.search(tool.lower()):
        target["tool"] = tool[:LONGEST_TARGET]
    ignored_keys = _matching_keys(arguments, _KEY_THAT_NAMES_NO_TARGET)
    for key, value in islice(arguments.items(), MOST_VALUES):
        if key in ignored_keys:
            continue
        # Any other number is a limit, such as a timeout.
        is_text_or_id = isinstance(value, str) or (isinstance(value, int) and key.lower().endswith("id"))
        if is_text_or_id and 0 < len(str(value)) <= LONGEST_TARGET:
            target[key] = str(value)
    return target


def _script_from_list(items: list[str]) -> str:
    """The script for a command that is given as a list of strings."""
    match items:
        case [_shell, "-c" | "-lc", script]:  # ["bash", "-c", "ls src"]
            return script
        case [first, *_] if " " in first:  # several commands: ["cd src", "ls"]
            return "\n".join(items)
        case _:  # the words of one command: ["ls", "src"]
            return shlex.join(items)


def _commands_in_codex_program(code: str) -> str:
    """The shell commands that a program runs, one on each line. Empty if it runs none.

    Codex has a tool that takes JavaScript, which calls the other tools: `await tools.exec_command({cmd: "ls"})`.
    """
    if "*** Begin Patch" in code:
        return ""  # the program applies a patch, and what looks like a command may be a line of that patch
    commands = []
    for literal in _COMMAND_LITERAL.findall(code)[:MOST_VALUES]:
        with suppress(ValueError):  # JavaScript has a few escapes that JSON lacks, and such a command is skipped
            commands.append(json.loads(literal))
    return "\n".join(commands)
