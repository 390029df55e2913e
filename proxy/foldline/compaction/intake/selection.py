"""Which results intake may change. `slim.py` shortens them by code, and `delegation.py` has a model read them.

Intake considers only large results that are new in this request. Of those, one that shows source code stays exact,
because the agent may go on to edit that code, and an edit has to quote it.
"""

import re
from collections.abc import Iterator, Sequence

from foldline.agents.calls import Action, actions_in
from foldline.agents.speakers import Speakers
from foldline.config.policy import Policy
from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Conversation

LARGE_RESULT = 200  # tokens; a smaller result could not save much more than the line that says it was shortened
SEARCHED_FOR_A_DIFF = 10_000  # characters at the start of a result, in which a diff would have begun

# Files that programs write and agents only read, such as `build.log`, `app.log.1` and `/var/log/syslog`. Any other file
# may be source.
_OUTPUT_FILE = re.compile(r"(?:\.(?:log|out|err|output|trace|jsonl|ndjson|har)(?:\.\d+)?|(?:^|/)var/log/.*)\Z", re.I)
# Code can also be shown without its file being read: in a diff, in a merge conflict, or by a command of git's.
_DIFF_OR_CONFLICT = re.compile(r"^(?:diff --git |@@ -\d|<{7} )", re.M)  # `@@ -12,4 +12,5 @@`, or seven `<` and `HEAD`
_GIT_SHOWS_CODE = re.compile(r"\bgit (?:show|blame|cat-file)\b")  # `git show HEAD:main.py`


def new_large_results(conversation: Conversation, checkpoint: Checkpoint, policy: Policy) -> Iterator[int]:
    """The indices of the request's new, large results that hold only a tool's output, and no words of the person's."""
    speakers = Speakers(conversation)
    # A message has been forwarded if the request before held it, or if an earlier try of this request has stored a
    # checkpoint that covers it.
    first_new = max(conversation.previous_request_length(), checkpoint.covers)
    # `intake_cap` is the most tokens that intake leaves of a result, unless that shows source code. So a result above
    # the cap counts as large, however low the cap is.
    most_tokens_left_alone = min(LARGE_RESULT, policy.intake_cap)
    for index in range(first_new, len(conversation)):
        message = conversation.messages[index]
        if message.role != "tool" or message.tokens <= most_tokens_left_alone:
            continue
        if message.attachments:  # a replacement is text alone, and would lose them
            continue
        if index in checkpoint.replaced:  # it is the answer to a look-up, for example
            continue
        if _is_from_protected_tool(conversation, index, policy):
            continue
        # As with pruning, the output must hold no words of the person's and no instruction, such as a skill.
        if speakers.may_become_a_stub(index):
            yield index


def _is_from_protected_tool(conversation: Conversation, index: int, policy: Policy) -> bool:
    if not policy.protected_tools:  # `call_of` is slow, since it matches every result with its call
        return False
    call = conversation.call_of(index)
    return call is not None and call.name in policy.protected_tools


def results_showing_source_files_or_diffs(conversation: Conversation, result_indexes: Sequence[int]) -> set[int]:
    """Those of these indices whose result shows source code."""
    if not result_indexes:
        return set()
    showing = set()
    first_step = conversation.step(min(result_indexes))
    for action in actions_in(conversation.messages, first_step.start):
        if _shows_a_source_file(action):
            showing.add(action.result_index)
    for index in result_indexes:
        if _DIFF_OR_CONFLICT.search(conversation.messages[index].text[:SEARCHED_FOR_A_DIFF]):
            showing.add(index)
    return showing.intersection(result_indexes)


def _shows_a_source_file(action: Action) -> bool:
    is_shell_command = bool(action.command)
    for access in action.accesses:
        # An editing tool's result shows the changed file. A shell command that writes a file does not print that file.
        is_shown = access.how == "read" or not is_shell_command
        if is_shown and not _OUTPUT_FILE.search(access.path):
            return True
    return bool(_GIT_SHOWS_CODE.search(action.command))
