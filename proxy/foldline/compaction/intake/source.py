"""Which results show a file that the agent may go on to edit. An edit quotes the file, so these stay exact."""

import re

from foldline.agents.calls import action_of
from foldline.core.conversation import Conversation

# Files that programs write and agents only read. Any other may be source.
_OUTPUT = re.compile(r"(?:\.(?:log|out|err|output|trace|jsonl|ndjson|har)(?:\.\d+)?|(?:^|/)var/log/.*)\Z", re.I)
# Code that is shown without its file being read: a diff, a merge conflict, or the text of a commit.
_SHOWN = re.compile(r"^(?:diff --git |@@ -\d|<{7} )", re.M)
_GIT_SHOWS = re.compile(r"\bgit (?:show|blame|cat-file)\b")
HEAD = 10_000  # characters


def shows_source(conversation: Conversation, index: int) -> bool:
    if _SHOWN.search(conversation.messages[index].text, 0, HEAD):
        return True
    action = action_of(conversation, index)
    if action is None:
        return False
    # A command that writes a file prints something else. An editor prints the file as it now is.
    shown = (access.path for access in action.accesses if access.how == "read" or not action.command)
    return any(not _OUTPUT.search(path) for path in shown) or bool(_GIT_SHOWS.search(action.command))
