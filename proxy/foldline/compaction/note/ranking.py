"""Ranks sentences by what they are worth for the room that they take.

There are two rankings: one for what the person typed, and one for *documents*, which are answers, pastes, reports and
instructions. Both go by position, layout and rare words, which hold in any language. A worth means something only
beside the others of its ranking.

A *rule* is a sentence in which the person says how things are to be, such as "Never push to main." A later sentence may
take it back. So a sentence that may have done that is worth at least as much as the rule, and no rule is ranked above
its own withdrawal.
"""

import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from math import fsum, sqrt
from typing import NamedTuple

from foldline.compaction.note.quotes import Quote, Snippet
from foldline.core.text import CODE_FENCE, is_question, stems

SHORT_MESSAGE_BYTES = 160  # a message up to this size says little by itself, such as "Yes." or "Understood."


class Rarity:
    """How much a word tells, from how few of some texts have it. Each text is given as the set of its words."""

    def __init__(self, texts: Iterable[set[str]]) -> None:
        self.texts_with_word = Counter(chain.from_iterable(texts))

    def sum_over(self, words: Iterable[str]) -> float:
        """1 for each word that only one text has, a half for each that four texts have, and so on."""
        return fsum([self.texts_with_word[word] ** -0.5 for word in words])


def byte_size(text: str) -> int:
    """The size in UTF-8. Across scripts, bytes follow tokens more closely than characters do."""
    return len(text.encode(errors="replace"))


def _best_first(snippets: Iterable[Snippet]) -> list[Snippet]:
    return sorted(snippets, key=lambda snippet: -snippet.worth)


# What the person typed. Each weight is against 1 for a plain statement that opens a message.

ACKNOWLEDGED_WEIGHT = 2.5  # a message that got only a brief reply set a rule or gave a fact, in whatever language
RULE_WORD_WEIGHT = 1.4  # a word such as "never" often marks a rule, but also turns up in small talk
LATER_SENTENCE_WEIGHT = 0.7  # a message's first sentence mostly says what the rest is about
QUESTION_WEIGHT = 0.6  # an old question has had its answer

WORDLESS_RARITY = 0.1  # so that a sentence without words, such as an emoji, can be ranked at all
PADDING_WORDS = 2  # added to each sentence's count of words, so that one rare word alone does not win
RECENCY_FACTOR_OF_OLDEST = 2  # multiplies the oldest sentence's worth, and rises evenly to 3 for the newest
MOST_RULES = 200  # the latest rules, with which each sentence is compared
# A word can be a rule's subject only if it is rare: at most 4 sentences have it, plus 1 in every 100 sentences.
MOST_USES_OF_A_RARE_WORD = 4
SENTENCES_PER_EXTRA_USE = 100

# Matches lower-case text. "never", "always", "don't", "stop" and "only" count where they start a clause or follow
# "please" or "should", so "never push to main" is a rule and "i have never been there" is none. "must" counts unless
# it is "must have". The rest are "from now", and words for never, always, must and don't in other languages.
_RULE_WORD = re.compile(
    r"(?:^\W*|[,;:] |\b(?:please|should) )(?:never|always|don.?t|do not|stop|only)\b|\b(?:must(?!.have)"
    r"|from now|nunca|siempre|sempre|jamais|toujours|niemals|immer|nooit|altijd|nigdy|zawsze|никогда|всегда)\b"
    r"|不要|必须|永远|絶対|必ず|절대|항상"
)


class _TypedSentence(NamedTuple):
    quote: Quote
    position: int  # among the sentences of that quote
    words: set[str]


class _Rule(NamedTuple):
    base_worth: float  # from the rarity of its words, its length and its age, before any weight
    worth: float  # as it is ranked
    subject: set[str]  # its rare words


