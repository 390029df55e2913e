"""Ranks the sentences of *documents* by what they are worth for the room that they take.

Documents are answers, pastes, reports and instructions. What the person typed has its own ranking, in
`typed_ranking.py`, which shares the helpers at the top of this file. Both go by position, layout and rare words,
which work in any language. A worth means something only beside the others of its ranking.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from math import fsum, sqrt

from foldline.compaction.note.quotes import Quote, Snippet
from foldline.core.text import CODE_FENCE, stems


class Rarity:
    """How much a word tells, from how few of some texts have it. Each text is given as the set of its words."""

    def __init__(self, texts: Iterable[set[str]]) -> None:
        self.texts_with_word = Counter(chain.from_iterable(texts))

    def total_of_words(self, words: Iterable[str]) -> float:
        """1 for each word that only one text has, a half for each that four texts have, and so on."""
        return fsum([self.texts_with_word[word] ** -0.5 for word in words])


def utf8_bytes(text: str) -> int:
    """The size in UTF-8. Across scripts, bytes follow tokens more closely than characters do."""
    return len(text.encode(errors="replace"))


def sorted_by_worth(snippets: Iterable[Snippet]) -> list[Snippet]:
    return sorted(snippets, key=lambda snippet: -snippet.worth)


# Documents. Each weight is against 1 for a plain sentence in the middle of a text.

OUTLINE_WEIGHT = 1.5  # a list, or a heading with its first sentence, is what later messages refer to
FIRST_OR_LAST_WEIGHT = 1.2  # the first sentence states the subject, and the last the conclusion
FIGURE_WEIGHT = 1.3  # a figure or a name in backticks cannot be guessed again
CODE_WEIGHT = 0.8  # code that mattered is in a file, where the note's excerpts find it
ANNOUNCEMENT_WEIGHT = 0.5  # a sentence such as "Let me run the tests:" only announces a call

PADDING_BYTES = 40  # added to each snippet's size, for the marks of the cuts around it and so that scraps do not win
# So that each document gets some room, a snippet is worth less the more of its own document ranks above it. With these
# two figures it loses a quarter of its worth if 400 bytes rank above it, and half if about 1,900 do.
DIMINISHING_BYTES = 400
DIMINISHING_EXPONENT = 0.4
MOST_ITEMS_OF_A_LIST = 16  # that stay or go together after a list's heading or first item; a longer list is divided

# The start of an item of a list or of a row of a table: "- ", "* ", "• ", "|", "1. ", "b) " or "**2. ".
_LIST_ITEM = re.compile(r"[-*•] |\||\W{0,6}\w{1,2}[.)] ")
_DIGIT_OR_BACKTICK = re.compile(r"[\d`]")


def rank_documents(weights: Mapping[Quote, float]) -> list[Snippet]:
    """The snippets of these documents, best first: what they list and conclude, and some of each document.

    The worth of each snippet is multiplied by the weight that is given for its document.
    """
    snippets_of = {quote: list(_snippets(quote)) for quote in weights}
    words_of = {snippet: stems(snippet.text) for snippet in chain.from_iterable(snippets_of.values())}
    rarity = Rarity(words_of.values())

    ranked = []
    for quote, snippets in snippets_of.items():
        weighed = []
        for snippet in snippets:
            rarity_per_byte = rarity.total_of_words(words_of[snippet]) / (utf8_bytes(snippet.text) + PADDING_BYTES)
            is_first_or_last = snippet in (snippets[0], snippets[-1])
            # The root narrows the differences in rarity, so the weights of form count for more.
            worth = _weighted_by_form(sqrt(rarity_per_byte), snippet, is_first_or_last)
            weighed.append(snippet._replace(worth=worth))

        bytes_of_better_snippets = 0
        for snippet in sorted_by_worth(weighed):
            diminution = (1 + bytes_of_better_snippets / DIMINISHING_BYTES) ** DIMINISHING_EXPONENT
            ranked.append(snippet._replace(worth=snippet.worth * weights[quote] / diminution))
            bytes_of_better_snippets += utf8_bytes(snippet.text)
    return sorted_by_worth(ranked)


def rank_one_document(quote: Quote) -> list[Snippet]:
    return rank_documents({quote: 1})


def is_outline(snippet: Snippet) -> bool:
    """Whether a document's snippet is a list, or a heading with its first sentence. Any other is a single sentence."""
    return len(snippet.positions) > 1


def _weighted_by_form(worth: float, snippet: Snippet, is_first_or_last: bool) -> float:
    text = snippet.text
    if is_outline(snippet):
        worth *= OUTLINE_WEIGHT
    elif is_first_or_last:
        worth *= FIRST_OR_LAST_WEIGHT
    if CODE_FENCE in text:
        worth *= CODE_WEIGHT
    elif _DIGIT_OR_BACKTICK.search(text):
        worth *= FIGURE_WEIGHT
    if text.rstrip().endswith(":"):
        worth *= ANNOUNCEMENT_WEIGHT
    return worth


def list_item_positions(quote: Quote) -> list[int]:
    """The positions of the sentences that start an item of a list."""
    positions = []
    for position, text in enumerate(quote.sentences):
        if _starts_line(quote, position) and _LIST_ITEM.match(text):
            positions.append(position)
    return positions


def _starts_line(quote: Quote, position: int) -> bool:
    return position == 0 or quote.sentences[position - 1].endswith("\n")


def _snippets(quote: Quote) -> Iterator[Snippet]:
    """Divides a document into the pieces that stay or go together.

    - A list is one snippet: its heading, if it has one, and the first sentence of every item.
    - Each further sentence of an item is a snippet, which is only chosen together with its list.
    - Any other sentence is a snippet, together with the headings just before it.
    """
    outline: list[int] = []  # the positions of the headings and of the items' first sentences since the last snippet
    item_details: list[int] = []  # the positions of those items' further sentences
    in_list = False
    # An empty sentence stands for text that cannot be quoted, such as the unread middle of a very long document. It
    # ends any outline, so one is added here to end the last.
    for position, text in enumerate((*quote.sentences, "")):
        starts_line = _starts_line(quote, position)
        is_item = starts_line and bool(_LIST_ITEM.match(text))
        # Such as "## Causes", "The causes are:" or "**Causes**".
        is_heading = starts_line and (text.startswith("#") or text.rstrip().endswith((":", "：", "**")))
        ends_list = in_list and starts_line and (not is_item or len(outline) > MOST_ITEMS_OF_A_LIST)
        if outline and (ends_list or not text):
            whole_list = Snippet(quote, tuple(outline))
            yield whole_list
            for detail in item_details:
                yield Snippet(quote, (detail,), requires=whole_list)
            outline = []
            item_details = []
            in_list = False

        if is_item or is_heading:
            outline.append(position)
            in_list = is_item
        elif in_list:
            item_details.append(position)
        elif text:
            yield Snippet(quote, (*outline, position))
            outline = []
