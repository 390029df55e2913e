"""Recognises, by name, the tools that steer a conversation: those that ask, answer, switch modes or load a skill.

The result of such a tool may be a person's words or a client's instruction, so the code that decides who is speaking
asks here. A pattern has to match the whole name: `list_task_users` asks no user.

A tool is either the client's own, or comes from an MCP server and has that server's prefix, as `mcp__github__get_issue`
does. A server can name its tools as it likes, so only a client's own tool can start a new request or switch the mode. A
server's `ask_user` or `load_skill` is believed, since its result is only quoted with its origin, and replaces nothing.
"""

import re
from functools import lru_cache

LONGEST_NAME = 200  # characters that are read, from the end of a name; providers allow far fewer
CACHED_NAMES = 1000  # a history has few tools, and the name of each is looked at several times for every result

_SERVER_PREFIX = re.compile(r".*(?:__|[.:/])")  # `mcp__github__` or `github.`, ahead of `get_issue`
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[- ]")  # the middle of `sendMail`, `send-mail` or `send mail`

# The patterns below match a name as `snake_case_name` gives it: in snake case, and without its server's prefix.

_ASKING_TOOL = re.compile(
    r"""
      ask_?(?:the_)?(?:user|human|follow_?up)(?:_?(?:questions?|input|for_\w+))?  # ask_user_question
    | ask_(?:for_)?clarification
    | (?:(?:request|get|wait_for)_)?(?:user|human)_?input                         # request_user_input
    """,
    re.VERBOSE,
)
# Cline's `attempt_completion` and `plan_mode_respond`
_TOOL_THAT_PRESENTS_WORK = re.compile(r"attempt_completion|plan_mode_respon(?:d|se)")
# A bare `ask` may ask the person or another model. Here its call counts as addressing the person, but its result stays
# a tool's output. In `_ASKING_TOOL`, another model's reply would pass for the person's words.
_ANSWERING_TOOL = re.compile(
    r"""
      (?:finish|complete|end)(?:_(?:task|turn))? | task_complete         # finish, end_turn
    | final_?(?:answer|response|result|output)\w* | structured_output  # final_answer
    | respond | reply | ask | (?:\w+_to|message|notify)_user           # send_to_user, notify_user
    """,
    re.VERBOSE,
)
# `exit_plan_mode`, `submit_plan`
_TOOL_THAT_LEAVES_PLANNING = re.compile(
    r"exit_plan(?:ning)?(?:_mode)?|plan_exit|(?:submit|approve|propose|present)_plan"
)
_TOOL_THAT_STARTS_PLANNING = re.compile(r"enter_plan_mode|plan_enter")
_SKILL_TOOL = re.compile(r"(?:use|load|activate|invoke)_skill|skill_view")  # `activate_skill`

# A server's `question` or `skill` may be anything, so these names count only without a server's prefix.
_OWN_ASKING_TOOLS = ("question", "human")
_OWN_SKILL_TOOL = "skill"


def asks_the_person(tool: str) -> bool:
    """Whether the tool puts a question to the person, so that its result is the person's reply."""
    return tool.lower() in _OWN_ASKING_TOOLS or bool(_ASKING_TOOL.fullmatch(snake_case_name(tool)))


def presents_finished_work(tool: str) -> bool:
    """Whether the tool shows the finished work to the person, whose reply is then the tool's result."""
    return bool(_TOOL_THAT_PRESENTS_WORK.fullmatch(snake_case_name(tool)))


def returns_the_next_request(tool: str) -> bool:
    """Whether the reply in the tool's result becomes the live request, as a reply to finished work does.

    A reply to a question is the person's words too, but starts no new request. A server's tool could make a reply up.
    """
    return presents_finished_work(tool) and _is_the_clients_own(tool)


def addresses_the_person(tool: str) -> bool:
    """Whether the model calls the tool to address the person, with a question or with its answer."""
    gives_the_answer = bool(_ANSWERING_TOOL.fullmatch(snake_case_name(tool)))
    return asks_the_person(tool) or presents_finished_work(tool) or gives_the_answer


def starts_planning(tool: str) -> bool:
    """Whether the tool enters plan mode, in which the agent may read and propose but must not edit."""
    return bool(_TOOL_THAT_STARTS_PLANNING.fullmatch(snake_case_name(tool)))


def leaves_planning(tool: str) -> bool:
    """Whether the tool asks to leave plan mode, usually by giving the person a plan to approve."""
    return bool(_TOOL_THAT_LEAVES_PLANNING.fullmatch(snake_case_name(tool)))


def switches_the_clients_mode(tool: str) -> bool:
    """Whether the tool enters or leaves plan mode, and is the client's own. A server cannot switch a client's mode."""
    return (starts_planning(tool) or leaves_planning(tool)) and _is_the_clients_own(tool)


def loads_a_skill(tool: str) -> bool:
    """Whether the tool loads a skill, which is a text of instructions for one kind of task."""
    return tool.lower() == _OWN_SKILL_TOOL or bool(_SKILL_TOOL.fullmatch(snake_case_name(tool)))


@lru_cache(CACHED_NAMES)
def snake_case_name(tool: str) -> str:
    """The name in snake case, and without its server's prefix: `mcp__mail__sendMessage` is `send_message`."""
    name = _SERVER_PREFIX.sub("", tool[-LONGEST_NAME:], count=1)
    return _WORD_BREAK.sub("_", name).lower()


def _is_the_clients_own(tool: str) -> bool:
    return not _SERVER_PREFIX.match(tool[-LONGEST_NAME:])
