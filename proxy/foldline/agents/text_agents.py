"""Tells a person's words from the command output that an agent without tool calls sends in the user role.

Such an agent has the model write a call as text in its *answer*, runs that call, and sends the output as the next user
message, the *reply*. The *head* and the *tail* of a reply are its first and last characters.

The verdict depends only on the reply and the messages before it, so it never changes as a history grows. In doubt it is
a person: output taken for words costs some room, but words taken for output are forgotten. So a code block followed by
something that looks like output is never enough, since people run code and paste what it printed.

There are two verdicts. `gets_tool_role` gives a message its role when it is parsed. Roles are hashed into the store's
keys, so that verdict must stay as it is. `is_output_in_user_role` gives no role, and its verdict is not hashed.
`parts.py` asks it to find a message's author, and the dialects ask it so that output cannot pass for a command. To
recognise more output, add to that function, and leave alone the patterns and helpers that the two share.

`written_calls.py` finds the calls in an answer. Its `unmistakable_calls` are in a syntax that is only for calls, like
`<function=read>`. Its `ending_calls` are in a JSON object or an XML element that ends the answer, and may be mere data.
A *real* call is one that is made through the API's tool calling, and so is among a `Message`'s `calls`.
"""

import json
import re
from collections.abc import Callable, Iterable, Sequence

from foldline.agents.calls.purposes import addresses_the_person
from foldline.agents.calls.written_calls import ending_calls, unmistakable_calls, written_calls
from foldline.core.conversation import Call, Message

HEAD_AND_TAIL_CHARACTERS = 600  # only the ends of a reply are read, since agents mark their output there
ANSWER_END_CHARACTERS = 50_000  # this much of an answer's end is searched for a call, which may hold a whole file
LEAST_LABELLED_REPLIES = 2  # earlier replies in a row that must share a label for it to count as an agent's

_OUTPUT_WORD = r"(?:output|result|observation|response|stdout|stderr|return_?code|exit[ _]?(?:code|status))s?"

# `gets_tool_role` uses all the patterns in this file, so a change to any of them changes roles, and so stored hashes.

# The next three patterns match what a program writes and a person does not, so a match is enough by itself.

# How agents start a reply that holds output.
_CERTAIN_OUTPUT_MARK = re.compile(
    r"<(?:returncode|exit_code|tool_(?:res|out|use_)\w+|function_res\w+|observation)\b"  # `<returncode>0</returncode>`
    r"|OBSERVATION:\s*?\n|EXECUTION RESULT of \["  # SWE-agent, and OpenHands: `EXECUTION RESULT of [execute_bash]:`
    r"|exitcode: -?\d+ \(execution "  # AutoGen: `exitcode: 0 (execution succeeded)`
    r"|\[\w+(?: for [^\n]{1,300})?\] Result:"  # Cline: `[read_file for 'a.py'] Result:`
    r"|Observation:\s*?\n(?:Execution logs|Last output)|Call id: \S+\s+(?:Observation|Error):"  # smolagents
    r"|Your command ran successfully"
)
# What a browsing agent says of a page: "The viewport shows 20% of the webpage."
_BROWSER_STATE = re.compile(r"viewport shows \d+% of|^Viewport position: |^Interactive elements\b.{0,60}:", re.M)
# The end of SWE-agent's output: "(Current directory: /repo)\nbash-$".
_SHELL_PROMPT = re.compile(r"^\(Current directory: .*\nbash-\$\Z", re.M)

# Marks that a person might write too. They count only after a call.
_OUTPUT_ELEMENT = re.compile(rf"<(?:[a-z]{{1,20}}[_-]){{0,2}}{_OUTPUT_WORD}[ >]", re.I)  # `<command_output>`
_OUTPUT_FIELD = re.compile(  # `{"exit_code": 0, "stdout": "a.py"}`
    r'"(?:stdout|exit_?code|return_?code|observation|tool_(?:name|result|output))":', re.I
)
_OUTPUT_LABEL = re.compile(  # `Output:`, `## Command result (1):`
    rf"[#\[*= -]{{0,6}}(?:\w{{1,20}} ){{0,3}}{_OUTPUT_WORD}\b[\w ()]{{0,30}}[:\]=*-]", re.I
)
_NUMBER = re.compile(r"\d+")


