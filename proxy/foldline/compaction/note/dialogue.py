"""The section that quotes what the person said and what the assistant answered, word for word and in order.

Where it does not all fit, room goes first to the task and to the answer that the live request refers to;
then to all that the person typed; then to the latest answers; and last to the best of older answers and of pastes.
"""

from collections.abc import Iterable, Sequence

from foldline.compaction.note import texts
from foldline.compaction.note.draft import Draft
from foldline.compaction.note.quotes import Quote, Selection, Snippet
from foldline.compaction.note.talk import Talk

# Each of these may take its share of the room that the typed messages leave, but at least its least share of all.
TASK_SHARE, LEAST_TASK_SHARE = 1 / 4, 1 / 8  # the first request says what the whole is for
REFERRED_SHARE, LEAST_REFERRED_SHARE = 2 / 3, 1 / 4  # "do the second one" means nothing without that answer

# Shares of what is left once the typed messages are in.
PASTE_EDGES_SHARE = 1 / 10  # people type their request just before or after what they paste
LATEST_ANSWERS_SHARE = 1 / 2
LATEST_ANSWERS = 2  # the next request is most often about one of these

MOST_UNQUOTED_SHARE = 1 / 5  # of the room, for the line that counts the person's missing messages
ENDING_TOKENS = 100  # of the answer to the task; they show whether it was finished

# What the section needs, and what it leaves to others even so.
ANSWERS_MARGIN = 100  # tokens for answers, beside a third of what was typed
SUMMARY_FRAME = 60  # tokens of that section's tags and heading
SUMMARY_SHARE = 1 / 2
LEDGER_SHARE = 1 / 8


def body(draft: Draft, tokens: int) -> str:
    talk = draft.once(Talk)
    chosen = Selection(draft.source.conversation.count, tokens)
    spare = tokens - talk.typed_tokens
    if spare < 0:
        chosen.left -= min(draft.cost(texts.UNQUOTED), int(tokens * MOST_UNQUOTED_SHARE))

    room = max(spare * TASK_SHARE, tokens * LEAST_TASK_SHARE)
    chosen.add(_edges_first(talk.opening), int(room), skipping=False)
    room = max((chosen.left - talk.typed_tokens) * REFERRED_SHARE, tokens * LEAST_REFERRED_SHARE)
    chosen.add(_whole_or_best(talk, talk.referred), int(room))

    if chosen.left < talk.typed_tokens:
        # Nothing is skipped, or an order could slip in where its withdrawal was too long to.
        chosen.add(talk.best_said, tokens, skipping=False)
    else:
        chosen.add((quote.whole()._replace(needs=talk.question(quote)) for quote in talk.typed), tokens)
        chosen.add(_edges_first(talk.pasted), int(chosen.left * PASTE_EDGES_SHARE), skipping=False)
        chosen.add(_whole_or_best(talk, talk.answers[-LATEST_ANSWERS:]), int(chosen.left * LATEST_ANSWERS_SHARE))

    # An answer is kept only with the request that it answers.
    orphans = {answer for answer, request in talk.request_of.items() if request not in chosen.kept}
    chosen.add((snippet for snippet in talk.best_written if snippet.quote not in orphans), tokens)

    lines = chosen.lines(talk.quotes)
    unquoted = [draft.number(quote.index) for quote in talk.said if quote not in chosen.kept]
    if lines and unquoted:
        lines.append(texts.UNQUOTED.format(count=len(unquoted), first=unquoted[0], last=unquoted[-1]))
    return "\n".join(lines)


def task(draft: Draft, tokens: int) -> str:
    """Only what was asked first and how that ended."""
    talk = draft.once(Talk)
    chosen = Selection(draft.source.conversation.count, tokens)
    chosen.add(_edges_first(talk.opening), tokens, skipping=False)
    answers = [answer for answer in talk.answers if talk.request_of.get(answer) in talk.opening]
    chosen.add(_edges_first(answers[-1:]), ENDING_TOKENS, skipping=False)
    return "\n".join(chosen.lines(talk.quotes))


def needs(draft: Draft, left: int) -> int:
    """All that the person typed, with a little for answers, if that leaves room for the summary and the ledger."""
    for_others = 0
    if draft.source.summary.text:
        for_others += min(draft.cost(draft.source.summary.text) + SUMMARY_FRAME, int(left * SUMMARY_SHARE))
    if draft.actions:
        for_others += int(left * LEDGER_SHARE)
    typed = draft.once(Talk).typed_tokens
    return min(typed + typed // 3 + ANSWERS_MARGIN, left - for_others)


def _whole_or_best(talk: Talk, quotes: Sequence[Quote]) -> list[Snippet]:
    """Each quote whole, the last first, and then their best snippets, for those that were too long."""
    whole = [quote.whole() for quote in reversed(quotes)]
    return whole + [snippet for snippet in talk.best_written if snippet.quote in quotes]


def _edges_first(quotes: Iterable[Quote]) -> list[Snippet]:
    """Sentences from the two ends inwards, two of the head for one of the tail, and evenly from all the quotes."""

    def depth(snippet: Snippet) -> tuple[int, int]:
        from_start = snippet.places[0]
        from_end = len(snippet.quote.sentences) - 1 - from_start
        return min(from_start, 2 * from_end + 1), -snippet.quote.index

    sentences: list[Snippet] = []
    for quote in quotes:
        sentences.extend(Snippet(quote, (place,)) for place in quote.whole().places)
    return sorted(sentences, key=depth)
