"""The date and the heading that a passage stood under. Without them, "yesterday" or "the limit" means nothing."""

import re
from collections.abc import Iterator

from foldline.compaction.recall.passages import Passage, full_text
from foldline.core.conversation import Conversation

REACH = 200  # messages for which a date holds
LONGEST_SECTION = 30_000  # characters

_DATED = r"(?=[^\n\]]{0,60}?\b(?:19|20)\d\d(?![\d.,]\d{3}|\d))(?=[^\n\]]{0,60}?(?<!\d)\d\d?(?!\d))"
# A stamp in brackets, or a short line of its own that is no sentence. Either has a year, and a day or a time.
_DATE = re.compile(rf"^\[{_DATED}[^\n\]]{{6,70}}\]|^{_DATED}[^\n\]]{{5,60}}[^\n.!?;,{{(\]](?=\n)", re.M)
# A line that starts with one `#` and runs straight on is more often a comment in code.
_HEADING = re.compile(r"^(?:#{2,6} [^\n]{1,100}$|# [^\n]{1,100}(?=\n\n)|\*\*[^\n*]{1,100}\*\*:?$)", re.M)


def headings_over(conversation: Conversation, passage: Passage) -> Iterator[Passage]:
    """The latest date and the latest heading before the passage, each as a passage of its own."""
    text = full_text(conversation.messages[passage.message]) if passage.start else ""
    if not _DATE.match(passage.text):
        earlier = _latest(_DATE, text, passage) if passage.speaker else None
        yield from filter(None, [earlier or _date_before(conversation, passage.message)])
    if not _HEADING.match(passage.text.lstrip("\n")):
        yield from filter(None, [_latest(_HEADING, text, passage)])


def _latest(pattern: re.Pattern[str], text: str, passage: Passage) -> Passage | None:
    found = list(pattern.finditer(text, max(passage.start - LONGEST_SECTION, 0), passage.start + 1))
    return passage._replace(start=found[-1].start(), text=found[-1][0]) if found else None


def _date_before(conversation: Conversation, index: int) -> Passage | None:
    """One that opens an earlier message. A result's dates are about its data, not about the conversation."""
    for earlier in range(index - 1, max(index - REACH, 0) - 1, -1):
        message = conversation.messages[earlier]
        if message.role != "tool" and (date := _DATE.match(message.text)):
            return Passage(earlier, 0, date[0], None)
    return None
