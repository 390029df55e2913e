"""Recognises a call by the shape of its arguments, so that an unknown tool needs no configuration.

Keys are compared in lower case and without separators, so `file_path` and `filePath` are both `filepath`. A tool's
name is used only where the arguments leave doubt.
"""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import islice

from foldline.agents.calls.file_access import FileAccess, is_path
from foldline.agents.calls.patches import patched
from foldline.agents.calls.programs import written_by

Arguments = Mapping[str, object]

# Limits that keep the time for one call short, whatever it holds. Real calls stay far below them.
LONGEST_JSON = 1_000_000  # characters of arguments that are decoded
LONGEST_TEXT = 200_000  # characters of one argument that are read
LONGEST_KEYS = 500  # characters in all the keys of one call
LONGEST_VERB = 40  # characters of an argument that names an operation
LONGEST_TOOL_NAME = 100  # characters
DEEPEST_VALUE = 4  # levels of lists and objects
MOST_VALUES = 200  # values that are read from one list or object
MOST_LISTS = 5  # among the arguments of one call
MOST_FILES = 100  # files that are read from one list
REMEMBERED_KEY_SETS = 4096  # a client has some dozens of tools, and each is matched against some twenty patterns

# The keys under which tools take each kind of argument.
_PATH = re.compile(
    r"(?:target|out(?:put)?|abs(?:olute)?|rel(?:ative)?|full|notebook)?(?:workspace)?"
    r"(?:file|path|filepath|filename)s?|uri"
)
_INNER_ARGUMENTS = re.compile(r"operation|action|arguments|args|param(?:eter)?s|(?:tool)?input")
_INNER_TOOL = re.compile(r"tool(?:name)?")
_OLD = re.compile(r"(?:old|original|search|find)(?:str|string|text|content|code|block)?|before|targetcontent")
_NEW = re.compile(r"(?:new|replace|replacement|updated|insert)(?:str|string|text|content|code|source|with)?|codeedit")
_CONTENT = re.compile(r"(?:file|code)?(?:contents?|text|body|data|code|source)")
_PATCH = re.compile(r"(?:unified)?(?:patch|diff)(?:text|content)?|input")
_COMMAND = re.compile(r"(?:shell|bash)?(?:cmd|commands?|commandline|script|keystrokes)")
_FOLDER = re.compile(r"cwd|workdir|working(?:dir|directory)")
_VERB = re.compile(r"command|action|operation|op|mode|type")
_CODE = re.compile(r"code|input")
_QUERY = re.compile(r"pattern|query|regex|glob")
_FIRST_LINE = re.compile(r"offset|startline|(?:line|view)range")
_SOURCE = re.compile(r"(?:source|src|from|old)(?:path|file)?")
_DESTINATION = re.compile(r"(?:destination|dest|dst|to|new|target)(?:path|file)?")

# Words in a call's verb. That is the operation which its arguments name, such as `view`, or else its tool's name.
_DELETES = re.compile(r"delete|remove|unlink|(?<![a-z])rm(?![a-z])")
_EDITS = re.compile(r"edit(?!or)|replace|insert|append|patch|apply_?diff|update|modify|undo")
_WRITES = re.compile(r"write|create|save")
_READS = re.compile(r"(?<![a-z])(?:notebook|file)?(?:read|view|open|show|get|fetch|look|inspect|load|cat(?![a-z]))")
_SEARCHES = re.compile(r"list|glob|grep|search|find|tree|dir|folder|(?<![a-z])ls(?![a-z])")
_ABOUT_FILES = re.compile(r"(?<!pro)file")  # but not "profile"
_RUNS_A_SHELL = re.compile(r"shell|bash|terminal")

_NAME_WITH_EXTENSION = re.compile(r"[\w./~-]{1,300}\.[a-z]{1,5}")
_LONGEST_EXTENSION = 6  # characters, with the dot
_COMMAND_IN_A_PROGRAM = re.compile(r"""[{ ,]"?cmd"?: ?("(?:[^"\\\n]|\\.)*+")""")  # as in `exec({cmd: "ls"})`


# Reading arguments


