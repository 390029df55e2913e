"""Ranks the sentences that the person typed by what they are worth for the room that they take, for the dialogue.

A *rule* is a sentence in which the person says how things are to be, such as "Never push to main." A later sentence may
take it back. So a sentence that may have done that is worth at least as much as the rule, and no rule is ranked above
its own withdrawal.
"""

import re
from collections import deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from math import sqrt
from typing import NamedTuple

from foldline.compaction.note.quotes import Quote, Snippet
from foldline.compaction.note.ranking import Rarity, sorted_by_worth, utf8_bytes
from foldline.compaction.note.replies import SHORT_MESSAGE_BYTES
from foldline.core.text import is_question, stems

# Each weight is against 1 for a plain statement that opens a message.
ACKNOWLEDGED_WEIGHT = 2.5  # a message that got only a brief reply set a rule or gave a fact, in whatever language
RULE_WORD_WEIGHT = 1.4  # a word such as "never" often marks a rule, but also turns up in small talk
LATER_SENTENCE_WEIGHT = 0.7  # a message's first sentence mostly says what the rest is about
QUESTION_WEIGHT = 0.6  # an old question has had its answer

WORDLESS_RARITY = 0.1  # so that a sentence without words, such as an emoji, can be ranked at all
PADDING_WORDS = 2  # added to each sentence's count of words, so that one rare word alone does not win
RECENCY_FACTOR_OF_OLDEST = 2  # multiplies the oldest sentence's worth; the factor rises evenly, by 1 in all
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


def rank_typed_sentences(
    quotes: Sequence[Quote], acknowledged: Collection[Quote], implied_text: Mapping[Quote, str]
) -> list[Snippet]:
    """The sentences of the person's messages, best first. A message's first sentence tends to rank above its others.

    `quotes` are those messages, oldest first. The `acknowledged` ones got only a brief reply, such as "Understood."
    A reply such as "2, please" is ranked as if it also had the words of its `implied_text`, the item that it picks.
    """
    sentences = []
    for quote in quotes:
        implied_words = stems(implied_text.get(quote, ""))
        quotable_positions = quote.whole_snippet().positions  # without boilerplate, or a very long message's middle
        for position in quotable_positions:
            sentences.append(_TypedSentence(quote, position, stems(quote.sentences[position]) | implied_words))
    rarity = Rarity(sentence.words for sentence in sentences)
    most_uses_if_rare = MOST_USES_OF_A_RARE_WORD + len(sentences) // SENTENCES_PER_EXTRA_USE

    snippets = []
    earlier_rules = deque[_Rule](maxlen=MOST_RULES)
    for sentences_before, (quote, position, words) in enumerate(sentences):
        text = quote.sentences[position]
        mean_rarity = (WORDLESS_RARITY + rarity.total_of_words(words)) / (len(words) + PADDING_WORDS)
        recency = RECENCY_FACTOR_OF_OLDEST + sentences_before / len(sentences)
        padded_size = utf8_bytes(text) + SHORT_MESSAGE_BYTES  # so that scraps do not win
        base_worth = mean_rarity / sqrt(padded_size) * recency

        rule_weight = _weight_as_a_rule(text, is_acknowledged=quote in acknowledged)
        own_worth = base_worth * (rule_weight or _weight_of_a_plain_sentence(text, position))
        # Two kinds of sentence may take back a rule without naming its subject: a new rule, and a message that is one
        # bare statement, such as "Back to English." The latter is weighed here as if it had a word such as "never".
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
    return sorted_by_worth(reversed(snippets))  # of equals the later comes first, and so a withdrawal before its rule


def _worth_of_best_rule_withdrawn(rules: Iterable[_Rule], words: set[str], worth_as_a_withdrawal: float) -> float:
    """The highest worth among the rules that a later sentence with these words may take back. 0 if there is none.

    Code cannot tell whether a sentence that does not name a rule's subject takes that rule back. Such a sentence counts
    only if it is worth about as much as the rule. Otherwise every "Thanks." would rank with the best rule.
    """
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
