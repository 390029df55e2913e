"""Recognises a call by the shape of its arguments, so that an unknown tool needs no configuration.

Keys are compared in lower case and without separators. A tool's name is used only to settle ambiguity.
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
LONGEST = 1_000_000  # characters; longer arguments are not decoded
LONGEST_TEXT = 200_000
LONGEST_KEYS = 500  # of one call, all together

_PATH = re.compile(
    r"(?:target|out(?:put)?|abs(?:olute)?|rel(?:ative)?|full|notebook)?(?:workspace)?(?:file|path|filepath|filename)s?|uri"
)
_INNER = re.compile(r"operation|action|arguments|args|param(?:eter)?s|(?:tool)?input")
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
_SOURCE = re.compile(r"(?:source|src|from|old)(?:path|file)?")
_DESTINATION = re.compile(r"(?:destination|dest|dst|to|new|target)(?:path|file)?")

_DELETES = re.compile(r"delete|remove|unlink|(?<![a-z])rm(?![a-z])")
_EDITS = re.compile(r"edit(?!or)|replace|insert|append|patch|apply_?diff|update|modify|undo")
_WRITES = re.compile(r"write|create|save")
_SEARCHES = re.compile(r"list|glob|grep|search|find|tree|dir|folder|(?<![a-z])ls(?![a-z])")
_FILE_LIKE = re.compile(r"[\w./~-]{1,300}\.[a-z]{1,5}")
_ABOUT_FILES = re.compile(r"(?<!pro)file")
_RUNS = re.compile(r"shell|bash|terminal")
_SHELLS_OUT = re.compile(r"""[{ ,]"?cmd"?: ?("(?:[^"\\\n]|\\.)*+")""")


def decoded(text: str) -> Arguments:
    """The arguments of a call. Free text, as a custom tool takes it, is the argument `input`."""
    try:
        value = json.loads(text[:LONGEST])
    except (ValueError, RecursionError):
        value = None
    return value if isinstance(value, dict) else {"input": text} if text else {}


def strings_in(value: object, depth: int = 4) -> Iterator[str]:
    if isinstance(value, str):
        yield value[:LONGEST_TEXT]
    elif depth and isinstance(value, dict | list):
        for item in islice(value.values() if isinstance(value, dict) else value, 200):
            yield from strings_in(item, depth - 1)


def value_of(arguments: Arguments, key: re.Pattern[str]) -> object:
    names = _named(arguments, key)
    return arguments[names[0]] if names else None


def scalar_of(arguments: Arguments, key: re.Pattern[str]) -> str:
    return str(value) if isinstance(value := value_of(arguments, key), str | int) else ""


def text_of(arguments: Arguments, key: re.Pattern[str]) -> str | None:
    for name in _named(arguments, key):
        if isinstance(value := arguments[name], str):
            return value[:LONGEST_TEXT]
    return None


def _named(arguments: Arguments, key: re.Pattern[str]) -> tuple[str, ...]:
    # A compiled pattern is slow to hash, and its text is not.
    return _matching(tuple(arguments), key.pattern) if len("".join(arguments)) < LONGEST_KEYS else ()


@lru_cache(4096)
def _matching(names: tuple[str, ...], key: str) -> tuple[str, ...]:
    return tuple(name for name in names if re.fullmatch(key, name.lower().replace("_", "").replace("-", "")))


def unwrapped(tool: str, arguments: Arguments) -> tuple[str, Arguments]:
    """The inner call, if this one is a wrapper such as `use_tool(tool=..., arguments=...)`."""
    inner = value_of(arguments, _INNER)
    if inner and isinstance(inner, str) and (inner_tool := text_of(arguments, _INNER_TOOL)):
        return inner_tool, decoded(inner)
    if inner and isinstance(inner, dict):
        beside = {name: value for name, value in arguments.items() if value is not inner}
        return text_of(arguments, _INNER_TOOL) or tool, beside | inner
    return tool, arguments


