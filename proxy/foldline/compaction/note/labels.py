"""Short forms of a call, an edit and a result, for the lines of the ledger and the labels of quotations.

Every `length` here is in characters, and is kept to only roughly.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby, islice

from foldline.agents.calls import Action, FileAccess
from foldline.agents.calls.arguments import target_of_script
from foldline.agents.calls.file_access import base_name, could_be_file_path
from foldline.agents.calls.output import output_lines
from foldline.agents.calls.results import error_in
from foldline.agents.calls.routine import NonRoutineCommand
from foldline.compaction.note import texts
from foldline.core.text import clip_to_one_line, one_line

USUAL_CALL_LENGTH = 200  # characters of a call's label, unless the caller asks for another length
MOST_ARGUMENTS = 8  # of one call that its label considers; the first ones say what the call is about
LONGEST_WHOLE_PATH = 40  # characters; of a longer absolute path only the file's name is shown
MOST_DEFINITIONS = 6  # that are named as added to one file, and as many as removed
COMMAND_END_LENGTH = 32  # characters at the end of a long command, where its recipient or its file usually stands
MOST_LATER_COMMANDS = 8  # that are named after the cut in a long script
MOST_IDS = 3  # that are shown from one result
SHORTEST_CUT_LINE = 100  # characters; a line that is cut shorter says too little
LARGEST_LENGTH_DIVISOR = 3  # two values or lines may each take half of a length, and three or more each a third
REMOVED_LINES_DIVISOR = 3  # removed lines get a third of the length, since what the file says now matters more

# Limits on reading, in characters, which bound the time that a fold takes.
CHANGE_CHARACTERS_READ = 20_000  # of the text that an edit took out, and as many of the text that it put in
COMMAND_CHARACTERS_READ = 600
IDS_WITHIN = 4000  # at the start of a result

# What `abridge_lines` puts between two lines. The space shows that the second line starts no new entry of the ledger.
_INDENTED_LINE_BREAK = "\n "

# Three or more folders before a file's name, such as the "/repo/src/billing/" of "/repo/src/billing/tax.py".
_DEEP_FOLDERS = re.compile(r"(?<!\S)/?(?:[\w.-]+/){3,}(?=[\w-]+\.\w)")
# The "cd /repo && " of "cd /repo && make".
_LEADING_CD = re.compile(r"\A\s*cd [^&;\n]+(?:&&|;|\n)\s*")
# A field such as `"ticket_id": "T-17"`, `"orderId": 7` or `"status": "open"`. If its JSON is inside a string, its
# quotation marks follow backslashes.
_ID_FIELD = re.compile(
    r"""
    " (?P<name> (?:\w{1,30}_)?(?:id|number) | [a-z]{1,30}I[dD] | ID | identifier | key | status ) \\?"
    : [ ]? (?:\\?")? (?P<value> [\w#./:-]{1,64} )
    """,
    re.VERBOSE,
)
# A line that defines a function or a type, such as "export async function total(" or "func (c *Cart) Total(".
# The only group is the name.
_DEFINITION = re.compile(
    r"^[ \t]{0,12}(?:(?:export|default|pub|public|private|protected|static|async|final) ){0,4}"
    r"(?:def|class|func(?: \([^)\n]{1,80}\))?|function|fn|interface|struct|enum|type|trait) (\w{1,80})\b(?!\.)",
    re.M,
)


# Calls


def changes_files(action: Action) -> bool:
    return any(access.is_change for access in action.accesses)


def is_edit_by_tool(action: Action) -> bool:
    """Whether the call changes files without a shell. Its arguments are then the change, and its result says little."""
    return not action.command and changes_files(action)


def tool_name_or_command_start(action: Action) -> str:
    """The tool's name, or the first word of a command, such as `$ git`."""
    if not action.command:
        return action.tool
    first_word = without_cd(action.command).split(maxsplit=1)[:1]
    return " ".join(("$", *first_word))


def without_cd(command: str) -> str:
    return _LEADING_CD.sub("", command)


def short_command(action: Action, commands: Sequence[NonRoutineCommand], length: int) -> str:
    """A script on one line, without the folders of long paths: `$ pytest …/test_tax.py`.

    `commands` are those of the script that are not routine. A long script is cut after `length`, and goes on with the
    names of the `commands` that the cut hides: `$ npm test && np… git push; npm publish`. If the cut hides none, the
    last one's last arguments follow instead.
    """
    script = clip_to_one_line(without_cd(action.command), COMMAND_CHARACTERS_READ)
    script = _DEEP_FOLDERS.sub(f"{texts.ELLIPSIS}/", script)
    if len(script) <= length + COMMAND_END_LENGTH:
        return _with_target(action, script)

    start = script[:length]
    distinct_names = dict.fromkeys((command.program, *command.subcommands) for command in commands)
    later_names: list[str] = []
    for words in reversed(distinct_names):  # from the end, since a script may have hundreds
        name = clip_to_one_line(" ".join(words), COMMAND_END_LENGTH)
        if name not in start and name not in later_names:
            later_names.insert(0, name)
        if len(later_names) == MOST_LATER_COMMANDS:
            break
    end = "; ".join(later_names)
    if commands and not later_names:
        end = one_line(" ".join(commands[-1].arguments)[-COMMAND_END_LENGTH:])
    return _with_target(action, f"{start}{texts.ELLIPSIS} {end}".rstrip())


def _with_target(action: Action, script: str) -> str:
    """Such as `$ make test`, or `$ reboot (host=db1)` if the call says where the script ran."""
    target = islice(target_of_script(action.tool, action.arguments).items(), MOST_ARGUMENTS)
    names_and_values = one_line(", ".join(f"{name}={value}" for name, value in target))
    return f"$ {script} ({names_and_values})" if names_and_values else f"$ {script}"


def call_label(action: Action, length: int = USUAL_CALL_LENGTH) -> str:
    """`$ make test` for a command, and `refund(order=7)` for any other call. `false` arguments are left out."""
    if action.command:
        return _with_target(action, clip_to_one_line(action.command, length))
    first_arguments = islice(action.arguments.items(), MOST_ARGUMENTS)
    shown = {name: value for name, value in first_arguments if value is not False}  # more room for the others
    value_length = _length_of_each(length, len(shown))
    arguments = ", ".join(f"{name}={value_label(value, value_length)}" for name, value in shown.items())
    return clip_to_one_line(f"{action.tool}({arguments})", length)


def value_label(value: object, length: int) -> str:
    """A JSON value on one line, without the quotation marks of JSON."""
    if not isinstance(value, str):
        return clip_to_one_line(json.dumps(value, ensure_ascii=False).replace('"', ""), length)
    if len(value) > LONGEST_WHOLE_PATH and value.startswith("/") and could_be_file_path(value):
        return f"{texts.ELLIPSIS}/{base_name(value)}"
    return clip_to_one_line(value, length)


def number_range(first: int, last: int) -> str:
    """The numbers of messages as the model knows them: "#3" or "#3-9"."""
    return f"#{first}" if first == last else f"#{first}-{last}"


# Files and edits


def shortest_distinct_names(paths: Iterable[str]) -> dict[str, str]:
    """For each path, its file's name with as many of its folders as tell it from the others: `cart/page.tsx`."""
    components_of = {path: path.replace("\\", "/").split("/") for path in paths}
    names: dict[str, str] = {}
    depth = 1  # how many of its last components each path that still lacks a name is tried with
    while len(names) < len(components_of):
        endings = {path: "/".join(components_of[path][-depth:]) for path in components_of if path not in names}
        paths_with_ending = Counter(endings.values())
        for path, ending in endings.items():
            is_whole_path = depth >= len(components_of[path])
            if paths_with_ending[ending] == 1 or is_whole_path:
                names[path] = ending
        depth += 1
    return names


def definitions_changed(changes: Iterable[FileAccess]) -> str:
    """The net effect of these changes on a file's functions and types, such as "added total, tax; removed sum"."""
    verb_by_name: dict[str, str] = {}
    for change in changes:
        old_names = dict.fromkeys(_DEFINITION.findall(change.old[:CHANGE_CHARACTERS_READ]))
        new_names = dict.fromkeys(_DEFINITION.findall(change.new[:CHANGE_CHARACTERS_READ]))
        added = {name: "added" for name in new_names if name not in old_names}
        removed = {name: "removed" for name in old_names if name not in new_names}
        for name, verb in (added | removed).items():
            if name not in verb_by_name:
                verb_by_name[name] = verb
            elif verb_by_name[name] != verb:  # this change undoes an earlier one
                del verb_by_name[name]

    phrases = []
    for verb in ("added", "removed"):
        names = [name for name in verb_by_name if verb_by_name[name] == verb]
        if names:
            more = f" {texts.ELLIPSIS}" if len(names) > MOST_DEFINITIONS else ""
            phrases.append(f"{verb} {', '.join(names[:MOST_DEFINITIONS])}{more}")
    return "; ".join(phrases)


def change_label(change: FileAccess, length: int) -> str:
    """What one edit did: each line that it took out after " - ", and each that it put in after " + ".

    Each of those starts on a new line. An edit that is no plain replacement has a `remark`, such as "moved from a.py",
    which is shown instead.
    """
    if change.remark:
        return clip_to_one_line(change.remark, length)
    old_lines = [line.strip() for line in change.old[:CHANGE_CHARACTERS_READ].split("\n")]
    new_lines = [line.strip() for line in change.new[:CHANGE_CHARACTERS_READ].split("\n")]
    unchanged = set(old_lines) & set(new_lines)
    removed = [line for line in old_lines if line and line not in unchanged]
    added = [line for line in new_lines if line and line not in unchanged]

    removed_length = length // REMOVED_LINES_DIVISOR if added else length
    return _with_sign("-", abridge_lines(removed, removed_length)) + _with_sign("+", abridge_lines(added, length))


def _with_sign(sign: str, abridged_lines: str) -> str:
    """Starts each line of a text from `abridge_lines` with a line break and the sign."""
    if not abridged_lines:
        return ""
    return "".join(f"\n {sign} {line}" for line in abridged_lines.split(_INDENTED_LINE_BREAK))


# Results


def error_or_first_line(action: Action, result: str, length: int) -> str:
    """The line that says why the call failed, or else the first line of its result that is not blank."""
    error = error_in(result) if action.failed else ""
    if error:
        return clip_to_one_line(error, length)
    first_line = next((line for line in output_lines(result) if line.strip()), "")
    return clip_to_one_line(first_line, length)


def id_fields_in(result: str) -> list[str]:
    """The fields of a JSON result that say what the call made and how that stands, such as "id=T-17", "status=open"."""
    fields_by_depth = defaultdict[int, dict[str, str]](dict)
    for match in _ID_FIELD.finditer(result, 0, IDS_WITHIN):
        open_braces = result.count("{", 0, match.start()) - result.count("}", 0, match.start())
        fields_by_depth[open_braces].setdefault(match["name"], match["value"])
    if not fields_by_depth:
        return []
    outermost = fields_by_depth[min(fields_by_depth)]  # deeper fields are of something else, such as an order's items
    return [f"{name}={value}" for name, value in islice(outermost.items(), MOST_IDS)]


def abridge_lines(lines: Sequence[str], length: int, priority: Callable[[str], float] = lambda line: 0) -> str:
    """As many of the distinct lines as fit in `length`, in their order, with "…" where others are left out.

    Lines are chosen by their `priority` and by how near they are to either end. Nearness adds 1 for the first line, and
    less for any other. In the text, each further line starts with a space.
    """
    stripped = [line.strip() for line in lines]
    lines = list(dict.fromkeys(line for line in stripped if line))
    all_fit = sum(map(len, lines)) <= length
    longest_line = length if all_fit else max(_length_of_each(length, len(lines)), SHORTEST_CUT_LINE)

    def worth(position: int) -> float:
        lines_before, lines_after = position, len(lines) - 1 - position
        # The added half makes the two ends take turns: the first line, the last, the second, and so on.
        distance_from_an_end = min(lines_before, lines_after + 0.5)
        return priority(lines[position]) + 1 / (1 + distance_from_an_end)

    chosen: dict[int, str] = {}  # by position
    length_left = length
    for position in sorted(range(len(lines)), key=worth, reverse=True):
        line = clip_to_one_line(lines[position], longest_line)
        length_left -= len(line)
        if length_left < 0 and chosen:  # the best line stays even if it is too long
            break
        chosen[position] = line

    pieces = []
    for are_chosen, positions in groupby(range(len(lines)), lambda position: position in chosen):
        if are_chosen:
            pieces.append(_INDENTED_LINE_BREAK.join(chosen[position] for position in positions))
        else:
            pieces.append(texts.ELLIPSIS)
    return " ".join(pieces)


def _length_of_each(length: int, pieces: int) -> int:
    """The characters that one of several values or lines may take, of `length` for them all."""
    return length // min(max(pieces, 1), LARGEST_LENGTH_DIVISOR)