def rank_typed(
    quotes: Sequence[Quote], acknowledged: Collection[Quote], implied_text: Mapping[Quote, str]
) -> list[Snippet]:
    """The sentences of the person's messages, best first: the openings of many come before the whole of a few.

    `quotes` are those messages, oldest first. The `acknowledged` ones got only a brief reply, such as "Understood."
    A reply such as "2, please" is ranked as if it also had the words of its `implied_text`, the item that it picks.
    """
    sentences = []
    for quote in quotes:
        implied_words = stems(implied_text.get(quote, ""))
        for position in quote.whole_snippet().positions:
            sentences.append(_TypedSentence(quote, position, stems(quote.sentences[position]) | implied_words))
    rarity = Rarity(sentence.words for sentence in sentences)
    most_uses_if_rare = MOST_USES_OF_A_RARE_WORD + len(sentences) // SENTENCES_PER_EXTRA_USE

    snippets = []
    earlier_rules = deque[_Rule](maxlen=MOST_RULES)
    for sentences_before, (quote, position, words) in enumerate(sentences):
        text = quote.sentences[position]
        mean_rarity = (WORDLESS_RARITY + rarity.sum_over(words)) / (len(words) + PADDING_WORDS)
        recency = RECENCY_FACTOR_OF_OLDEST + sentences_before / len(sentences)
        padded_size = byte_size(text) + SHORT_MESSAGE_BYTES  # so that scraps do not win
        base_worth = mean_rarity / sqrt(padded_size) * recency

        rule_weight = _weight_as_a_rule(text, is_acknowledged=quote in acknowledged)
        own_worth = base_worth * (rule_weight or _weight_of_a_plain_sentence(text, position))
        # A rule may be taken back without a shared word: by a new rule, or by a message that is one bare statement,
        # such as "Back to English." Either counts as doing so if its weighted worth reaches the old rule's base worth.
        if rule_weight:
            worth_as_a_withdrawal = own_worth
        elif len(quote.sentences) == 1 and not is_question(text):
            worth_as_a_withdrawal = base_worth * RULE_WORD_WEIGHT
        else:
            worth_as_a_withdrawal = 0

        worth = max(own_worth, _worth_of_best_rule_withdrawn(earlier_rules, words, worth_as_a_withdrawal))
        snippets.append(Snippet(quote, (position,), worth))

        if rule_weight:
            subject = {word for word in words if rarity.texts_with_word[word] <= most_uses_if_rare}
            earlier_rules.append(_Rule(base_worth, worth, subject))
    return _best_first(reversed(snippets))  # of equals the later comes first, and so a withdrawal before its rule


def _worth_of_best_rule_withdrawn(rules: Iterable[_Rule], words: set[str], worth_as_a_withdrawal: float) -> float:
    """The highest worth among the rules that a later sentence with these words may take back. 0 if there is none."""
    best = 0.0
    for rule in rules:
        if rule.worth > best and (worth_as_a_withdrawal >= rule.base_worth or rule.subject & words):
            best = rule.worth
    return best


def _weight_as_a_rule(sentence: str, *, is_acknowledged: bool) -> float:
    """0 for a sentence that shows no sign of being a rule."""
    if is_acknowledged:
        return ACKNOWLEDGED_WEIGHT
    if not is_question(sentence) and _RULE_WORD.search(sentence.lower()):
        return RULE_WORD_WEIGHT
    return 0


def _weight_of_a_plain_sentence(sentence: str, position: int) -> float:
    weight = 1 if position == 0 else LATER_SENTENCE_WEIGHT
    if is_question(sentence):
        weight *= QUESTION_WEIGHT
    return weight


# Documents. Each weight is against 1 for a plain sentence in the middle of a text.

OUTLINE_WEIGHT = 1.5  # a list, or a heading with its first sentence, is what later messages refer to
FIRST_OR_LAST_WEIGHT = 1.2  # the first sentence states the subject, and the last the conclusion
FIGURE_WEIGHT = 1.3  # a figure or a name in backticks cannot be guessed again
CODE_WEIGHT = 0.8  # code that mattered is in a file, where the note's excerpts find it
ANNOUNCEMENT_WEIGHT = 0.5  # a sentence such as "Let me run the tests:" only announces a call

PADDING_BYTES = 40  # added to each snippet's size, for the marks of the cuts around it and so that scraps do not win
# So that each document gets some room, a snippet is worth less the more of its own document ranks above it. With these
# two figures it is worth a quarter less below 400 bytes of better snippets, and half as much below about 1,900.
DIMINISHING_BYTES = 400
DIMINISHING_EXPONENT = 0.4
LONGEST_LIST = 16  # items that stay or go together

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
            rarity_per_byte = rarity.sum_over(words_of[snippet]) / (byte_size(snippet.text) + PADDING_BYTES)
            is_first_or_last = snippet in (snippets[0], snippets[-1])
            worth = _weighted_by_form(sqrt(rarity_per_byte), snippet, is_first_or_last)
            weighed.append(snippet._replace(worth=worth))

        bytes_of_better_snippets = 0
        for snippet in _best_first(weighed):
            diminution = (1 + bytes_of_better_snippets / DIMINISHING_BYTES) ** DIMINISHING_EXPONENT
            ranked.append(snippet._replace(worth=snippet.worth * weights[quote] / diminution))
            bytes_of_better_snippets += byte_size(snippet.text)
    return _best_first(ranked)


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
    # An empty sentence stands for text that cannot be quoted, and ends any outline. The added one ends the final list.
    for position, text in enumerate((*quote.sentences, "")):
        starts_line = _starts_line(quote, position)
        is_item = starts_line and bool(_LIST_ITEM.match(text))
        # Such as "## Causes", "The causes are:" or "**Causes**".
        is_heading = starts_line and (text.startswith("#") or text.rstrip().endswith((":", "：", "**")))
        ends_list = in_list and starts_line and (not is_item or len(outline) > LONGEST_LIST)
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
