"""The section that keeps text which a person put between <pin> and </pin>, for as long as the window has room."""

from collections.abc import Iterator

from foldline.compaction.note import texts
from foldline.compaction.note.draft import Draft, SectionBody

OPEN, CLOSE = "<pin>", "</pin>"
LONGEST_REPEATED = 200  # characters; a pin up to this length also stays in its sentence in the dialogue


def body(draft: Draft, tokens: int) -> SectionBody:
    pins: dict[str, None] = {}
    for part in draft.spoken_parts:
        if part.author != "person" or part.origin:  # a page or a file can imitate words inside a result
            continue
        for pin in filter(None, map(str.strip, pins_in(part.text))):
            pins.pop(pin, None)  # a pin that is repeated stands where it was said last
            pins[pin] = None
    return SectionBody(draft.clip("\n".join(pins), tokens))


def pins_in(text: str) -> Iterator[str]:
    for stretch in text.split(CLOSE)[:-1]:
        _, opened, pin = stretch.partition(OPEN)
        if opened:
            yield pin


def without_long_pins(text: str) -> str:
    """A message as the dialogue quotes it, with a short mark in place of each long pin."""
    if OPEN not in text:
        return text
    *stretches, rest = text.split(CLOSE)
    pieces = []
    for stretch in stretches:
        before, _, pin = stretch.partition(OPEN)
        pieces.append(before + texts.PINNED_ABOVE if len(pin) > LONGEST_REPEATED else stretch + CLOSE)
    return "".join(pieces) + rest
