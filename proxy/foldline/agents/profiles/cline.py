"""Cline, and its forks Roo Code and Kilo Code."""

from foldline.agents.profile import Agent, ShellTool
from foldline.agents.wrappers import Wrapper, element

_SURROUNDINGS = element("notice", "environment_details")
_FEEDBACK = r"The user (?:denied this operation|approved this operation|provided the following)[^<]{0,120}<feedback>"

AGENT = Agent(
    "cline",
    user_agents=("Cline/", "RooCode/", "Kilo-Code/"),
    prompts=("You are Cline", "You are Roo", "You are Kilo Code"),
    shells=(ShellTool("execute_command"),),
    wrappers=(
        _SURROUNDINGS,
        element("material", "file_content"),
        element("material", "folder_content"),
        element("material", "url_content"),
        element("instruction", "explicit_instructions"),
        Wrapper("notice", r"\[ERROR\] You did not use a tool in your previous response"),
        Wrapper("notice", r"\[TASK RESUMPTION\](?=(?s:.){0,2000}<user_message>)", closes=":\n"),
        Wrapper("notice", r"\[TASK RESUMPTION\]|# (?:TODO LIST|task_progress)\b[^\n]{0,40}(?:RECOMMENDED|REQUIRED)"),
    ),
    phrases=(
        element("person", "task"),
        element("person", "feedback"),
        element("person", "user_message"),
        Wrapper("notice", r"New (?:instructions for task continuation|message to respond to)", closes=":\n"),
    ),
    appended=(_SURROUNDINGS,),
    refusals=(Wrapper("person", _FEEDBACK, closes="</feedback>"),),
)
