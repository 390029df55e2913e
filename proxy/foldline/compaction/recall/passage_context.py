"""What the model must be told about a passage that is quoted out of its place, by recall or a look-up.

Without the date and the heading that the passage stood under, "yesterday" or "the limit" means nothing. And the text of
a file misleads if the file has been edited since.

A passage's `start` is an offset in its message's `searchable_text`, which is its text, calls and documents.
A call, a result or a document has no `speaker`.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from foldline.agents.calls import Action, actions_in
from foldline.agents.calls.file_access import base_name
from foldline.compaction.recall.passages import Passage, searchable_text
from foldline.core.conversation import Conversation, Message

# Dates and headings

MOST_MESSAGES_UNDER_A_DATE = 200  # after so many, the day has probably changed
LONGEST_SECTION = 30_000  # characters before a passage that are searched for its date and heading

# A date starts a line. It has a year, and besides that either a day or an hour. It is a stamp, as in
# `[8 May 2023, 13:56] Hello`, or a short line of its own, as in `Session of 8 May 2023`. The next two patterns only
# look ahead.
_HAS_YEAR = r"(?=[^\n\]]{0,60}?\b(?:19|20)\d\d(?![\d.,]\d{3}|\d))"  # `2023`, but not `20234` or `2023.125`
_HAS_DAY_OR_HOUR = r"(?=[^\n\]]{0,60}?(?<!\d)\d\d?(?!\d))"  # a number of one or two digits
_REST_OF_STAMP = r"[^\n\]]{6,70}\]"
_SHORT_LINE = r"[^\n\]]{5,60}[^\n.!?;,{(\]](?=\n)"  # it does not end as a sentence or a line of code does
_DATE_STAMP = rf"^\[{_HAS_YEAR}{_HAS_DAY_OR_HOUR}{_REST_OF_STAMP}"
_DATE_LINE = rf"^{_HAS_YEAR}{_HAS_DAY_OR_HOUR}{_SHORT_LINE}"
_DATE = re.compile(f"{_DATE_STAMP}|{_DATE_LINE}", re.M)
# `## Limits`, `**Limits**:`, or `# Limits` before a blank line. Without that line, it is more often a comment in code.
_HEADING = re.compile(r"^(?:#{2,6} [^\n]{1,100}$|# [^\n]{1,100}(?=\n\n)|\*\*[^\n*]{1,100}\*\*:?$)", re.M)


def date_and_heading_over(conversation: Conversation, passage: Passage) -> list[Passage]:
    """The latest date and the latest heading before the passage, each as a passage of its own.

    The list lacks either of them if none is found, or if the passage starts with its own.
    """
    starts_its_message = passage.start == 0
    message_text = "" if starts_its_message else searchable_text(conversation.messages[passage.message_index])
    date = None
    if not _DATE.match(passage.text):
        if passage.is_by_person_or_model:  # the dates in a result are about its data, not about the conversation
            date = _last_match_before(passage, _DATE, message_text)
        if date is None:
            date = _date_of_earlier_message(conversation, passage.message_index)
    heading = None
    if not _HEADING.match(passage.text.lstrip("\n")):
        heading = _last_match_before(passage, _HEADING, message_text)
    return [found for found in (date, heading) if found]


def _last_match_before(passage: Passage, pattern: re.Pattern[str], message_text: str) -> Passage | None:
    """The pattern's last match ahead of the passage in the passage's own message. None if there is no match."""
    search_start = max(passage.start - LONGEST_SECTION, 0)
    search_end = passage.start + 1  # a pattern may have to see a line break that is the passage's first character
    matches = list(pattern.finditer(message_text, search_start, search_end))
    if not matches:
        return None
    last = matches[-1]
    return Passage(passage.message_index, last.start(), last.group(), passage.speaker)


def _date_of_earlier_message(conversation: Conversation, index: int) -> Passage | None:
    """The latest date with which a message before `index` starts. None if no recent message starts with a date."""
    for earlier in reversed(range(max(index - MOST_MESSAGES_UNDER_A_DATE, 0), index)):
        message = conversation.messages[earlier]
        date = _DATE.match(message.text)
        if date and message.role != "tool":
            # Only the ranking of passages needs a speaker, and a date is quoted without being ranked.
            return Passage(earlier, start=0, text=date.group(), speaker=None)
    return None


# Later edits

# These two bound the time that the search for a later edit takes.
MOST_FILES = 5  # files that are considered for one message
MOST_STEPS_PARSED = 40  # later steps that name one of those files


class LaterEdit(NamedTuple):
    file_name: str
    call_index: int  # of the message whose call made the edit


def later_edit(conversation: Conversation, index: int) -> LaterEdit | None:
    """The latest edit of a file that the call or result at `index` shows. None if no later edit is found."""
    own_step = conversation.step(index)
    own_actions = []
    for action in _actions_of(conversation, own_step):
        if index in (action.call_index, action.result_index):
            own_actions.append(action)
    paths = _paths_accessed_by(own_actions)[:MOST_FILES]
    if not paths:
        return None
    last_own_result = max(action.result_index for action in own_actions)
    file_names = [base_name(path) for path in paths]

    steps_parsed = 0
    for later in reversed(range(own_step.start, len(conversation))):
        # Parsing a step's calls is slow, so a step that does not name the file is passed over.
        if not _calls_mention(conversation.messages[later], file_names):
            continue
        for action in reversed(_actions_of(conversation, conversation.step(later))):
            edited_path = _edited_path(action, paths)
            if edited_path and action.result_index > last_own_result:
                return LaterEdit(base_name(edited_path), call_index=action.call_index)
        steps_parsed += 1
        if steps_parsed == MOST_STEPS_PARSED:
            break
    return None


def _actions_of(conversation: Conversation, step: range) -> list[Action]:
    up_to_end_of_step = conversation.messages[: step.stop]
    return actions_in(up_to_end_of_step, start=step.start)


def _paths_accessed_by(actions: Sequence[Action]) -> list[str]:
    paths = []
    for action in actions:
        paths += [access.path for access in action.accesses]
    return list(dict.fromkeys(paths))


def _calls_mention(message: Message, file_names: Sequence[str]) -> bool:
    """Whether the message's calls name one of these files. An agent without tool calls writes its call as text."""
    if message.role != "assistant":
        return False
    written = "\n".join(call.arguments for call in message.calls) if message.calls else message.text
    return any(name in written for name in file_names)


def _edited_path(action: Action, paths: Sequence[str]) -> str | None:
    """The first of these files that the action changed, as the action spells it. None if it changed none of them."""
    for access in action.accesses:
        if access.is_change and any(_is_same_file(access.path, path) for path in paths):
            return access.path
    return None


def _is_same_file(path: str, other: str) -> bool:
    """Whether two paths name one file, as `./src/a.py` and `/repo/src/a.py` do."""
    shorter, longer = sorted((path.removeprefix("./"), other.removeprefix("./")), key=len)
    return longer == shorter or longer.endswith(f"/{shorter}")
