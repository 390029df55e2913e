"""Finds what the model is working from. `compaction/held.py` keeps those messages whole through a fold, if they fit.

A *document* is material that came as a message of its own, and that the model only *acknowledged*, with "Got it" or the
like. A paste may be, say, an interview that a later request asks about.

`Indices` are those of a few messages that make sense only together. A function that gives several such lists gives the
most needed first.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from foldline.agents.calls.purposes import addresses_the_person
from foldline.agents.parts import is_acknowledgement
from foldline.agents.speakers import Speakers
from foldline.core.conversation import call_result_pairs
from foldline.core.text import STEM_LENGTH, stems

Indices = Sequence[int]  # of messages

MESSAGES_PER_EXCHANGE = 2  # a user message and its answer

# Requests
MOST_SENT_TOGETHER = 8  # user messages on each side of a request that count as sent with it
LONGEST_SHORT_REPLY = 100  # tokens; a longer request mostly explains itself, without the answer before it
LEAST_HABITUAL_USES = 2  # of a tool or a word; one use alone shows no habit

# Material and pastes
MOST_FOLLOW_UPS = 4  # later requests that may still be about an attachment or a paste without naming it
MOST_MATERIAL = 20  # messages; fitting each one in takes time, and more seldom fit
LONGEST_RUN = 4  # acknowledged messages in a row that may be documents; further ones count as ordinary conversation
SHORTEST_REAL_ANSWER = 25  # characters; a shorter answer only acknowledges a document, in whatever language
SMALLEST_PASTE = 500  # tokens; a shorter message fits in the note whole
REQUESTS_SEARCHED = 50  # earlier requests that are searched for a paste that the open request names
LONGEST_LEAD_IN = 200  # characters with which a person says what they are pasting
BRIEF_ANSWER_SHARE = 1 / 4  # of a paste's tokens; a longer answer has already worked the paste through
HABITUAL_SHARE = 1 / 3  # a word in this share of the person's messages or more, such as "please", names nothing


# Requests


def open_requests(speakers: Speakers) -> list[int]:
    """The live request and then, if that only adds to the work in progress, the request that began the work.

    Empty if the person has sent nothing.
    """
    live = speakers.live_request
    if live is None:
        return []
    # `_answering_tools` reads the whole history, and those tools can only turn `_adds_to_the_work` from True to False.
    # So a first check without them often saves that time.
    if not _adds_to_the_work(speakers, live, answering_tools=set()):
        return [live]
    answering_tools = _answering_tools(speakers)
    if not _adds_to_the_work(speakers, live, answering_tools):
        return [live]
    for earlier in speakers.requests_back_from(end=live):  # the requests before `live`, newest first
        if not _adds_to_the_work(speakers, earlier, answering_tools):
            return [live, earlier]
    return [live]


def messages_of_each_open_request(speakers: Speakers) -> Iterator[Indices]:
    """The open requests, and then the other words and material that the person sent together with each."""
    requests = open_requests(speakers)
    for request in requests:
        yield whole_step_if_a_result(speakers, request)
    for request in requests:
        for neighbour in _sent_together_with(speakers, request):
            if _has_words_or_material(speakers, neighbour):
                yield [neighbour]


def whole_step_if_a_result(speakers: Speakers, index: int) -> Indices:
    """A message alone or, if the API marks it as a result, its whole step, which has the call that the API requires.

    A user message such as aider's "I ran this command:" has the author "result" too, but no call, so it can be alone.
    """
    if speakers.conversation.messages[index].is_marked_as_result:
        return speakers.conversation.step(index)
    return [index]


def answer_replied_to(speakers: Speakers) -> Indices:
    """The answer just before a short request that the model has yet to read. Empty if there is no such answer.

    A request such as "Option 2, please" means nothing without that answer.
    """
    conversation = speakers.conversation
    live = speakers.live_request
    model_has_answered = speakers.first_unread > 0
    if live is None or not model_has_answered or live < speakers.first_unread:
        return []
    request_tokens = conversation.count(speakers.text(live, "person"))
    if request_tokens > LONGEST_SHORT_REPLY:
        return []
    answer = speakers.first_unread - 1
    calls = conversation.messages[answer].calls
    if calls and not addresses_the_person(calls[-1].name):
        return []  # the model had not turned to the person, who has broken into its work
    return conversation.step(answer)


def _adds_to_the_work(speakers: Speakers, request: int, answering_tools: set[str]) -> bool:
    """Whether a request has no words, or came while the model was at work and had not turned to the person.

    An example is "Also update the docs", sent right after a tool's result. An unknown client may have written such a
    message itself, as a nudge, so the earlier request that set the task stays open too.
    """
    conversation = speakers.conversation
    # Some tools return the person's next request as their result, as Cline's `attempt_completion` does.
    is_the_result_of_a_call = len(whole_step_if_a_result(speakers, request)) > 1
    if request == 0 or is_the_result_of_a_call:
        return False
    # Words that the client sent in one item with a tool's result, behind that result, have the role "tool".
    came_with_a_result = conversation.messages[request].role != "user"
    has_no_words = not speakers.text(request, "person")  # as when the person sends only a picture
    if came_with_a_result or has_no_words:
        return True

    before = request - 1
    while before > 0 and conversation.messages[before].role == "user" and _is_only_words(speakers, before):
        before -= 1  # messages that the person sent in a row arrived together
    call = conversation.call_of(before)  # None unless that message is a result
    if call and (addresses_the_person(call.name) or call.name in answering_tools):
        return False
    return speakers.wrote(before, "result")


def _is_only_words(speakers: Speakers, index: int) -> bool:
    return all(part.author == "person" for part in speakers.parts(index))


def _answering_tools(speakers: Speakers) -> set[str]:
    """The tools through which the model gives its answer in this app, whatever their names, as for structured output.

    The person speaks after every call of such a tool. But a client that adds a message of its own to every step makes
    every tool look so. Therefore one more sign is needed: there is another tool after which the person does not always
    speak, or this tool's result is always the same text, such as "Done."
    """
    messages = speakers.conversation.messages
    times_followed_by_person = Counter[str]()
    not_always_followed = set()
    result_texts = defaultdict[str, set[str]](set)
    for pair in call_result_pairs(messages[:-1]):  # each call with its result, if some message follows that result
        tool = pair.call.name
        after_result = pair.result_index + 1
        if messages[after_result].call_id is not None:
            continue  # more results of the same step follow
        if speakers.is_request(after_result):
            times_followed_by_person[tool] += 1
            result_texts[tool].add(messages[pair.result_index].text)
        else:
            not_always_followed.add(tool)

    answering_tools = set()
    for tool, times in times_followed_by_person.items():
        if times < LEAST_HABITUAL_USES or tool in not_always_followed:
            continue
        another_tool_differs = bool(not_always_followed)
        result_is_always_the_same = len(result_texts[tool]) == 1
        if another_tool_differs or result_is_always_the_same:
            answering_tools.add(tool)
    return answering_tools


def _sent_together_with(speakers: Speakers, index: int) -> Iterator[int]:
    """The user messages on both sides of this one, with no answer in between. On each side the nearest comes first."""
    messages = speakers.conversation.messages
    before = range(index - 1, -1, -1)
    after = range(index + 1, len(messages))
    for side in (before, after):
        for other in side[:MOST_SENT_TOGETHER]:
            if messages[other].role != "user":
                break
            yield other


def _has_words_or_material(speakers: Speakers, index: int) -> bool:
    return speakers.wrote(index, "person") or speakers.wrote(index, "material")


# Material


def messages_of_each_material(speakers: Speakers) -> Iterator[Indices]:
    """The material that came as messages of its own, each with its acknowledgement, and then the latest attachment.

    Later material comes first. aider, for one, sends the files to edit after those that are only to be read.
    """
    found = {
        *_latest_material_on_each_topic(speakers),
        *_run_of_documents(speakers, _user_indices_before_the_request(speakers)),
        *_run_of_documents(speakers, _user_indices_from_the_start(speakers)),
    }
    for index in sorted(found, reverse=True)[:MOST_MATERIAL]:
        if _was_only_acknowledged(speakers, index):
            acknowledgement = speakers.conversation.step(index + 1)
            yield [index, *acknowledgement]
        else:
            yield [index]

    attachment = _latest_request_with_attachment(speakers)
    if attachment is not None:
        yield [attachment]


def ranges_through_leading_documents(speakers: Speakers) -> list[range]:
    """For each document with which the history opens, the messages from the start through its acknowledgement.

    Each range extends the one before it. A fold sends the longest that fits ahead of the note.
    """
    stretches = []
    for document in _run_of_documents(speakers, _user_indices_from_the_start(speakers)):
        acknowledgement = speakers.conversation.step(document + 1)
        stretches.append(range(acknowledgement.stop))
    return stretches


def _latest_material_on_each_topic(speakers: Speakers) -> list[int]:
    """The material that a known client sends again whenever it changes, such as aider's files to edit.

    Each copy has the same `topic`, and the latest copy takes the place of the others.
    """
    latest_by_topic = {}
    for index, message in enumerate(speakers.conversation.messages):
        if message.role == "user":
            for part in speakers.parts(index):
                if part.author == "material" and part.topic:
                    latest_by_topic[part.topic] = index
    return list(latest_by_topic.values())


def _latest_request_with_attachment(speakers: Speakers) -> int | None:
    """None if there is none, or if more than `MOST_FOLLOW_UPS` requests have come since."""
    messages = speakers.conversation.messages
    for follow_ups, index in enumerate(speakers.requests_back_from(end=len(messages))):
        if messages[index].attachments and messages[index].role == "user":
            return index
        if follow_ups == MOST_FOLLOW_UPS:
            break
    return None


def _user_indices_from_the_start(speakers: Speakers) -> range:
    """Where the user messages are if roles alternate, oldest first. A request must still follow the answer to each."""
    return range(0, len(speakers.conversation) - MESSAGES_PER_EXCHANGE, MESSAGES_PER_EXCHANGE)


def _user_indices_before_the_request(speakers: Speakers) -> range:
    """Where the user messages before the live request are if roles alternate, newest first."""
    if speakers.live_request is None:
        return range(0)
    return range(speakers.live_request - MESSAGES_PER_EXCHANGE, -1, -MESSAGES_PER_EXCHANGE)


def _run_of_documents(speakers: Speakers, user_indices: range) -> Iterator[int]:
    """The documents with which `user_indices` begin, whichever client sent them.

    The run ends at a message that got a real answer, or at ordinary words of the person's. A client's own acknowledged
    message, such as a notice, does not end it.
    """
    for index in user_indices[:LONGEST_RUN]:
        if not _was_only_acknowledged(speakers, index):
            return
        if _looks_like_a_document(speakers, index) and _has_words_or_material(speakers, index):
            yield index
        elif speakers.wrote(index, "person"):
            return


def _looks_like_a_document(speakers: Speakers, index: int) -> bool:
    """Whether a message has an attachment, or is a paste that has a code block or comes just before the request."""
    message = speakers.conversation.messages[index]
    if message.attachments:
        return True
    precedes_the_request = index + MESSAGES_PER_EXCHANGE == speakers.live_request
    return ("```" in message.text or precedes_the_request) and _is_paste(speakers, index)


def _was_only_acknowledged(speakers: Speakers, index: int) -> bool:
    """Whether this is a user message that the model answered with no call, and no more than "Got it" or the like."""
    messages = speakers.conversation.messages
    if index + 1 == len(messages):
        return False
    answer = messages[index + 1]
    if messages[index].role != "user" or answer.role != "assistant":
        return False
    for in_answers_step in speakers.conversation.step(index + 1):
        if messages[in_answers_step].calls or messages[in_answers_step].role == "tool":
            return False
    has_known_wording = is_acknowledgement(answer)
    is_too_short_to_say_more = 0 < len(answer.text) < SHORTEST_REAL_ANSWER
    return has_known_wording or is_too_short_to_say_more


# Pastes


def pastes(speakers: Speakers) -> Iterator[int]:
    """The earlier pastes that the task is likely about, the latest first. The task is the oldest open request.

    That is so if the task names a paste: "Sum up the interview" names one that starts "Here is the interview:". It is
    also so if a paste came shortly before the task, and the model has done little with it yet.
    """
    requests = open_requests(speakers)
    if not requests:
        return
    task = requests[-1]
    earlier_requests = list(islice(speakers.requests_back_from(end=task), REQUESTS_SEARCHED))
    short_requests = [index for index in earlier_requests if not _is_paste(speakers, index)]
    # A task that is itself a paste, as each turn of a translation is, names no other and is about its own text.
    task_is_a_paste = _is_paste(speakers, task)
    naming_stems = set() if task_is_a_paste else _distinctive_stems(speakers, task, short_requests)

    follow_ups = 0  # short requests between `index` and the task
    next_request = task  # the request that came after `index`, since the loop goes back in time
    for index in earlier_requests:
        if index in short_requests:
            follow_ups += 1
        elif naming_stems & stems(_lead_in(speakers, index)):  # the task names this paste
            yield index
        elif follow_ups <= MOST_FOLLOW_UPS:  # this paste came shortly before the task
            awaits_use = not task_is_a_paste and _was_answered_briefly(speakers, index, next_request)
            if awaits_use or _was_only_acknowledged(speakers, index):
                yield index
        next_request = index


def _is_paste(speakers: Speakers, index: int) -> bool:
    """Whether a user message is long even without the client's reminders and instructions in it."""
    conversation = speakers.conversation
    message = conversation.messages[index]
    if message.role != "user" or message.tokens < SMALLEST_PASTE:
        return False
    own_tokens = conversation.count(speakers.text(index, "person", "material"))
    return own_tokens >= SMALLEST_PASTE


