"""OpenHands. It adds the repository's instructions to the first request, and a skill to any that names its keyword.

Each wrapper names the author of a text that OpenHands adds, and then its tag or a pattern for its first words.
A wrapper with a tag ends at its closing tag. Any other runs to the end of its text block, unless it says otherwise.
`agents/profile.py` explains the fields of `Agent`, and `agents/wrappers.py` those of a wrapper.
"""

from foldline.agents.profile import Agent
from foldline.agents.wrappers import Wrapper, element

# The start of a skill, ending in `for "github"`. The keyword joins the topic, so each skill replaces only itself.
_SKILL = r'The following information has been included based on a keyword match for "(?P<subject>[^"\n]{1,200})"'

AGENT = Agent(
    "openhands",
    introductions=("You are OpenHands",),  # the agent is recognised by this line of its system prompt
    shell_tools=("execute_bash", "terminal"),
    wrappers=(
        element("instruction", "REPOSITORY_INSTRUCTIONS", topic="rules"),
        element("instruction", "CONVERSATION_INSTRUCTIONS"),  # it has no topic, so no later instruction replaces it
        element("instruction", "EXTRA_INFO", starts_with=_SKILL, topic="skill"),
        element("notice", "REPOSITORY_INFO"),
        element("notice", "RUNTIME_INFORMATION"),
        # An unattended run sends this when the model turns to the person. It is an instruction, since the rest of its
        # block says how to finish, and not to ask for help.
        Wrapper("instruction", "Please continue working on the task on whatever approach you think is suitable"),
        # This may start any line of a message, and takes all that follows, later blocks included.
        Wrapper("notice", r"ENVIRONMENT REMINDER: You have \d+ turns left", runs_to_message_end=True),
    ),
)
