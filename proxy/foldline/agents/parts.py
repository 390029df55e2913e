"""Splits one message into parts, and says who wrote each. This is the only place that decides it.

The verdict on a message reads that message, its call and its near neighbours. In doubt, text in the user role is the
person's, and text in a result is the tool's.
"""

import re
from dataclasses import dataclass

from foldline.agents import result_parts, text_agents
from foldline.agents.calls import purposes
from foldline.agents.calls.arguments import decoded
from foldline.agents.profiles import named, user_role_wrappers
from foldline.agents.screenshots import is_screenshot
from foldline.agents.wrappers import Author, Piece, at_end, at_start, split
from foldline.core.conversation import Call, Conversation, Message, pairs_in

NEIGHBOURS = 12  # messages on each side that a verdict may read, so that its cost does not grow with the history
LONGEST_ACKNOWLEDGEMENT = 160  # characters; a longer answer says something of its own
UNKNOWN_CALL = Call(id="", name="a command", arguments="")

_ACKNOWLEDGEMENT = re.compile(r"(?:ok|okay|got it|understood|noted|thanks|I (?:have read|understand))\b", re.I)


@dataclass(frozen=True, slots=True)
class Part:
    """A stretch of a message that has one author."""

    author: Author
    text: str
    index: int  # of its message
    name: str = ""  # the speaker's name, where the client gives one
    # For a person's words or an instruction that were found inside a result: the name of that result's tool. A page
    # or a file can imitate such a part, so it is only ever quoted with its origin, and it pins and replaces nothing.
    origin: str = ""
    topic: str = ""  # a later instruction or later material on the same topic takes this part's place


def parts_of(conversation: Conversation, index: int) -> tuple[Part, ...]:
    """The parts of a message, of which there is at least one.

    Attachments belong to the person if any part does, and else to the first part.
    """
    message = conversation.messages[index]
    if index < _example_turns(conversation):
        pieces = [Piece("notice", message.text)]
    elif is_result(conversation, index):
        return _parts_of_result(conversation, index)
    elif message.role == "assistant":
        author: Author = "notice" if _is_made_up(conversation, index) else "assistant"
        pieces = [Piece(author, message.text), *_approved_plans(conversation, index)]
    else:
        pieces = _client_pieces(conversation, index)
    return tuple(Part(piece.author or "result", piece.text, index, message.name, "", piece.topic) for piece in pieces)


def acknowledges(answer: Message) -> bool:
    """Whether an answer says no more than that something has arrived."""
    if answer.role != "assistant" or answer.calls or len(answer.text) > LONGEST_ACKNOWLEDGEMENT:
        return False
    return bool(_ACKNOWLEDGEMENT.match(answer.text))


def _example_turns(conversation: Conversation) -> int:
    """How many messages at the start are examples that the client made up."""
    closing_words = named(conversation.agent).examples_end
    if closing_words:
        for index, message in enumerate(conversation.messages[:NEIGHBOURS]):
            if message.text.startswith(closing_words):
                return index
    return 0


# Results


def is_result(conversation: Conversation, index: int) -> bool:
    """Whether the message answers a call, be that a tool call or one that the model wrote as text."""
    message = conversation.messages[index]
    if message.role == "user":
        earlier = conversation.messages[max(index - NEIGHBOURS, 0) : index]
        return text_agents.answers_a_call(message.text, earlier)
    if message.call_id is not None:
        return True
    # Reminders that follow the results in one wire message have the role `tool` too, but the client wrote them.
    return message.role == "tool" and message.part == 0


def added_to_result(conversation: Conversation, index: int) -> tuple[int, list[Piece]]:
    """Where the tool's own output ends in a result's text, and the pieces that the client has put after it."""
    text = conversation.messages[index].text
    task = _next_task(conversation, index)
    if task:
        return task.start, [Piece("person", task.words)]
    return at_end(text, named(conversation.agent).appended)


def _parts_of_result(conversation: Conversation, index: int) -> tuple[Part, ...]:
    message = conversation.messages[index]
    call = _call_answered(conversation, index)
    end, added = added_to_result(conversation, index)
    output = result_parts.split_output(message.text[:end].rstrip(), message.failed, call, named(conversation.agent))

    parts = []
    for piece in (*output, *added):
        origin = "" if piece.author == "result" else call.name or UNKNOWN_CALL.name
        parts.append(Part(piece.author or "result", piece.text, index, message.name, origin, piece.topic))
    task = _next_task(conversation, index)
    if task and task.certain:  # these words only share a message with the result, and are no part of it
        parts[-1] = Part("person", task.words, index, message.name)
    return tuple(parts)


