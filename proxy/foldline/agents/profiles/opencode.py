"""opencode. It shows a file that the person mentions as if the model had called the Read tool for it."""

from foldline.agents.profile import Agent, ShellTool
from foldline.agents.wrappers import Wrapper, element

AGENT = Agent(
    "opencode",
    user_agents=("opencode/",),
    prompts=("You are opencode", "You are OpenCode"),
    id_headers=("x-opencode-session-id", "x-opencode-session", "x-session-id"),
    shells=(ShellTool("bash"),),
    wrappers=(
        Wrapper("result", r"Attached (?:media|image\(s\)) from tool result:"),
        Wrapper("notice", r"Called the Read tool with the following input: ", closes="}"),
        Wrapper("material", r"<path>[^\n]{1,1000}</path>\s*<type>"),
        Wrapper("instruction", r"The plan at [^\n]{1,500} has been approved, you can now edit files", topic="mode"),
    ),
    phrases=(
        Wrapper("notice", "The following tool was executed by the user|Continue if you have next steps"),
        Wrapper("notice", r"What did we do so far\?\s*\Z", topic="summary"),  # the answer to it is the summary
    ),
    appended=(element("instruction", "system-reminder", r"Instructions from: (?P<subject>[^\n]+)", "folder rules"),),
    refusals=(Wrapper("person", r"(?:Error: )?The user rejected permission [^\n]{0,60} following feedback: "),),
)
