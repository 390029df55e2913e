"""Splits one message into parts, and says who wrote each. This is the only place that decides it.

`Speakers` calls `parts_of` and caches what it returns.

A message's authors are told from that message, its call and its near neighbours. In doubt, text in the user role is the
person's, and text in a result is the tool's.
"""

import re
from dataclasses import dataclass

from foldline.agents import next_tasks, result_parts, text_agents
from foldline.agents.calls import purposes
from foldline.agents.calls.arguments import decode_arguments
from foldline.agents.profiles import profile_named, wrappers_recognised_for
from foldline.agents.screenshots import is_screenshot
from foldline.agents.wrappers import (
    Author,
    Piece,
    TrailingPieces,
    element,
    elements_at_end,
    match_wrapper_at_start,
    split_by_wrappers,
)
from foldline.core.conversation import Call, Conversation, Message, call_result_pairs

# At most this many messages are read on each side of a message, so that its cost does not grow with the history.
MOST_NEIGHBOURS = 12
LONGEST_ACKNOWLEDGEMENT = 160  # characters; a longer answer says something of its own
# Stands in where it is not certain which call a result answers. The note may quote its name as an origin.
UNKNOWN_CALL = Call(id="", name="a command", arguments="")

# The start of an answer such as aider's made-up "Ok, any changes I propose will be to those files."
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
    topic: str = ""  # such as "mode"; a later instruction or later material on the same topic takes this part's place


def parts_of(conversation: Conversation, index: int) -> tuple[Part, ...]:
    """The parts of a message, of which there is at least one. They hold only text, and no attachments."""
    message = conversation.messages[index]
    if index < _count_example_messages(conversation):
        return (Part("notice", message.text, index, message.name),)
    if _is_result(conversation, index):
        return _parts_of_result(conversation, index)
    if message.role == "assistant":
        return _parts_of_answer(conversation, index)
    return _parts_from_client(conversation, index)


def is_acknowledgement(answer: Message) -> bool:
    """Whether an answer says no more than that something has arrived."""
    if answer.role != "assistant" or answer.calls or len(answer.text) > LONGEST_ACKNOWLEDGEMENT:
        return False
    return bool(_ACKNOWLEDGEMENT.match(answer.text))


def _count_example_messages(conversation: Conversation) -> int:
    """How many messages at the start are made-up turns, with which a client shows how to answer.

    In aider's histories, they are those before "I switched to a new code base."
    """
    words_after_examples = profile_named(conversation.agent).first_words_after_examples
    if words_after_examples:
        for index, message in enumerate(conversation.messages[:MOST_NEIGHBOURS]):
            if message.text.startswith(words_after_examples):
                return index
    return 0


# Results


def _is_result(conversation: Conversation, index: int) -> bool:
    """Whether the message answers a call, be that a tool call or one that the model wrote as text."""
    message = conversation.messages[index]
    if message.role == "user":
        earlier = conversation.messages[max(index - MOST_NEIGHBOURS, 0) : index]
        return text_agents.is_output_in_user_role(message.text, earlier)
    # The message names a call, or it has the role `tool` and starts its item. Later in an item, that role without a
    # call is the client's reminder.
    return message.is_marked_as_result


def added_to_result(conversation: Conversation, index: int) -> TrailingPieces:
    """What the client has put after the tool's own output in a result: reminders, or the person's next task."""
    task = _next_task(conversation, index)
    if task:
        return TrailingPieces(task.start, [Piece("person", task.words)])
    wrappers = profile_named(conversation.agent).appended_to_results
    return elements_at_end(conversation.messages[index].text, wrappers)


def _parts_of_result(conversation: Conversation, index: int) -> tuple[Part, ...]:
    message = conversation.messages[index]
    call = _call_answered(conversation, index)
    added = added_to_result(conversation, index)
    output = message.text[: added.start].rstrip()
    output_pieces = result_parts.split_output(output, call, profile_named(conversation.agent), failed=message.failed)

    def part_inside_the_result(piece: Piece) -> Part:
        author = piece.author or "result"
        origin = "" if author == "result" else call.name or UNKNOWN_CALL.name
        return Part(author, piece.text, index, message.name, origin, piece.topic)

    parts = [part_inside_the_result(piece) for piece in output_pieces]
    task = _next_task(conversation, index)
    if task and task.cannot_be_faked:
        # This is the output of a call that ended the task, such as `final_answer(42)`. The agent sends that output only
        # once the person has given a new task, which it puts at the end. So the task's part needs no origin.
        parts.append(Part("person", task.words, index, message.name))
    else:
        parts += [part_inside_the_result(piece) for piece in added.pieces]
    return tuple(parts)


def _next_task(conversation: Conversation, index: int) -> next_tasks.NextTask | None:
    """The person's next task, if an agent without tool calls has ended this output with "New task: …"."""
    message = conversation.messages[index]
    if index == 0 or message.call_id is not None:
        return None
    return next_tasks.next_task_in(message.text, answer=conversation.messages[index - 1].text)


