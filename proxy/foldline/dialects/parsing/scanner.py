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

_SPACE = re.compile(rb"[ \t\r\n]*")
_PLAIN_KEY = re.compile(rb'[ \t\r\n]*"(\w*)":')
_parse = json.JSONDecoder().raw_decode


class Scanner:
    def __init__(self, body: bytes, limits: RequestLimits) -> None:
        self.at = 0
        self._body, self._nesting, self._values = body, limits.nesting, limits.most_values
        # The parser takes text. Latin-1 has one character per byte, so offsets stay the body's own.
        self._text, self._offset = body[:HEAD].decode("latin-1"), 0

    def next_is(self, mark: bytes) -> bool:
        self.at = _SPACE.match(self._body, self.at).end()  # type: ignore[union-attr]
        return self._body[self.at : self.at + 1] == mark

    def take(self, mark: bytes) -> bool:
        if found := self._body[self.at : self.at + 1] == mark or self.next_is(mark):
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
        if plain := _PLAIN_KEY.match(self._body, self.at):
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
            refuse_too_many_values(self._body, self._values, self.at)
            self._text, self._offset = str(memoryview(self._body)[self.at :], "latin-1"), self.at
        value, end = _parse(self._text, self.at - self._offset)
        return value, self._offset + end

    def _too_deep(self) -> Refusal:
        return Refusal(f"The body nests more than {self._nesting} levels deep (limits.nesting).", code="too_deep")


def _not_json(cause: str, at: int) -> Refusal:
    return Refusal(f"The body is not a JSON object: {cause.removesuffix(' at')} at byte {at}.", code="invalid_json")


def _deeper(value: object, depth: int) -> bool:
    level = [value]
    while (level := [node for node in level if isinstance(node, dict | list)]) and depth:
        level = [child for node in level for child in (node.values() if isinstance(node, dict) else node)]
        depth -= 1
    return bool(level)


SLICE = 1 << 16  # bytes; other threads can run between two


def refuse_too_many_values(body: bytes, most: int, start: int = 0) -> None:
    """Of those from `start` on, which must not be inside a string."""
    slices = range(start, len(body), SLICE)
    if len(body) - start <= most or sum(_marks(body[at : at + SLICE]) for at in slices) <= most:
        return
    values, in_string, escape = 0, False, b""
    for at in slices:
        plain = (escape + body[at : at + SLICE]).replace(b"\\\\", b"").replace(b'\\"', b"")
        between_quotes = plain.split(b'"')
        values += _marks(b"".join(between_quotes[in_string::2]))
        if values > most:
            cause = f"The body has more than {most} JSON values (limits.values)."
            raise Refusal(cause, code="context_length_exceeded")
        in_string ^= len(between_quotes) % 2 == 0
        escape = b"\\" * plain.endswith(b"\\")


def _marks(data: bytes) -> int:
    """Every value but the outermost follows one of these."""
    return len(data) - len(data.translate(None, b",[{"))
