"""Cline, and its forks Roo Code and Kilo Code. They put even the person's own words in an element, such as `<task>`.

Each wrapper names the author of a text that Cline adds, and then its tag or a pattern for its first words.
A wrapper with a tag ends at its closing tag. Any other runs through `ends_with`, or else to the end of its text block.
Where the author is the person, only the words between the pattern and that ending count as theirs.
"""

from foldline.agents.profile import Agent
from foldline.agents.wrappers import Wrapper, element

# The open tabs and the like, which Cline adds to every user message and result.
_ENVIRONMENT_DETAILS = element("notice", "environment_details")
# What the person typed on refusing or allowing a call. Cline puts that at the start of the call's result:
# "The user denied this operation and provided the following feedback:\n<feedback>Leave it.</feedback>".
_FEEDBACK = r"The user (?:denied this operation|approved this operation|provided the following)[^<]{0,120}<feedback>"

AGENT = Agent(
    "cline",
    user_agents=("Cline/", "RooCode/", "Kilo-Code/"),
    introductions=("You are Cline", "You are Roo", "You are Kilo Code"),  # in the system prompt
    shell_tools=("execute_command",),
    wrappers=(
        _ENVIRONMENT_DETAILS,
        element("material", "file_content"),
        element("material", "folder_content"),
        element("material", "url_content"),
        element("instruction", "explicit_instructions"),
        Wrapper("notice", r"\[ERROR\] You did not use a tool in your previous response"),
        # If the person has typed a `<user_message>` on resuming a task, the notice ends at the colon before it.
        Wrapper("notice", r"\[TASK RESUMPTION\](?=(?s:.){0,2000}<user_message>)", ends_with=":\n"),
        Wrapper("notice", r"\[TASK RESUMPTION\]"),  # otherwise the notice is the whole block
        # A reminder to keep a list of tasks, such as "# task_progress RECOMMENDED".
        Wrapper("notice", r"# (?:TODO LIST|task_progress)\b[^\n]{0,40}(?:RECOMMENDED|REQUIRED)"),
    ),
    # A person might type these too, so they count only where the client is known to be Cline.
    ambiguous_wrappers=(
        element("person", "task"),
        element("person", "feedback"),
        element("person", "user_message"),
        # The line that introduces a `<user_message>`, up to its colon.
        Wrapper("notice", r"New (?:instructions for task continuation|message to respond to)", ends_with=":\n"),
    ),
    appended_to_results=(_ENVIRONMENT_DETAILS,),  # what may follow a tool's output inside a result
    comments_on_calls=(Wrapper("person", _FEEDBACK, ends_with="</feedback>"),),  # what may come before that output
)
