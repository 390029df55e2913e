"""What it costs that an agent reads again what a fold has taken from it.

The agent spends one more turn on it. What it reads is new to the cache, and every later prompt carries it until the
next fold. The trigger puts this in a fold's price, and `replay` and `plan` put it on the bill.
"""

from foldline.core.usage import Usage
from foldline.costs.cache import Cache, Prompt

TYPICAL_REREAD = 5900  # tokens after one fold: the mean over five folds of a model at work in Claude Code
LARGEST_REREAD_SHARE = 1 / 4  # of what a fold removes, so that a small fold is not charged for a large one's loss
REREADING_TURN_OUTPUT_TOKENS = 100  # tokens that the model writes in a turn that only reads


def expected_reread(removed: int, typical: int = TYPICAL_REREAD) -> int:
    """The tokens that an agent is expected to read again after a fold that removes so many."""
    return max(min(typical, int(removed * LARGEST_REREAD_SHARE)), 0)


def rereading_turn(reread: int, folded_size: int, cache: Cache) -> Usage:
    """The extra turn, which adds `reread` tokens to the folded prompt."""
    if not reread:
        return Usage()
    return cache.usage(Prompt(folded_size + reread, reusable=folded_size), REREADING_TURN_OUTPUT_TOKENS)


def carrying(reread: int, cache: Cache) -> Usage:
    """What those tokens add to each later turn."""
    return cache.usage(Prompt(reread, reusable=reread))
