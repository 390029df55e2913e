"""What a tool is for, told from its whole name. Part of a name is not enough: `list_task_users` asks no user."""

import re

_ASKS = re.compile(
    r"ask_?(?:the_)?(?:user|human|follow_?up)(?:_?(?:questions?|input|for_\w+))?|ask_(?:for_)?clarification"
    r"|(?:(?:request|get|wait_for)_)?(?:user|human)_?input"
)
_HANDS_OVER = re.compile(r"attempt_completion|plan_mode_respon(?:d|se)")
_ANSWERS = re.compile(
    r"(?:finish|complete|end)(?:_(?:task|turn))?|task_complete|final_?(?:answer|response)|respond|reply|ask"
    r"|(?:\w+_to|message|notify)_user"
)
_LEAVES_PLANNING = re.compile(r"exit_plan(?:ning)?(?:_mode)?|plan_exit|(?:submit|approve|propose|present)_plan")
_STARTS_PLANNING = re.compile(r"enter_plan_mode|plan_enter")
_LOADS_SKILL = re.compile(r"(?:use|load|activate|invoke)_skill|skill_view")
# A server's `question` or `skill` may be anything, so these count only as an agent's own tools.
_OWN_ASKS, _OWN_SKILL = ("question", "human"), "skill"
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[- ]")
_NAMESPACE = re.compile(r".*(?:__|[.:/])")


def asks_the_person(tool: str) -> bool:
    return tool.lower() in _OWN_ASKS or bool(_ASKS.fullmatch(_plain(tool)))


def hands_over(tool: str) -> bool:
    """Whether it ends the task, and the person's next request comes back as its result."""
    return bool(_HANDS_OVER.fullmatch(_plain(tool)))


def ends_the_turn(tool: str) -> bool:
    return asks_the_person(tool) or hands_over(tool) or bool(_ANSWERS.fullmatch(_plain(tool)))


def leaves_planning(tool: str) -> bool:
    return bool(_LEAVES_PLANNING.fullmatch(_plain(tool)))


def starts_planning(tool: str) -> bool:
    return bool(_STARTS_PLANNING.fullmatch(_plain(tool)))


def loads_a_skill(tool: str) -> bool:
    return tool.lower() == _OWN_SKILL or bool(_LOADS_SKILL.fullmatch(_plain(tool)))


def _plain(tool: str) -> str:
    """In snake case, and without its server's name."""
    return _WORD_BREAK.sub("_", _NAMESPACE.sub("", tool[-200:], count=1)).lower()
