"""The numbers by which a model names messages.

A message's number differs from its index in a `Conversation`, which leaves out the leading system messages and has one
message for each result. Anthropic's API puts several results in one item: `#12` then names all of them, and `#12.3` the
third.
"""

from typing import NamedTuple

from foldline.core.conversation import Message


class MessageNumber(NamedTuple):
    item: int
    part: int = 0  # the message's place within the item, from 1; 0 stands for the whole item

    def __str__(self) -> str:
        return f"{self.item}.{self.part}" if self.part else str(self.item)


def number_of(message: Message) -> MessageNumber:
    item = message.item_index + 1
    shares_its_item = message.messages_in_item > 1
    if shares_its_item:
        return MessageNumber(item, message.place_in_item + 1)
    return MessageNumber(item)
