"""Tells a person's words from the command output that an agent without tool calls sends in the user role.

The verdict depends only on the message and those before it, so it never changes as a history grows. In doubt it is a
person: output taken for words costs some room, but words taken for output are forgotten. So a code block followed by
something that looks like output is never enough, since people run code and paste what it printed.

There are two verdicts. `is_output` gives a message its role when it is parsed. Roles are hashed into the store's keys,
so that verdict must stay as it is. `answers_a_call` is asked later, stores nothing, and is the one to improve.
"""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from foldline.agents.calls.purposes import ends_the_turn
from foldline.agents.calls.written_calls import declared_calls, ending_calls, written_calls
from foldline.core.conversation import Call, Message

REPLY_EDGE = 600  # characters that are read at each end of a reply, which is where agents mark their output
ANSWER_EDGE = 50_000  # characters that are read at the end of an answer; a call may hold a whole file
LEAST_LABELLED_REPLIES = 2  # earlier replies in a row that must share a label for it to count as an agent's

_OUTPUT_WORD = r"(?:output|result|observation|response|stdout|stderr|return_?code|exit[ _]?(?:code|status))s?"

# Marks that a program writes and a person does not. Each is enough by itself.
_PROGRAMS_OPENING = re.compile(
    r"<(?:returncode|exit_code|tool_(?:res|out|use_)\w+|function_res\w+|observation)\b"
    r"|OBSERVATION:\s*?\n|EXECUTION RESULT of \["  # SWE-agent and OpenHands
    r"|exitcode: -?\d+ \(execution "  # AutoGen
    r"|\[\w+(?: for [^\n]{1,300})?\] Result:"  # Cline
    r"|Observation:\s*?\n(?:Execution logs|Last output)|Call id: \S+\s+(?:Observation|Error):"  # smolagents
    r"|Your command ran successfully"
)
_BROWSER_STATE = re.compile(r"viewport shows \d+% of|^Viewport position: |^Interactive elements\b.{0,60}:", re.M)
_SHELL_PROMPT = re.compile(r"^\(Current directory: .*\nbash-\$\Z", re.M)

# Marks that a person might write too. They count only after a call.
_OUTPUT_ELEMENT = re.compile(rf"<(?:[a-z]{{1,20}}[_-]){{0,2}}{_OUTPUT_WORD}[ >]", re.I)  # `<command_output>`
_OUTPUT_FIELD = re.compile(r'"(?:stdout|exit_?code|return_?code|observation|tool_(?:name|result|output))":', re.I)
_OUTPUT_LABEL = re.compile(  # `Output:`, `## Command result (1):`
    rf"[#\[*= -]{{0,6}}(?:\w{{1,20}} ){{0,3}}{_OUTPUT_WORD}\b[\w ()]{{0,30}}[:\]=*-]", re.I
)
_DIGITS = re.compile(r"\d+")


# The verdict that is hashed

# These two patterns match too much, but a change would give stored conversations other hashes.
_TAGGED_AS_WORDS = re.compile(r"^<(?:feedback|answer|user_message)>", re.M)
_TOOL_FOR_THE_PERSON = re.compile(r"(?<![a-z])ask|question|respond|finish|final|complet|user$", re.I)


def is_output(text: str, earlier: Sequence[Message]) -> bool:
    """Whether a user message gets the role `tool`."""
    if not earlier:
        return False
    previous = earlier[-1]
    if previous.role not in ("assistant", "tool") or previous.calls or previous.call_id:
        return False
    if _TAGGED_AS_WORDS.search(_head(text)):
        return False
    return _follows_as_output(text, earlier, _TOOL_FOR_THE_PERSON.search)


def only_reminders(blocks: Iterable[str]) -> bool:
    """Whether the text blocks that share a message with results get the role `tool` too."""
    return all(not text or text.startswith("<system-reminder>") for text in map(str.strip, blocks))


# The verdict that is not hashed


def answers_a_call(text: str, earlier: Sequence[Message]) -> bool:
    """Whether a message is output although `is_output` left it in the user role."""
    if not earlier or earlier[-1].role not in ("assistant", "tool"):
        return False
    head = _head(text)
    if earlier[-1].calls:
        return bool(_PROGRAMS_OPENING.match(head) or _OUTPUT_ELEMENT.match(head) or _OUTPUT_LABEL.match(head))
    if earlier[-1].call_id:
        return bool(_PROGRAMS_OPENING.match(head))
    return _follows_as_output(text, earlier, ends_the_turn)


# What both verdicts share


