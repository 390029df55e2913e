"""Short forms of a call, an edit and a result, each cut to a given number of characters."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby, islice

from foldline.agents.calls import Action, FileAccess
from foldline.agents.calls.file_access import is_path, name_of
from foldline.compaction.note import texts
from foldline.core.text import one_line

USUAL_CALL_LENGTH = 200  # characters
MOST_ARGUMENTS = 8  # arguments of one call that a label considers; the first ones say what the call is about
LONGEST_PATH = 40  # characters; of a longer absolute path only the file's name is shown
LONGEST_CHANGE = 20_000  # characters of an edit that are read
MOST_DEFINITIONS = 6  # that are named as added to one file, and as many as removed
SHORTEST_LINE = 100  # characters; a line that is cut shorter says too little
FEWEST_PIECES = 3  # one long value or line takes at most a third of the length, where there are others to show

LONGEST_COMMAND = 600  # characters of a command that are read for its short form
IDS_WITHIN = 4000  # characters at the start of a result that are searched for ids
MOST_IDS = 3  # ids that a label shows from one result

_FOLDERS = re.compile(r"(?<!\S)/?(?:[\w.-]+/){3,}(?=[\w-]+\.\w)")  # three or more, before a file's name
_LEADING_CD = re.compile(r"\A\s*cd [^&;\n]+(?:&&|;|\n)\s*")
# A field such as `"ticket_id": "T-17"`, also where its JSON is inside a string.
_ID_FIELD = re.compile(
    r"""
    " (?P<name> (?:\w{1,30}_)?(?:id|number) | [a-z]{1,30}I[dD] | ID | identifier | key | status ) \\?"
    : [ ]? (?:\\?")? (?P<value> [\w#./:-]{1,64} )
    """,
    re.VERBOSE,
)
_DEFINITION = re.compile(
    r"^[ \t]{0,12}(?:(?:export|default|pub|public|private|protected|static|async|final) ){0,4}"
    r"(?:def|class|func(?: \([^)\n]{1,80}\))?|function|fn|interface|struct|enum|type|trait) (\w{1,80})\b(?!\.)",
    re.M,
)


def changes_files(action: Action) -> bool:
    return any(access.how != "read" for access in action.accesses)


def is_edit_by_tool(action: Action) -> bool:
    """Whether the call's arguments are the change itself, so that its result says nothing more."""
    return not action.command and changes_files(action)


def tool_or_program(action: Action, words: int = 1) -> str:
    """The tool's name, or the first words of a command, such as `$ git`."""
    if not action.command:
        return action.tool
    return " ".join(("$", *without_cd(action.command).split(maxsplit=words)[:words]))


def without_cd(command: str) -> str:
    return _LEADING_CD.sub("", command)


def short_command(command: str, length: int) -> str:
    """The start of a command, which says what it does, without the folders of its paths."""
    start = one_line(_FOLDERS.sub(f"{texts.ELLIPSIS}/", without_cd(command)[:LONGEST_COMMAND]))
    return f"$ {start}" if len(start) <= length else f"$ {start[:length]}{texts.ELLIPSIS}"


def id_fields_in(result: str) -> list[str]:
    """The fields of a JSON result that say what the call made and how that stands, such as `id=T-17`."""
    by_depth = defaultdict[int, dict[str, str]](dict)
    for found in _ID_FIELD.finditer(result, 0, IDS_WITHIN):
        depth = result.count("{", 0, found.start()) - result.count("}", 0, found.start())
        by_depth[depth].setdefault(found["name"], found["value"])
    if not by_depth:
        return []
    outermost = by_depth[min(by_depth)]  # deeper fields are of something else, such as an order's items
    return [f"{name}={value}" for name, value in islice(outermost.items(), MOST_IDS)]


def number_range(first: int, last: int) -> str:
    return f"#{first}" if first == last else f"#{first}-{last}"


def call_label(action: Action, length: int = USUAL_CALL_LENGTH) -> str:
    """`$ make test` for a command, and `refund(order=7)` for any other call."""
    if action.command:
        return f"$ {one_line(action.command, length)}"
    first_arguments = islice(action.arguments.items(), MOST_ARGUMENTS)
    given = {name: value for name, value in first_arguments if value is not False}
    each = _length_of_each(length, len(given))
    arguments = ", ".join(f"{name}={value_label(value, each)}" for name, value in given.items())
    return one_line(f"{action.tool}({arguments})", length)


def value_label(value: object, length: int) -> str:
    if not isinstance(value, str):
        return one_line(json.dumps(value, ensure_ascii=False).replace('"', ""), length)
    if len(value) > LONGEST_PATH and value.startswith("/") and is_path(value):
        return f"{texts.ELLIPSIS}/{name_of(value)}"
    return one_line(value, length)


def shortest_distinct_names(paths: Iterable[str]) -> dict[str, str]:
    """Each path's file name, with as many of its folders as tell it from the others, such as `cart/page.tsx`."""
    steps = {path: path.replace("\\", "/").split("/") for path in paths}
    names: dict[str, str] = {}
    depth = 1
    while len(names) < len(steps):
        endings = {path: "/".join(steps[path][-depth:]) for path in steps if path not in names}
        uses = Counter(endings.values())
        for path, ending in endings.items():
            if uses[ending] == 1 or depth >= len(steps[path]):
                names[path] = ending
        depth += 1
    return names


def definitions_changed(changes: Iterable[FileAccess]) -> str:
    """The functions and types that the changes added and removed, all told."""
    verbs: dict[str, str] = {}  # by the definition's name
    for change in changes:
        old = dict.fromkeys(_DEFINITION.findall(change.old[:LONGEST_CHANGE]))
        new = dict.fromkeys(_DEFINITION.findall(change.new[:LONGEST_CHANGE]))
        added = {name: "added" for name in new if name not in old}
        removed = {name: "removed" for name in old if name not in new}
        for name, verb in (added | removed).items():
            if verbs.setdefault(name, verb) != verb:
                del verbs[name]  # the two changes cancel out

    phrases = []
    for verb in ("added", "removed"):
        names = [name for name in verbs if verbs[name] == verb]
        if names:
            more = f" {texts.ELLIPSIS}" if len(names) > MOST_DEFINITIONS else ""
            phrases.append(f"{verb} {', '.join(names[:MOST_DEFINITIONS])}{more}")
    return "; ".join(phrases)


def change_label(change: FileAccess, length: int) -> str:
    """What one edit did, as the lines that it took out and put in. Each starts on a new line."""
    if change.means.strip():
        return one_line(change.means, length)
    old = [line.strip() for line in change.old[:LONGEST_CHANGE].split("\n")]
    new = [line.strip() for line in change.new[:LONGEST_CHANGE].split("\n")]
    unchanged = {"", *(set(old) & set(new))}
    removed = [line for line in old if line not in unchanged]
    added = [line for line in new if line not in unchanged]

    removed_length = length // 3 if added else length  # what the file says now matters more than what it said
    label = ""
    for sign, text in (("-", abridge_lines(removed, removed_length)), ("+", abridge_lines(added, length))):
        if text:
            label += f"\n {text}".replace("\n ", f"\n {sign} ")
    return label


def abridge_lines(lines: Sequence[str], length: int, interest: Callable[[str], float] = lambda line: 0) -> str:
    """The distinct lines if they fit in `length` characters. Else those of most `interest`, and those at the ends."""
    lines = list(dict.fromkeys(filter(None, map(str.strip, lines))))
    all_fit = sum(map(len, lines)) <= length
    longest = length if all_fit else max(_length_of_each(length, len(lines)), SHORTEST_LINE)

    def priority(place: int) -> float:
        # The half makes the two ends take turns: the first line, the last, the second, and so on.
        from_an_end = min(place, len(lines) - place - 0.5)
        return interest(lines[place]) + 1 / (1 + from_an_end)

    chosen: dict[int, str] = {}
    for place in sorted(range(len(lines)), key=priority, reverse=True):
        line = one_line(lines[place], longest)
        length -= len(line)
        if length < 0 and chosen:
            break
        chosen[place] = line

    pieces = []
    for kept, places in groupby(range(len(lines)), chosen.__contains__):
        pieces.append("\n ".join(chosen[place] for place in places) if kept else texts.ELLIPSIS)
    return " ".join(pieces)


def _length_of_each(length: int, pieces: int) -> int:
    """The characters that one of several values or lines may take, of `length` for them all."""
    return length // min(max(pieces, 1), FEWEST_PIECES)
