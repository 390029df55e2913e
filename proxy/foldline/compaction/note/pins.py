"""The section that keeps pins word for word, for as long as the window has room.

For example:

    Use the staging database. <pin>Never push to main.</pin>

Only the person can pin. The same tags in an answer or inside a tool's result do nothing.

The dialogue, further down in the note, quotes the same messages. It leaves the long pins to this section.
"""

from collections.abc import Iterator

from foldline.compaction.note import texts
from foldline.compaction.note.draft import Draft, SectionBody

OPENING_TAG = "<pin>"
CLOSING_TAG = "</pin>"
LONGEST_QUOTED_TWICE = 200  # characters; a pin up to this length also stays in its sentence in the dialogue


def body(draft: Draft, tokens: int) -> SectionBody:
    """Each distinct pin in the folded messages, oldest first. If they exceed `tokens`, the middle is cut.

    Pins come on top of the note's usual size, so `tokens` is nearly all the room that the prompt has for a note.
    """
    pins: dict[str, None] = {}  # a set that keeps its order
    for part in draft.folded_parts_by_person_or_model:
        came_inside_a_result = bool(part.origin)  # where a page or a file can imitate the person
        if part.author != "person" or came_inside_a_result:
            continue
        for pin in _pins_in(part.text):
            pins.pop(pin, None)  # a pin that is repeated stands where it was said last
            pins[pin] = None
    return SectionBody(draft.clip("\n".join(pins), tokens))


def _pins_in(text: str) -> Iterator[str]:
    """The pins that are closed and not blank."""
    *before_each_closing_tag, _after_the_last = text.split(CLOSING_TAG)
    for piece in before_each_closing_tag:
        _before_the_pin, _opening_tag, pin = piece.partition(OPENING_TAG)
        if pin.strip():
            yield pin.strip()


def without_long_pins(text: str) -> str:
    """A message as the dialogue quotes it, with "[pinned above]" in place of each long pin."""
    *before_each_closing_tag, after_the_last = text.split(CLOSING_TAG)
    pieces = []
    for piece in before_each_closing_tag:
        before_the_pin, _opening_tag, pin = piece.partition(OPENING_TAG)
        if len(pin) > LONGEST_QUOTED_TWICE:
            pieces.append(before_the_pin + texts.PINNED_ABOVE)
        else:
            pieces.append(piece + CLOSING_TAG)
    return "".join(pieces) + after_the_last
