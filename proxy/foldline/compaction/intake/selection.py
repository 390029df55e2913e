"""Which results intake may change.

It considers only large results that are new in this request. Of those, one that shows a file stays exact, because the
agent may go on to edit that file, and an edit has to quote it.
"""

import re
from collections.abc import Iterator, Sequence

from foldline.agents.calls import Action, actions_in
from foldline.agents.speakers import Speakers
from foldline.config.policy import Policy
from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Conversation

LARGE_RESULT = 200  # tokens; a smaller one could not save much more than the marker that would follow it
SEARCHED_LENGTH = 10_000  # characters at the start of a result, in which a diff would have begun

# Files that programs write and agents only read. Any other may be source.
_OUTPUT_FILE = re.compile(r"(?:\.(?:log|out|err|output|trace|jsonl|ndjson|har)(?:\.\d+)?|(?:^|/)var/log/.*)\Z", re.I)
# Code can also be shown without its file being read.
_DIFF_OR_CONFLICT = re.compile(r"^(?:diff --git |@@ -\d|<{7} )", re.M)
_GIT_SHOWS_CODE = re.compile(r"\bgit (?:show|blame|cat-file)\b")


def arrivals(conversation: Conversation, checkpoint: Checkpoint, policy: Policy) -> Iterator[int]:
    """The indexes of the large results that are new in this request, and hold nothing but a tool's output."""
    speakers = Speakers(conversation)
    first_new = max(conversation.previous_turn(), checkpoint.covers)
    for index in range(first_new, len(conversation)):
        message = conversation.messages[index]
        if message.role != "tool" or message.tokens <= min(LARGE_RESULT, policy.intake_cap):
            continue
        if message.attachments:  # a replacement is text alone, and would lose them
            continue
        if index in checkpoint.replaced or _is_protected(conversation, index, policy):
            continue
        if speakers.only_output(index):
            yield index


def _is_protected(conversation: Conversation, index: int, policy: Policy) -> bool:
    if not policy.protected_tools:  # `call_of` is slow, since it matches every result with its call
        return False
    call = conversation.call_of(index)
    return call is not None and call.name in policy.protected_tools


def showing_source(conversation: Conversation, results: Sequence[int]) -> set[int]:
    """Those of these recent results that show source code."""
    if not results:
        return set()
    first_step = conversation.step(min(results))
    actions = actions_in(conversation.messages, first_step.start)
    showing = {action.result for action in actions if _shows_a_source_file(action)}
    for index in results:
        if _DIFF_OR_CONFLICT.search(conversation.messages[index].text, 0, SEARCHED_LENGTH):
            showing.add(index)
    return showing.intersection(results)


def _shows_a_source_file(action: Action) -> bool:
    for access in action.accesses:
        # A shell command that writes a file prints something else. An editing tool prints the file as it now is.
        is_shell_command = bool(action.command)
        is_shown = access.how == "read" or not is_shell_command
        if is_shown and not _OUTPUT_FILE.search(access.path):
            return True
    return bool(_GIT_SHOWS_CODE.search(action.command))