def decoded(text: str) -> Arguments:
    """The arguments of a call. Free text, as a custom tool takes it, is the argument `input`."""
    try:
        value = json.loads(text[:LONGEST_JSON])
    except (ValueError, RecursionError):
        value = None
    if isinstance(value, dict):
        return value
    return {"input": text} if text else {}


def strings_in(value: object, depth: int = DEEPEST_VALUE) -> Iterator[str]:
    """The strings in a JSON value, without the keys."""
    if isinstance(value, str):
        yield value[:LONGEST_TEXT]
    elif depth and isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        for item in islice(items, MOST_VALUES):
            yield from strings_in(item, depth - 1)


def value_of(arguments: Arguments, key: re.Pattern[str]) -> object:
    """The first argument whose key matches, or None."""
    keys = _keys_matching(arguments, key)
    return arguments[keys[0]] if keys else None


def scalar_of(arguments: Arguments, key: re.Pattern[str]) -> str:
    """The argument's value as text, if it is a string or a whole number."""
    value = value_of(arguments, key)
    return str(value) if isinstance(value, str | int) else ""


def text_of(arguments: Arguments, key: re.Pattern[str]) -> str | None:
    """The first string whose key matches. An empty string is a value, as when an edit deletes text."""
    for name in _keys_matching(arguments, key):
        value = arguments[name]
        if isinstance(value, str):
            return value[:LONGEST_TEXT]
    return None


def _keys_matching(arguments: Arguments, key: re.Pattern[str]) -> tuple[str, ...]:
    if len("".join(arguments)) >= LONGEST_KEYS:
        return ()
    return _matching(tuple(arguments), key.pattern)  # as a cache's key, a compiled pattern is slower than its text


@lru_cache(REMEMBERED_KEY_SETS)
def _matching(keys: tuple[str, ...], pattern: str) -> tuple[str, ...]:
    return tuple(key for key in keys if re.fullmatch(pattern, key.lower().replace("_", "").replace("-", "")))


def unwrapped(tool: str, arguments: Arguments) -> tuple[str, Arguments]:
    """The inner call, if this one is a wrapper such as `use_tool(tool=..., arguments=...)`."""
    inner = value_of(arguments, _INNER_ARGUMENTS)
    if not inner:
        return tool, arguments
    inner_tool = text_of(arguments, _INNER_TOOL)
    if isinstance(inner, str) and inner_tool:
        return inner_tool, decoded(inner)
    if isinstance(inner, dict):
        outer = {name: value for name, value in arguments.items() if value is not inner}
        return inner_tool or tool, outer | inner
    return tool, arguments


# Commands


def command_of(tool: str, arguments: Arguments) -> str:
    """The shell script that a call runs. Empty if it runs none."""
    command = value_of(arguments, _COMMAND)
    if isinstance(command, list):
        return _script_from_list(list(strings_in(command)))
    if isinstance(command, str):
        # Next to a path, a one-word command such as `view` is an editor's operation.
        is_operation = command.isidentifier() and value_of(arguments, _PATH)
        return "" if is_operation else command[:LONGEST_TEXT]
    code = text_of(arguments, _CODE) or ""
    if not code or _RUNS_A_SHELL.search(tool.lower()):
        return code
    return _commands_in_program(code)


def folder_of(arguments: Arguments) -> str:
    """The folder in which a call runs its command, if it names one."""
    return text_of(arguments, _FOLDER) or ""


def _script_from_list(words: list[str]) -> str:
    """A list is `["bash", "-c", script]`, or several commands, or the words of one."""
    match words:
        case [_, "-c" | "-lc", script]:
            return script
        case [first, *_] if " " in first:
            return "\n".join(words)
        case _:
            return shlex.join(words)


def _commands_in_program(code: str) -> str:
    """Codex's script tool takes a program that calls the other tools, and gives each command as a string."""
    if "*** Begin Patch" in code:
        return ""  # what looks like a command may be a line of the patch
    commands: list[object] = []
    for literal in _COMMAND_IN_A_PROGRAM.findall(code):
        commands.append(decoded(f'{{"cmd": {literal}}}').get("cmd"))
    return "\n".join(strings_in(commands))


# Files


