"""Which results show a file that the agent may go on to edit. An edit quotes the file, so these stay exact."""

import re
from collections.abc import Sequence

from foldline.agents.calls import Action, actions_in
from foldline.core.conversation import Conversation

# Files that programs write and agents only read. Any other may be source.
_OUTPUT = re.compile(r"(?:\.(?:log|out|err|output|trace|jsonl|ndjson|har)(?:\.\d+)?|(?:^|/)var/log/.*)\Z", re.I)
# Code that is shown without its file being read: a diff, a merge conflict, or the text of a commit.
_SHOWN = re.compile(r"^(?:diff --git |@@ -\d|<{7} )", re.M)
_GIT_SHOWS = re.compile(r"\bgit (?:show|blame|cat-file)\b")
HEAD = 10_000  # characters


def showing_source(conversation: Conversation, results: Sequence[int]) -> set[int]:
    """Those of these recent results that do. Their calls are parsed once, however many were made together."""
    actions = actions_in(conversation.messages, conversation.step(min(results)).start) if results else []
    by_call = {action.result for action in actions if _shows_a_file(action)}
    return {i for i in results if i in by_call or _SHOWN.search(conversation.messages[i].text, 0, HEAD)}


def _shows_a_file(action: Action) -> bool:
    # A command that writes a file prints something else. An editor prints the file as it now is.
    shown = (access.path for access in action.accesses if access.how == "read" or not action.command)
    return any(not _OUTPUT.search(path) for path in shown) or bool(_GIT_SHOWS.search(action.command))
