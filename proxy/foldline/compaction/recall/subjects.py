"""What the best match of a search is about, so that `question.py` can quote any later news of that with it.

A correction seldom has the words of the question. "Where do I send the lease?" matches "Send the lease to Harwood, at
14 Alder Road", and not the later "Harwood has moved". The two share only a *subject*, which is one of these:

- a name in a sentence that matches the question;
- a word of such a sentence that the question, or the other side of the match's exchange, has too.

Only dialogue is read. A tool's output repeats a word far too often for its latest mention to be news.
"""

from collections.abc import Sequence

from foldline.compaction.recall.companions import MentionedWord, names_with_their_mentions
from foldline.compaction.recall.passages import Passage, PassageIndex
from foldline.compaction.recall.terms import index_words, search_terms, spelling_of
from foldline.core.text import split_sentences

# One subject is too few, since the rarest may come up again only by chance. Each further one lengthens the quotation.
MOST_SUBJECTS = 2


def subjects_mentioned_later(
    exchange_ids: Sequence[int], question_terms: Sequence[str], search_index: PassageIndex
) -> list[MentionedWord]:
    """The rarest few subjects that the dialogue comes back to. Each has only its later mentions.

    `exchange_ids` are the ids of the best match and of a few passages from the *other side* of its exchange. That side
    is the answer if the match is in a request, and the request if the match is in an answer.
    """
    passages = search_index.passages
    all_ids = range(len(passages))
    sentences = []
    for passage_id in exchange_ids:
        sentences += _matching_sentences(passages[passage_id].text, question_terms)
    text = "\n".join(sentences)

    subjects = names_with_their_mentions(text, search_index, all_ids)
    terms = search_terms(text)
    for term, mention_ids in zip(terms, search_index.ids_holding(terms, all_ids), strict=True):
        speakers = {passages[passage_id].speaker for passage_id in exchange_ids if passage_id in mention_ids}
        is_on_both_sides = len(speakers) > 1
        if is_on_both_sides or term in question_terms:
            subjects.append(MentionedWord(spelling_of(term), mention_ids))
    subjects.sort(key=lambda subject: len(subject.mention_ids))
    return _with_later_mentions(subjects, passages, after_id=max(exchange_ids))


def _with_later_mentions(
    subjects: Sequence[MentionedWord], passages: Sequence[Passage], after_id: int
) -> list[MentionedWord]:
    """The first few subjects that later dialogue mentions. Two with the same latest mention count as one."""
    by_latest_id: dict[int, MentionedWord] = {}
    for subject in subjects:
        later_ids = []
        for passage_id in subject.mention_ids:
            if passage_id > after_id and passages[passage_id].is_by_person_or_model:
                later_ids.append(passage_id)
        if later_ids:
            by_latest_id.setdefault(later_ids[-1], MentionedWord(subject.spelling, later_ids))
        if len(by_latest_id) == MOST_SUBJECTS:
            break
    return list(by_latest_id.values())


def _matching_sentences(text: str, question_terms: Sequence[str]) -> list[str]:
    """The sentences with a word that starts with a term's letters. So `"lease"` matches "Two leases end." too."""
    spellings = [spelling_of(term) for term in question_terms]  # without the quotes and other syntax of a search
    matching = []
    for sentence in split_sentences(text):
        words_after_spaces = index_words(sentence).lower()  # " two leases end "
        if any(f" {spelling}" in words_after_spaces for spelling in spellings):
            matching.append(sentence)
    return matching
