"""What the model is working from: the live request, and the material in hand.

Both come as groups of messages that make sense only together, the most needed first.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, islice, takewhile

from foldline.agents.calls.purposes import ends_the_turn
from foldline.agents.parts import acknowledges
from foldline.agents.speakers import Speakers

LONGEST_RUN = 8  # user messages in a row that count as sent together
FOLLOW_UPS = 4  # later requests that may still be about an attachment
MOST_MATERIAL = 20  # messages
SMALLEST_DOCUMENT = 500  # tokens
MOST_DOCUMENTS = 4  # in a row; more are a conversation about documents
SHORTEST_ANSWER = 25  # characters; less than this only acknowledges a document, in whatever language


def request(speakers: Speakers) -> Iterator[Sequence[int]]:
    """The person's latest message and, if that only adds to a request, the request. Each with what it came with."""
    if (live := speakers.live) is None:
        return
    latest_first = speakers.requests_before(live + 1)
    begun = next((index for index in latest_first if not _adds_to_a_request(speakers, index)), live)
    for index in dict.fromkeys((live, begun)):
        yield (
            speakers.conversation.step(index) if speakers.conversation.messages[index].call_id is not None else [index]
        )
    for index in dict.fromkeys((live, begun)):
        sent_with = _sent_with(speakers, index)
        yield from ([other] for other in sent_with if {"person", "material"} & _authors(speakers, other))


def material(speakers: Speakers) -> Iterator[Sequence[int]]:
    """Files and pictures that came as messages of their own, with their acknowledgements, and the last attachment.

    The latest come first, so the files to edit come before those that are only read.
    """
    messages = speakers.conversation.messages
    parts = (part for i, message in enumerate(messages) if message.role == "user" for part in speakers.parts(i))
    latest = {part.topic: part.index for part in parts if part.author == "material" and part.topic}
    for index in sorted({*latest.values(), *_documents(speakers)}, reverse=True)[:MOST_MATERIAL]:
        answered = index + 1 < len(messages) and _only_acknowledged(speakers, index)
        yield [index, *speakers.conversation.step(index + 1)] if answered else [index]
    recent = islice(speakers.requests_before(len(messages)), 1 + FOLLOW_UPS)
    yield from islice(([i] for i in recent if messages[i].attachments and messages[i].role == "user"), 1)


def _adds_to_a_request(speakers: Speakers, index: int) -> bool:
    """Whether it has no words, or came while the model was at work and did not stop it.

    An agent that is not known may have written such a message itself, so it must not push the task out.
    """
    conversation = speakers.conversation
    if conversation.messages[index].call_id is not None or not index:
        return False
    if not speakers.text(index, "person") or conversation.messages[index].role != "user":
        return True
    call = conversation.call_of(index - 1)
    return speakers.wrote(index - 1, "result") and not (call and ends_the_turn(call.name))


def _sent_with(speakers: Speakers, index: int) -> Iterator[int]:
    """The user messages on both sides of this one, with no answer in between."""
    messages = speakers.conversation.messages
    sides = range(index - 1, -1, -1), range(index + 1, len(messages))
    return chain.from_iterable(takewhile(lambda i: messages[i].role == "user", side[:LONGEST_RUN]) for side in sides)


def _authors(speakers: Speakers, index: int) -> set[str]:
    return {part.author for part in speakers.parts(index)}


def _documents(speakers: Speakers) -> Iterator[int]:
    """By shape, for any client: long messages that were only acknowledged, just before the request or first."""
    messages = speakers.conversation.messages
    before_the_request, first = range((speakers.live or 0) - 2, -1, -2), range(0, len(messages) - 2, 2)
    for run in (before_the_request, first):
        for index in takewhile(lambda i: _only_acknowledged(speakers, i), run[:MOST_DOCUMENTS]):
            message, authors = messages[index], _authors(speakers, index)
            is_document = "```" in message.text or index + 2 == speakers.live
            long = message.tokens >= SMALLEST_DOCUMENT and is_document
            if (long or message.attachments) and authors & {"person", "material"}:
                yield index
            elif "person" in authors:
                break


def _only_acknowledged(speakers: Speakers, index: int) -> bool:
    message, answer = speakers.conversation.messages[index : index + 2]
    if message.role != "user" or answer.role != "assistant":
        return False
    step = (speakers.conversation.messages[i] for i in speakers.conversation.step(index + 1))
    return not any(m.calls or m.role == "tool" for m in step) and (
        acknowledges(answer) or 0 < len(answer.text) < SHORTEST_ANSWER
    )
