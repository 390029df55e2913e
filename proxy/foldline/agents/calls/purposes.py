"""What a tool is for, told from its whole name. Part of a name is not enough: `list_task_users` asks no user."""

import re
from functools import lru_cache

LONGEST_NAME = 200  # characters that are read; providers allow far fewer

# These patterns match a name in snake case, without its server's prefix.
_ASKS = re.compile(
    r"""
      ask_?(?:the_)?(?:user|human|follow_?up)(?:_?(?:questions?|input|for_\w+))?
    | ask_(?:for_)?clarification
    | (?:(?:request|get|wait_for)_)?(?:user|human)_?input
    """,
    re.VERBOSE,
)
_HANDS_OVER = re.compile(r"attempt_completion|plan_mode_respon(?:d|se)")
_GIVES_THE_ANSWER = re.compile(
    r"""
      (?:finish|complete|end)(?:_(?:task|turn))? | task_complete
    | final_?(?:answer|response|result|output)\w* | structured_output
    | respond | reply | ask | (?:\w+_to|message|notify)_user
    """,
    re.VERBOSE,
)
_LEAVES_PLANNING = re.compile(r"exit_plan(?:ning)?(?:_mode)?|plan_exit|(?:submit|approve|propose|present)_plan")
_STARTS_PLANNING = re.compile(r"enter_plan_mode|plan_enter")
_LOADS_A_SKILL = re.compile(r"(?:use|load|activate|invoke)_skill|skill_view")
# A server's `question` or `skill` may be anything, so these count only as a client's own tools.
_OWN_TOOLS_THAT_ASK = ("question", "human")
_OWN_SKILL_TOOL = "skill"

_SERVER_PREFIX = re.compile(r".*(?:__|[.:/])")  # as in `mcp__github__get_issue`
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[- ]")


def asks_the_person(tool: str) -> bool:
    """Whether its result is the person's reply to a question."""
    return tool.lower() in _OWN_TOOLS_THAT_ASK or bool(_ASKS.fullmatch(plain_name(tool)))


def hands_over(tool: str) -> bool:
    """Whether it ends the task, and its result is what the person says next."""
    return bool(_HANDS_OVER.fullmatch(plain_name(tool)))


def returns_the_next_request(tool: str) -> bool:
    """Whether its result holds the person's next request. Only a client's own tool is trusted with that."""
    return hands_over(tool) and _is_the_clients_own(tool)


def ends_the_turn(tool: str) -> bool:
    """Whether the model calls it to turn to the person, with a question or with its answer."""
    return asks_the_person(tool) or hands_over(tool) or bool(_GIVES_THE_ANSWER.fullmatch(plain_name(tool)))


def leaves_planning(tool: str) -> bool:
    return bool(_LEAVES_PLANNING.fullmatch(plain_name(tool)))


def starts_planning(tool: str) -> bool:
    return bool(_STARTS_PLANNING.fullmatch(plain_name(tool)))


def switches_the_clients_mode(tool: str) -> bool:
    return (starts_planning(tool) or leaves_planning(tool)) and _is_the_clients_own(tool)


def loads_a_skill(tool: str) -> bool:
    return tool.lower() == _OWN_SKILL_TOOL or bool(_LOADS_A_SKILL.fullmatch(plain_name(tool)))


@lru_cache(1000)  # a history has few tools, and each result asks about its own several times
def plain_name(tool: str) -> str:
    """In snake case, and without its server's prefix: `mcp__mail__sendMessage` is `send_message`."""
    name = _SERVER_PREFIX.sub("", tool[-LONGEST_NAME:], count=1)
    return _WORD_BREAK.sub("_", name).lower()


def _is_the_clients_own(tool: str) -> bool:
    """Whether the client itself provides the tool. One that an MCP server provides has that server's prefix."""
    return not _SERVER_PREFIX.match(tool[-LONGEST_NAME:])
