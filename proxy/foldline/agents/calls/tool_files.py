"""What a call that runs no shell script does to files, such as `edit(path="a.py", old="x", new="y")`.

The answer becomes an `Action`'s `accesses`. The arguments decide where they can, so an unknown tool needs no settings.
Where they leave doubt, the call's *verb* decides. The verb is the operation that an argument names, as in
`editor(command="view")`, or else the tool's whole name, in lower case.

Each `_KEY` pattern matches the whole key of an argument, in lower case and without `_` or `-`.
"""

import re

from foldline.agents.calls.arguments import CODE_KEY, PATH_KEY, Arguments, first_string_under, first_value_under
from foldline.agents.calls.file_access import FileAccess, accesses_of_move, could_be_file_path
from foldline.agents.calls.patches import changes_in_patch
from foldline.agents.calls.programs import file_changes_in_program

# Limits that keep the time for one call short, whatever it holds. Real calls stay far below them.
LONGEST_OPERATION = 40  # characters that are read of an argument that names an operation
LONGEST_TOOL_NAME = 100  # characters that are read
MOST_LISTS = 5  # lists that are read among the arguments of one call
MOST_FILES = 100  # files or edits that are read from one list

_FILE_OPERATION_KEY = re.compile(r"command|action|operation|op|mode|type")
# The text that an edit takes out: `old_string`, `oldText`, `search`
_OLD_TEXT_KEY = re.compile(r"(?:old|original|search|find)(?:str|string|text|content|code|block)?|before|targetcontent")
# The text that an edit puts in: `new_string`, `replace_with`, `code_edit`
_NEW_TEXT_KEY = re.compile(
    r"(?:new|replace|replacement|updated|insert)(?:str|string|text|content|code|source|with)?|codeedit"
)
_CONTENT_KEY = re.compile(r"(?:file|code)?(?:contents?|text|body|data|code|source)")  # `content`, `file_text`
_PATCH_KEY = re.compile(r"(?:unified)?(?:patch|diff)(?:text|content)?|input")  # `diff`, `patchText`
_QUERY_KEY = re.compile(r"pattern|query|regex|glob")
_FIRST_LINE_KEY = re.compile(r"offset|startline|(?:line|view)range")  # where a read starts: `start_line`, `view_range`
_MOVE_SOURCE_KEY = re.compile(r"(?:source|src|from|old)(?:path|file)?")  # `source`, `old_path`
_MOVE_DESTINATION_KEY = re.compile(r"(?:destination|dest|dst|to|new|target)(?:path|file)?")  # `to`, `new_path`

# These patterns are searched for anywhere in a verb.
_DELETING_VERB = re.compile(r"delete|remove|unlink|(?<![a-z])rm(?![a-z])")  # `delete_file` and `rm`, but not `format`
# `multiedit` and `str_replace`, but not `text_editor`, which may also view
_EDITING_VERB = re.compile(r"edit(?!or)|replace|insert|append|patch|apply_?diff|update|modify|undo")
_WRITING_VERB = re.compile(r"write|create|save")  # `write_to_file`
_MOVING_VERB = re.compile(r"(?<!re)move|rename")  # `move_file`, but not `remove_file`
# `read_file` and `notebookread`, but not `thread` or `upload`
_READING_VERB = re.compile(
    r"(?<![a-z])(?:notebook|file)?(?:read|view|open|show|get|fetch|look|inspect|load|cat(?![a-z]))"
)
_SEARCHING_VERB = re.compile(r"list|glob|grep|search|find|tree|dir|folder|(?<![a-z])ls(?![a-z])")  # `list_dir`, `ls`
_VERB_ABOUT_FILES = re.compile(r"(?<!pro)file")  # `open_file`, but not `get_profile`

_LONGEST_EXTENSION = 5  # letters after the dot, as in `a.swift`
# `src/a.py`, but also `example.com`
_NAME_WITH_EXTENSION = re.compile(rf"[\w./~-]{{1,300}}\.[a-z]{{1,{_LONGEST_EXTENSION}}}")


def file_accesses_of_tool(tool: str, arguments: Arguments) -> list[FileAccess]:
    """What the call does to files if it succeeds."""
    accesses = _candidate_accesses(_verb_of(tool, arguments), arguments)
    return [access for access in accesses if could_be_file_path(access.path)]


def edits_files(tool: str, arguments: Arguments) -> bool:
    """Whether the call creates, modifies or deletes a file if it succeeds."""
    return any(access.is_change for access in file_accesses_of_tool(tool, arguments))


def _verb_of(tool: str, arguments: Arguments) -> str:
    operation = first_string_under(arguments, _FILE_OPERATION_KEY) or ""
    operation = operation[:LONGEST_OPERATION].lower()
    if operation and _is_file_operation(operation):
        return operation
    return tool[:LONGEST_TOOL_NAME].lower()


def _is_file_operation(verb: str) -> bool:
    """Whether the verb says to read, delete, edit or write."""
    if verb in ("view", "read"):
        return True
    return bool(_DELETING_VERB.search(verb) or _EDITING_VERB.search(verb) or _WRITING_VERB.search(verb))


