"""opencode. It shows a file that the person mentions as if the model had called the Read tool for it.

Each wrapper names the author of a text that opencode adds, and then its tag or a pattern for its first words.
A wrapper with a tag ends at its closing tag. Any other runs to the end of its text block, unless it says otherwise.
`agents/profile.py` explains the fields of `Agent`, and `agents/wrappers.py` those of a wrapper.
"""

from foldline.agents.profile import Agent
from foldline.agents.wrappers import Wrapper, element

AGENT = Agent(
    "opencode",
    user_agents=("opencode/",),
    introductions=("You are opencode", "You are OpenCode"),  # the first words of its system prompts
    conversation_id_headers=("x-opencode-session-id", "x-opencode-session", "x-session-id"),
    shell_tools=("bash",),
    wrappers=(
        # The caption of a tool's pictures, which only a user message can carry.
        Wrapper("result", r"Attached (?:media|image\(s\)) from tool result:"),
        # A mentioned file: this phrase with `{"filePath": "a.py"}`, and then `<path>a.py</path>\n<type>file</type>`.
        Wrapper("notice", r"Called the Read tool with the following input: ", ends_with="}"),
        Wrapper("material", r"<path>[^\n]{1,1000}</path>\s*<type>"),
        Wrapper("instruction", r"The plan at [^\n]{1,500} has been approved, you can now edit files", topic="mode"),
    ),
    # A person might type these too, so they count only where the client is known to be opencode.
    ambiguous_wrappers=(
        Wrapper("notice", "The following tool was executed by the user|Continue if you have next steps"),
        # When opencode compacts, it starts the history with this question, and its summary stands as the answer.
        # The topic "summary" is how Foldline tells that a client has compacted a history by itself.
        Wrapper("notice", r"What did we do so far\?\s*\Z", topic="summary"),
    ),
    # A folder's rules: "<system-reminder>Instructions from: /repo/db/AGENTS.md ...". An instruction replaces earlier
    # ones on its topic. The group `subject` is added to the topic, so one folder's rules do not replace another's.
    appended_to_results=(
        element("instruction", "system-reminder", r"Instructions from: (?P<subject>[^\n]+)", topic="folder rules"),
    ),
    # What the person typed on refusing a call. It stands in the result of that call.
    # For example, "The user rejected permission to use this specific tool call with the following feedback: Use tabs."
    comments_on_calls=(
        Wrapper("person", r"(?:Error: )?The user rejected permission [^\n]{0,60} following feedback: "),
    ),
)
