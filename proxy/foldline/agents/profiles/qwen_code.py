"""qwen-code, which is a fork of Gemini CLI and shares its wording."""

from foldline.agents.profile import Agent, ShellTool
from foldline.agents.wrappers import Wrapper, element

_REMINDER = "system-reminder"
_SETUP = r"This is the (?:Qwen Code|Gemini CLI)\. We are setting up"
# qwen-code announces its tools, skills and sub-agents only once, so that must outlast a fold.
_ANNOUNCEMENT = r"The following (?:(?:MCP )?tools|skills(?:/commands)?|(?:Agent tool )?subagent types) (?:are|became) "

AGENT = Agent(
    "qwen",
    user_agents=("QwenCode/",),
    prompts=("You are Qwen Code",),
    shells=(ShellTool("run_shell_command"),),
    wrappers=(
        Wrapper("instruction", _SETUP, topic="environment"),
        element("instruction", _REMINDER, _SETUP, "environment"),
        element("instruction", _REMINDER, _ANNOUNCEMENT),
        element("instruction", _REMINDER, "The approval mode changed outside", "mode"),
        element("notice", "qwen:user-prompt-submit-context"),
        element("result", "task-notification", topic="report"),
        Wrapper("notice", r"Here is (?:the|a summary of changes in the) user's editor context"),
        Wrapper("person", r"\[User message received during tool execution\]: "),
        element("instruction", "state_snapshot", topic="summary"),
        Wrapper("material", "--- Content from referenced files ---", trailing=True),
    ),
    phrases=(Wrapper("notice", r"(?:System: )?Please continue\.\s*\Z"),),
)