def _candidate_accesses(verb: str, arguments: Arguments) -> list[FileAccess]:
    """The accesses by the first form of call that fits. Their paths may still turn out to be URLs or patterns."""
    paths = _paths_named(verb, arguments)
    first_path = paths[0] if paths else ""

    # A patch: `apply_diff(path="a.py", diff="...")`
    patch = first_string_under(arguments, _PATCH_KEY)
    if patch:
        changes = list(changes_in_patch(patch, default_path=first_path))
        if changes:
            return changes

    # A move: `move_file(source="a.py", destination="b.py")`
    if _MOVING_VERB.search(verb):
        destination = first_string_under(arguments, _MOVE_DESTINATION_KEY)
        if destination:
            source = first_string_under(arguments, _MOVE_SOURCE_KEY) or first_path
            source_is_a_file = "." in source or "/" in source  # tools also move cards, mails and chess pieces
            return accesses_of_move(source, destination) if source_is_a_file else []

    # One path or several: `read(path="a.py")`
    accesses = []
    if paths:
        for path in paths:
            accesses += _accesses_to_file(verb, path, arguments)
        return accesses

    # A list in which each object has its own path: `edit(edits=[{"path": "a.py", "new": "y"}])`
    for listed in _objects_in_lists(arguments):
        listed_path = first_string_under(listed, PATH_KEY)
        if listed_path:
            accesses += _accesses_to_file(verb, listed_path, listed)

    # A program: `python(code="open('a.py', 'w').write('y')")`
    program = first_string_under(arguments, CODE_KEY)
    if program:
        accesses += file_changes_in_program(program)
    return accesses


def _paths_named(verb: str, arguments: Arguments) -> list[str]:
    """The paths in the argument that names the call's file or its list of files."""
    path_or_list = first_value_under(arguments, PATH_KEY) or _path_under_unknown_key(verb, arguments)
    if isinstance(path_or_list, str):
        return [path_or_list]
    if isinstance(path_or_list, list):
        return [path for path in path_or_list[:MOST_FILES] if isinstance(path, str)]
    return []


def _path_under_unknown_key(verb: str, arguments: Arguments) -> str | None:
    """The first value that looks like a file's name, as in `open_file(name="a.py")`.

    None if there is no such value. `lookup(name="example.com")` looks the same, so the verb must also speak of a file,
    or else be an operation on files while the value has a folder.
    """
    for value in arguments.values():
        if not isinstance(value, str):
            continue
        ending = value[-(len(".") + _LONGEST_EXTENSION) :]
        may_have_extension = "." in ending  # a quick test, which spares most values the pattern
        if may_have_extension and _NAME_WITH_EXTENSION.fullmatch(value):
            is_file = _VERB_ABOUT_FILES.search(verb) or ("/" in value and _is_file_operation(verb))
            return value if is_file else None
    return None


def _objects_in_lists(arguments: Arguments) -> list[Arguments]:
    """The objects in those arguments that are lists. A call that takes several edits or files gives them so."""
    lists = [value for value in arguments.values() if isinstance(value, list)]
    objects: list[Arguments] = []
    for items in lists[:MOST_LISTS]:
        for item in items[:MOST_FILES]:
            if isinstance(item, dict):
                objects.append(item)
    return objects


def _accesses_to_file(verb: str, path: str, arguments: Arguments) -> list[FileAccess]:
    """What a call does to one path that it names. The first rule that fits decides."""
    replacements = _replacements(path, arguments)
    if replacements:
        return replacements

    content = first_string_under(arguments, _CONTENT_KEY)
    if _EDITING_VERB.search(verb):
        old = first_string_under(arguments, _OLD_TEXT_KEY)
        return [FileAccess(path, "modified", old=old or "", new=content or "")]
    if _DELETING_VERB.search(verb):
        return [FileAccess(path, "deleted")]
    if _SEARCHING_VERB.search(verb) or first_value_under(arguments, _QUERY_KEY):
        return []  # the path only says where to search
    has_only_path_and_content = content is not None and len(arguments) == 2
    if _WRITING_VERB.search(verb) or has_only_path_and_content:
        return [FileAccess(path, "created", new=content or "", is_whole_file=True)]
    if _READING_VERB.search(verb) or first_value_under(arguments, _FIRST_LINE_KEY) is not None:
        return [FileAccess(path, "read")]
    return []  # the call does something else with the path, as `send_file` and `http_request` do


def _replacements(path: str, arguments: Arguments) -> list[FileAccess]:
    """A change for each new text that the call gives, among its own arguments or in a list of edits."""
    replacements = []
    for edit in (arguments, *_objects_in_lists(arguments)):
        new = first_string_under(edit, _NEW_TEXT_KEY)
        if new is not None:
            old = first_string_under(edit, _OLD_TEXT_KEY)
            replacements.append(FileAccess(path, "modified", old=old or "", new=new))
    return replacements
