"""The blocks of the files being worked on that are most likely to be needed again. Imports are left out."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, pairwise
from math import fsum, sqrt
from typing import NamedTuple

from foldline.compaction.note import texts
from foldline.compaction.note.draft import Draft, unlabelled
from foldline.compaction.note.names import IMPORTS, in_use, names_in
from foldline.compaction.note.open_files import OpenFile, open_files
from foldline.compaction.note.quotes import MOST_MISSES

LONGEST_BLOCK = 900  # characters; a longer one is divided where its inner blocks start
TELLING = 12  # characters; a shorter line, such as a brace, does not say where it is from
MOST_FILES = 36


class _Block(NamedTuple):
    worth: float  # for each token
    file: OpenFile
    place: tuple[int, int]  # the number of its part, and its own there
    text: str


def body(draft: Draft, tokens: int) -> str:
    shown = {line.strip() for text in draft.shown() for line in text.split("\n")}
    chosen, misses = defaultdict[str, list[_Block]](list), 0
    for block in draft.once(_blocks):
        lines = _telling(block.text)
        if 2 * sum(map(len, lines - shown)) <= sum(map(len, lines)):
            continue
        cost = draft.cost(block.text) + (1 if block.file.path in chosen else draft.cost(_title(draft, block.file)))
        if cost <= tokens:
            chosen[block.file.path].append(block)
            shown |= lines
            tokens -= cost
        elif (misses := misses + 1) > MOST_MISSES:
            break
    return unlabelled("\n".join(f"{_title(draft, blocks[0].file)}\n{_joined(blocks)}" for blocks in chosen.values()))


def _blocks(draft: Draft) -> list[_Block]:
    """A block is worth more the more often and lately it was seen, and if it has the names that are in use."""
    files = sorted((file for file in open_files(draft) if file.parts), key=lambda file: -file.sources[-1])
    used, blocks = draft.once(in_use), []
    for file in files[:MOST_FILES]:
        for number, part in enumerate(file.parts):
            for place, text in enumerate(_divided(IMPORTS.sub("", part + "\n").split("\n")[:-1])):
                attention = fsum(file.attention.get(line, 0) * len(line) for line in _telling(text))
                relevance = 1 + 3 * sqrt(fsum(used.get(name, 0) for name in names_in(text)))
                worth = attention / (len(text) + 60) * relevance * (2 if file.edited else 1)
                blocks.append(_Block(worth, file, (number, place), text))
    return sorted(blocks, key=lambda block: -block.worth)


def _divided(lines: list[str]) -> Iterator[str]:
    """Whole definitions, or the whole statements and paragraphs of a long one. Small neighbours stay together."""
    if sum(map(len, lines)) <= LONGEST_BLOCK or len(lines) == 1:
        yield "\n".join(lines)
        return
    # The least indented line after a blank one starts a block. Without blank lines, any that closes nothing can.
    filled = [n for n in range(1, len(lines)) if lines[n].strip(" \t)]};,")]
    starts = [n for n in filled if not lines[n - 1].strip()] or filled or [len(lines) // 2]
    indents = {n: len(lines[n]) - len(lines[n].lstrip()) for n in starts}
    cuts, least = [0], min(indents.values())
    for n in starts:
        if indents[n] == least and sum(map(len, lines[cuts[-1] : n])) > LONGEST_BLOCK // 6:
            cuts.append(n)
    for start, end in pairwise((*(cuts if len(cuts) > 1 else (0, len(lines) // 2)), len(lines))):
        yield from _divided(lines[start:end])


def _telling(text: str) -> set[str]:
    return {stripped for line in text.split("\n") if len(stripped := line.strip()) >= TELLING}


def _title(draft: Draft, file: OpenFile) -> str:
    return texts.SOURCE.format(path=file.path, numbers=draft.numbers(file.sources[-3:]))


def _joined(blocks: list[_Block]) -> str:
    """Blocks that were neighbours are one again."""
    ordered = enumerate(sorted(blocks, key=lambda block: block.place))
    runs = groupby(ordered, lambda pair: (pair[1].place[0], pair[1].place[1] - pair[0]))
    return f"\n{texts.SKIPPED}\n".join("\n".join(block.text for _, block in run).strip("\n") for _, run in runs)