def _next_task(conversation: Conversation, index: int) -> text_agents.NextTask | None:
    """The person's next task, if an agent without tool calls has joined one to this output."""
    message = conversation.messages[index]
    if index == 0 or message.call_id is not None:
        return None
    return text_agents.next_task_in(message.text, answer=conversation.messages[index - 1].text)


def _call_answered(conversation: Conversation, index: int) -> Call:
    """The call that a result answers. Its tool decides who wrote the result, so one in doubt counts as unknown."""
    if conversation.messages[index].call_id is not None:
        pair = conversation.pair_of(index)
        return pair.call if pair and pair.certain else UNKNOWN_CALL
    before = conversation.messages[max(index - 1, 0)]
    if before.calls:
        one_tool = len({call.name for call in before.calls}) == 1
        return before.calls[-1] if one_tool else UNKNOWN_CALL
    if before.role == "assistant":
        return text_agents.called_in(before.text) or UNKNOWN_CALL
    return UNKNOWN_CALL


# The client's own messages


def _client_pieces(conversation: Conversation, index: int) -> list[Piece]:
    """The pieces of a user or system message that is not a result. Each has an author."""
    message = conversation.messages[index]
    pieces = split(message.text, message.breaks, user_role_wrappers(conversation.agent))
    # A picture that comes with nothing but reminders is still the person's.
    only_reminders = all(piece.author in ("notice", "instruction") for piece in pieces)
    if not pieces or (message.attachments and only_reminders):
        pieces.append(Piece(None, ""))
    unwrapped = _author_of_unwrapped_text(conversation, index)
    return [piece._replace(author=piece.author or unwrapped) for piece in pieces]


def _author_of_unwrapped_text(conversation: Conversation, index: int) -> Author:
    message = conversation.messages[index]
    if message.role == "user":
        return "result" if is_screenshot(conversation.messages, index) else "person"
    if message.role == "system" and message.text:
        return "instruction"
    return "notice"


# The assistant's messages


def _is_made_up(conversation: Conversation, index: int) -> bool:
    """Whether the client wrote this answer to a message of its own, so that roles alternate."""
    messages = conversation.messages
    if index == 0 or not acknowledges(messages[index]) or messages[index - 1].role != "user":
        return False
    return all(piece.author != "person" for piece in _client_pieces(conversation, index - 1))


def _approved_plans(conversation: Conversation, index: int) -> list[Piece]:
    """The plans that this answer puts forward and that the person went on to approve."""
    return [*_plans_in_calls(conversation, index), *_plans_in_text(conversation, index)]


def _plans_in_calls(conversation: Conversation, index: int) -> list[Piece]:
    """The plans that are arguments of this answer's calls, and that those calls' results approve."""
    messages = conversation.messages
    if not any(purposes.leaves_planning(call.name) for call in messages[index].calls):
        return []
    plans = []
    for pair in pairs_in(messages, index, index + 1 + NEIGHBOURS):
        result = messages[pair.result]
        if pair.made != index or not pair.certain or result.failed:
            continue
        plan = decoded(pair.call.arguments).get("plan")
        if isinstance(plan, str) and result_parts.approves(result.text, pair.call):
            plans.append(Piece("instruction", plan, "plan"))
    return plans


def _plans_in_text(conversation: Conversation, index: int) -> list[Piece]:
    """The plan that is written in this answer, if a change of mode approves it before the next answer."""
    messages = conversation.messages
    wrapper = named(conversation.agent).proposal
    start = messages[index].text.find(f"<{wrapper.tag}>") if wrapper else -1
    if wrapper is None or start < 0:
        return []
    for later in range(index + 1, min(index + 1 + NEIGHBOURS, len(messages))):
        if messages[later].role == "assistant":
            break
        if is_result(conversation, later):
            continue
        if any(piece.topic == "mode" for piece in _client_pieces(conversation, later)):
            found = at_start(messages[index].text, [wrapper], start)
            if found is None:
                return []
            plan, _ = found
            return [plan]
    return []
