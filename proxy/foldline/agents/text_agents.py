"""Telling a person's words from the command output that an agent without tool calls sends in the user role.

The verdict depends only on the message and those before it, so it never changes as a history grows. In doubt it is a
person: output taken for words costs some room, but words taken for output are forgotten. So a code block followed by
something that looks like output is never enough, since people run code and paste what it printed.
"""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from foldline.agents.calls.purposes import ends_the_turn
from foldline.agents.calls.written_calls import declared_calls, ending_calls, written_calls
from foldline.core.conversation import Call, Message

EDGE = 600  # characters at the start of a reply that are read
ANSWER_EDGE = 50_000  # and at the end of the answer before it
HABIT = 2  # earlier replies in a row that must have had the same label

_OUTCOME = r"(?:output|result|observation|response|stdout|stderr|return_?code|exit[ _]?(?:code|status))s?"
# Wrappings that a program writes and a person does not.
_WRAPPED = re.compile(
    r"<(?:returncode|exit_code|tool_(?:res|out|use_)\w+|function_res\w+|observation)\b|OBSERVATION:\s*?\n"
    r"|EXECUTION RESULT of \[|exitcode: -?\d+ \(execution |\[\w+(?: for [^\n]{1,300})?\] Result:"
    r"|Observation:\s*?\n(?:Execution logs|Last output)|Call id: \S+\s+(?:Observation|Error):"
    r"|Your command ran successfully"
)
_ELEMENT = re.compile(rf"<(?:[a-z]{{1,20}}[_-]){{0,2}}{_OUTCOME}[ >]", re.I)
_RECORD = re.compile(r'"(?:stdout|exit_?code|return_?code|observation|tool_(?:name|result|output))":', re.I)
_PAGE = re.compile(r"viewport shows \d+% of|^Viewport position: |^Interactive elements\b.{0,60}:", re.M)
_LABEL = re.compile(rf"[#\[*= -]{{0,6}}(?:\w{{1,20}} ){{0,3}}{_OUTCOME}\b[\w ()]{{0,30}}[:\]=*-]", re.I)
_PROMPT = re.compile(r"^\(Current directory: .*\nbash-\$\Z", re.M)
# These two are too wide to tell who is speaking, and serve only to keep roles as they were stored.
_SPOKEN = re.compile(r"^<(?:feedback|answer|user_message)>", re.M)
_TO_THE_PERSON = re.compile(r"(?<![a-z])ask|question|respond|finish|final|complet|user$", re.I)


# smolagents joins the person's next task to the output of the last one, in one text.
_NEXT_TASK = "\nNew task:\n"
_SMOLAGENTS_OUTPUT = re.compile(r"\s*(?:Call id: |Observation:\s*?\n(?:Execution logs|Last output))")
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
    """`answer` is the text of the message before the output."""
    start = output.rfind(_NEXT_TASK)
    if start < 0:
        return None
    call = called_in(answer)
    answered = bool(call and ends_the_turn(call.name)) or bool(_ALWAYS_ANSWERS.search(answer[-ANSWER_EDGE:]))
    if not answered and not _SMOLAGENTS_OUTPUT.match(output):
        return None
    words = output[start + len(_NEXT_TASK) :].strip()
    return NextTask(start, words, certain=answered and _STEP_FAILED not in output)


def is_output(text: str, earlier: Sequence[Message]) -> bool:
    """Whether a user message gets the role `tool`. Roles are hashed, so this must keep the answers it has given."""
    if not earlier or earlier[-1].role not in ("assistant", "tool") or earlier[-1].calls or earlier[-1].call_id:
        return False
    return not _SPOKEN.search(text[:EDGE].lstrip()) and _follows_as_output(text, earlier, _TO_THE_PERSON.search)


def only_reminders(blocks: Iterable[str]) -> bool:
    """Whether the text blocks beside results share their role, which is hashed too."""
    return all(not text or text.startswith("<system-reminder>") for text in map(str.strip, blocks))


def answers_a_call(text: str, earlier: Sequence[Message]) -> bool:
    """Whether a message is output although `is_output` left it in the user role."""
    if not earlier or earlier[-1].role not in ("assistant", "tool"):
        return False
    head = text[:EDGE].lstrip()
    if earlier[-1].calls:
        return bool(_WRAPPED.match(head) or _ELEMENT.match(head) or _LABEL.match(head))
    if earlier[-1].call_id:
        return bool(_WRAPPED.match(head))
    return _follows_as_output(text, earlier, ends_the_turn)


def unlabelled(output: str) -> str:
    """Output without the line that names its call."""
    return output[label.end() :] if (label := _WRAPPED.match(output)) else output


def called_in(answer: str) -> Call | None:
    """The last call that an answer makes in its text."""
    calls = written_calls(answer[-ANSWER_EDGE:].rstrip())
    return Call("", calls[-1][0], json.dumps(calls[-1][1])) if calls and calls[-1][0] else None


def waits_for_output(answer: str) -> bool:
    answer = answer[-ANSWER_EDGE:].rstrip()
    return bool(_calls_ending(answer) or ending_calls(answer) or answer.rpartition("\n")[2].startswith("Action:"))


def _follows_as_output(text: str, earlier: Sequence[Message], turns_to_the_person: Callable[[str], object]) -> bool:
    head, tail = text[:EDGE].lstrip(), text[-EDGE:].rstrip()
    if _WRAPPED.match(head) or _PAGE.search(head) or _PROMPT.search(tail):
        return True
    # An agent that wraps its output wraps all of it, so this is a person who broke in.
    if earlier[-1].role == "tool" or any(_WRAPPED.match(m.text[:EDGE].lstrip()) for m in earlier[-2:-1]):
        return False
    answer = earlier[-1].text[-ANSWER_EDGE:].rstrip()
    enclosed = (_ELEMENT.match(head) and tail.endswith(">")) or (head[:1] + tail[-1:] == "{}" and _RECORD.search(head))
    if calls := _calls_ending(answer):
        return not turns_to_the_person(calls[-1])
    if calls := [name for name, _ in ending_calls(answer)]:
        return bool(enclosed or _LABEL.match(head)) and not turns_to_the_person(calls[-1])
    return "```" in answer and bool(enclosed or (not tail.endswith("?") and _habitual(head, earlier)))


def _calls_ending(answer: str) -> list[str]:
    """The tools that an answer calls and then waits for. An answer that explains a syntax goes on, or fences it."""
    last_line = answer.rpartition("\n")[2]
    waits = last_line.endswith((">", "}}]")) or last_line.startswith(("Action", "}"))
    return [name for name, _ in declared_calls(answer)] if waits else []


def _habitual(head: str, earlier: Sequence[Message]) -> bool:
    """Whether the latest replies all opened with this one's label, each after a code block."""
    label = _label(head)
    replies, answers = earlier[-2 : -2 * HABIT - 1 : -2], earlier[-3 : -2 * HABIT - 2 : -2]
    return (
        bool(label)
        and len(answers) == HABIT
        and all(_label(reply.text[:EDGE].lstrip()) == label for reply in replies)
        and all(answer.text.rstrip().endswith("```") for answer in (earlier[-1], *answers))
    )


def _label(head: str) -> str:
    match = _LABEL.match(head)
    return re.sub(r"\d+", "0", match[0]) if match else ""
