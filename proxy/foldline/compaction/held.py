"""The messages that stay whole wherever a history is cut, as far as they fit.

In order of their claim: those that no fold may drop, the live request, the step that ended the mode in which it was
made, and the material in hand. Roles alternate among them as they did in the client's history.
"""

from collections.abc import Collection, Iterable
from itertools import pairwise

from foldline.agents import in_hand
from foldline.agents.speakers import Speakers

JUST_SENT = 3  # messages from the end
# Shares of the room, once the model is calling tools.
SAFE_SHARE = 0.7  # so much is held even if the newest results must be clipped for it
FULLEST_SHARE = 0.9  # more is held while it takes no more than this together with them


def held(speakers: Speakers, room: int) -> tuple[int, ...]:
    """`room` is the tokens for all but the system messages and the tools."""
    messages, live = speakers.conversation.messages, speakers.live
    newest = speakers.conversation.step(len(messages) - 1) if messages else range(0)
    working = any(message.role == "tool" for message in messages[live or 0 :])
    staying = {index for index, message in enumerate(messages) if message.permanent}
    if live is not None and not working and len(messages) - live <= JUST_SENT:
        staying.add(live)  # whatever its size: the upstream is the one to refuse it

    def tokens(indices: Iterable[int]) -> int:
        return sum(messages[index].tokens for index in indices)

    def hold(groups: Iterable[Iterable[int]]) -> None:
        for group in groups:
            wanted = _alternating(speakers, {*staying, *group})
            fits_with_newest = tokens({*wanted, *newest}) <= room * (FULLEST_SHARE if working else 1)
            if fits_with_newest or (working and tokens(wanted) <= room * SAFE_SHARE):
                staying.update(group)

    hold(in_hand.request(speakers))
    hold(_change_of_mode(speakers, staying))
    hold(in_hand.material(speakers))
    return tuple(sorted(_alternating(speakers, staying)))


def _change_of_mode(speakers: Speakers, staying: Collection[int]) -> list[range]:
    """A request that is sent whole still bans edits, so the approval of the plan has to follow it."""
    if not any(part.topic == "mode" for index in staying for part in speakers.parts(index)):
        return []
    return [
        speakers.conversation.step(p.index)
        for p in speakers.instructions
        if p.topic == "mode" and p.index not in staying
    ]


def _alternating(speakers: Speakers, staying: Collection[int]) -> set[int]:
    """With the turn before each message that would otherwise follow another of its own side."""
    messages, joined = speakers.conversation.messages, set(staying)
    for earlier, later in pairwise(sorted(index for index in staying if not messages[index].permanent)):
        if messages[later].part or messages[later].role == "system":
            continue  # these may follow a user message
        start, side = later, messages[earlier].role == "assistant"
        while start > earlier + 1 and (messages[start].role == "assistant") == side:
            start = max(speakers.conversation.step(start - 1).start, earlier + 1)
        joined.update(range(start, later))
    return joined
