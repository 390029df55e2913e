"""Splits a text by the wrappers that an agent puts around what it adds, such as `<system-reminder>`.

A wrapper counts only at an edge of a text block. In the middle it is part of something that was pasted or printed.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

Author = Literal[
    "person",
    "assistant",
    "instruction",  # the client tells the model something that stays in force, such as a project's rules
    "material",  # the client shows a file or a page to work from
    "notice",  # the client says something that matters only for the moment
    "result",  # the output of a tool, a command or a sub-agent
]

MOST_WRAPPED = 100  # pieces that are taken off one edge of a block, so that the time for a block stays short

_SPACE = re.compile(r"\s*")


@dataclass(frozen=True)
class Wrapper:
    """One way in which an agent marks a text. It is an element if it has a `tag`, and otherwise an opening phrase."""

    author: Author  # of the wrapped text
    opens: str  # a pattern for how the text starts. What a group named `subject` matches is added to the topic
    tag: str = ""
    topic: str = ""  # a later instruction or material on the same topic takes this one's place
    closes: str = ""  # the text that ends a wrapper with no tag. With neither, it runs to the end of its block
    postscript: str = ""  # a pattern for the start of what the agent adds after a person's words
    trailing: bool = False  # it starts on any line, and runs to the end of the message

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        line_start = "(?m:^)" if self.trailing else ""
        opening_tag = rf"<{self.tag}(?: [^<>\n]{{0,500}})?>\s*+" if self.tag else ""  # it may have attributes
        return re.compile(f"{line_start}{opening_tag}(?P<opening>{self.opens})")


class Piece(NamedTuple):
    author: Author | None  # None outside every wrapper
    text: str
    topic: str = ""


def element(author: Author, tag: str, opens: str = "", topic: str = "") -> Wrapper:
    """The wrapper `<tag>...</tag>`, if its content starts with the pattern `opens`."""
    return Wrapper(author, opens, tag, topic)


def split(text: str, breaks: Sequence[int], wrappers: Sequence[Wrapper]) -> list[Piece]:
    """The pieces of a message in order. `breaks` are the offsets at which its later text blocks start."""
    text, trailers = _without_trailers(text, wrappers)
    pieces = []
    for start, end in pairwise((0, *breaks, len(text))):
        pieces += _split_block(text[start:end], wrappers, is_only_block=not breaks)
    return [piece for piece in (*pieces, *trailers) if piece.text]


def at_start(text: str, wrappers: Sequence[Wrapper], start: int = 0) -> tuple[Piece, int] | None:
    """The wrapped piece with which `text[start:]` begins, and the offset at which its wrapper ends."""
    start = _after_space(text, start)
    starts_with_a_tag = text.startswith("<", start)
    for wrapper in wrappers:
        if wrapper.tag and not starts_with_a_tag:
            continue
        opening = wrapper.pattern.match(text, start)
        if opening is None:
            continue
        closing = f"</{wrapper.tag}>" if wrapper.tag else wrapper.closes
        closing_start = _find_closing(text, opening.end(), closing, wrapper.tag)
        if closing_start < 0:
            continue
        end = closing_start + len(closing)
        # An instruction keeps its opening phrase, so it keeps the closing one too.
        keeps_closing = wrapper.author == "instruction" and not wrapper.tag
        return _piece(wrapper, opening, end if keeps_closing else closing_start), end
    return None


def at_end(text: str, wrappers: Sequence[Wrapper]) -> tuple[int, list[Piece]]:
    """The elements with which the text ends, each from the start of a line: where the first starts, and the pieces."""
    pieces: list[Piece] = []
    end = len(text)
    while len(pieces) < MOST_WRAPPED:
        found = _element_ending_at(text, end, wrappers)
        if found is None:
            break
        end, piece = found
        pieces.insert(0, piece)
    return end, pieces


def _without_trailers(text: str, wrappers: Sequence[Wrapper]) -> tuple[str, list[Piece]]:
    """The text up to its first `trailing` wrapper, and the pieces that such wrappers hold."""
    search_from = 0
    leading_piece = at_start(text, wrappers)
    if leading_piece:  # a wrapped file or output may hold what looks like a trailer, so the search starts after it
        _, search_from = leading_piece
    trailers: list[Piece] = []
    for wrapper in wrappers:
        opening = wrapper.pattern.search(text, search_from) if wrapper.trailing else None
        if opening:
            trailers.insert(0, _piece(wrapper, opening, len(text)))
            text = text[: opening.start()]
    return text, trailers


def _split_block(block: str, wrappers: Sequence[Wrapper], *, is_only_block: bool) -> list[Piece]:
    """The wrapped pieces at the start of a text block, the text in its middle, and the wrapped pieces at its end."""
    head: list[Piece] = []
    start = 0
    while len(head) < MOST_WRAPPED:
        found = at_start(block, wrappers, start)
        if found is None:
            break
        piece, start = found
        head.append(piece)
    rest = block[start:]
    end, tail = at_end(rest, wrappers)

    # An agent that sends several blocks puts the person's words in a separate block. So text between two wrappers
    # within one block came from a file that imitates a closing and an opening tag.
    author_of_middle = head[-1].author if head and tail and not is_only_block else None
    return _without_forged_authors([*head, Piece(author_of_middle, rest[:end].strip()), *tail])


def _without_forged_authors(pieces: Sequence[Piece]) -> list[Piece]:
    """The pieces, with a safe author for each one whose wrapper an output or a file could have forged.

    Quoted text can hold the closing tag of its own wrapper, and then open another. So every piece after a result counts
    as a result. After material, a piece that claims to be a person's words or an instruction counts as material.
    """
    checked = []
    quoted: Author | None = None  # "result" or "material", once there has been such a piece
    for piece in pieces:
        if quoted == "result" or (quoted == "material" and piece.author in ("person", "instruction")):
            checked.append(Piece(quoted, piece.text))
            continue
        checked.append(piece)
        if piece.author in ("result", "material"):
            quoted = piece.author
    return checked


def _find_closing(text: str, start: int, closing: str, tag: str) -> int:
    """Where a wrapper's closing starts, or -1. A wrapper that has none runs to the end of the text."""
    if not closing:
        return len(text)
    first = text.find(closing, start)
    if first < 0 or not tag:
        return first
    # A file inside the element may hold the closing tag too, so take the last one before the next such element.
    next_element = text.find(f"<{tag}", first)
    return text.rfind(closing, first, next_element if next_element >= 0 else len(text))


