"""Tells the words that a note may have taken from the history from those that Foldline or a summary put there."""

import re

from foldline.compaction.note import texts
from foldline.core.text import words_in

# A message's number or a range of them, as in "#12.1" and "#3-35", and a count, as in "3 times" and "17, at #3".
_OWN_NUMBER = re.compile(r"#\d[\d.-]*|\b\d+(?= times since| ×| more\)|, at #|, among #| earlier messages)")
_FIXED_WORDING = " ".join(text for name, text in vars(texts).items() if name.isupper() and isinstance(text, str))
_OWN_WORDS = words_in(_FIXED_WORDING)


def quoted_words(note: str, summary: str) -> set[str]:
    """The note's words, less its fixed wording, its own numbers and the words of the summary in it."""
    return words_in(_OWN_NUMBER.sub(" ", note)) - _OWN_WORDS - words_in(summary)
