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
from foldline.core.text import STEM_LENGTH, stems

Group = Sequence[int]  # the indices of its messages

LONGEST_RUN = 8  # user messages in a row that count as sent together
FOLLOW_UPS = 4  # later requests that may still be about an attachment or a paste without naming it
MOST_MATERIAL = 20  # messages; fitting each one in takes time, and more seldom fit
REQUESTS_SEARCHED = 50  # earlier requests that are searched for a paste that the open request names
LONGEST_LEAD_IN = 200  # characters with which a person says what they are pasting
BRIEF_ANSWER_SHARE = 1 / 4  # an answer longer than this share of a paste has already worked the paste through
SMALLEST_DOCUMENT = 500  # tokens; a shorter message fits in the note whole
MOST_DOCUMENTS = 4  # documents in a row; more than this are a conversation about documents
SHORTEST_ANSWER = 25  # characters; a shorter answer only acknowledges a document, in whatever language
LONGEST_REPLY = 100  # tokens; a longer request mostly explains itself
LEAST_HABITUAL_USES = 2  # uses of a tool or a word; one alone shows no habit
HABITUAL_SHARE = 1 / 3  # a word in more than this share of the person's messages, such as "please", names nothing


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
    followed = Counter[str]()  # by tool, how often the person spoke right after its result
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
        gives_a_fixed_receipt = len(results[tool]) == 1  # the same text every time, such as "Done."
        stands_out = bool(not_always_followed) or gives_a_fixed_receipt
        if times >= LEAST_HABITUAL_USES and tool not in not_always_followed and stands_out:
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
    # Every second message back from the live request, since each document is followed by its acknowledgement.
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


def answer_replied_to(speakers: Speakers) -> Group:
    """The answer just before a short request that the model has yet to read. "Option 2, please" is nothing alone."""
    live = speakers.live
    messages = speakers.conversation.messages
    if not live or live < speakers.unread or speakers.unread == 0:
        return []
    if speakers.conversation.count(speakers.text(live, "person")) > LONGEST_REPLY:
        return []
    answer = speakers.unread - 1
    if messages[answer].calls and not ends_the_turn(messages[answer].calls[-1].name):
        return []  # the person has broken into the model's work
    return speakers.conversation.step(answer)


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
    """Every second message from the start, short of the last two. These are the user's while roles alternate."""
    return range(0, len(speakers.conversation) - 2, 2)


def _documents(speakers: Speakers, turns: range) -> Iterator[int]:
    """The attachments and pastes at the start of `turns` that the model only acknowledged, from any client."""
    for index in turns[:MOST_DOCUMENTS]:
        if not _was_only_acknowledged(speakers, index):
            return
        message = speakers.conversation.messages[index]
        precedes_the_request = index + 2 == speakers.live  # only its acknowledgement lies between them
        meant_for_use = "```" in message.text or precedes_the_request
        is_document = bool(message.attachments) or (meant_for_use and _is_paste(speakers, index))
        if is_document and _is_from_the_person(speakers, index):
            yield index
        elif speakers.wrote(index, "person"):
            return


def _was_only_acknowledged(speakers: Speakers, index: int) -> bool:
    """Whether this is a user message that the model answered with no more than "Got it" or the like."""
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


# Pastes


def pastes(speakers: Speakers) -> Iterator[int]:
    """The person's long messages that the open request is likely about, the latest first.

    That is so if the request names one, or if one came shortly before it and the model has done little with it yet.
    """
    requests = open_requests(speakers)
    if not requests:
        return
    request = requests[-1]
    earlier = list(islice(speakers.requests_before(request), REQUESTS_SEARCHED))
    typed = [index for index in earlier if not _is_paste(speakers, index)]
    brings_its_own = _is_paste(speakers, request)  # as each turn of a translation does
    names = set() if brings_its_own else _distinctive_words(speakers, request, typed)

    follow_ups = 0
    next_request = request
    for index in earlier:
        if index in typed:
            follow_ups += 1
        elif not names.isdisjoint(stems(_lead_in(speakers, index))):
            yield index
        elif follow_ups <= FOLLOW_UPS:
            awaits_use = not brings_its_own and _was_answered_briefly(speakers, index, next_request)
            if awaits_use or _was_only_acknowledged(speakers, index):
                yield index
        next_request = index


def _is_paste(speakers: Speakers, index: int) -> bool:
    conversation = speakers.conversation
    message = conversation.messages[index]
    if message.role != "user" or message.tokens < SMALLEST_DOCUMENT:
        return False
    return conversation.count(speakers.text(index, "person", "material")) >= SMALLEST_DOCUMENT


def _was_answered_briefly(speakers: Speakers, paste: int, next_request: int) -> bool:
    """Whether all that lies between a paste and the next request is short beside the paste."""
    totals = speakers.conversation.totals
    answered_in = totals[next_request] - totals[paste + 1]
    return answered_in <= speakers.conversation.messages[paste].tokens * BRIEF_ANSWER_SHARE


def _lead_in(speakers: Speakers, paste: int) -> str:
    """A paste's first line, such as "Here is the interview:". Empty if it is long, and so already pasted text."""
    first_line = speakers.text(paste, "person").lstrip().partition("\n")[0]
    return first_line if len(first_line) <= LONGEST_LEAD_IN else ""


def _distinctive_words(speakers: Speakers, request: int, others: Sequence[int]) -> set[str]:
    """The stems of the request's long words, less those that the person uses so often that they name nothing."""
    uses = Counter[str]()
    for index in others:
        uses.update(stems(speakers.text(index, "person")))
    habitual = max(len(others) * HABITUAL_SHARE, LEAST_HABITUAL_USES)
    words = stems(speakers.text(request, "person"))
    return {word for word in words if len(word) == STEM_LENGTH and uses[word] < habitual}
