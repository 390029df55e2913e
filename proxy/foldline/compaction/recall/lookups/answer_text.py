"""Writes the answer to one look-up: the passages that match its words, or a page of the messages that it names.

A query is `WORDS`, `#12-15 #20`, `#12-40 WORDS`, or `#12 from 4000` for the page that starts at that character.
An answer that quotes anything holds at least one passage, even if that exceeds its tokens.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from foldline.compaction.recall.companions import Companions, names_with_their_mentions
from foldline.compaction.recall.lookups.calls import Lookup
from foldline.compaction.recall.lookups.methods import LookupMethod
from foldline.compaction.recall.lookups.query import LookupQuery, parse_query
from foldline.compaction.recall.numbers import number_of
from foldline.compaction.recall.passages import Passage, PassageIndex, passage_ids_in_messages, passages_of_message
from foldline.compaction.recall.quotation import Quotation
from foldline.compaction.recall.ranking import match_terms, rank, word_scores
from foldline.compaction.recall.terms import search_terms, word_and_number_terms
from foldline.core.conversation import Conversation

# The last line of an answer that quotes something.
END_OF_MESSAGES = "[End of quotations.]"
END_OF_MATCHES = "[End of quotations. To read a message whole, give its number: `{call}`]"
END_OF_PAGE = "[End of quotations. There is more. For the next page: `{call}`]"
# The whole of an answer that has found nothing.
NO_MATCH = (
    "[No earlier message matches. Try other words that the text itself would hold, such as a name, a path or part of "
    "an error, or read messages by their numbers: `{call}`]"
)
NO_MESSAGE = "[There is no such message. The earlier ones are #{first}-{last}. To search them: `{call}`]"
NO_HISTORY = "[There are no earlier messages.]"
NO_TEXT = "[There is no text at that place.]"
# The logs and reports tell that a look-up found nothing by the first sentence of one of those four answers.
NOTHING_FOUND_SENTENCES = [text.partition(".")[0] for text in (NO_MATCH, NO_MESSAGE, NO_HISTORY, NO_TEXT)]

LAST_LINE_TOKENS = 50  # kept free for an answer's last line
# A passage is quoted only if it has this share of the best score. That is stricter than in recall, since the model
# chose the words of a look-up, and can try others if something is missing.
LEAST_SHARE_OF_BEST_SCORE = 0.35
LONGEST_VISIBLE_REQUEST = 300  # tokens; a longer request may have been clipped, so the model may be searching it
EXAMPLE_RANGE_LENGTH = 5  # messages after the first, in the range that `NO_MATCH` suggests

# Opens the history's search index, for use inside a `with` block. It is called only for a look-up that has words.
OpenIndex = Callable[[], AbstractContextManager[PassageIndex]]


def answer_text(past: Conversation, lookup: Lookup, open_index: OpenIndex, tokens: int) -> str:
    """The answer in about `tokens`. `past` is the history before the look-up's call.

    It is the best matches of the query's words. Failing that, it is the messages that the query names, or else advice.
    """
    if not past.messages:
        return NO_HISTORY
    query = parse_query(lookup.query)
    named = query.named_messages(past)  # their indices, oldest first
    quotation = Quotation(past, tokens - LAST_LINE_TOKENS)

    words = query.words
    if words and not named:
        words = lookup.query  # in `#4711 refund`, a number that names no message may be a ticket's
    phrases = word_and_number_terms(words)  # such as "step 3", whose number alone would be found all over a log
    terms = list(dict.fromkeys(phrases + search_terms(words)))
    # The index searches one unbroken range, so `#12 #20 WORDS` also searches the messages between those two.
    searched_messages = range(named[0], named[-1] + 1) if named else range(len(past))
    best_first = _best_passages(past, open_index, words, terms, searched_messages) if terms else []
    if best_first:
        for passage in best_first:
            quotation.add(passage, must_fit=not quotation.is_empty)
        best_number = number_of(past.messages[best_first[0].message_index])
        return quotation.text(END_OF_MATCHES.format(call=lookup.method.call_text(f"#{best_number}")))
    if named:
        return _page(past, query, named, quotation, lookup.method)

    # A range is given in whole numbers: #12, even for #12.3, which is the third result in one message of the client.
    first = number_of(past.messages[0]).item
    last = number_of(past.messages[-1]).item
    if query.ranges and not terms:
        return NO_MESSAGE.format(first=first, last=last, call=lookup.method.call_text("WORDS"))
    example_range = f"#{first}-{min(first + EXAMPLE_RANGE_LENGTH, last)}"
    return NO_MATCH.format(call=lookup.method.call_text(example_range))


def _best_passages(
    past: Conversation, open_index: OpenIndex, words: str, terms: Sequence[str], searched_messages: range
) -> list[Passage]:
    """The passages of the searched messages that match the search `terms` of these `words`, best first."""
    visible_request = _visible_request(past)

    def is_worth_quoting(passage: Passage) -> bool:
        return passage.message_index != visible_request

    with open_index() as search_index:
        passages = search_index.passages
        searched_ids = passage_ids_in_messages(passages, searched_messages[0], searched_messages[-1])
        matches = match_terms(search_index, terms, searched_ids)
        all_scores = word_scores(matches)
        scores = {}
        for passage_id, score in all_scores.items():
            if is_worth_quoting(passages[passage_id]):
                scores[passage_id] = score
        if not scores:  # only the request matches, if anything does
            scores = all_scores
        # A look-up goes by words alone, so it has no scores from an embedding model.
        ranked = rank(
            passages, searched_ids, by_words=scores, by_meaning={}, least_share_of_best=LEAST_SHARE_OF_BEST_SCORE
        )
        # The best match alone may mislead. So its *companions* come right behind it: the other half of its
        # exchange, be that the request or the answer, and the latest mention of each name in the query, such as "Orla".
        names = names_with_their_mentions(words, search_index, searched_ids)
        return Companions(passages, searched_ids, is_worth_quoting).merged_into(ranked, names, matches)


def _visible_request(past: Conversation) -> int | None:
    """The index of the request that the model is working on, which matches well but need not be quoted.

    None if there is no request, or if it is so long that the model may not see all of it.
    """
    index = past.last_index_of("user")
    if index is None or past.messages[index].tokens > LONGEST_VISIBLE_REQUEST:
        return None
    return index


def _page(
    past: Conversation, query: LookupQuery, named: Sequence[int], quotation: Quotation, method: LookupMethod
) -> str:
    """The messages with the `named` indices as far as they fit, and the call that reads on."""
    for index in named:
        offset = query.offset if index == named[0] else 0
        for passage in passages_of_message(past, index, from_offset=offset):
            # `with_headings` adds the latest heading and date in the text before a passage, such as `## Limits` and
            # "[8 May 2023, 13:56]". Only the first passage needs that, since the page goes on in order and so quotes
            # later ones as it meets them.
            starts_the_page = quotation.is_empty
            if not quotation.add(passage, with_headings=starts_the_page, must_fit=not starts_the_page):
                next_query = query.next_page(number_of(past.messages[index]), passage.start)
                return quotation.text(END_OF_PAGE.format(call=method.call_text(next_query)))
    return NO_TEXT if quotation.is_empty else quotation.text(END_OF_MESSAGES)
