"""Making tool results smaller. A result is replaced, never removed, so its call stays answered."""

from collections.abc import Iterator, Mapping
from itertools import islice

from foldline.compaction import texts
from foldline.compaction.fold import Fold
from foldline.core.checkpoint import RESULT_FRAMING
from foldline.core.text import clip

SMALLEST = 60  # tokens; a stub or a clipped result takes about as many


def old_results(fold: Fold, *, spared_steps: int, above: int = SMALLEST) -> Iterator[int]:
    """The results that are worth pruning, oldest first, but for those of the latest steps."""
    end = min((fold.new, *islice(fold.conversation.steps_back(), spared_steps)))
    for index in range(fold.previous.start, end):
        large = (
            fold.conversation.messages[index].role == "tool" and fold.tokens_of(index, fold.previous.replaced) > above
        )
        if large and index not in fold.held and fold.speakers.only_output(index):
            yield index


def protected(fold: Fold, index: int) -> bool:
    call = fold.conversation.call_of(index) if fold.policy.protected_tools else None
    return call is not None and call.name in fold.policy.protected_tools


def stub(fold: Fold, index: int) -> str:
    return texts.marker(texts.PRUNED, fold.conversation.messages[index], fold.way) + fold.speakers.appended(index)


def clipped(fold: Fold, start: int, replaced: Mapping[int, str], excess: int) -> dict[int, str]:
    """`replaced`, with the largest results from `start` on cut to one size, so that `excess` tokens are saved."""
    messages, replaced = fold.conversation.messages, dict(replaced)
    results = [index for index in range(start, len(messages)) if messages[index].role == "tool"]
    for last in (False, True):
        sizes = {index: fold.tokens_of(index, replaced) for index in results if protected(fold, index) == last}
        cap = max(_level(sorted(sizes.values(), reverse=True), excess), SMALLEST)
        for index, size in sizes.items():
            if excess > 0 and size > cap:
                replaced[index] = _clipped(fold, index, replaced.get(index, messages[index].text), cap)
        excess -= sum(size - fold.tokens_of(index, replaced) for index, size in sizes.items())
    return replaced


def _clipped(fold: Fold, index: int, text: str, tokens: int) -> str:
    """What the client appended stays whole if it takes at most half, and is else clipped with the rest."""
    count, appended = fold.conversation.count, fold.speakers.appended(index)
    if 2 * count(appended) > tokens:
        appended = ""
    output, gap = text.removesuffix(appended), texts.marker(texts.CLIPPED, fold.conversation.messages[index], fold.way)
    short = clip(output, tokens - RESULT_FRAMING - count(appended), count, gap)
    # A result that is large only by its images has nothing to clip.
    return short + appended if short != output else stub(fold, index)


def _level(sizes: list[int], excess: int) -> int:
    """The cap that takes `excess` off the top of these sizes, which come largest first."""
    total = cap = 0
    for n, size in enumerate(sizes, 1):
        if n > 1 and cap >= size:
            break
        total += size
        cap = (total - excess) // n
    return cap
