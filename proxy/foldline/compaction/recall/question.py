"""What a message asks. One that asks nothing, or names nothing, has no question, and nothing is looked up for it."""

import re
from dataclasses import dataclass

from foldline.compaction.recall import phrases
from foldline.compaction.recall.words import searchable

EDGE = 1000  # characters; a question comes before or after a long paste, not inside it
MOST_WORDS = 48

_CODE = re.compile(r"```.*?```", re.S)
_SENTENCE_END = re.compile(r"(?<=[.!?;؟։।])\s+|(?<=[。！？])|\n")
# After a letter, `?` also marks a URL's query and an optional type, but then no space follows.
_MARK = re.compile(r"\?(?![!#-&(+-~])|[¿？؟՞፧\u037e]|[α-ω];")


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    words: tuple[str, ...]  # to search for; those of the sentences that ask come twice, to weigh double
    share: float  # how much of the message asks


def question_in(message: str) -> Question | None:
    edges = message if len(message) <= 2 * EDGE else f"{message[:EDGE]}\n{message[-EDGE:]}"
    sentences = [sentence for sentence in _SENTENCE_END.split(_CODE.sub("\n", edges)) if sentence.strip()]
    asking = " ".join(s for s in sentences if _MARK.search(s) or phrases.ASKING.search(s))
    if not asking:
        return None
    text = " ".join(sentences)
    words = (*_topic(asking), *_topic(text))[:MOST_WORDS]
    return Question(text, words, len(asking) / len(text)) if words else None


def _topic(text: str) -> list[str]:
    words = searchable(phrases.UNSPACED_FILLER.sub(" ", text)).lower().split()
    return [word for word in dict.fromkeys(words) if word not in phrases.FILLER and any(map(str.isalnum, word))]
