"""The messages that stay whole wherever a history is cut, as far as they fit.

In order of their claim: those that no fold may drop, the live request, the step that lifted an instruction which came
with the request, and the material in hand.
"""

from collections.abc import Iterable, Iterator, Sequence

from foldline.agents.speakers import Speakers
from foldline.core.conversation import Conversation

WORKING_SHARE = 0.7  # of the room, once the model is calling tools; its results need the rest
JUST_SENT = 3  # messages from the end


def held(conversation: Conversation, speakers: Speakers, limit: int) -> tuple[int, ...]:
    messages, live = conversation.messages, speakers.live
    staying = {index for index, message in enumerate(messages) if message.permanent}
    working = live is not None and any(message.role == "tool" for message in messages[live:])
    if live is not None and not working and len(messages) - live <= JUST_SENT:
        staying.add(live)  # whatever its size: the upstream is the one to refuse it

    room = int((limit - conversation.fixed) * (WORKING_SHARE if working else 1))
    newest = () if working else range(next(conversation.steps_back(), 0), len(messages))

    def hold(group: Iterable[int]) -> bool:
        if fits := sum(messages[index].tokens for index in {*staying, *group, *newest}) <= room:
            staying.update(group)
        return fits

    if hold(speakers.request):
        for step in _lifting_steps(speakers):
            hold(step)
    elif live is not None and messages[live].role == "user":
        hold([live])
    for pair in _pairs(conversation, speakers.in_hand):
        hold(pair)
    return tuple(sorted(staying))


def _lifting_steps(speakers: Speakers) -> Iterator[range]:
    """A request that is sent whole still bans edits, so the approval of the plan has to follow it."""
    parts = (part for index in speakers.request for part in speakers.parts(index) if part.author == "instruction")
    for topic in {part.topic for part in parts if part.topic}:
        later = (p for p in (*speakers.lifted, *speakers.instructions) if p.topic == topic and p.origin)
        if (index := max((part.index for part in later), default=0)) > speakers.request[0]:
            yield speakers.step(index)


def _pairs(conversation: Conversation, in_hand: Sequence[int]) -> Iterator[list[int]]:
    """Each message with its acknowledgement, latest first: the files to edit come after those that are only read."""
    for index in reversed(in_hand):
        if conversation.messages[index].role == "user":
            answered = index + 1 in in_hand and conversation.messages[index + 1].role == "assistant"
            yield [index, index + 1] if answered else [index]
