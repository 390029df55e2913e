"""OpenHands. It adds the repository's instructions to the first request, and a skill to any that names its keyword."""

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
        element("notice", "REPOSITORY_INFO"),
        element("notice", "RUNTIME_INFORMATION"),
        # It also says how to finish, and not to ask for help.
        Wrapper("instruction", "Please continue working on the task on whatever approach you think is suitable"),
        Wrapper("notice", r"ENVIRONMENT REMINDER: You have \d+ turns left", trailing=True),
    ),
)
