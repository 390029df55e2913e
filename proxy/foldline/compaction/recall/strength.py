"""How surely a person's message is about something that was folded, from 0 to 1.

What is quoted is paid for on every turn until the next fold, so mere talk must get little. Three things set a request
for an old fact apart from talk, in any language:

- Rarity: few passages match it as well as the best one does.
- Cover: that passage accounts for most of the message, even without the words that were only just used.
- Brevity: the message is short. A long one matches something by chance, and mostly tells.
"""

import math
from collections.abc import Sequence
from itertools import takewhile

from foldline.compaction.recall.passages import Passage
from foldline.compaction.recall.ranking import Match, weight_of

LEAST_RARITY = 0.25  # of the weight of a word that one passage holds
RECENT = 4  # messages
JUST_USED = 0.85  # of its weight, taken off the match for a word that was said in those
UNKNOWN_WORD = 0.25  # of its weight, for a word that no passage holds: it may be a new topic, or only a synonym
FULL_COVER = 0.25  # the share of a message's weight at which a match has its full strength
BRIEF = 14  # tokens
DECAY = 2.5  # a message of twice that length keeps about a sixth of its strength


def strength_of(match: Match, folded: Sequence[float], passages: Sequence[Passage], tokens: int) -> float:
    """`folded` are the scores of the matching passages that the prompt lacks, and `tokens` are the message's."""
    best = max(folded, default=0)
    # Words that always come together are no rarer for it, so the passages that are as good as the best count too.
    rarity = min(best, weight_of(folded.count(best), len(passages))) / weight_of(1, len(passages))
    if rarity < LEAST_RARITY:
        return 0
    terms = list(zip(match.weights, match.holders, strict=True))
    whole = sum(weight if holders else weight * UNKNOWN_WORD for weight, holders in terms)
    just_used = sum(weight for weight, holders in terms if _just_said(holders, passages))
    cover = max(best - just_used * JUST_USED, 0) / whole
    return min(rarity, 1) * min(cover / FULL_COVER, 1) * math.pow(min(BRIEF / tokens, 1), DECAY)


def _just_said(holders: Sequence[int], passages: Sequence[Passage]) -> bool:
    recent = takewhile(lambda n: passages[n].message > passages[-1].message - RECENT, reversed(holders))
    return any(passages[n].speaker for n in recent)
