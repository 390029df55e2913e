"""A call, an edit and a result, each cut to a given number of characters."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby, islice

from foldline.agents.calls import Action, FileAccess
from foldline.agents.calls.file_access import is_path, name_of
from foldline.compaction.note import texts

LONGEST_CALL = 200  # characters
LONGEST_CHANGE = 20_000
SHORTEST_LINE = 100
DEFINITION = re.compile(
    r"^[ \t]{0,12}(?:(?:export|default|pub|public|private|protected|static|async|final) ){0,4}"
    r"(?:def|class|func(?: \([^)\n]{1,80}\))?|function|fn|interface|struct|enum|type|trait) (\w{1,80})\b(?!\.)",
    re.M,
)


def one_line(text: str, length: int) -> str:
    """Of a longer text, the start and the end, cut between words where it has any."""
    line = " ".join((text if len(text) < length * 8 else f"{text[: length * 4]} … {text[-length * 4 :]}").split())
    if len(line) <= length:
        return line
    head, tail = line[: length * 2 // 3], line[-length // 3 :]
    head = head.rpartition(" ")[0] if " " in head[len(head) // 2 :] else head
    return f"{head} … {tail.partition(' ')[2] if ' ' in tail[: len(tail) // 2] else tail}"


def call_label(action: Action, length: int = LONGEST_CALL) -> str:
    if action.command:
        return f"$ {one_line(action.command, length)}"
    given = [(name, value) for name, value in islice(action.arguments.items(), 8) if value is not False]
    each = max(length // max(len(given), 1), length // 3)
    return one_line(f"{action.tool}({', '.join(f'{name}={_value(value, each)}' for name, value in given)})", length)


def _value(value: object, length: int) -> str:
    if isinstance(value, str):
        return (
            f"…/{name_of(value)}" if len(value) > 40 and value[0] == "/" and is_path(value) else one_line(value, length)
        )
    return one_line(json.dumps(value, ensure_ascii=False).replace('"', ""), length)


def definitions_changed(changes: Iterable[FileAccess]) -> str:
    """The functions and types that the changes added and removed, all told."""
    verbs: dict[str, str] = {}
    for change in changes:
        old, new = (dict.fromkeys(DEFINITION.findall(text[:LONGEST_CHANGE])) for text in (change.old, change.new))
        for verb, names, others in (("added", new, old), ("removed", old, new)):
            for name in (name for name in names if name not in others):
                if verbs.setdefault(name, verb) != verb:
                    del verbs[name]
    by_verb = {verb: [name for name in verbs if verbs[name] == verb] for verb in ("added", "removed")}
    return "; ".join(
        f"{verb} {', '.join(names[:6])}{' …' * (len(names) > 6)}" for verb, names in by_verb.items() if names
    )


def change_label(change: FileAccess, length: int) -> str:
    """What one edit did, as the lines that it took out and put in."""
    old, new = ([line.strip() for line in text[:LONGEST_CHANGE].split("\n")] for text in (change.old, change.new))
    same = {"", *(set(old) & set(new))}
    gone, come = ([line for line in lines if line not in same] for lines in (old, new))
    shown = (("- ", digest(gone, length // 3 if come else length)), ("+ ", digest(come, length)))
    return one_line(change.means, length) or "".join(
        f"\n {text}".replace("\n ", f"\n {sign}") for sign, text in shown if text
    )


def digest(lines: Sequence[str], length: int, noticed: Callable[[str], float] = lambda line: 0) -> str:
    """The lines if they fit in `length` characters, and else those that were most `noticed` and those at the ends."""
    lines = list(dict.fromkeys(filter(None, map(str.strip, lines))))
    longest, chosen = max(length // min(len(lines) or 1, 3), SHORTEST_LINE), dict[int, str]()
    if sum(map(len, lines)) <= length:
        longest = length
    for n in sorted(range(len(lines)), key=lambda n: -noticed(lines[n]) - 1 / (1 + min(n, len(lines) - n - 0.5))):
        line = one_line(lines[n], longest)
        if (length := length - len(line)) < 0 and chosen:
            break
        chosen[n] = line
    runs = groupby(range(len(lines)), chosen.__contains__)
    return " ".join("\n ".join(chosen[n] for n in run) if kept else texts.SKIPPED for kept, run in runs)
