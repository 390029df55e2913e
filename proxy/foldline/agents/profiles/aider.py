"""aider. It has no tools: files, command output and notices are user messages, each with a made-up answer.

Each wrapper names the author of a text that aider adds, and then a pattern for its first words. The text runs to the
end of its block. With `runs_to_message_end`, it may start on any line, and takes the rest of the message.
`agents/profile.py` explains the fields of `Agent`, and `agents/wrappers.py` those of a wrapper.
"""

from foldline.agents.profile import Agent
from foldline.agents.wrappers import Wrapper

# The rules for writing an edit, which aider repeats at the end of each request. Each edit format starts them its way.
_EDIT_RULES = (
    r"# (?:\*SEARCH/REPLACE block\* Rules|File editing rules|V4A Diff Format Rules):"  # "# File editing rules:"
    r"|To suggest changes to a file y"  # "To suggest changes to a file you MUST return the entire content"
)

AGENT = Agent(
    "aider",
    user_agents=("Aider/",),
    introductions=(  # the first words of its system prompts
        "Act as an expert software developer",
        "Act as an expert code analyst",
        "Act as an expert architect engineer",
    ),
    wrappers=(
        # aider sends files again whenever they change, so their topic lets the latest copy replace the earlier ones.
        Wrapper("material", r"(?:I|These files) have (?:been )?\*added these files to the chat\*", topic="files"),
        Wrapper("material", "Here are some READ ONLY files", topic="read-only files"),
        Wrapper("material", "Here are summaries of some files present in my git repo", topic="repository map"),
        Wrapper("material", r"I am working with you on code in a git repository\.\nHere are", topic="repository map"),
        Wrapper("notice", r"I committed the changes with git hash \w+ & commit msg"),
        Wrapper("notice", r"I switched to a new code base\. Please don't consider the above files"),
    ),
    ambiguous_wrappers=(  # a person might write these too, so they count only once the client is known to be aider
        Wrapper("material", "Here is the current content of the file", topic="files"),
        Wrapper("material", "Here is the content of https?://"),
        # "Image file: logo.png" has the topic "picture logo.png".
        Wrapper("material", r"(?:Image|PDF) file: (?P<subject>[^\n]+)", topic="picture"),
        Wrapper("notice", "I am not sharing any files|Don't try and edit any existing code without asking me"),
        Wrapper("notice", r"I (?:updated the files|edited the files myself)\.\s*\Z|I added these files to the chat:"),
        Wrapper("notice", r"I did `git reset --hard|I didn't see any properly formatted edits|\^C KeyboardInterrupt"),
        # A command's output, a linter's, or an error such as "# 1 SEARCH/REPLACE block failed to match!".
        Wrapper("result", r"I ran this command:\n|# Fix any errors below|# \d+ SEARCH/REPLACE blocks? failed to match"),
        # aider's own summary of the earlier turns.
        Wrapper("instruction", "I spoke to you previously about a number of things", topic="summary"),
        Wrapper("instruction", _EDIT_RULES, topic="edit format", runs_to_message_end=True),
    ),
    # aider opens a history with made-up turns that show the edit format. They count as notices, and not as the
    # person's requests. This message comes right after them.
    first_words_after_examples="I switched to a new code base.",
)