# Giving a message its role, which is hashed

# These two patterns match too much, but a change would give stored conversations other hashes. The first also matches
# output in which a line starts with `<answer>`. The second also matches `finalize_order`, so the verdict that is not
# hashed uses the stricter `addresses_the_person` instead.

# Cline's elements around what the person typed: `<feedback>Never read that.</feedback>`.
_TAGGED_AS_WORDS = re.compile(r"^<(?:feedback|answer|user_message)>", re.M)
# Part of the name of a tool to which the person replies, such as `ask_user` or `attempt_completion`.
_TOOL_FOR_THE_PERSON = re.compile(r"(?<![a-z])ask|question|respond|finish|final|complet|user$", re.I)


def gets_tool_role(reply: str, earlier: Sequence[Message]) -> bool:
    """Whether a user message gets the role `tool`. `earlier` are the messages before it."""
    if not earlier:
        return False
    previous = earlier[-1]
    is_real_call_or_its_result = bool(previous.calls or previous.call_id)
    if previous.role not in ("assistant", "tool") or is_real_call_or_its_result:
        return False
    if _TAGGED_AS_WORDS.search(_head(reply)):
        return False
    return _is_output_of_written_call(reply, earlier, person_replies_to=_TOOL_FOR_THE_PERSON.search)


def are_only_reminders(blocks: Iterable[str]) -> bool:
    """Whether each text block is empty or a reminder.

    In Anthropic's API a user message may hold results and then text. If that text is only reminders, the dialect gives
    it the role `tool`, so that it starts no new step.
    """
    for block in blocks:
        text = block.strip()
        if text and not text.startswith("<system-reminder>"):
            return False
    return True


# Finding the output that was left in the user role


def is_output_in_user_role(reply: str, earlier: Sequence[Message]) -> bool:
    """Whether a message is output although `gets_tool_role` left it in the user role."""
    if not earlier or earlier[-1].role not in ("assistant", "tool"):
        return False
    previous = earlier[-1]
    head = _head(reply)
    if previous.calls:  # a real call still lacks its result, which a client such as Cline sends as plain text
        return bool(_CERTAIN_OUTPUT_MARK.match(head) or _OUTPUT_ELEMENT.match(head) or _OUTPUT_LABEL.match(head))
    if previous.call_id:  # `previous` is a real call's result, so no output is due, and only a certain mark counts
        return bool(_CERTAIN_OUTPUT_MARK.match(head))
    return _is_output_of_written_call(reply, earlier, person_replies_to=addresses_the_person)


# What both verdicts share. A change here changes roles, and so stored hashes.


def _is_output_of_written_call(
    reply: str, earlier: Sequence[Message], person_replies_to: Callable[[str], object]
) -> bool:
    """Whether `reply` is the output of a call that the last of the `earlier` messages wrote as text.

    `person_replies_to` takes a tool's name. Its result is true if the reply to that tool is the person's.
    """
    head = _head(reply)
    tail = reply[-HEAD_AND_TAIL_CHARACTERS:].rstrip()
    if _CERTAIN_OUTPUT_MARK.match(head) or _BROWSER_STATE.search(head) or _SHELL_PROMPT.search(tail):
        return True
    if earlier[-1].role == "tool":
        return False  # the call has had its output
    # An agent that marks its output marks all of it, so an unmarked reply after a marked one is a person who broke in.
    previous_reply = earlier[-2].text if len(earlier) > 1 else ""
    if _CERTAIN_OUTPUT_MARK.match(_head(previous_reply)):
        return False

    # The less certain the call is, the more the reply must look like output. A certain call needs no sign at all.
    answer = _end_of(earlier[-1].text)
    awaited_tools = _awaited_tools(answer)
    if awaited_tools:
        return not person_replies_to(awaited_tools[-1])

    # An element or a JSON object at the end of an answer may be a call, or data for the person.
    possible_calls = ending_calls(answer)
    if possible_calls:
        tool, _arguments = possible_calls[-1]
        looks_like_output = _is_enclosed_as_output(head, tail) or bool(_OUTPUT_LABEL.match(head))
        return looks_like_output and not person_replies_to(tool)

    # A code block is the least certain. A person who pastes what it printed often ends with a question.
    if "```" not in answer:
        return False
    if _is_enclosed_as_output(head, tail):
        return True
    return not tail.endswith("?") and _has_the_usual_label(head, earlier)


