"""The project's own identifiers, file names and ids that appear nowhere else in the prompt, best first.

What a result has only in its imports, or as a member of something imported, is a library's. So `bytes.NewBuffer` in a
file that was read is left out, and a function that the file defines is not.
"""

import re
import string
from collections import defaultdict
from collections.abc import Container, Iterator
from functools import lru_cache
from itertools import filterfalse, islice
from math import sqrt
from typing import NamedTuple

from foldline.agents.calls.arguments import decoded, strings_in
from foldline.agents.calls.effects import effect_of
from foldline.agents.calls.file_access import name_of
from foldline.agents.calls.results import lines_of
from foldline.compaction.note import texts
from foldline.compaction.note.draft import LONGEST_READ, Draft, freshness
from foldline.compaction.note.labels import call_label

REACH = 300_000  # characters of results that are read, and as many of everything else

IMPORTS = re.compile(
    r"^(?:(?:from \S+ )?import(?: type)? [({][^)}]*[)}].*|(?:import|package|using|use|#include) \S.*|from \S+ import .*"
    r"|(?:const|var) .{1,200} = require\(.*)\n",
    re.M,
)
_ACCENTED = "".join(filter(str.isalpha, map(chr, range(192, 256))))  # other scripts end a name, as a space does
_KEPT = frozenset((string.ascii_letters + string.digits + "_.-@#" + _ACCENTED).encode("latin-1"))
_SPACED = bytes(byte if byte in _KEPT else 32 for byte in range(256))
_NAME = re.compile(
    r"[a-z][A-Z]|[^\W_]_[^\W_]|[A-Za-z]-?\d|\d[A-Z]|\w\w\.[a-z]|\w@\w|^#\d\d|^(?:\d{3,}-)*\d{5,}(?<=.{7})$"
)
_FILE = re.compile(r"[\w.-]+\.[a-z]{1,4}|[\w.-]+@[\w.-]+")
_LINE_NUMBER = re.compile(r"(?<=\.[a-z])([a-z]{0,3})-\d+(?:-.*|$)")  # as grep puts it after a file's name
# Durations, sizes, times, and words with a number of bits, such as float64.
_NOISE = re.compile(r"[\d.]+[A-Za-z]{1,3}|(?:\d{4}-\d\d-)?\d\dT\d.*|[A-Za-z]+(?:8|16|32|64|128|256)")


class _Text(NamedTuple):
    place: int
    text: str
    fresh: float
    is_result: bool


def body(draft: Draft, tokens: int) -> str:
    scores, places = draft.once(_scored)
    shown = {part for text in draft.shown() for name in names_in(text) for part in (name, *name.split("."))}
    chosen = defaultdict[int, list[str]](list)
    for name in sorted(scores.keys() - shown, key=lambda name: (-scores[name] / (len(name) + 12), name)):
        group = chosen[places[name]]
        cost = draft.source.conversation.count(f" {name}")
        cost += draft.cost(_place(draft, places[name])) + 1 if len(group) == 2 else 0
        if (tokens := tokens - cost) < draft.cost(f"{texts.ELSEWHERE}:"):
            break
        group.append(name)
    groups = {_place(draft, index): names for index, names in sorted(chosen.items()) if len(names) > 2}
    groups[texts.ELSEWHERE] = [name for names in chosen.values() if len(names) <= 2 for name in names]
    return "\n".join(f"{place}: {' '.join(names)}" for place, names in groups.items() if names)


def in_use(draft: Draft) -> dict[str, float]:
    """The names in the latest requests, answers and calls, each with how much of the talk is about it."""
    used = defaultdict[str, float](float)
    for seen in islice((seen for seen in _newest_first(draft) if not seen.is_result), 100):
        for name in (names := names_in(seen.text[:4000])):
            used[name] += seen.fresh / sqrt(len(names)) / 4
    return used


def names_in(text: str, imported: Container[bytes] = ()) -> set[str]:
    spaced = text.encode("latin-1", "replace").replace(b"\\n", b" ").replace(b"\\t", b" ").translate(_SPACED)
    words = spaced.split()
    # Most words are plain, and these filters drop them without a step of Python for each.
    odd = {*filterfalse(bytes.isalpha, words), *filterfalse(bytes.istitle, filterfalse(bytes.islower, words))}
    own = (word for word in odd if 5 < len(word) < 80)
    return {name for word in own for name in _names(word, word.partition(b".")[0] in imported)}


@lru_cache(50_000)
def _names(word: bytes, imported: bool) -> tuple[str, ...]:
    """A file name whole; of a chain such as `self.parser.read_header`, the links that are no plain words."""
    text = word.decode("latin-1").rstrip(".-@").lstrip("-@")
    text = _LINE_NUMBER.sub(r"\1", text)
    parts = [text.lstrip(".")] if _FILE.fullmatch(text) else [] if imported else text.split(".")
    return tuple(part for part in parts if len(part) > 5 and _NAME.search(part) and not _NOISE.fullmatch(part))


def _scored(draft: Draft) -> tuple[dict[str, float], dict[str, int]]:
    scores, places = defaultdict[str, float](float), dict[str, int]()
    read = list(_newest_first(draft))
    imports = " ".join(line for seen in read if seen.is_result for line in IMPORTS.findall(seen.text[:3000]))
    imported = set(imports.encode("latin-1", "replace").translate(_SPACED).split())
    for seen in read:
        if names := names_in(seen.text, imported if seen.is_result else ()):
            # A name among hundreds is less likely to have been noticed than one among few.
            weight = (1 if seen.is_result else 5) * seen.fresh / len(names) ** 0.2
            for name in names:
                scores[name] += weight
            places.update(dict.fromkeys(names.difference(places), seen.place))
    return scores, places


def _newest_first(draft: Draft) -> Iterator[_Text]:
    reach, age = {True: REACH, False: REACH}, 0
    for index in range(len(draft.messages) - 1, -1, -1) if draft.actions else ():
        message = draft.messages[index]
        age += message.role == "assistant"
        if reach[is_result := message.role == "tool"] > 0:
            arguments = (text for call in message.calls for text in strings_in(decoded(call.arguments)))
            text = "\n".join((message.text, *arguments))
            if (action := draft.answered.get(index)) and action.command:  # the agent's wrapping has ids of its own
                text = "\n".join(lines_of(text, LONGEST_READ))
            text = text if len(text) <= LONGEST_READ else text[:LONGEST_READ].rpartition(" ")[0]
            reach[is_result] -= len(text) + 100
            yield _Text(index, text, freshness(age), is_result)


def _place(draft: Draft, index: int) -> str:
    """The message's number and, for a result, the file or the record that it holds."""
    action, what = draft.answered.get(index), ""
    if action and action.accesses:
        what = name_of(action.accesses[0].path)
    elif action and effect_of(action) == "fetches":
        what = call_label(action, 60)
    return f"#{draft.number(index)} {what}".rstrip()