def accessed_by(tool: str, arguments: Arguments) -> list[FileAccess]:
    """What a call other than a shell command does to files, if it succeeds."""
    operation = (text_of(arguments, _VERB) or "")[:LONGEST_VERB].lower()
    verb = operation if operation and _is_file_verb(operation) else tool[:LONGEST_TOOL_NAME].lower()
    return [access for access in _accesses(verb, arguments) if is_path(access.path)]


def edits_files(tool: str, arguments: Arguments) -> bool:
    return any(access.how != "read" for access in accessed_by(tool, arguments))


def _is_file_verb(verb: str) -> bool:
    return verb in ("view", "read") or bool(_DELETES.search(verb) or _EDITS.search(verb) or _WRITES.search(verb))


def _accesses(verb: str, arguments: Arguments) -> list[FileAccess]:
    """The first of these shapes that fits: a patch, a move, paths, or a list of edits or a program."""
    paths = _paths(verb, arguments)
    first_path = paths[0] if paths else ""

    patch = text_of(arguments, _PATCH)
    accesses = list(patched(patch, first_path)) if patch else []
    if accesses:
        return accesses

    moves = "move" in verb.replace("remove", "") or "rename" in verb
    destination = text_of(arguments, _DESTINATION) if moves else None
    if destination:
        return _moved(text_of(arguments, _SOURCE) or first_path, destination)

    if paths:
        for path in paths:
            accesses += _on_file(verb, path, arguments)
        return accesses

    for item in _listed_objects(arguments):
        item_path = text_of(item, _PATH)
        if item_path:
            accesses += _on_file(verb, item_path, item)
    return [*accesses, *written_by(text_of(arguments, _CODE) or "")]


def _paths(verb: str, arguments: Arguments) -> list[str]:
    named = value_of(arguments, _PATH) or _path_under_unknown_key(verb, arguments)
    candidates = named[:MOST_FILES] if isinstance(named, list) else [named]
    return [path for path in candidates if isinstance(path, str)]


def _path_under_unknown_key(verb: str, arguments: Arguments) -> str | None:
    """The first value that looks like a file's name, if the verb shows that it is one and not, say, a domain."""
    for value in arguments.values():
        if isinstance(value, str) and "." in value[-_LONGEST_EXTENSION:] and _NAME_WITH_EXTENSION.fullmatch(value):
            is_file = _ABOUT_FILES.search(verb) or ("/" in value and _is_file_verb(verb))
            return value if is_file else None
    return None


def _moved(source: str, destination: str) -> list[FileAccess]:
    if "." not in source and "/" not in source:
        return []  # tools also move cards, mails and chess pieces
    return [
        FileAccess(source, "deleted", means=f"moved to {destination}"),
        FileAccess(destination, "created", whole=True, means=f"moved from {source}"),
    ]


def _listed_objects(arguments: Arguments) -> list[Arguments]:
    """The edits or files of a call that takes several."""
    lists = [value for value in arguments.values() if isinstance(value, list)]
    objects: list[Arguments] = []
    for items in lists[:MOST_LISTS]:
        objects += [item for item in items[:MOST_FILES] if isinstance(item, dict)]
    return objects


def _on_file(verb: str, path: str, arguments: Arguments) -> list[FileAccess]:
    """What a call does to one file that it names."""
    replacements = []
    for edit in (arguments, *_listed_objects(arguments)):
        new = text_of(edit, _NEW)
        if new is not None:
            replacements.append(FileAccess(path, "modified", text_of(edit, _OLD) or "", new))
    if replacements:
        return replacements

    content = text_of(arguments, _CONTENT)
    if _EDITS.search(verb):
        return [FileAccess(path, "modified", text_of(arguments, _OLD) or "", content or "")]
    if _DELETES.search(verb):
        return [FileAccess(path, "deleted")]
    if _SEARCHES.search(verb) or value_of(arguments, _QUERY):
        return []  # the path is only where to search
    is_only_path_and_content = content is not None and len(arguments) == 2
    if _WRITES.search(verb) or is_only_path_and_content:
        return [FileAccess(path, "created", new=content or "", whole=True)]
    if _READS.search(verb) or value_of(arguments, _FIRST_LINE) is not None:
        return [FileAccess(path, "read")]
    return []  # it does something else with the path, as `send_file` and `http_request` do
