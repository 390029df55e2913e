"""qwen-code."""

from foldline.agents.launch.qwen_code import launch
from foldline.agents.profile import Agent, ShellTool
from foldline.agents.wrappers import Wrapper, element

AGENT = Agent(
    "qwen",
    launch=launch,
    user_agents=("QwenCode/",),
    prompts=("You are Qwen Code",),
    shells=(ShellTool("run_shell_command"),),
    wrappers=(
        Wrapper("instruction", r"This is the (?:Qwen Code|Gemini CLI)\. We are setting up", topic="environment"),
        Wrapper("notice", r"Here is (?:the|a summary of changes in the) user's editor context"),
        Wrapper("person", r"\[User message received during tool execution\]: "),
        element("instruction", "state_snapshot", topic="summary"),
        Wrapper("material", "--- Content from referenced files ---", trailing=True),
    ),
    phrases=(Wrapper("notice", r"(?:System: )?Please continue\.\s*\Z"),),
)
