"""The original history as one text that fits a model. The longest messages are clipped first, and all alike."""

from bisect import bisect_right

from foldline.core.conversation import Conversation, Message
from foldline.core.text import clip
from foldline.evaluation.probes import prompts

SHORTEST = 40  # tokens of a message; less says nothing, so the history's middle is left out instead
LABEL = 4  # tokens that a message takes beyond its text


def transcript(conversation: Conversation, folded: int, asked: int, tokens: int) -> str:
    """The first `asked` messages and the one that followed, with a mark after the first `folded`."""
    count = conversation.count
    texts = [_text(message) for message in conversation.messages[: asked + 1]]
    sizes = [count(text) for text in texts]
    room = tokens - count(prompts.FOLDED_UNTIL + prompts.NEXT_STEP)
    most = bisect_right(range(max(sizes) + 1), room, key=lambda most: sum(min(n, most) + LABEL for n in sizes)) - 1
    parts = [clip(text, max(most, SHORTEST), count) for text in texts]
    if asked < len(parts):
        parts.insert(asked, prompts.NEXT_STEP)
    parts.insert(folded, prompts.FOLDED_UNTIL)
    return clip("\n\n".join(parts), tokens, count)


def _text(message: Message) -> str:
    calls = (f"calls {call.name} {call.arguments}" for call in message.calls)
    return "\n".join(filter(None, (f"[{message.role}]", message.text, *calls)))
