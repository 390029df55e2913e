"""The passages that are most likely to be needed again, as runs of whole lines under their source's name."""

from collections import defaultdict
from itertools import groupby

from foldline.compaction.note import texts
from foldline.compaction.note.draft import Draft
from foldline.compaction.note.passages import TELLING, Passage, passages

SMALLEST = 400  # tokens; in less, names say more
LEAST_NEW = 0.4  # of a passage's text, that the prompt does not hold yet
MOST_MISSES = 30


def body(draft: Draft, tokens: int) -> str:
    if tokens < SMALLEST:
        return ""
    shown = {line.strip() for text in draft.shown() for line in text.split("\n")}
    chosen: dict[str, list[Passage]] = {}
    misses = 0
    for passage, lines in _ranked(list(passages(draft)), shown):
        if sum(map(len, lines - shown)) < LEAST_NEW * sum(map(len, lines)):
            continue
        heading = texts.SKIPPED if passage.source in chosen else texts.SOURCE.format(name=passage.source)
        if (cost := draft.cost("\n".join((heading, *passage.lines)))) <= tokens:
            chosen.setdefault(passage.source, []).append(passage)
            shown |= lines
            tokens -= cost
        elif (misses := misses + 1) > MOST_MISSES:
            break
    return "\n".join(f"{texts.SOURCE.format(name=source)}\n{_joined(runs)}" for source, runs in chosen.items())


def _ranked(candidates: list[Passage], shown: set[str]) -> list[tuple[Passage, set[str]]]:
    """A line is worth the weights of all its sightings, and a passage what its new lines are worth for their size."""
    telling = [{text for line in p.lines if len(text := line.strip()) >= TELLING} for p in candidates]
    worth = defaultdict[str, float](float)
    for passage, lines in zip(candidates, telling, strict=True):
        for line in lines - shown:
            worth[line] += passage.weight
    scores = [
        sum(sorted(worth[line] * len(line) for line in lines - shown)) / (sum(map(len, passage.lines)) + 60)
        for passage, lines in zip(candidates, telling, strict=True)
    ]
    return [(candidates[n], telling[n]) for n in sorted(range(len(scores)), key=lambda n: -scores[n]) if scores[n]]


def _joined(runs: list[Passage]) -> str:
    """Oldest text first. Runs that were neighbours are one again."""
    blocks: list[list[str]] = []
    for _, of_one_text in groupby(sorted(runs, key=lambda p: (-p.place[0], p.place[1])), key=lambda p: p.place[0]):
        end = -1
        for passage in of_one_text:
            if passage.place[1] != end:
                blocks.append([])
            blocks[-1] += passage.lines
            end = passage.place[1] + len(passage.lines)
    return f"\n{texts.SKIPPED}\n".join("\n".join(block).strip("\n").rstrip() for block in blocks)
