"""A message's number: its place in the client's array, from 1. It is what the model gives to get the message back.

Anthropic's API puts several results in one item of that array. `#12` names all of them, and `#12.3` the third.
"""

from typing import NamedTuple

from foldline.core.conversation import Message


class Number(NamedTuple):
    item: int
    part: int = 0  # from 1; 0 for the whole item

    def __str__(self) -> str:
        return f"{self.item}.{self.part}" if self.part else str(self.item)


def number_of(message: Message) -> Number:
    return Number(message.position + 1, message.part + 1 if message.parts > 1 else 0)
