"""The latest reads, edits, results and answers, cut into runs of lines. What a later edit outdated is never one."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from foldline.agents.calls import FileAccess
from foldline.agents.calls.files import fullest_paths
from foldline.agents.calls.results import lines_of
from foldline.compaction.note import texts
from foldline.compaction.note.draft import Draft
from foldline.compaction.note.labels import call_label
from foldline.compaction.note.recent_texts import Sighting, sightings

REACH = 200_000  # characters that are read
LONGEST_FILE = 30_000  # of one text
LONGEST_OUTPUT = 6000
LONGEST_LINE = 700  # of a line that is not split
FULL_RUN = 450
MOST_EDITS = 100  # after which nothing that was seen of a file is trusted
FEWEST_LINES, MOST_LINES = 4, 12
TELLING = 12  # characters; a shorter line, such as a brace, does not say where it is from
WEIGHTS = {"written": 3.0, "edited": 2.0, "read": 1.0, "output": 0.3, "data": 1.0, "answer": 0.3}

_BREAK = re.compile(r".{1,500}(?:\}, ?|[.!?] |。|$)|.{1,500}[ ,]|.{1,500}")


@dataclass(frozen=True, slots=True)
class Excerpt:
    source: str
    place: tuple[int, int]  # which text it is from, counted from the newest, and its first line's number there
    lines: tuple[str, ...]
    weight: float
    written: bool  # the assistant wrote it into a file


class _Text(NamedTuple):
    source: str
    lines: list[str]
    weight: float
    outdated: set[str]  # stripped lines
    written: bool = False


@dataclass
class _Later:
    """What the edits that are newer than the text in hand have done to each file."""

    rewritten: set[str] = field(default_factory=set)
    _lines: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    _parts: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def add(self, path: str, access: FileAccess) -> None:
        if access.whole or not (access.old or access.new) or len(self._parts[path]) > MOST_EDITS:
            self.rewritten.add(path)
            return
        old, new = ([line.strip() for line in text.strip().split("\n")] for text in (access.old, access.new))
        gone = {line for line in old if len(line) > 3 or (line and len(old) == 1)}.difference(new)
        self._lines[path] |= gone
        # What was replaced may begin or end in the middle of a line.
        self._parts[path] += gone & {old[0], old[-1]}

    def outdated(self, paths: Iterable[str], lines: list[str]) -> set[str]:
        text, outdated = "\n".join(lines), set[str]()
        for path in paths:
            parts = [part for part in self._parts[path] if part in text]
            outdated.update(self._lines[path], (line.strip() for part in parts for line in lines if part in line))
        return outdated

    def anywhere(self) -> set[str]:
        return set[str]().union(*self._lines.values())


def passages(draft: Draft) -> Iterator[Excerpt]:
    """Newest first. Those that the prompt still holds come too, since they show what the work is about."""
    reach = REACH
    for number, text in enumerate(_texts(draft)):
        for first, run in _runs(text.lines, text.outdated):
            yield Excerpt(text.source, (number, first), run, text.weight, text.written)
        if (reach := reach - sum(map(len, text.lines)) - 100) < 0:
            return


def _texts(draft: Draft) -> Iterator[_Text]:
    accesses = [access for action in draft.actions for access in action.accesses]
    fullest = fullest_paths(access.path for access in accesses)
    edited = {fullest[access.path] for access in accesses if access.how != "read"}
    later = _Later()
    for sighting in sightings(draft):
        action, fresh = sighting.action, sighting.fresh
        paths = {fullest[access.path] for access in action.accesses} if action else set()
        if action and sighting.kind == "call":
            for access in (access for access in reversed(action.accesses) if access.how != "read"):
                if (path := fullest[access.path]) not in later.rewritten and access.new:
                    lines = access.new[:LONGEST_FILE].split("\n")
                    yield _Text(path, lines, WEIGHTS["written"] * fresh, later.outdated([path], lines), written=True)
                later.add(path, access)
        elif not paths:
            yield from _other(draft, sighting, later)
        elif action and all(access.how == "read" for access in action.accesses) and not paths & later.rewritten:
            source = min(paths) if len(paths) == 1 else call_label(action, 160)
            lines, weight = lines_of(sighting.text, LONGEST_FILE), WEIGHTS["edited" if paths & edited else "read"]
            yield _Text(source, lines, weight * fresh, later.outdated(paths, lines))


def _other(draft: Draft, sighting: Sighting, later: _Later) -> Iterator[_Text]:
    """A result that is no file's text, or an answer to the person."""
    action, after = sighting.action, draft.messages[sighting.index + 1 : sighting.index + 2]
    if sighting.kind == "result" and action and not action.failed:
        source = call_label(action, 120) if action.tool or action.command else texts.RESULT
        weight = WEIGHTS["data" if sighting.text.startswith(("{", "[")) and not action.command else "output"]
        yield _Text(source, lines_of(sighting.text, LONGEST_OUTPUT), weight * sighting.fresh, later.anywhere())
    elif sighting.kind == "answer" and after and after[0].role == "user":
        lines = sighting.text[:LONGEST_OUTPUT].split("\n")
        yield _Text(texts.OWN_WORDS, lines, WEIGHTS["answer"] * sighting.fresh, set())


def _runs(lines: list[str], outdated: set[str]) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Paragraphs and blocks, each with the number of its first line. A very long line counts as several."""
    if max(map(len, lines), default=0) > LONGEST_LINE:
        current = (line if line.strip() not in outdated else "" for line in lines)
        lines = [piece for line in current for piece in (_BREAK.findall(line) if len(line) > LONGEST_LINE else [line])]
    start = size = 0
    for end, line in enumerate(lines, 1):
        stripped, size = line.strip(), size + len(line)
        if stripped in outdated:
            if end - 1 > start:
                yield start, tuple(lines[start : end - 1])
            start, size = end, 0
        elif end - start >= (MOST_LINES if stripped else FEWEST_LINES) or size > FULL_RUN or end == len(lines):
            yield start, tuple(lines[start:end])
            start, size = end, 0
