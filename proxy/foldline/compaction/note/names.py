"""Identifiers, file names and ids from the folded steps that appear nowhere else in the prompt, best first."""

import re
import string
from collections import defaultdict
from functools import lru_cache
from itertools import filterfalse

from foldline.agents.calls.file_access import name_of
from foldline.compaction.note import texts
from foldline.compaction.note.draft import Draft
from foldline.compaction.note.labels import call_label
from foldline.compaction.note.recent_texts import Sighting, sightings

REACH = 300_000  # characters of results that are read, and as many of everything else
LONGEST_READ = 30_000  # of one text
WEIGHTS = {"call": 6.0, "answer": 3.0, "words": 3.0, "result": 1.0}
CROWDING = 0.2
SMALLEST_GROUP = 3

_ACCENTED = "".join(filter(str.isalpha, map(chr, range(192, 256))))  # other scripts end a name, as a space does
_KEPT = frozenset((string.ascii_letters + string.digits + "_.-@#" + _ACCENTED).encode("latin-1"))
_SPACED = bytes(byte if byte in _KEPT else 32 for byte in range(256))
_NAME = re.compile(
    r"[a-z][A-Z]|[^\W_]_[^\W_]|[A-Za-z]-?\d|\d[A-Z]|\w\w\.[a-z]|\w@\w|^#\d\d|^(?:\d{3,}-)*\d{5,}(?<=.{7})$"
)
_FILE = re.compile(r"[\w.-]+\.[a-z]{1,4}|[\w.-]+@[\w.-]+")
_KEY = re.compile(r'"[a-z_]{1,60}\d?":')
_NOISE = re.compile(r"[\d.]+(?:ms|s|px|rem|[KMG]i?B)|\d{4}-\d\d-\d\dT.*|\d\dT\d\d|[\d.]+Z")


def body(draft: Draft, tokens: int) -> str:
    scores, places = _scored(draft)
    shown = {part for text in draft.shown() for name in names_in(text) for part in (name, *name.split("."))}
    chosen = defaultdict[str, list[str]](list)
    for name in sorted(scores.keys() - shown, key=lambda name: (-scores[name] / (len(name) + 12), name)):
        group = chosen[places[name]]
        cost = draft.source.conversation.count(f" {name}")
        cost += draft.cost(places[name]) + 2 if len(group) + 1 == SMALLEST_GROUP else 0
        if (tokens := tokens - cost) < draft.cost(f"{texts.ELSEWHERE}:"):
            break
        group.append(name)
    few = [name for names in chosen.values() if len(names) < SMALLEST_GROUP for name in names]
    groups = {place: names for place, names in chosen.items() if len(names) >= SMALLEST_GROUP} | {texts.ELSEWHERE: few}
    return "\n".join(f"{place}: {' '.join(names)}" for place, names in groups.items() if names)


def _scored(draft: Draft) -> tuple[dict[str, float], dict[str, str]]:
    scores, places = defaultdict[str, float](float), dict[str, str]()
    reach = {True: REACH, False: REACH}
    for sighting in sightings(draft):
        if reach[is_result := sighting.kind == "result"] < 0:
            if reach[not is_result] < 0:
                break
            continue
        text = sighting.text if len(sighting.text) <= LONGEST_READ else sighting.text[:LONGEST_READ].rpartition(" ")[0]
        if is_result and text.startswith(("{", "[")):  # a record's keys are in every such record
            text = _KEY.sub("", text)
        reach[is_result] -= len(text) + 100
        if names := names_in(text):
            # A name among hundreds is less likely to have been noticed than one among few.
            weight = WEIGHTS[sighting.kind] * sighting.fresh / len(names) ** CROWDING
            for name in names:
                scores[name] += weight
            places.update(dict.fromkeys(names.difference(places), _place(sighting)))
    return scores, places


def _place(sighting: Sighting) -> str:
    if sighting.action is None:
        return texts.OWN_WORDS if sighting.kind == "answer" else texts.CONVERSATION
    if len({access.path for access in sighting.action.accesses}) == 1:
        return name_of(sighting.action.accesses[0].path)
    if sighting.action.command or not sighting.action.tool:
        return texts.OUTPUT if sighting.action.command else texts.RESULT
    label = call_label(sighting.action, 61)
    return label if len(label) <= 60 else sighting.action.tool[:60]


def names_in(text: str) -> set[str]:
    spaced = text.encode("latin-1", "replace").replace(b"\\n", b" ").replace(b"\\t", b" ").translate(_SPACED)
    words = spaced.split()
    # Most words are plain, and these filters drop them without a step of Python for each.
    odd = {*filterfalse(bytes.isalpha, words), *filterfalse(bytes.istitle, filterfalse(bytes.islower, words))}
    return {name for word in odd if 5 < len(word) < 80 for name in _names(word)}


@lru_cache(50_000)
def _names(word: bytes) -> tuple[str, ...]:
    """A file name whole; of a chain such as `self.parser.read_header`, the links that are no plain words."""
    text = word.decode("latin-1").strip(".-@")
    parts = [text] if _FILE.fullmatch(text) else text.split(".")
    return tuple(part for part in parts if len(part) > 5 and _NAME.search(part) and not _NOISE.fullmatch(part))
