"""The section that quotes the files being worked on: the blocks that are most likely to be needed again.

An `OpenFile` has the parts of a file that the model has read or written, as *stretches* of consecutive lines. Later
edits have been applied to those, and any line that may be outdated is gone. It also gives each line an *attention*,
which grows each time the model reads or writes the line, and more if that was recent.

A name's *use* is a sum over the latest messages that mention that identifier. Each adds up to 1/4, and less if it is
older or has other names too. So the use is about 1 if the newest four messages name nothing else.

This module divides each stretch into *blocks*, each a whole definition, statement or paragraph, and quotes the best
ones exactly. Imports are left out, and so is what the prompt shows anyway.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise
from math import fsum, sqrt
from typing import NamedTuple

from foldline.compaction.note import names, texts
from foldline.compaction.note.draft import Draft, SectionBody
from foldline.compaction.note.identifiers import IMPORT_STATEMENT, names_present_in
from foldline.compaction.note.open_files import OpenFile, open_files
from foldline.compaction.note.quotes import MISSES_UNTIL_FULL
from foldline.core.text import escape_speaker_labels

SHARE_LEFT_FOR_NAMES = 0.5  # the excerpts leave up to this share of their room for the list of names that follows

LONGEST_BLOCK = 900  # characters; a longer one is divided where its inner blocks start
SHORTEST_BLOCK = 150  # characters; a shorter one stays with the next
SHORTEST_DISTINCTIVE_LINE = 12  # characters; a shorter line, such as a brace, may be from anywhere
MOST_FILES = 36  # only so many of the latest files are divided into blocks, which bounds the time that a fold takes
CITED_MESSAGES = 3  # a file's title has the numbers of so many of the latest messages that read or changed it

# What a block is worth. The figures were tuned on recorded coding runs.
EDITED_WEIGHT = 2  # against 1 for a file that was only read; an edit has to quote the file's exact text
LAST_EDITED_WEIGHT = 4  # for the file that was edited last; the next edit is most often to the same file
NAMES_WEIGHT = 5  # a name with a use of 1 adds so many times the block's plain worth
PADDING_CHARACTERS = 60  # are added to each block's length, for the mark of the cut and so that scraps do not win


class _Block(NamedTuple):
    worth: float  # for each character
    file: OpenFile
    stretch_index: int  # which of the file's stretches it is in
    index_in_stretch: int
    text: str


def body(draft: Draft, tokens: int) -> SectionBody:
    """The best blocks that fit in `tokens`, under a title for each file."""
    tokens_for_names = min(int(tokens * SHARE_LEFT_FOR_NAMES), names.most_tokens(draft))
    tokens_left = tokens - tokens_for_names
    visible_lines: set[str] = set()
    for text in draft.unfolded_texts_and_sections_so_far():
        visible_lines.update(map(str.strip, text.split("\n")))

    chosen_by_path = defaultdict[str, list[_Block]](list)
    blocks_that_did_not_fit = 0
    for block in draft.cached(_blocks_best_first):
        lines = _distinctive_lines(block.text)
        is_mostly_new = _characters_in(lines - visible_lines) > _characters_in(lines) / 2
        if not is_mostly_new:
            continue
        line_above = texts.ELLIPSIS if block.file.path in chosen_by_path else _title(draft, block.file)
        block_tokens = draft.count_line(line_above) + draft.count_line(block.text)
        if block_tokens <= tokens_left:
            chosen_by_path[block.file.path].append(block)
            visible_lines |= lines
            tokens_left -= block_tokens
        else:
            blocks_that_did_not_fit += 1
            if blocks_that_did_not_fit > MISSES_UNTIL_FULL:  # the room counts as full, so no more blocks are tried
                break

    titles_and_excerpts = []
    for blocks in chosen_by_path.values():
        titles_and_excerpts += [_title(draft, blocks[0].file), _joined_in_order(blocks)]
    return SectionBody(escape_speaker_labels("\n".join(titles_and_excerpts)))


# Ranking the blocks


def _blocks_best_first(draft: Draft) -> list[_Block]:
    files = [file for file in open_files(draft) if file.stretches]
    files.sort(key=lambda file: file.message_indices[-1], reverse=True)  # the latest to be read or changed comes first
    use_of_names = names.names_in_use(draft)
    last_edited = max(files, key=lambda file: file.last_edit_index, default=None)
    blocks = []
    for file in files[:MOST_FILES]:
        weight = 1
        was_edited = file.last_edit_index > 0  # the index of the message that changed it last, or 0 if none has
        if was_edited:
            weight = LAST_EDITED_WEIGHT if file is last_edited else EDITED_WEIGHT
        for stretch_index, stretch in enumerate(file.stretches):
            for index_in_stretch, text in enumerate(_divide_into_blocks(_lines_without_imports(stretch))):
                worth = weight * _worth(text, file, use_of_names)
                blocks.append(_Block(worth, file, stretch_index, index_in_stretch, text))
    return sorted(blocks, key=lambda block: block.worth, reverse=True)


def _worth(block: str, file: OpenFile, use_of_names: Mapping[str, float]) -> float:
    """The block's mean attention for each character, raised if it has names that the latest messages are about."""
    # `fsum` gives the same sum in any order, and the order of a set differs between replicas.
    attention = fsum(file.attention.get(line, 0) * len(line) for line in _distinctive_lines(block))
    use = fsum(use_of_names[name] for name in names_present_in(use_of_names.keys(), block))
    relevance = 1 + NAMES_WEIGHT * sqrt(use)  # the root lets each further name add less
    return attention / (len(block) + PADDING_CHARACTERS) * relevance


