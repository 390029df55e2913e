"""Splitting a text by the wrappers that an agent puts around what it adds.

A wrapper counts only at an edge of a text block. In the middle it is part of something that was pasted or printed.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

Author = Literal["person", "assistant", "instruction", "material", "notice", "result"]

MOST_WRAPPED = 100  # pieces that are taken off one edge of a block
_SPACE = re.compile(r"\s*")


@dataclass(frozen=True)
class Wrapper:
    author: Author
    opens: str  # a pattern; its group `subject` completes the topic
    tag: str = ""  # the element whose content starts with `opens`
    topic: str = ""  # a later instruction or material on the same topic takes this one's place
    closes: str = ""  # the text that ends a wrapper with no tag. With neither, it runs to the end of its block
    postscript: str = ""  # a pattern for the start of what the agent adds after a person's words
    trailing: bool = False  # it starts on any line, and runs to the end of the message

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        element = rf"<{self.tag}(?: [^<>\n]{{0,500}})?>\s*+" if self.tag else ""
        return re.compile(rf"{'(?m:^)' if self.trailing else ''}{element}(?P<opening>{self.opens})")


class Piece(NamedTuple):
    author: Author | None  # None outside every wrapper
    text: str
    topic: str = ""


def element(author: Author, tag: str, opens: str = "", topic: str = "") -> Wrapper:
    return Wrapper(author, opens, tag, topic)


def split(text: str, breaks: Sequence[int], wrappers: Sequence[Wrapper]) -> list[Piece]:
    """The pieces of a message in order. `breaks` are the offsets at which its later text blocks start."""
    trailer: list[Piece] = []
    opening = at_start(text, wrappers)  # a file or an output may hold what looks like a trailer
    for wrapper in wrappers:
        if wrapper.trailing and (match := wrapper.pattern.search(text, opening[1] if opening else 0)):
            text, trailer = text[: match.start()], [_piece(wrapper, match, len(text)), *trailer]
    blocks = (text[start:end] for start, end in zip((0, *breaks), (*breaks, len(text)), strict=True))
    pieces = [piece for block in blocks for piece in _split_block(block, wrappers, alone=not breaks)]
    return [piece for piece in (*pieces, *trailer) if piece.text]


def at_start(text: str, wrappers: Sequence[Wrapper], start: int = 0) -> tuple[Piece, int] | None:
    """The wrapped piece that the text starts with, and where it ends."""
    start = _after_space(text, start)
    for wrapper in wrappers:
        if match := wrapper.pattern.match(text, start):
            closing = f"</{wrapper.tag}>" if wrapper.tag else wrapper.closes
            end = text.find(closing, match.end()) if closing else len(text)
            if end < 0:
                continue
            if wrapper.tag:  # the last closing tag before the next such element, since a file inside may hold one
                following = text.find(f"<{wrapper.tag}", end)
                end = text.rfind(closing, end, len(text) if following < 0 else following)
            whole = wrapper.author == "instruction" and not wrapper.tag  # its opening is quoted, so its closing is too
            return _piece(wrapper, match, end + whole * len(closing)), end + len(closing)
    return None


def at_end(text: str, wrappers: Sequence[Wrapper]) -> tuple[int, list[Piece]]:
    """Where the elements start that the text ends with, each from the start of a line, and their pieces."""
    pieces: list[Piece] = []
    end = len(text)
    while len(pieces) < MOST_WRAPPED and (found := next(_elements_ending(text, end, wrappers), None)):
        end, piece = found
        pieces.insert(0, piece)
    return end, pieces


def _elements_ending(text: str, end: int, wrappers: Sequence[Wrapper]) -> Iterator[tuple[int, Piece]]:
    while end and text[end - 1].isspace():
        end -= 1
    if not text.endswith(">", 0, end):
        return
    for wrapper in wrappers:
        if wrapper.tag and text.endswith(closing := f"</{wrapper.tag}>", 0, end):
            start = text.rfind(f"\n<{wrapper.tag}", 0, end) + 1
            if match := wrapper.pattern.match(text, start, end - len(closing)):
                yield start, _piece(wrapper, match, end - len(closing))


def _split_block(block: str, wrappers: Sequence[Wrapper], *, alone: bool) -> list[Piece]:
    head: list[Piece] = []
    start = 0
    while len(head) < MOST_WRAPPED and (found := at_start(block, wrappers, start)):
        head.append(found[0])
        start = found[1]
    end, tail = at_end(rest := block[start:], wrappers)
    # An agent that sends several blocks gives the person one of their own. So text between two wrappers in one of
    # them came from a file that imitates a closing and an opening tag.
    between = head[-1].author if head and tail and not alone else None
    return list(_demoted([*head, Piece(between, rest[:end].strip()), *tail]))


def _demoted(pieces: Sequence[Piece]) -> Iterator[Piece]:
    """An output or a file can close its own wrapper and open another, so what follows one gains no standing."""
    quoted: Author | None = None
    for piece in pieces:
        if quoted == "result" or (quoted and piece.author in ("person", "instruction")):
            yield Piece(quoted, piece.text)
        else:
            quoted = piece.author if piece.author in ("result", "material") else quoted
            yield piece


def _piece(wrapper: Wrapper, match: re.Match[str], end: int) -> Piece:
    """A person's words come without the agent's introduction. Any other text keeps it."""
    text = match.string[match.end() if wrapper.author == "person" else match.start("opening") : end]
    if wrapper.postscript:
        text = re.split(wrapper.postscript, text, maxsplit=1)[0]
    subject = match.groupdict().get("subject") or ""
    return Piece(wrapper.author, text.strip(), f"{wrapper.topic} {subject}".strip())


def _after_space(text: str, start: int) -> int:
    return space.end() if (space := _SPACE.match(text, start)) else start