def _awaited_tools(answer: str) -> list[str]:
    """The tools that an answer calls in a syntax that serves only for calls, if the answer then stops to wait.

    An answer that only explains such a syntax goes on after it, or puts it in a code block, so that its last line is a
    closing fence.
    """
    last_line = answer.rpartition("\n")[2]
    ends_a_tag_or_list = last_line.endswith((">", "}}]"))  # `</function>`, or the list of calls that smolagents prints
    is_an_action_or_brace = last_line.startswith(("Action", "}"))  # ReAct's `Action Input: cats`, or the end of JSON
    if not (ends_a_tag_or_list or is_an_action_or_brace):
        return []
    return [tool for tool, _arguments in unmistakable_calls(answer)]


def _is_enclosed_as_output(head: str, tail: str) -> bool:
    """Whether the whole reply is an element such as `<shell_output>`, or a JSON object with a field like "stdout"."""
    if _OUTPUT_ELEMENT.match(head) and tail.endswith(">"):
        return True
    return head.startswith("{") and tail.endswith("}") and bool(_OUTPUT_FIELD.search(head))


def _has_the_usual_label(head: str, earlier: Sequence[Message]) -> bool:
    """Whether this reply and the latest ones all start with one label, and each follows a closing code block."""
    label = _label_of(head)
    needed_messages = 1 + 2 * LEAST_LABELLED_REPLIES  # this reply's answer, and each earlier reply with its answer
    if not label or len(earlier) < needed_messages:
        return False
    recent = earlier[-needed_messages:]  # answer, reply, answer, reply, answer
    answers = recent[0::2]
    replies = recent[1::2]
    have_the_same_label = all(_label_of(_head(reply.text)) == label for reply in replies)
    return have_the_same_label and all(answer.text.rstrip().endswith("```") for answer in answers)


def _label_of(head: str) -> str:
    """The label with which a reply starts, or "". Every number becomes 0, as in "Terminal output (status 0):"."""
    label = _OUTPUT_LABEL.match(head)
    return _NUMBER.sub("0", label.group()) if label else ""


def _head(reply: str) -> str:
    return reply[:HEAD_AND_TAIL_CHARACTERS].lstrip()


def _end_of(answer: str) -> str:
    return answer[-ANSWER_END_CHARACTERS:].rstrip()


# Reading an answer and its output


def last_written_call(answer: str) -> Call | None:
    """The last call that an answer makes in its text. None if it makes none.

    Also None if that call names no tool, as with a code block whose fence gives no language.
    """
    calls = written_calls(_end_of(answer))
    if not calls:
        return None
    tool, arguments = calls[-1]
    return Call(id="", name=tool, arguments=json.dumps(arguments)) if tool else None


def ends_in_a_written_call(answer: str) -> bool:
    """Whether an answer ends in a call that is written as text, be that only a last line such as `Action: click`."""
    answer = _end_of(answer)
    last_line = answer.rpartition("\n")[2]
    return bool(_awaited_tools(answer) or ending_calls(answer) or last_line.startswith("Action:"))


def without_agents_output_prefix(output: str) -> str:
    """Output without the mark that the agent has put before it, such as `[read_file for 'a.py'] Result:`."""
    mark = _CERTAIN_OUTPUT_MARK.match(output)
    return output[mark.end() :] if mark else output