def _element_ending_at(text: str, end: int, wrappers: Sequence[Wrapper]) -> tuple[int, Piece] | None:
    """The offset and the piece of the element with which `text[:end]` ends, white space aside."""
    while end and text[end - 1].isspace():
        end -= 1
    if not text.endswith(">", 0, end):
        return None
    for wrapper in wrappers:
        closing = f"</{wrapper.tag}>"
        if not wrapper.tag or not text.endswith(closing, 0, end):
            continue
        start = text.rfind(f"\n<{wrapper.tag}", 0, end) + 1  # 0 if no later line starts with the tag
        opening = wrapper.pattern.match(text, start, end - len(closing))
        if opening:
            return start, _piece(wrapper, opening, end - len(closing))
    return None


def _piece(wrapper: Wrapper, opening: re.Match[str], end: int) -> Piece:
    """The wrapped text up to `end`. A person's words lose the agent's opening phrase, and any other text keeps it."""
    start = opening.end() if wrapper.author == "person" else opening.start("opening")
    text = opening.string[start:end]
    if wrapper.postscript:
        text = re.split(wrapper.postscript, text, maxsplit=1)[0]
    subject = opening.groupdict().get("subject") or ""
    return Piece(wrapper.author, text.strip(), f"{wrapper.topic} {subject}".strip())


def _after_space(text: str, start: int) -> int:
    space = _SPACE.match(text, start)
    return space.end() if space else start
