"""The latest reads, edits, results and answers, cut into runs of lines. What a later edit outdated is never one."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from foldline.compaction.note import texts
from foldline.compaction.note.draft import Draft
from foldline.compaction.note.labels import call_label
from foldline.compaction.note.sightings import Sighting, sightings
from foldline.compaction.note.work import Touch
from foldline.compaction.note.work.files import fullest_paths
from foldline.compaction.note.work.results import lines_of

REACH = 250_000  # characters that are read
LONGEST_FILE = 30_000  # of one text
LONGEST_OUTPUT = 6000
LONGEST_RUN = 700
FEWEST_LINES, MOST_LINES = 4, 12
TELLING = 12  # characters; a shorter line, such as a brace, does not say where it is from
WEIGHTS = {"written": 3.0, "edited": 2.0, "read": 1.0, "output": 0.3, "data": 1.0, "answer": 0.3}

_BREAK = re.compile(r".{1,500}(?:\}, ?|[.!?] |。|$)|.{1,500}[ ,]|.{1,500}")


@dataclass(frozen=True, slots=True)
class Passage:
    source: str
    place: tuple[int, int]  # which text it is from, counted from the newest, and its first line's number there
    lines: tuple[str, ...]
    weight: float


@dataclass
class _Later:
    """What the edits that are newer than the text in hand have done to each file."""

    removed: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    rewritten: set[str] = field(default_factory=set)

    def add(self, path: str, touch: Touch) -> None:
        if touch.whole or not (touch.old or touch.new):
            self.rewritten.add(path)
        else:
            self.removed[path] |= _stripped(touch.old) - _stripped(touch.new)


def passages(draft: Draft) -> Iterator[Passage]:
    """Newest first. Those that the prompt still holds come too, since they show what the work is about."""
    reach = REACH
    for number, (source, lines, weight, outdated) in enumerate(_texts(draft)):
        for first, run in _runs(lines, outdated):
            yield Passage(source, (number, first), run, weight)
        if (reach := reach - sum(map(len, lines)) - 100) < 0:
            return


def _texts(draft: Draft) -> Iterator[tuple[str, list[str], float, set[str]]]:
    touches = [touch for action in draft.actions for touch in action.touches]
    fullest = fullest_paths(touch.path for touch in touches)
    edited = {fullest[touch.path] for touch in touches if touch.how != "read"}
    later = _Later()
    for sighting in sightings(draft):
        action, fresh = sighting.action, sighting.fresh
        paths = {fullest[touch.path] for touch in action.touches} if action else set()
        if action and sighting.kind == "call":
            for touch in (touch for touch in reversed(action.touches) if touch.how != "read"):
                if (path := fullest[touch.path]) not in later.rewritten and touch.new:
                    yield path, touch.new[:LONGEST_FILE].split("\n"), WEIGHTS["written"] * fresh, later.removed[path]
                later.add(path, touch)
        elif action and paths and all(touch.how == "read" for touch in action.touches):
            if not paths & later.rewritten:
                source = min(paths) if len(paths) == 1 else call_label(action, 160)
                weight = WEIGHTS["edited" if paths & edited else "read"] * fresh
                outdated = set[str]().union(*(later.removed[path] for path in paths))
                yield source, lines_of(sighting.text, LONGEST_FILE), weight, outdated
        elif not paths:
            yield from _other(draft, sighting, later)


def _other(draft: Draft, sighting: Sighting, later: _Later) -> Iterator[tuple[str, list[str], float, set[str]]]:
    action, after = sighting.action, draft.messages[sighting.index + 1 : sighting.index + 2]
    if sighting.kind == "result" and action and not action.failed:
        source = call_label(action, 120) if action.tool or action.command else texts.RESULT
        weight = WEIGHTS["data" if sighting.text.startswith(("{", "[")) and not action.command else "output"]
        yield source, lines_of(sighting.text, LONGEST_OUTPUT), weight * sighting.fresh, later.removed[""]
    elif sighting.kind == "answer" and after and after[0].role == "user":
        yield texts.OWN_WORDS, sighting.text[:LONGEST_OUTPUT].split("\n"), WEIGHTS["answer"] * sighting.fresh, set()


def _runs(lines: list[str], outdated: set[str]) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Paragraphs and blocks, each with the number of its first line. A very long line counts as several."""
    if max(map(len, lines), default=0) > LONGEST_RUN:
        lines = [piece for line in lines for piece in (_BREAK.findall(line) if len(line) > LONGEST_RUN else [line])]
    start = size = 0
    for n, line in enumerate(lines):
        stripped, size = line.strip(), size + len(line)
        if stripped in outdated:
            if n > start:
                yield start, tuple(lines[start:n])
            start, size = n + 1, 0
        elif n + 1 - start >= (MOST_LINES if stripped else FEWEST_LINES) or size > LONGEST_RUN // 2 + 300 * bool(
            n > start
        ):
            yield start, tuple(lines[start : n + 1])
            start, size = n + 1, 0
    if start < len(lines):
        yield start, tuple(lines[start:])


def _stripped(text: str) -> set[str]:
    return {stripped for line in text[:LONGEST_FILE].split("\n") if len(stripped := line.strip()) > 3}
