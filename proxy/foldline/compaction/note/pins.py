"""Text that a person put between <pin> and </pin>. It stays for as long as the window has room for it."""

from collections.abc import Iterator

from foldline.compaction.note import texts
from foldline.compaction.note.draft import Draft

OPEN, CLOSE = "<pin>", "</pin>"
REPEATED_UP_TO = 200  # characters; a shorter pin also stays in its sentence


def body(draft: Draft, tokens: int) -> str:
    pins = [
        draft.label(part.index, "user", part.origin) + pin.strip() if part.origin else pin.strip()
        for part in draft.spoken
        if part.author == "person"
        for pin in pins_in(part.text)
    ]
    distinct = list(dict.fromkeys(filter(None, reversed(pins))))
    return draft.clip("\n".join(reversed(distinct)), tokens)


def pins_in(text: str) -> Iterator[str]:
    at = 0
    while (start := text.find(OPEN, at)) >= 0 and (at := text.find(CLOSE, start)) >= 0:
        yield text[start + len(OPEN) : at]


def without_long_pins(text: str) -> str:
    if OPEN not in text:
        return text
    *closed, rest = text.split(CLOSE)
    parts = (part.partition(OPEN) for part in closed)
    return (
        "".join(a + (texts.PINNED if len(pin) > REPEATED_UP_TO else tag + pin + CLOSE) for a, tag, pin in parts) + rest
    )
