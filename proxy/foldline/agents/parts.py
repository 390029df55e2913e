"""Who wrote each part of one message. This is the only place that decides it.

A verdict reads the message and its near neighbours, never the whole history. In doubt, text in the user role is the
person's and text in a result is the tool's.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from foldline.agents.calls import purposes
from foldline.agents.calls.arguments import decoded
from foldline.agents.profiles import named, user_role_wrappers
from foldline.agents.result_parts import approves, split_result
from foldline.agents.screenshots import is_screenshot
from foldline.agents.text_agents import answers_a_call, called_in
from foldline.agents.wrappers import Author, Piece, at_start, split
from foldline.core.conversation import Call, Conversation, Message, pairs_in

NEIGHBOURS = 12  # messages on each side that a verdict may read
LONGEST_ACKNOWLEDGEMENT = 160  # characters
UNNAMED_TOOL = "a command"

_ACKNOWLEDGEMENT = re.compile(r"(?:ok|okay|got it|understood|noted|thanks|I (?:have read|understand))\b", re.I)


@dataclass(frozen=True, slots=True)
class Part:
    author: Author
    text: str
    index: int  # of its message
    name: str = ""  # the speaker's
    origin: str = ""  # the tool in whose result it was found. It has no more standing than that, so a quote must say so
    topic: str = ""  # a later instruction or material on the same topic takes this one's place


def parts_of(conversation: Conversation, index: int) -> tuple[Part, ...]:
    """At least one. The message's attachments belong to the person if any part does, and else to the first part."""
    message, origin = conversation.messages[index], ""
    if index < _examples(conversation):
        pieces = [Piece("notice", message.text)]
    elif _is_result(conversation, index):
        call = _call_answered(conversation, index)
        pieces, origin = split_result(message, call, named(conversation.agent)), call.name
    elif message.role == "assistant":
        author: Author = "notice" if _is_made_up(conversation, index) else "assistant"
        pieces = [Piece(author, message.text), *_approved_plans(conversation, index)]
    else:
        pieces = _client_pieces(conversation, index)
    return tuple(
        Part(author or "result", text, index, message.name, "" if author == "result" else origin, topic)
        for author, text, topic in pieces
    )


def acknowledges(answer: Message) -> bool:
    """Whether an answer says no more than that something has arrived."""
    short = answer.role == "assistant" and not answer.calls and len(answer.text) <= LONGEST_ACKNOWLEDGEMENT
    return short and bool(_ACKNOWLEDGEMENT.match(answer.text))


def _examples(conversation: Conversation) -> int:
    """How many messages at the start are made-up example turns."""
    if not (end := named(conversation.agent).examples_end):
        return 0
    return next((i for i, message in enumerate(conversation.messages[:NEIGHBOURS]) if message.text.startswith(end)), 0)


def _is_result(conversation: Conversation, index: int) -> bool:
    messages = conversation.messages
    message = messages[index]
    if message.role == "user":
        return answers_a_call(message.text, messages[max(index - NEIGHBOURS, 0) : index])
    # What follows the results in one wire message is the client's, although it has their role.
    return message.call_id is not None or (message.role == "tool" and not message.part)


def _call_answered(conversation: Conversation, index: int) -> Call:
    if conversation.messages[index].call_id is not None:
        pair = conversation.pair_of(index)
        return pair.call if pair and pair.certain else Call("", UNNAMED_TOOL, "")
    before = conversation.messages[max(index - 1, 0)]
    if before.calls:
        return before.calls[-1]
    return (called_in(before.text) if before.role == "assistant" else None) or Call("", UNNAMED_TOOL, "")


def _client_pieces(conversation: Conversation, index: int) -> list[Piece]:
    message = conversation.messages[index]
    pieces = split(message.text, message.breaks, user_role_wrappers(conversation.agent))
    bare: Author = "person"
    if message.role != "user":
        bare = "instruction" if message.role == "system" and message.text else "notice"
    elif is_screenshot(conversation.messages, index):
        bare = "result"
    # A picture that comes with nothing but reminders is still the person's.
    if not pieces or (message.attachments and all(piece.author in ("notice", "instruction") for piece in pieces)):
        pieces.append(Piece(None, ""))
    return [piece._replace(author=piece.author or bare) for piece in pieces]


def _is_made_up(conversation: Conversation, index: int) -> bool:
    """Whether the client wrote this answer to a message of its own, so that roles alternate."""
    messages = conversation.messages
    if not (index and acknowledges(messages[index]) and messages[index - 1].role == "user"):
        return False
    return all(piece.author != "person" for piece in _client_pieces(conversation, index - 1))


def _approved_plans(conversation: Conversation, index: int) -> Iterator[Piece]:
    message, later = conversation.messages[index], conversation.messages[index + 1 : index + 1 + NEIGHBOURS]
    if any(purposes.leaves_planning(call.name) for call in message.calls):
        for pair in pairs_in(conversation.messages, index, index + 1 + NEIGHBOURS):
            result = conversation.messages[pair.result]
            if pair.made == index and pair.certain and not result.failed and approves(result.text, pair.call):
                plan = decoded(pair.call.arguments).get("plan")
                if isinstance(plan, str):
                    yield Piece("instruction", plan, "plan")
    if (wrapper := named(conversation.agent).proposal) and (start := message.text.find(f"<{wrapper.tag}>")) >= 0:
        reply = next((n for n, other in enumerate(later) if other.role == "assistant"), len(later))
        pieces = (piece for n in range(reply) for piece in _client_pieces(conversation, index + 1 + n))
        if any(piece.topic == "mode" for piece in pieces) and (found := at_start(message.text, [wrapper], start)):
            yield found[0]