def command_of(tool: str, arguments: Arguments) -> str:
    """The shell script that a call runs, if it runs one."""
    value = value_of(arguments, _COMMAND)
    if isinstance(value, list):
        words = list(strings_in(value))
        if len(words) == 3 and words[1] in ("-c", "-lc"):
            return words[2]
        return "\n".join(words) if " " in "".join(words[:1]) else shlex.join(words)
    if isinstance(value, str):
        # Next to a path, a one-word command such as `view` is an editor's action, not a script.
        return "" if value.isidentifier() and value_of(arguments, _PATH) else value[:LONGEST_TEXT]
    code = text_of(arguments, _CODE) or ""
    if not code or _RUNS.search(tool.lower()):
        return code
    # A program that calls the agent's tools gives its commands as strings.
    literals = _SHELLS_OUT.findall(code) if "*** Begin Patch" not in code else []
    return "\n".join(strings_in([decoded(f'{{"cmd": {literal}}}').get("cmd") for literal in literals]))


def folder_of(arguments: Arguments) -> str:
    return text_of(arguments, _FOLDER) or ""


def accessed_by(tool: str, arguments: Arguments) -> list[FileAccess]:
    """What a call other than a shell command does to files, if it succeeds."""
    verb = (text_of(arguments, _VERB) or "")[:40].lower()
    accesses = _accesses(verb if verb and _is_file_verb(verb) else tool[:100].lower(), arguments)
    return [access for access in accesses if is_path(access.path)]


def edits_files(tool: str, arguments: Arguments) -> bool:
    return any(access.how != "read" for access in accessed_by(tool, arguments))


def _is_file_verb(verb: str) -> bool:
    return verb in ("view", "read") or bool(_DELETES.search(verb) or _EDITS.search(verb) or _WRITES.search(verb))


def _accesses(verb: str, arguments: Arguments) -> Iterator[FileAccess]:
    named = value_of(arguments, _PATH) or _file_like(verb, arguments)
    paths = [path for path in (named[:100] if isinstance(named, list) else [named]) if isinstance(path, str)]
    if (text := text_of(arguments, _PATCH)) and (patch := list(patched(text, "".join(paths[:1])))):
        yield from patch
    elif ("move" in verb.replace("remove", "") or "rename" in verb) and (to := text_of(arguments, _DESTINATION)):
        source = text_of(arguments, _SOURCE) or "".join(paths[:1])
        if "." in source or "/" in source:
            yield FileAccess(source, "deleted", means=f"moved to {to}")
            yield FileAccess(to, "created", whole=True, means=f"moved from {source}")
    elif paths:
        for path in paths:
            yield from _on_file(verb, path, arguments)
    else:
        for item in _items(arguments):
            if item_path := text_of(item, _PATH):
                yield from _on_file(verb, item_path, item)
        yield from written_by(text_of(arguments, _CODE) or "")


def _file_like(verb: str, arguments: Arguments) -> str | None:
    """A path under a key that we do not know. Without a folder it may be a domain, unless the tool is about files."""
    for value in arguments.values():
        if isinstance(value, str) and "." in value[-6:] and _FILE_LIKE.fullmatch(value):
            return value if _ABOUT_FILES.search(verb) or ("/" in value and _is_file_verb(verb)) else None
    return None


def _items(arguments: Arguments) -> list[Arguments]:
    """The edits or files of a call that takes several."""
    lists = [value for value in arguments.values() if isinstance(value, list)]
    return [item for items in lists[:5] for item in items[:100] if isinstance(item, dict)]


def _on_file(verb: str, path: str, arguments: Arguments) -> Iterator[FileAccess]:
    edits = [(text_of(part, _OLD), text_of(part, _NEW)) for part in (arguments, *_items(arguments))]
    content = text_of(arguments, _CONTENT)
    if replacements := [FileAccess(path, "modified", old or "", new) for old, new in edits if new is not None]:
        yield from replacements
    elif _EDITS.search(verb):
        yield FileAccess(path, "modified", edits[0][0] or "", content or "")
    elif _DELETES.search(verb):
        yield FileAccess(path, "deleted")
    elif _SEARCHES.search(verb) or value_of(arguments, _QUERY):
        return
    elif content is not None or _WRITES.search(verb):
        yield FileAccess(path, "created", new=content or "", whole=True)
    else:
        yield FileAccess(path, "read")
