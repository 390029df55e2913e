"""What a reader must know about a passage that is quoted out of its place.

Without the date and the heading that it stood under, "yesterday" or "the limit" means nothing. And the text of a file
misleads if the file has been edited since.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from foldline.agents.calls import Action, actions_in
from foldline.agents.calls.file_access import name_of
from foldline.compaction.recall.passages import Passage, full_text
from foldline.core.conversation import Conversation, Message

MESSAGES_UNDER_A_DATE = 200  # after so many, the day has probably changed
LONGEST_SECTION = 30_000  # characters before a passage that are searched for its heading

# These two bound the time that the search for a later edit takes.
MOST_FILES = 5  # files that are considered for one message
MOST_MENTIONS = 40  # later steps that name one of those files

_HAS_YEAR = r"(?=[^\n\]]{0,60}?\b(?:19|20)\d\d(?![\d.,]\d{3}|\d))"
_HAS_DAY_OR_HOUR = r"(?=[^\n\]]{0,60}?(?<!\d)\d\d?(?!\d))"
_STAMP = r"[^\n\]]{6,70}\]"  # the rest of `[8 May 2023, 13:56]`
_SHORT_LINE = r"[^\n\]]{5,60}[^\n.!?;,{(\]](?=\n)"  # it does not end as a sentence or a line of code does
_DATE = re.compile(rf"^\[{_HAS_YEAR}{_HAS_DAY_OR_HOUR}{_STAMP}|^{_HAS_YEAR}{_HAS_DAY_OR_HOUR}{_SHORT_LINE}", re.M)
# A Markdown heading or a line in bold. A line with one `#` and no blank line after it is more often a comment in code.
_HEADING = re.compile(r"^(?:#{2,6} [^\n]{1,100}$|# [^\n]{1,100}(?=\n\n)|\*\*[^\n*]{1,100}\*\*:?$)", re.M)


def headings_over(conversation: Conversation, passage: Passage) -> list[Passage]:
    """The latest date and the latest heading before the passage, each as a passage of its own."""
    text = full_text(conversation.messages[passage.message]) if passage.start else ""
    date = heading = None
    if not _DATE.match(passage.text):
        if passage.speaker:  # the dates in a result are about its data, not about the conversation
            date = _last_before(passage, _DATE, text)
        date = date or _date_of_earlier_message(conversation, passage.message)
    if not _HEADING.match(passage.text.lstrip("\n")):
        heading = _last_before(passage, _HEADING, text)
    return [found for found in (date, heading) if found]


def _last_before(passage: Passage, pattern: re.Pattern[str], text: str) -> Passage | None:
    """The last match ahead of the passage in `text`, which is that of its own message."""
    start = max(passage.start - LONGEST_SECTION, 0)
    matches = list(pattern.finditer(text, start, passage.start + 1))
    if not matches:
        return None
    return passage._replace(start=matches[-1].start(), text=matches[-1][0])


def _date_of_earlier_message(conversation: Conversation, index: int) -> Passage | None:
    for earlier in reversed(range(max(index - MESSAGES_UNDER_A_DATE, 0), index)):
        message = conversation.messages[earlier]
        date = _DATE.match(message.text)
        if date and message.role != "tool":
            return Passage(earlier, 0, date[0], None)
    return None


class LaterEdit(NamedTuple):
    file_name: str
    message: int  # the index of the call that made it


def later_edit(conversation: Conversation, index: int) -> LaterEdit | None:
    """The latest edit of a file that this call or result shows, if there has been one since."""
    step = conversation.step(index)
    own_actions = [action for action in _actions_of(conversation, step) if index in (action.index, action.result)]
    paths = _paths_of(own_actions)[:MOST_FILES]
    if not paths:
        return None
    shown_at = max(action.result for action in own_actions)
    names = [name_of(path) for path in paths]

    mentions = 0
    for later in reversed(range(step.start, len(conversation))):
        # Parsing a step's calls is slow, so a step that does not name the file is passed over.
        if not _calls_mention(conversation.messages[later], names):
            continue
        for action in reversed(_actions_of(conversation, conversation.step(later))):
            edited = _edited_path(action, paths)
            if edited and action.result > shown_at:
                return LaterEdit(name_of(edited), action.index)
        mentions += 1
        if mentions == MOST_MENTIONS:
            break
    return None


def _actions_of(conversation: Conversation, step: range) -> list[Action]:
    return actions_in(conversation.messages[: step.stop], step.start)


def _paths_of(actions: Sequence[Action]) -> list[str]:
    paths = []
    for action in actions:
        paths += [access.path for access in action.accesses]
    return list(dict.fromkeys(paths))


def _calls_mention(message: Message, names: Sequence[str]) -> bool:
    """Whether the message's calls name one of these files. An agent without tool calls writes its call as text."""
    if message.role != "assistant":
        return False
    written = "\n".join(call.arguments for call in message.calls) if message.calls else message.text
    return any(name in written for name in names)


def _edited_path(action: Action, paths: Sequence[str]) -> str | None:
    for access in action.accesses:
        if access.how != "read" and any(_is_same_file(access.path, path) for path in paths):
            return access.path
    return None


def _is_same_file(path: str, other: str) -> bool:
    """Whether two paths name one file. One may be relative, and the other absolute."""
    shorter, longer = sorted((path.removeprefix("./"), other.removeprefix("./")), key=len)
    return longer == shorter or longer.endswith(f"/{shorter}")
