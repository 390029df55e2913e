"""What the model is working from: the open requests, and the material in hand.

Both come as groups of messages that make sense only together, the most needed group first.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from foldline.agents.calls.purposes import ends_the_turn
from foldline.agents.parts import acknowledges
from foldline.agents.speakers import Speakers
from foldline.core.conversation import pairs_in

Group = Sequence[int]  # the indices of its messages

LONGEST_RUN = 8  # user messages in a row that count as sent together
FOLLOW_UPS = 4  # later requests that may still be about an attachment
MOST_MATERIAL = 20  # messages
SMALLEST_DOCUMENT = 500  # tokens; a shorter message fits in the note whole
MOST_DOCUMENTS = 4  # in a row; more are a conversation about documents
SHORTEST_ANSWER = 25  # characters; a shorter answer only acknowledges a document, in whatever language
HABIT = 2  # calls of a tool that show how a client uses it


# Requests


def open_requests(speakers: Speakers) -> list[int]:
    """The live request and then, if that only adds to the work in progress, the request that began the work."""
    live = speakers.live
    if live is None:
        return []
    if not _adds_to_the_work(speakers, live, answering_tools=set()):
        return [live]
    answering_tools = _answering_tools(speakers)
    for index in speakers.requests_before(live + 1):
        if not _adds_to_the_work(speakers, index, answering_tools):
            return [live] if index == live else [live, index]
    return [live]


def request_groups(speakers: Speakers) -> Iterator[Group]:
    """The open requests, and then the messages that each of them came with."""
    requests = open_requests(speakers)
    for index in requests:
        yield with_its_call(speakers, index)
    for index in requests:
        for other in _sent_with(speakers, index):
            if _is_from_the_person(speakers, other):
                yield [other]


def with_its_call(speakers: Speakers, index: int) -> Group:
    """A message or, if it holds a result, its whole step."""
    message = speakers.conversation.messages[index]
    if message.call_id is not None or (message.role == "tool" and message.part == 0):
        return speakers.conversation.step(index)
    return [index]


def _adds_to_the_work(speakers: Speakers, index: int, answering_tools: set[str]) -> bool:
    """Whether a request has no words, or came while the model was at work and had not turned to the person.

    A client that we do not know may have written such a message itself, so it must not push the task out.
    """
    conversation = speakers.conversation
    message = conversation.messages[index]
    if index == 0 or len(with_its_call(speakers, index)) > 1:
        return False
    if message.role != "user" or not speakers.text(index, "person"):
        return True
    before = index - 1
    while before > 0 and conversation.messages[before].role == "user" and _is_only_words(speakers, before):
        before -= 1  # messages that the person sent in a row arrived together
    call = conversation.call_of(before)
    if call and (ends_the_turn(call.name) or call.name in answering_tools):
        return False
    return speakers.wrote(before, "result")


def _is_only_words(speakers: Speakers, index: int) -> bool:
    return all(part.author == "person" for part in speakers.parts(index))


def _answering_tools(speakers: Speakers) -> set[str]:
    """The tools that this client uses to take the model's answer, as structured output does under any name.

    The person speaks after every call of such a tool. That is also so for a client that adds a notice to every step,
    so there must be another tool that is not followed by the person, or else the result must be a fixed receipt.
    """
    messages = speakers.conversation.messages
    followed = Counter[str]()
    not_always_followed = set()
    results = defaultdict[str, set[str]](set)
    for pair in pairs_in(messages[:-1]):
        after = pair.result + 1
        if messages[after].call_id is not None:
            continue  # more results of the same step follow
        if speakers.is_request(after):
            followed[pair.call.name] += 1
            results[pair.call.name].add(messages[pair.result].text)
        else:
            not_always_followed.add(pair.call.name)

    answering = set()
    for tool, times in followed.items():
        stands_out = bool(not_always_followed) or len(results[tool]) == 1
        if times >= HABIT and tool not in not_always_followed and stands_out:
            answering.add(tool)
    return answering


def _sent_with(speakers: Speakers, index: int) -> Iterator[int]:
    """The user messages on both sides of this one, with no answer in between."""
    messages = speakers.conversation.messages
    before = range(index - 1, -1, -1)
    after = range(index + 1, len(messages))
    for side in (before, after):
        for other in side[:LONGEST_RUN]:
            if messages[other].role != "user":
                break
            yield other


# Material


def material(speakers: Speakers) -> Iterator[Group]:
    """Files and pictures that came as messages of their own, each with its acknowledgement, and the last attachment.

    The latest come first, so the files to edit come before those that are only read.
    """
    messages = speakers.conversation.messages
    before_the_request = range((speakers.live or 0) - 2, -1, -2)
    found = {
        *_latest_on_each_topic(speakers),
        *_documents(speakers, before_the_request),
        *_documents(speakers, _first_user_turns(speakers)),
    }
    for index in sorted(found, reverse=True)[:MOST_MATERIAL]:
        if _was_only_acknowledged(speakers, index):
            yield [index, *speakers.conversation.step(index + 1)]
        else:
            yield [index]

    for index in islice(speakers.requests_before(len(messages)), 1 + FOLLOW_UPS):
        if messages[index].attachments and messages[index].role == "user":
            yield [index]
            break


def opening_documents(speakers: Speakers) -> list[range]:
    """For each document with which the history opens, the messages from the start to its acknowledgement."""
    documents = _documents(speakers, _first_user_turns(speakers))
    return [range(speakers.conversation.step(index + 1).stop) for index in documents]


def _latest_on_each_topic(speakers: Speakers) -> list[int]:
    """The material that a known client sends again whenever it changes, such as the files to edit."""
    latest = {}
    for index, message in enumerate(speakers.conversation.messages):
        if message.role == "user":
            for part in speakers.parts(index):
                if part.author == "material" and part.topic:
                    latest[part.topic] = index
    return list(latest.values())


def _first_user_turns(speakers: Speakers) -> range:
    return range(0, len(speakers.conversation) - 2, 2)


def _documents(speakers: Speakers, turns: range) -> Iterator[int]:
    """Told by their shape, for any client: the long messages at the start of `turns` that were only acknowledged."""
    for index in turns[:MOST_DOCUMENTS]:
        if not _was_only_acknowledged(speakers, index):
            return
        message = speakers.conversation.messages[index]
        meant_for_use = "```" in message.text or index + 2 == speakers.live
        is_document = bool(message.attachments) or (message.tokens >= SMALLEST_DOCUMENT and meant_for_use)
        if is_document and _is_from_the_person(speakers, index):
            yield index
        elif speakers.wrote(index, "person"):
            return


def _was_only_acknowledged(speakers: Speakers, index: int) -> bool:
    messages = speakers.conversation.messages
    if index + 1 == len(messages) or messages[index].role != "user" or messages[index + 1].role != "assistant":
        return False
    for other in speakers.conversation.step(index + 1):
        if messages[other].calls or messages[other].role == "tool":
            return False
    answer = messages[index + 1]
    return acknowledges(answer) or 0 < len(answer.text) < SHORTEST_ANSWER


def _is_from_the_person(speakers: Speakers, index: int) -> bool:
    return speakers.wrote(index, "person") or speakers.wrote(index, "material")
