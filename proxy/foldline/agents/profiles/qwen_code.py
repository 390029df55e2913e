"""qwen-code, which is a fork of Gemini CLI and shares its wording.

A `Wrapper` names the author of a text that qwen-code adds, and then a pattern for the text's first words. An `element`
names the author, the tag around the text, and perhaps such a pattern.
A wrapper with a tag ends at its closing tag. Any other runs to the end of its text block, unless it says otherwise.
`agents/profile.py` explains the fields of `Agent`, and `agents/wrappers.py` those of a wrapper.
"""

from foldline.agents.profile import Agent
from foldline.agents.wrappers import REPORT_TOPIC, Wrapper, element

_REMINDER = "system-reminder"
# The message that opens a history, alone or in a reminder: "This is the Qwen Code. We are setting up the context".
_SETUP = r"This is the (?:Qwen Code|Gemini CLI)\. We are setting up"
# qwen-code announces its tools, skills and sub-agents only once, so that must outlast a fold. An announcement has no
# topic, so none replaces another. For example, "The following tools are reachable through `tool_search`."
_ANNOUNCEMENT = r"The following (?:(?:MCP )?tools|skills(?:/commands)?|(?:Agent tool )?subagent types) (?:are|became) "

AGENT = Agent(
    "qwen",
    user_agents=("QwenCode/",),
    introductions=("You are Qwen Code",),  # in the system prompt; this or the User-Agent identifies the agent
    shell_tools=("run_shell_command",),
    wrappers=(
        Wrapper("instruction", _SETUP, topic="environment"),
        element("instruction", _REMINDER, _SETUP, topic="environment"),
        element("instruction", _REMINDER, _ANNOUNCEMENT),
        element("instruction", _REMINDER, "The approval mode changed outside", topic="mode"),
        element("notice", "qwen:user-prompt-submit-context"),  # context that is added as the person submits a message
        element("result", "task-notification", topic=REPORT_TOPIC),  # a sub-agent's report, which answers no call
        Wrapper("notice", r"Here is (?:the|a summary of changes in the) user's editor context"),
        # What the person typed while a tool ran. Only the words after this label count as theirs.
        Wrapper("person", r"\[User message received during tool execution\]: "),
        element("instruction", "state_snapshot", topic="summary"),  # its own summary of the earlier turns
        # The files that the person has mentioned. They run from this line, below the person's words, to the end.
        Wrapper("material", "--- Content from referenced files ---", runs_to_message_end=True),
    ),
    # The client sends this by itself to make the model go on. A person might type it too, so it counts only where the
    # client is known to be qwen-code.
    ambiguous_wrappers=(Wrapper("notice", r"(?:System: )?Please continue\.\s*\Z"),),
)
