"""The section that quotes the files being worked on: the blocks that are most likely to be needed again.

A block is a whole definition, statement or paragraph. Imports are left out, and so is what the prompt shows anyway.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from math import fsum, sqrt
from typing import NamedTuple

from foldline.compaction.note import names, texts
from foldline.compaction.note.draft import Draft, SectionBody
from foldline.compaction.note.names import IMPORTS, names_in_use
from foldline.compaction.note.open_files import OpenFile, open_files
from foldline.compaction.note.quotes import MOST_MISSES
from foldline.core.text import escape_speaker_labels

NAMES_SHARE = 0.4  # the excerpts leave up to this share of their room for the list of names that follows

LONGEST_BLOCK = 900  # characters; a longer one is divided where its inner blocks start
SHORTEST_BLOCK = 150  # characters; a shorter one stays with the next
SHORTEST_DISTINCTIVE = 12  # characters; a shorter line, such as a brace, does not say where it is from
MOST_FILES = 36  # the latest, which bounds the time that a fold takes
CITED_SOURCES = 3  # the latest messages that a file's text came from, whose numbers are shown

EDITED_WEIGHT = 2  # against 1 for a file that was only read; an edit has to quote the file's exact text
LAST_EDITED_WEIGHT = 2  # on top of that, for the file that was edited last; the next edit is most often to the same
NAMES_WEIGHT = 5  # how strongly a block is favoured for having names that the latest requests and calls are about
PADDING = 60  # characters that are added to each block's length, for the mark of the cut and so that scraps do not win


class _Block(NamedTuple):
    worth: float  # for each token
    file: OpenFile
    part: int  # which of the file's parts it is in
    place: int  # among the blocks of that part
    text: str


def body(draft: Draft, tokens: int) -> SectionBody:
    tokens -= min(int(tokens * NAMES_SHARE), names.most_tokens(draft))
    shown: set[str] = set()
    for text in draft.visible_texts():
        shown.update(map(str.strip, text.split("\n")))

    chosen = defaultdict[str, list[_Block]](list)  # by path
    misses = 0
    for block in draft.cached(_blocks):
        lines = _distinctive_lines(block.text)
        new_characters = sum(map(len, lines - shown))
        mostly_new = new_characters > sum(map(len, lines)) / 2
        if not mostly_new:
            continue
        lead = texts.ELLIPSIS if block.file.path in chosen else _title(draft, block.file)
        cost = draft.line_tokens(lead) + draft.line_tokens(block.text)
        if cost <= tokens:
            chosen[block.file.path].append(block)
            shown |= lines
            tokens -= cost
        else:
            misses += 1
            if misses > MOST_MISSES:
                break
    excerpts = [f"{_title(draft, blocks[0].file)}\n{_joined(blocks)}" for blocks in chosen.values()]
    return SectionBody(escape_speaker_labels("\n".join(excerpts)))


def _blocks(draft: Draft) -> list[_Block]:
    """The blocks of the latest files, best first."""
    files = [file for file in open_files(draft) if file.parts]
    files.sort(key=lambda file: -file.sources[-1])
    in_use = names_in_use(draft)
    last_edited = max(files, key=lambda file: file.last_edit, default=None)
    blocks = []
    for file in files[:MOST_FILES]:
        weight = 1.0
        if file.last_edit:
            weight = EDITED_WEIGHT * LAST_EDITED_WEIGHT if file is last_edited else EDITED_WEIGHT
        for part, text in enumerate(file.parts):
            lines = IMPORTS.sub("", text + "\n").split("\n")[:-1]
            for place, block in enumerate(_divided(lines)):
                blocks.append(_Block(weight * _worth(block, file, in_use), file, part, place, block))
    return sorted(blocks, key=lambda block: -block.worth)


def _worth(block: str, file: OpenFile, in_use: dict[str, float]) -> float:
    """A block is worth more the more often and lately it was seen, and if it has the names that are in use."""
    attention = fsum(file.attention.get(line, 0) * len(line) for line in _distinctive_lines(block))
    relevance = 1 + NAMES_WEIGHT * sqrt(fsum(in_use[name] for name in names.among(in_use, block)))
    return attention / (len(block) + PADDING) * relevance


def _divided(lines: list[str]) -> Iterator[str]:
    """Whole definitions, or the whole statements and paragraphs of a long one. Small neighbours stay together."""
    if sum(map(len, lines)) <= LONGEST_BLOCK or len(lines) == 1:
        yield "\n".join(lines)
        return
    cuts = [0]
    for start in _outermost_starts(lines):
        if sum(map(len, lines[cuts[-1] : start])) > SHORTEST_BLOCK:
            cuts.append(start)
    if len(cuts) == 1:
        cuts.append(len(lines) // 2)
    for start, end in pairwise((*cuts, len(lines))):
        yield from _divided(lines[start:end])


def _outermost_starts(lines: list[str]) -> list[int]:
    """The least indented lines that follow a blank one. Without blank lines, any line that closes nothing will do."""
    opening = [place for place in range(1, len(lines)) if lines[place].strip(" \t)]};,")]
    after_blank = [place for place in opening if not lines[place - 1].strip()]
    indents = {place: len(lines[place]) - len(lines[place].lstrip()) for place in after_blank or opening}
    least = min(indents.values(), default=0)
    return [place for place, indent in indents.items() if indent == least]


def _distinctive_lines(text: str) -> set[str]:
    return {line for line in map(str.strip, text.split("\n")) if len(line) >= SHORTEST_DISTINCTIVE}


def _title(draft: Draft, file: OpenFile) -> str:
    return texts.EXCERPT_TITLE.format(path=file.path, numbers=draft.citations(file.sources[-CITED_SOURCES:]))


def _joined(blocks: list[_Block]) -> str:
    """One file's blocks in order. Those that were neighbours are one again, and a mark stands between the others."""
    runs: list[list[str]] = []
    expected = None
    for block in sorted(blocks, key=lambda block: (block.part, block.place)):
        if (block.part, block.place) != expected:
            runs.append([])
        runs[-1].append(block.text)
        expected = (block.part, block.place + 1)
    return f"\n{texts.ELLIPSIS}\n".join("\n".join(run).strip("\n") for run in runs)