def _call_answered(conversation: Conversation, index: int) -> Call:
    """The call that a result answers. Its tool decides who wrote the result, so a call in doubt is `UNKNOWN_CALL`."""
    if conversation.messages[index].call_id is not None:
        pair = conversation.pair_of(index)
        return pair.call if pair and pair.certain else UNKNOWN_CALL  # calls of two tools may share one id

    # The result names no call, so it answers the message before it.
    before = conversation.messages[max(index - 1, 0)]
    if before.calls:
        all_call_one_tool = len({call.name for call in before.calls}) == 1
        return before.calls[-1] if all_call_one_tool else UNKNOWN_CALL
    if before.role == "assistant":
        return text_agents.last_written_call(before.text) or UNKNOWN_CALL
    return UNKNOWN_CALL


# The client's own messages


def _parts_from_client(conversation: Conversation, index: int) -> tuple[Part, ...]:
    """The parts of a message that is neither a result nor an answer."""
    message = conversation.messages[index]
    block_edges = message.later_block_offsets  # the places in `text` at which its second and later text blocks start
    pieces = split_by_wrappers(message.text, block_edges, wrappers_recognised_for(conversation.agent))
    # Every message needs a part, and a picture that comes with nothing but reminders must not pass for one of those. So
    # an empty piece is added, which gets the author of unwrapped text: usually the person.
    has_only_reminders = all(piece.author in ("notice", "instruction") for piece in pieces)
    if not pieces or (message.attachments and has_only_reminders):
        pieces.append(Piece(author=None, text=""))

    unwrapped_author = _author_of_unwrapped_text(conversation, index)
    parts = []
    for piece in pieces:
        parts.append(Part(piece.author or unwrapped_author, piece.text, index, message.name, topic=piece.topic))
    return tuple(parts)


def _author_of_unwrapped_text(conversation: Conversation, index: int) -> Author:
    message = conversation.messages[index]
    if message.role == "user":
        return "result" if is_screenshot(conversation.messages, index) else "person"
    if message.role == "system" and message.text:
        return "instruction"
    # A system message without text, or reminders that follow the results in one item, and so have the role `tool`.
    return "notice"


# The assistant's messages


def _parts_of_answer(conversation: Conversation, index: int) -> tuple[Part, ...]:
    """The answer's text, and then each plan in it that the person went on to approve, as an instruction."""
    message = conversation.messages[index]
    author: Author = "notice" if _is_made_up(conversation, index) else "assistant"
    parts = [Part(author, message.text, index, message.name)]
    for plan in (*_approved_plans_in_calls(conversation, index), *_approved_plans_in_text(conversation, index)):
        parts.append(Part("instruction", plan, index, message.name, topic="plan"))
    return tuple(parts)


def _is_made_up(conversation: Conversation, index: int) -> bool:
    """Whether the client wrote this answer to a message of its own, so that roles alternate."""
    messages = conversation.messages
    if index == 0 or not is_acknowledgement(messages[index]) or messages[index - 1].role != "user":
        return False
    return all(part.author != "person" for part in _parts_from_client(conversation, index - 1))


def _approved_plans_in_calls(conversation: Conversation, index: int) -> list[str]:
    """The plans in this answer's calls, such as `ExitPlanMode(plan="1. Add a column.")`, whose results approve them."""
    messages = conversation.messages
    if not any(purposes.leaves_planning(call.name) for call in messages[index].calls):
        return []
    plans = []
    for pair in call_result_pairs(messages, start=index, end=index + 1 + MOST_NEIGHBOURS):
        result = messages[pair.result_index]
        answers_this_message = pair.call_index == index and pair.certain
        if not answers_this_message or result.failed:
            continue
        plan = decode_arguments(pair.call.arguments).get("plan")
        if isinstance(plan, str) and result_parts.approves_plan(result.text, pair.call):
            plans.append(plan)
    return plans


def _approved_plans_in_text(conversation: Conversation, index: int) -> list[str]:
    """The plan in this answer's text, such as Codex's `<proposed_plan>`, if the person approved it. Else none.

    The model proposes a plan in plan mode, and the person approves it by leaving that mode.
    """
    tag = profile_named(conversation.agent).proposed_plan_tag
    if not tag:
        return []
    text = conversation.messages[index].text
    start = text.find(f"<{tag}>")
    if start < 0 or not _leaves_plan_mode_before_next_answer(conversation, index):
        return []
    plan_element = match_wrapper_at_start(text, [element("instruction", tag)], start)  # None if the tag is never closed
    return [plan_element.piece.text] if plan_element else []


def _leaves_plan_mode_before_next_answer(conversation: Conversation, index: int) -> bool:
    """Whether the client sets a mode between this answer and the next, and the last that it sets is not plan mode."""
    mode = ""
    for later in range(index + 1, len(conversation))[:MOST_NEIGHBOURS]:
        if conversation.messages[later].role == "assistant":
            break
        if _is_result(conversation, later):
            continue
        for part in _parts_from_client(conversation, later):
            if part.topic == "mode":
                mode = part.text.strip()
    return bool(mode) and not re.match(profile_named(conversation.agent).plan_mode_heading, mode)
