"""OpenHands."""

from foldline.agents.profile import Agent, ShellTool
from foldline.agents.wrappers import Wrapper, element

_KNOWLEDGE = r'The following information has been included based on a keyword match for "(?P<subject>[^"\n]{1,200})"'

AGENT = Agent(
    "openhands",
    prompts=("You are OpenHands",),
    shells=(ShellTool("execute_bash"), ShellTool("terminal")),
    wrappers=(
        element("instruction", "REPOSITORY_INSTRUCTIONS", topic="rules"),
        element("instruction", "CONVERSATION_INSTRUCTIONS"),
        element("instruction", "EXTRA_INFO", _KNOWLEDGE, "skill"),
        *(element("notice", tag) for tag in ("REPOSITORY_INFO", "RUNTIME_INFORMATION")),
        Wrapper("notice", "Please continue working on the task on whatever approach you think is suitable"),
        Wrapper("notice", r"ENVIRONMENT REMINDER: You have \d+ turns left", trailing=True),
    ),
)
