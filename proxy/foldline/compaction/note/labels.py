"""An action and an edit, each in a few words on one line."""

import json
import re
from itertools import islice

from foldline.agents.calls import Action, FileAccess
from foldline.agents.calls.file_access import is_path, name_of
from foldline.compaction.note.draft import one_line

LONGEST_VALUE = 60  # characters
_DEFINITION = re.compile(
    r"^[ \t]{0,12}(?:(?:export|default|pub|public|private|protected|static|async|final) ){0,4}"
    r"(?:def|class|func(?: \([^)\n]{1,80}\))?|function|fn|interface|struct|enum|type|trait) (\w{1,80})",
    re.M,
)


def call_label(action: Action, length: int) -> str:
    if action.command:
        first, _, rest = action.command.strip().partition("\n")
        if "<<" not in first:
            return f"$ {one_line(action.command, length)}"
        # What follows a here-document is often what matters: the run of the script that it holds.
        last = rest.rpartition("\n")[2]
        return f"$ {one_line(first, length)} … {one_line(last, length // 2) if ' ' in last else ''}".rstrip()
    given = [(name, value) for name, value in islice(action.arguments.items(), 8) if value is not False]
    values = (f"{name}={_short(_plain(value))}" for name, value in given)
    return one_line(f"{action.tool}({', '.join(values)})", length)


def _short(value: str) -> str:
    """Of a path, the end says the most."""
    if len(value) > LONGEST_VALUE and value.startswith("/") and is_path(value):
        return f"…/{value[-LONGEST_VALUE // 2 :].partition('/')[2] or name_of(value)}"
    return one_line(value, LONGEST_VALUE)


def _plain(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_flat, value[:8]))}]"
    return _flat(value)


def _flat(value: object) -> str:
    if isinstance(value, dict):
        return " ".join(str(item)[:LONGEST_VALUE] for item in list(value.values())[:4] if isinstance(item, str | int))
    return value if isinstance(value, str) else "[…]" if isinstance(value, list) else json.dumps(value)


def change_label(access: FileAccess) -> str:
    """The definitions that it added or removed, or else the first line that it changed."""
    if access.means or not (access.old or access.new):
        return one_line(access.means, 70)
    old, new = (dict.fromkeys(_DEFINITION.findall(text[:20_000])) for text in (access.old, access.new))
    if added := [name for name in new if name not in old]:
        return f"added {', '.join(added[:3])}"
    if removed := [name for name in old if name not in new]:
        return f"removed {', '.join(removed[:3])}"
    if access.whole and (length := len(access.new.splitlines())) > 1:
        return f"wrote {length} lines"
    before, after = ([line.strip() for line in text[:20_000].split("\n")] for text in (access.old, access.new))
    for verb, lines, others in (("wrote", after, set(before)), ("removed", before, set(after))):
        if changed := [line for line in lines if len(line) > 8 and line not in others]:
            line = next((line for line in changed if not line.startswith(("//", "#", "*", "/*"))), changed[0])
            return f"{verb} `{one_line(line, 60)}`"
    return ""
