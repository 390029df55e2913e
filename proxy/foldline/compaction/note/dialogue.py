"""What the person said and what the assistant answered, word for word and in order.

Where it does not all fit, room goes first to the request in hand, the task and the answer that the request refers to;
then to all that the person typed; then to the latest answers; and last to the best of older answers and of pastes.
"""

from collections.abc import Iterable, Sequence

from foldline.agents import in_hand
from foldline.compaction.note import texts
from foldline.compaction.note.draft import Draft
from foldline.compaction.note.quotes import Passage, Quote, Selection
from foldline.compaction.note.talk import Talk

LATEST_ANSWERS = 2
ENDING = 100  # tokens that show whether the task was finished


def body(draft: Draft, tokens: int) -> str:
    talk, chosen = draft.once(Talk), Selection(draft.source.conversation.count, tokens)
    spare = tokens - talk.typed_tokens
    if spare < 0:
        chosen.left -= min(draft.cost(texts.UNQUOTED), tokens // 5)
    chosen.add(_edges_first(talk.live), max(spare * 3 // 4, tokens // 3), skipping=False)
    chosen.add(_edges_first(talk.opening), max(spare // 4, tokens // 8), skipping=False)
    chosen.add(_whole_or_best(talk, talk.referred), max((chosen.left - talk.typed_tokens) * 2 // 3, tokens // 4))
    if chosen.left < talk.typed_tokens:
        # Nothing is skipped, or an order could slip in where its withdrawal was too long to.
        chosen.add(talk.best_said, tokens, skipping=False)
    else:
        chosen.add((quote.whole()._replace(needs=talk.question(quote)) for quote in talk.typed), tokens)
        chosen.add(_edges_first(talk.pasted), chosen.left // 10, skipping=False)
        chosen.add(_whole_or_best(talk, talk.answers[-LATEST_ANSWERS:]), chosen.left // 2)
    # An answer is kept only with the request that it answers.
    orphans = {answer for answer, request in talk.request_of.items() if request not in chosen.kept}
    chosen.add((passage for passage in talk.best_written if passage.quote not in orphans), tokens)

    lines, unquoted = chosen.lines(talk.quotes), [draft.number(q.index) for q in talk.said if q not in chosen.kept]
    if lines and unquoted:
        lines.append(texts.UNQUOTED.format(count=len(unquoted), first=unquoted[0], last=unquoted[-1]))
    return "\n".join(lines)


def task(draft: Draft, tokens: int) -> str:
    """Only what was asked first and how that ended, and what the person has said since the request in hand."""
    talk, chosen = draft.once(Talk), Selection(draft.source.conversation.count, tokens)
    chosen.add(_edges_first([*talk.opening, *talk.live]), tokens, skipping=False)
    begun = min((group[0] for group in in_hand.request(draft.speakers)), default=0)
    chosen.add((quote.whole() for quote in reversed(talk.typed) if quote.index > begun), tokens, skipping=False)
    endings = [answer for answer in talk.answers if talk.request_of.get(answer) in talk.opening]
    chosen.add(_edges_first(endings[-1:]), ENDING, skipping=False)
    return "\n".join(chosen.lines(talk.quotes))


def needs(draft: Draft, left: int) -> int:
    """All that the person typed, with a little for answers, if that leaves room for the summary and the files."""
    others = min(draft.cost(draft.source.summary.text) + 60, left // 2) if draft.source.summary.text else 0
    others += left // 8 if draft.actions else 0
    return min(draft.once(Talk).typed_tokens * 4 // 3 + 100, left - others)


def _whole_or_best(talk: Talk, quotes: Sequence[Quote]) -> list[Passage]:
    """Each whole if it fits, the last first, and then the best of those that did not."""
    return [*(quote.whole() for quote in reversed(quotes)), *(p for p in talk.best_written if p.quote in quotes)]


def _edges_first(quotes: Iterable[Quote]) -> list[Passage]:
    """Sentences from the two ends inwards, two of the head for one of the tail, and evenly from all the quotes."""
    places = [(min(n, 2 * (len(q.sentences) - n) - 1), q, n) for q in quotes for n in q.whole().sentences]
    return [Passage(quote, (n,)) for _, quote, n in sorted(places, key=lambda place: (place[0], -place[1].index))]
