"""The strength of a person's new message, from 0 to 1: how surely it asks about something that the prompt has lost.

A message gets that share of the room for recall. What is quoted is paid for on every turn until the next fold, so mere
talk must get little. No wording reliably marks a request for an old fact. Three signs set it apart from talk in any
language, and the strength is their product.

- Rarity: few passages match the message as well as the best one does.
- Coverage: that passage holds much of what the message says. Words that the latest messages also have count little.
- Brevity: the message is short. A long one matches something by chance, and tells more than it asks. A question that is
  put to an agent is spared this test. People end their chat with "And you?", but they ask an agent in order to know.

A search term's *weight* is the higher the fewer passages hold it. A passage's *score* is the sum of the weights of the
message's terms that it holds.
"""

import math
from collections.abc import Sequence

from foldline.compaction.recall.passages import Passage
from foldline.compaction.recall.ranking import TermMatch, term_weight
from foldline.compaction.recall.terms import word_count
from foldline.core.text import split_sentences

LEAST_RARITY = 0.25  # below this, a match rests on everyday words, and the strength is 0

RECENT_MESSAGES = 4  # a word that was said in this many latest messages carries on the talk, and asks for nothing old
RECENT_WORD_DISCOUNT = 0.85  # the share of such a word's weight that is taken off the score
UNKNOWN_WORD_SHARE = 0.1  # a word that no passage holds counts at this share of its weight, as it may be only a synonym
# A match that covers this share of a message's weight counts as complete. The rest is the wording of the question,
# which even the passage with the wanted fact does not hold.
FULL_COVERAGE = 0.25

# A message of up to so many tokens is brief.
BRIEF_TOKENS_IN_ONE_SENTENCE = 20  # most requests are one sentence
BRIEF_TOKENS_IN_SEVERAL_SENTENCES = 12  # a message of several is more often talk
BREVITY_EXPONENT = 2.5  # a message of twice the brief length keeps about a sixth of its strength
TOKENS_PER_ENGLISH_WORD = 1.3


def match_strength(matches: Sequence[TermMatch], lost_scores: Sequence[float], passages: Sequence[Passage]) -> float:
    """Rarity times coverage, for a message whose search terms gave these `matches`.

    `passages` are all those before the message. `lost_scores` has the score of each matching passage that is no longer
    in the prompt.
    """
    if not lost_scores:
        return 0
    best_score = max(lost_scores)
    rarity = _rarity(best_score, equally_good=lost_scores.count(best_score), searched=len(passages))
    if rarity < LEAST_RARITY:
        return 0
    coverage = _coverage(best_score, matches, passages)
    return min(rarity, 1) * min(coverage / FULL_COVERAGE, 1)


def _rarity(best_score: float, *, equally_good: int, searched: int) -> float:
    """The best score, as a share of the weight of a word that only one of the `searched` passages holds.

    `equally_good` is how many passages reach that score. If 30 hold "New York", its two words add up to a high score,
    but the name is no rarer than one word that 30 passages hold. So the score counts for no more than such a word.
    """
    weight_as_one_word = term_weight(holding=equally_good, searched=searched)
    weight_of_unique_word = term_weight(holding=1, searched=searched)
    return min(best_score, weight_as_one_word) / weight_of_unique_word


def _coverage(best_score: float, matches: Sequence[TermMatch], passages: Sequence[Passage]) -> float:
    """The share of the weight of all the message's terms that the best passage accounts for.

    A term that was just said is a sign of mere talk. It lowers that share whether or not the best passage holds it.
    """
    message_weight = 0.0
    recent_weight = 0.0
    for match in matches:
        message_weight += match.weight if match.passage_ids else match.weight * UNKNOWN_WORD_SHARE
        if _was_just_said(match, passages):
            recent_weight += match.weight
    return max(best_score - recent_weight * RECENT_WORD_DISCOUNT, 0) / message_weight


def _was_just_said(match: TermMatch, passages: Sequence[Passage]) -> bool:
    """Whether the person or the assistant used the term in the last few messages."""
    for passage_id in reversed(match.passage_ids):
        passage = passages[passage_id]
        messages_ago = passages[-1].message_index - passage.message_index
        if messages_ago >= RECENT_MESSAGES:
            break
        if passage.is_by_person_or_model:
            return True
    return False


def brevity(text: str, tokens: int) -> float:
    """1 for a brief message with this `text` of so many `tokens`, falling towards 0 as the message gets longer."""
    # A language that takes more tokens than English to say the same is no less brief.
    tokens_as_english = min(tokens, word_count(text) * TOKENS_PER_ENGLISH_WORD)
    is_one_sentence = len(split_sentences(text)) == 1
    brief_tokens = BRIEF_TOKENS_IN_ONE_SENTENCE if is_one_sentence else BRIEF_TOKENS_IN_SEVERAL_SENTENCES
    if tokens_as_english <= brief_tokens:
        return 1
    return math.pow(brief_tokens / tokens_as_english, BREVITY_EXPONENT)