def _follows_as_output(text: str, earlier: Sequence[Message], turns_to_the_person: Callable[[str], object]) -> bool:
    """Whether `text` is the output of a call that the last of the `earlier` messages wrote as text.

    `turns_to_the_person` says of a tool's name whether a reply to it is the person's.
    """
    head = _head(text)
    tail = text[-REPLY_EDGE:].rstrip()
    if _PROGRAMS_OPENING.match(head) or _BROWSER_STATE.search(head) or _SHELL_PROMPT.search(tail):
        return True
    # An agent that marks its output marks all of it, so an unmarked message is a person who broke in.
    previous_reply_was_marked = len(earlier) > 1 and _PROGRAMS_OPENING.match(_head(earlier[-2].text))
    if earlier[-1].role == "tool" or previous_reply_was_marked:
        return False

    # The less certain the call is, the more the reply must look like output.
    answer = _end_of(earlier[-1].text)
    awaited = _awaited_tools(answer)
    if awaited:
        return not turns_to_the_person(awaited[-1])
    possible_calls = ending_calls(answer)
    if possible_calls:
        tool, _ = possible_calls[-1]
        looks_like_output = _is_enclosed(head, tail) or bool(_OUTPUT_LABEL.match(head))
        return looks_like_output and not turns_to_the_person(tool)
    if "```" not in answer:
        return False
    return _is_enclosed(head, tail) or (not tail.endswith("?") and _has_the_usual_label(head, earlier))


def _awaited_tools(answer: str) -> list[str]:
    """The tools that an answer calls and then waits for. An answer that explains a syntax goes on, or fences it."""
    last_line = answer.rpartition("\n")[2]
    # A call ends in a closing tag, in the list that smolagents prints, in ReAct's `Action` line, or in a JSON object.
    ends_in_a_call = last_line.endswith((">", "}}]")) or last_line.startswith(("Action", "}"))
    return [tool for tool, _ in declared_calls(answer)] if ends_in_a_call else []


def _is_enclosed(head: str, tail: str) -> bool:
    """Whether the whole reply is an element or a JSON object that is named for output."""
    if _OUTPUT_ELEMENT.match(head) and tail.endswith(">"):
        return True
    return head.startswith("{") and tail.endswith("}") and bool(_OUTPUT_FIELD.search(head))


def _has_the_usual_label(head: str, earlier: Sequence[Message]) -> bool:
    """Whether this reply and the latest ones all open with one label, each after a code block."""
    label = _label_of(head)
    newest_first = earlier[-2 * LEAST_LABELLED_REPLIES - 1 :][::-1]  # answer, reply, answer, reply, answer
    answers, replies = newest_first[::2], newest_first[1::2]
    if not label or len(answers) <= LEAST_LABELLED_REPLIES:
        return False
    same_label = all(_label_of(_head(reply.text)) == label for reply in replies)
    return same_label and all(answer.text.rstrip().endswith("```") for answer in answers)


def _label_of(head: str) -> str:
    """The output's label without its numbers, which change from one reply to the next."""
    label = _OUTPUT_LABEL.match(head)
    return _DIGITS.sub("0", label[0]) if label else ""


def _head(reply: str) -> str:
    return reply[:REPLY_EDGE].lstrip()


def _end_of(answer: str) -> str:
    return answer[-ANSWER_EDGE:].rstrip()


# Reading an answer and its output


def called_in(answer: str) -> Call | None:
    """The last call that an answer makes in its text."""
    calls = written_calls(_end_of(answer))
    if not calls:
        return None
    tool, arguments = calls[-1]
    return Call("", tool, json.dumps(arguments)) if tool else None


def waits_for_output(answer: str) -> bool:
    """Whether an answer ends in a call that is written as text."""
    answer = _end_of(answer)
    last_line = answer.rpartition("\n")[2]
    return bool(_awaited_tools(answer) or ending_calls(answer) or last_line.startswith("Action:"))


def unlabelled(output: str) -> str:
    """Output without the agent's opening, such as the name of its call."""
    opening = _PROGRAMS_OPENING.match(output)
    return output[opening.end() :] if opening else output


# smolagents joins the person's next task to the output of the last one, in one text.

_NEXT_TASK = "\nNew task:\n"
_SMOLAGENTS_OUTPUT = re.compile(r"\s*(?:Call id: |Observation:\s*?\n(?:Execution logs|Last output))")
# A call of `final_answer` that is not indented, so that no condition guards it.
_ALWAYS_ANSWERS = re.compile(r"^(?:<code>)?final_answer\(|'arguments': ['\"](?:.*\\n)?final_answer\(", re.M)
_STEP_FAILED = "\nNow let's retry"


class NextTask(NamedTuple):
    """A person's new task at the end of a message that begins as output."""

    start: int  # the offset in the message at which the output ends
    words: str
    # True if the answer before it ended the previous task. The agent then calls the model again only for a new task, so
    # the last such label is its own. Otherwise the output itself may have printed the label.
    certain: bool


def next_task_in(output: str, answer: str) -> NextTask | None:
    """The person's new task at the end of `output`, if any. `answer` is the text of the message before the output."""
    start = output.rfind(_NEXT_TASK)
    if start < 0:
        return None
    call = called_in(answer)
    answered = bool(call and ends_the_turn(call.name)) or bool(_ALWAYS_ANSWERS.search(answer[-ANSWER_EDGE:]))
    if not answered and not _SMOLAGENTS_OUTPUT.match(output):
        return None
    words = output[start + len(_NEXT_TASK) :].strip()
    return NextTask(start, words, certain=answered and _STEP_FAILED not in output)