def _was_answered_briefly(speakers: Speakers, paste: int, next_request: int) -> bool:
    """Whether all that lies between a paste and the next request is short beside the paste."""
    tokens_before = speakers.conversation.totals
    tokens_between = tokens_before[next_request] - tokens_before[paste + 1]
    return tokens_between <= speakers.conversation.messages[paste].tokens * BRIEF_ANSWER_SHARE


def _lead_in(speakers: Speakers, paste: int) -> str:
    """A paste's first line, such as "Here is the interview:". Empty if the line is long, and so already pasted text."""
    first_line = speakers.text(paste, "person").lstrip().partition("\n")[0]
    return first_line if len(first_line) <= LONGEST_LEAD_IN else ""


def _distinctive_stems(speakers: Speakers, request: int, other_requests: Sequence[int]) -> set[str]:
    """The stems of the request's long words, less those that the person uses so often that they name nothing.

    A stem is a word's first `STEM_LENGTH` letters, so a shorter stem is a short word such as "the".
    """
    requests_using = Counter[str]()
    for index in other_requests:
        requests_using.update(stems(speakers.text(index, "person")))
    habitual_uses = max(len(other_requests) * HABITUAL_SHARE, LEAST_HABITUAL_USES)
    distinctive = set()
    for stem in stems(speakers.text(request, "person")):
        if len(stem) == STEM_LENGTH and requests_using[stem] < habitual_uses:
            distinctive.add(stem)
    return distinctive
