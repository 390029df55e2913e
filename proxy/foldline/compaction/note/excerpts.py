"""The passages that are most likely to be needed again, as runs of whole lines under their source's name."""

from collections import Counter, defaultdict
from itertools import chain, groupby, islice, pairwise
from math import fsum, sqrt

from foldline.compaction.note import texts
from foldline.compaction.note.draft import Draft, unlabelled
from foldline.compaction.note.names import names_in
from foldline.compaction.note.passages import TELLING, Excerpt, passages
from foldline.compaction.note.recent_texts import sightings

SMALLEST = 400  # tokens; in less, names say more
LEAST_NEW = 0.4  # of a passage's text, that the prompt does not hold yet
MOST_MISSES = 30
NEIGHBOUR = 0.25  # the part of a passage's score that comes from each one beside it
RELEVANCE = 3
TALK_REACH = 100  # calls, answers and requests, whose names are those in use
LONGEST_TALK = 4000  # characters of one


def body(draft: Draft, tokens: int) -> str:
    if tokens < SMALLEST:
        return ""
    label = texts.ANSWERED.format(text="")
    shown = {line.removeprefix(label).strip() for text in draft.shown() for line in text.split("\n")}
    chosen: dict[str, list[Excerpt]] = {}
    misses = 0
    for passage, lines in _ranked(draft, shown):
        if sum(map(len, lines - shown)) < LEAST_NEW * sum(map(len, lines)):
            continue
        gap = texts.WRITTEN_LATER if passage.written else texts.SKIPPED
        heading = gap if passage.source in chosen else texts.SOURCE.format(name=passage.source)
        if (cost := draft.cost("\n".join((heading, *passage.lines)))) <= tokens:
            chosen.setdefault(passage.source, []).append(passage)
            shown |= lines
            tokens -= cost
        elif (misses := misses + 1) > MOST_MISSES:
            break
    blocks = (f"{texts.SOURCE.format(name=source)}\n{_joined(runs)}" for source, runs in chosen.items())
    return unlabelled("\n".join(blocks))


def _ranked(draft: Draft, shown: set[str]) -> list[tuple[Excerpt, set[str]]]:
    """A passage is worth more the more often and lately it was seen, and if it has the names that are in use."""
    candidates = list(passages(draft))
    telling = [{text for line in p.lines if len(text := line.strip()) >= TELLING} for p in candidates]
    worth = _worth(candidates, telling)
    own = [
        fsum(worth[line] * len(line) for line in lines - shown) / (sum(map(len, passage.lines)) + 60) * relevance
        for passage, lines, relevance in zip(candidates, telling, _relevance(draft, candidates), strict=True)
    ]
    # Sharing a score with its neighbours makes for a few long runs, which read better than many short ones.
    scores = list(own)
    for n, (passage, following) in enumerate(pairwise(candidates)):
        if _adjoins(passage, following):
            scores[n] += (own[n + 1] - own[n]) * NEIGHBOUR
            scores[n + 1] += (own[n] - own[n + 1]) * NEIGHBOUR
    return [(candidates[n], telling[n]) for n in sorted(range(len(own)), key=lambda n: -scores[n]) if own[n]]


def _worth(candidates: list[Excerpt], telling: list[set[str]]) -> dict[str, float]:
    """A line counts once for each text that has it. One that a text repeats is boilerplate, and counts for less."""
    worth = defaultdict[str, float](float)
    for _, group in groupby(zip(candidates, telling, strict=True), key=lambda pair: pair[0].place[0]):
        of_one_text = list(group)
        weight = of_one_text[0][0].weight
        for line, times in Counter(chain.from_iterable(lines for _, lines in of_one_text)).items():
            worth[line] += weight / sqrt(times)
    return worth


def _relevance(draft: Draft, candidates: list[Excerpt]) -> list[float]:
    in_use = defaultdict[str, float](float)
    for sighting in islice((s for s in sightings(draft) if s.kind != "result"), TALK_REACH):
        names = names_in(sighting.text[:LONGEST_TALK])
        for name in names:
            in_use[name] += sighting.fresh / sqrt(len(names))
    used = [names_in("\n".join(passage.lines)) & in_use.keys() for passage in candidates]
    spread = Counter(chain.from_iterable(used))
    return [1 + RELEVANCE * sqrt(fsum(in_use[name] / sqrt(spread[name]) for name in names)) for names in used]


def _joined(runs: list[Excerpt]) -> str:
    """Oldest text first. Runs that were neighbours are one again."""
    runs = sorted(runs, key=lambda run: (-run.place[0], run.place[1]))
    blocks = [list(runs[0].lines)]
    for before, run in pairwise(runs):
        if not _adjoins(before, run):
            is_edit = run.written and run.place[0] != before.place[0]
            blocks.extend(([texts.WRITTEN_LATER if is_edit else texts.SKIPPED], []))
        blocks[-1] += run.lines
    return "\n".join("\n".join(block).strip("\n").rstrip() for block in blocks)


def _adjoins(before: Excerpt, after: Excerpt) -> bool:
    return after.place == (before.place[0], before.place[1] + len(before.lines))
