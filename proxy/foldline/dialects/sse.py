"""Server-sent events: writing one, and parsing a stream of them."""

import re
from typing import NamedTuple

from foldline.dialects.wire import Json, encode

LONGEST_EVENT = 32 << 20  # bytes that are kept of one event; a generated image fits, and an endless line does not
CONTENT_TYPE = "text/event-stream"

_BLANK_LINE = re.compile(rb"\n\r?\n")


def event(data: Json, name: str = "") -> bytes:
    name_line = b"event: %s\n" % name.encode() if name else b""
    return name_line + b"data: %s\n\n" % encode(data)


class Event(NamedTuple):
    name: bytes
    data: bytes


class Parser:
    """Gives the same events wherever the stream's chunks happen to end."""

    def __init__(self) -> None:
        self._line = bytearray()  # the start of a line whose end has not come yet
        self._name = b""
        self._data = bytearray()

    def feed(self, chunk: bytes) -> list[Event]:
        """An empty chunk marks the end of the stream, and ends its last event."""
        events = []
        *ends, rest = (chunk or b"\n\n").split(b"\n")
        for end in ends:
            line = bytes(self._line + end).rstrip(b"\r")
            self._line.clear()
            field, _, value = line.partition(b":")
            if field == b"event":
                self._name = value.strip()
            elif field in (b"data", b"error") and len(self._data) < LONGEST_EVENT:
                # Older llama.cpp builds send a field named `error` in place of `data`.
                if field == b"error":
                    self._name = field
                self._data += value + b"\n"
            elif not line:
                if self._data:
                    events.append(Event(self._name, bytes(self._data.strip())))
                self._name, self._data = b"", bytearray()
        if len(self._line) < LONGEST_EVENT:
            self._line += rest
        return events


class Splitter:
    """Cuts a stream after each event, and keeps every byte."""

    def __init__(self) -> None:
        self._unfinished = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        """An empty chunk marks the end of the stream, and gives what is left."""
        searched = max(len(self._unfinished) - len(b"\n\r"), 0)  # a blank line may have begun in the last chunk
        self._unfinished += chunk
        ends = [match.end() for match in _BLANK_LINE.finditer(self._unfinished, searched)]
        if self._unfinished and not chunk:
            ends = [len(self._unfinished)]
        events, start = [], 0
        for end in ends:
            events.append(bytes(self._unfinished[start:end]))
            start = end
        del self._unfinished[:start]
        return events


def events_in(body: bytes) -> list[Event]:
    return Parser().feed(body + b"\n\n")