def _distinctive_lines(text: str) -> set[str]:
    """The longer lines, without their indentation."""
    stripped = map(str.strip, text.split("\n"))
    return {line for line in stripped if len(line) >= SHORTEST_DISTINCTIVE_LINE}


def _characters_in(lines: set[str] | list[str]) -> int:
    return sum(map(len, lines))


# Dividing a file's text


def _lines_without_imports(text: str) -> list[str]:
    remaining = IMPORT_STATEMENT.sub("", text + "\n")  # the pattern needs a line break after the last line too
    return remaining.split("\n")[:-1]


def _divide_into_blocks(lines: list[str]) -> Iterator[str]:
    """Whole definitions, or the whole statements and paragraphs of a long one. Small neighbours stay together."""
    if _characters_in(lines) <= LONGEST_BLOCK or len(lines) == 1:
        yield "\n".join(lines)
        return
    starts = [0]
    for start in _outermost_starts(lines):
        if _characters_in(lines[starts[-1] : start]) > SHORTEST_BLOCK:
            starts.append(start)
    if len(starts) == 1:  # there is no natural place, so the text is halved
        starts.append(len(lines) // 2)
    for start, end in pairwise((*starts, len(lines))):
        yield from _divide_into_blocks(lines[start:end])


def _outermost_starts(lines: list[str]) -> list[int]:
    """The indices of the least indented lines that start something, apart from the first line.

    A line starts something if it follows a blank one. In a text without blank lines, any line does that is more than
    closing punctuation, such as `});`.
    """
    candidates = [index for index in range(1, len(lines)) if lines[index].strip(" \t)]};,")]
    after_a_blank_line = [index for index in candidates if not lines[index - 1].strip()]
    indentation = {}
    for index in after_a_blank_line or candidates:
        indentation[index] = len(lines[index]) - len(lines[index].lstrip())
    least = min(indentation.values(), default=0)
    return [index for index in indentation if indentation[index] == least]


# Writing


def _title(draft: Draft, file: OpenFile) -> str:
    numbers = draft.message_numbers(file.message_indices[-CITED_MESSAGES:])
    return texts.EXCERPT_TITLE.format(path=file.path, numbers=numbers)


def _joined_in_order(blocks: list[_Block]) -> str:
    """One file's blocks. Those that were neighbours are one text again, and an ellipsis stands between the others."""
    runs: list[list[str]] = []
    adjoining_place = None  # the place that a block must have to continue the latest run
    for block in sorted(blocks, key=lambda block: (block.stretch_index, block.index_in_stretch)):
        if (block.stretch_index, block.index_in_stretch) != adjoining_place:
            runs.append([])
        runs[-1].append(block.text)
        adjoining_place = (block.stretch_index, block.index_in_stretch + 1)
    texts_of_runs = ["\n".join(run).strip("\n") for run in runs]
    return f"\n{texts.ELLIPSIS}\n".join(texts_of_runs)
