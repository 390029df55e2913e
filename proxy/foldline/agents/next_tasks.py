"""Finds the person's next task where smolagents has joined it to the output of the last task, in one text:

    Observation:
    Execution logs:
    42
    New task:
    Now double it.

`parts.py`, which gives each part of a message its author, then counts "Now double it." as the person's words.
"""

import re
from typing import NamedTuple

from foldline.agents.calls.purposes import addresses_the_person
from foldline.agents.text_agents import ANSWER_END_CHARACTERS, last_written_call
from foldline.core.conversation import Call

_NEW_TASK_LABEL = "\nNew task:\n"
# How smolagents starts a message of output: "Call id: call_1", or as in the example above.
_SMOLAGENTS_OUTPUT = re.compile(r"\s*(?:Call id: |Observation:\s*?\n(?:Execution logs|Last output))")
# Code that ends the task whatever happens: `final_answer(42)` is not indented, so no condition guards it. The code is
# in the answer itself, or in the list of calls that smolagents prints: `'arguments': 'x = 42\nfinal_answer(x)'`.
_UNCONDITIONAL_FINAL_ANSWER = re.compile(r"^(?:<code>)?final_answer\(|'arguments': ['\"](?:.*\\n)?final_answer\(", re.M)
_AFTER_AN_ERROR = "\nNow let's retry"  # smolagents adds this if the code failed, in which case the task has not ended


class NextTask(NamedTuple):
    """A person's new task at the end of a message that begins as output."""

    start: int  # the offset in the message at which the output ends
    words: str
    # True if the previous task has ended. The agent then calls the model again only for a new task, so the last "New
    # task:" is the agent's own. Otherwise the output itself may have printed that label, so the words count as found
    # inside a result.
    cannot_be_faked: bool


def next_task_in(output: str, answer: str) -> NextTask | None:
    """The person's new task at the end of `output`, if any. `answer` is the text of the message before the output."""
    start = output.rfind(_NEW_TASK_LABEL)
    if start < 0:
        return None
    hands_over = _hands_over_to_the_person(answer)
    if not hands_over and not _SMOLAGENTS_OUTPUT.match(output):
        return None
    words = output[start + len(_NEW_TASK_LABEL) :].strip()
    return NextTask(start, words, cannot_be_faked=hands_over and _AFTER_AN_ERROR not in output)


def _hands_over_to_the_person(answer: str) -> bool:
    """Whether the answer ends the task, by giving the final answer or by putting a question to the person."""
    call: Call | None = last_written_call(answer)
    if call and addresses_the_person(call.name):
        return True
    return bool(_UNCONDITIONAL_FINAL_ANSWER.search(answer[-ANSWER_END_CHARACTERS:]))
