"""Walks a JSON body value by value, so that each item's bytes are known and a known stretch can be skipped.

The standard parser is used because it takes the lone surrogates that JavaScript clients send and keeps long integers.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from foldline.config.settings import RequestLimits
from foldline.core.errors import Refusal

HEAD = 1 << 18  # bytes; the fields ahead of a history are rarely longer
SLICE = 1 << 16  # bytes that are counted at once; other threads can run between two slices

_SPACE = re.compile(rb"[ \t\r\n]*")
_PLAIN_KEY = re.compile(rb'[ \t\r\n]*"(\w*)":')
_parse = json.JSONDecoder().raw_decode


class Scanner:
    def __init__(self, body: bytes, limits: RequestLimits) -> None:
        self.at = 0  # the offset of the next byte to read
        self._body = body
        self._nesting = limits.nesting
        self._most_values = limits.most_values
        # The parser takes text. Latin-1 has one character per byte, so offsets stay the body's own.
        self._text = body[:HEAD].decode("latin-1")
        self._offset = 0  # where `_text` starts in the body

    def next_is(self, mark: bytes) -> bool:
        self.at = _SPACE.match(self._body, self.at).end()  # type: ignore[union-attr]
        return self._body[self.at : self.at + 1] == mark

    def take(self, mark: bytes) -> bool:
        """Steps over the mark if it is next. Most bodies have no white space, so that case is tried first."""
        found = self._body[self.at : self.at + 1] == mark or self.next_is(mark)
        if found:
            self.at += 1
        return found

    def expect(self, mark: bytes) -> None:
        if not self.take(mark):
            raise _not_json(f"Expecting {mark.decode()!r}" if mark else "Extra data", self.at)

    def members(self, closing: bytes, *, first: bool = True) -> Iterator[None]:
        """Stops before each member of the object or array that the scanner is in."""
        if first:
            if self.take(closing):
                return
            yield
        while self.take(b","):
            yield
        if not self.take(closing):
            self.expect(b",")

    def key(self) -> str:
        plain = _PLAIN_KEY.match(self._body, self.at)
        if plain:
            self.at = plain.end()
            return plain[1].decode()
        if not self.next_is(b'"'):
            raise _not_json("Expecting a name in double quotes", self.at)
        name: str = self.value()[0]
        self.expect(b":")
        return name

    def value(self) -> tuple[Any, bytes]:
        self.next_is(b"")
        start = self.at
        try:
            value, self.at = self._parsed()
            raw = self._body[start : self.at]
            if not raw.isascii():
                value = json.loads(raw.decode())
        except json.JSONDecodeError as error:
            raise _not_json(error.msg, self._offset + error.pos) from None
        except UnicodeDecodeError as error:
            raise _not_json("Invalid UTF-8", start + error.start) from None
        except ValueError:
            raise _not_json("A number is too long in the value", start) from None
        except RecursionError:
            raise self._too_deep() from None
        may_be_too_deep = not isinstance(value, str) and raw.count(b"[") + raw.count(b"{") > self._nesting
        if may_be_too_deep and _deeper(value, self._nesting):
            raise self._too_deep()
        return value, raw

    def _parsed(self) -> tuple[Any, int]:
        """The value here, and its end. Past the head, text is decoded from here on, so a skipped stretch never is."""
        if self._offset + len(self._text) < len(self._body):
            with suppress(ValueError):
                value, end = _parse(self._text, self.at)
                if end + len("e+") < len(self._text):  # or it may be a number that the head cuts short
                    return value, end
            refuse_too_many_values(self._body, self._most_values, self.at)
            self._text, self._offset = str(memoryview(self._body)[self.at :], "latin-1"), self.at
        value, end = _parse(self._text, self.at - self._offset)
        return value, self._offset + end

    def _too_deep(self) -> Refusal:
        return Refusal(f"The body nests more than {self._nesting} levels deep (limits.nesting).", code="too_deep")


def _not_json(cause: str, at: int) -> Refusal:
    return Refusal(f"The body is not a JSON object: {cause.removesuffix(' at')} at byte {at}.", code="invalid_json")


def _deeper(value: object, depth: int) -> bool:
    """Whether objects and arrays nest more than `depth` levels deep in the value."""
    level = [value]
    for _ in range(depth):
        children: list[object] = []
        for node in level:
            if isinstance(node, dict):
                children += node.values()
            elif isinstance(node, list):
                children += node
        if not children:
            return False
        level = children
    return any(isinstance(node, dict | list) for node in level)


def refuse_too_many_values(body: bytes, most: int, start: int = 0) -> None:
    """Counts the JSON values from `start` on, which must not be inside a string, without parsing them."""
    slices = range(start, len(body), SLICE)
    if len(body) - start <= most or sum(_marks(body[at : at + SLICE]) for at in slices) <= most:
        return  # there are few enough even if the marks inside strings are counted
    values = 0
    in_string = False
    open_escape = b""  # a backslash that ended the slice before
    for at in slices:
        unescaped = (open_escape + body[at : at + SLICE]).replace(b"\\\\", b"").replace(b'\\"', b"")
        pieces = unescaped.split(b'"')  # they lie outside and inside strings in turn
        outside_strings = pieces[1::2] if in_string else pieces[::2]
        values += _marks(b"".join(outside_strings))
        if values > most:
            cause = f"The body has more than {most} JSON values (limits.values)."
            raise Refusal(cause, code="context_length_exceeded")
        quotes = len(pieces) - 1
        if quotes % 2:
            in_string = not in_string
        open_escape = b"\\" if unescaped.endswith(b"\\") else b""


def _marks(data: bytes) -> int:
    """Every value but the outermost follows one of these."""
    return len(data) - len(data.translate(None, b",[{"))
