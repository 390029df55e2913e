"""Makes tool results smaller, by a stub or by clipping. A result is never removed, so its call stays answered."""

from collections.abc import Iterator, Mapping
from itertools import islice

from foldline.compaction import texts
from foldline.compaction.earlier_results import result_given_back_in
from foldline.compaction.fold import Fold
from foldline.compaction.held import SMALLEST_RESULT
from foldline.core.checkpoint import tokens_beside_replacement
from foldline.core.text import clip


def prunable_results(fold: Fold, *, spared_steps: int, larger_than: int = SMALLEST_RESULT) -> Iterator[int]:
    """The results that a stub may replace, oldest first.

    Held and unread results stay, as do those of the latest `spared_steps` steps. A stub keeps what the client appended
    after the output, but nothing of the output itself. So a result also stays if its output is not all the tool's, as
    when it holds what the person typed on refusing the call.
    """
    starts_of_spared_steps = islice(fold.conversation.step_starts_newest_first(), spared_steps)
    spared_from = min([fold.start_of_unread_steps, *starts_of_spared_steps])
    for index in range(fold.previous.start, spared_from):
        if fold.conversation.messages[index].role != "tool" or index in fold.held.whole:
            continue
        if fold.tokens_of(index, fold.previous.replaced) > larger_than and fold.speakers.may_become_a_stub(index):
            yield index


def is_protected(fold: Fold, index: int) -> bool:
    """Whether the policy names this result's tool as one whose results stay for as long as they can."""
    if not fold.policy.protected_tools:
        return False
    call = fold.conversation.call_of(index)
    return call is not None and call.name in fold.policy.protected_tools


def stub(fold: Fold, index: int) -> str:
    """A line that says the output is left out, and then anything that the client appended, such as a person's words."""
    marker = texts.filled_in(texts.PRUNED, fold.conversation, index, fold.lookup_method)
    return marker + fold.speakers.appended_by_client(index)


def clip_results(fold: Fold, start: int, replaced: Mapping[int, str], excess: int) -> dict[int, str]:
    """`replaced`, with the largest results from `start` on clipped to one size, so that `excess` tokens are saved.

    Protected results are clipped only if the others cannot save that much.
    """
    messages = fold.conversation.messages
    clipped = dict(replaced)
    results = [index for index in range(start, len(messages)) if messages[index].role == "tool"]
    ordinary = [index for index in results if not is_protected(fold, index)]
    protected = [index for index in results if is_protected(fold, index)]
    for group in (ordinary, protected):
        if excess <= 0:
            break
        sizes = {index: fold.tokens_of(index, clipped) for index in group}
        cap = max(_cap_that_saves(excess, sorted(sizes.values(), reverse=True)), SMALLEST_RESULT)
        for index, size in sizes.items():
            if size > cap:
                clipped[index] = _clipped(fold, index, clipped.get(index, messages[index].text), cap)
                excess -= size - fold.tokens_of(index, clipped)
    return clipped


def _cap_that_saves(excess: int, largest_first: list[int]) -> int:
    """The size to which the largest results must be clipped to save `excess` tokens.

    For example, results of 500, 400 and 100 tokens save 300 under a cap of 300: the first saves 200, the second 100.
    """
    cap = 0
    capped_tokens = 0  # what the results so far take before they are clipped
    for results_so_far, size in enumerate(largest_first, 1):
        if results_so_far > 1 and size <= cap:
            break  # this result and the smaller ones are within the cap already
        capped_tokens += size
        cap = (capped_tokens - excess) // results_so_far
    return cap


def _clipped(fold: Fold, index: int, text: str, tokens: int) -> str:
    """A result's text, clipped so that its message takes `tokens`.

    The tool's output is clipped first, since what the client has appended to it may be the person's next request.
    """
    conversation = fold.conversation
    count = conversation.count
    appended = fold.speakers.appended_by_client(index)
    if not text.endswith(appended):  # `text` is an earlier replacement, which does not have that part whole
        appended = ""
    output = text.removesuffix(appended)
    # A result such as "Unchanged." may be followed by the earlier one that it refers to. The cut then falls in that
    # earlier result, so the marker must give its number.
    given_back = result_given_back_in(text, conversation, index)
    clipped_result = index if given_back is None else given_back
    marker = texts.filled_in(texts.CLIPPED, conversation, clipped_result, fold.lookup_method)
    framing_and_unreplaceable_parts = tokens_beside_replacement(conversation.messages[index])
    room = tokens - framing_and_unreplaceable_parts

    if appended and count(appended) > room - count(marker):
        appended = clip(appended, room - count(marker), count)
    shortened = clip(output, room - count(appended), count, marker) + appended
    if shortened == text:  # it is large only by its images, so there is nothing to clip
        return stub(fold, index)
    return shortened
