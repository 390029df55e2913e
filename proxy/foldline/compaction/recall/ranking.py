"""How passages are ranked. Recall and look-ups both take these steps, and no others.

1. A term weighs by how few passages hold it, as in BM25, and a passage scores the weights of the terms that it holds.
   A term in hiragana weighs less, since that script mostly spells Japanese grammar.
2. A call or a result scores less than dialogue, which is what the person and the assistant said.
3. With an embedding model, nearness in meaning gives a second score. So that the two can be added, the scores by
   words are divided by the highest of them, and so are the scores by meaning.
4. A passage lends a share of its score to the passages around it, and to the other end of its exchange, because an
   answer seldom repeats the words of its question.
5. Passages far below the best are dropped. The rest are ordered by their score for the room that they take.
6. After `rank`, the caller puts a few passages right behind the best one, which might mislead without them. They are
   the other end of its exchange, and the latest mention of what was asked about, which may have overtaken it.
   `companions.py` finds them.

A passage's id is its place in `passages`, the list of all those of the history. Only the passages that are searched
count towards a weight, so the same search gives the same order however much the history has grown since. The shares
and weights were tuned on the chats in docs/measurements.md.
"""

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import log
from typing import NamedTuple

from foldline.compaction.recall.passages import Passage, PassageIndex
from foldline.compaction.recall.terms import discount_for_hiragana

ScoresByPassage = Mapping[int, float]  # by a passage's id

# A call or a result weighs this much against 1 for dialogue, since output repeats a name far more often than talk.
OUTPUT_WEIGHT = 0.7
# The two kinds of score weigh this much. A match by words is the surer sign.
WORDS_WEIGHT = 1.0
MEANING_WEIGHT = 0.8

# The share that a passage lends, by distance. What follows a match is more often its answer than what precedes it.
NEIGHBOUR_SHARES = {-4: 0.1, -3: 0.1, -2: 0.3, -1: 0.3, 1: 0.5, 2: 0.35, 3: 0.15, 4: 0.15}
# Within one message, those shares are multiplied by this. Otherwise a long answer's passages would lift each other
# above all else.
SAME_MESSAGE_FACTOR = 0.5
# The share that is lent to the other end of an exchange. It equals that for distance 1, as if no calls lay between.
OTHER_END_SHARE = 0.5

SHORT_PASSAGE = 300  # characters; a longer passage takes the room of several short ones, and so has to score more
LENGTH_EXPONENT = 0.3  # a passage of twice that length has to score about a quarter more

# These bound the time that one ranking takes.
MOST_MATCHES = 200  # this many of the best matches by words get a score and lend it, and as many by meaning
MOST_EXCHANGES_FOLLOWED = 10  # this many of the best matches lend to the other end of their exchange
LONGEST_EXCHANGE = 500  # passages that are searched for that other end
MOST_RANKED = 80  # passages; no quotation has room for more


class TermMatch(NamedTuple):
    term: str
    weight: float  # the rarer the term, the higher
    passage_ids: Sequence[int]  # of the passages that hold the term, in order; there may be none


def match_terms(search_index: PassageIndex, terms: Sequence[str], searched_ids: range) -> list[TermMatch]:
    matches = []
    for term, passage_ids in zip(terms, search_index.ids_holding(terms, searched_ids), strict=True):
        weight = term_weight(holding=len(passage_ids), searched=len(searched_ids)) * discount_for_hiragana(term)
        matches.append(TermMatch(term, weight, passage_ids))
    return matches


def term_weight(*, holding: int, searched: int) -> float:
    """BM25's inverse document frequency, for a term that `holding` out of `searched` passages hold."""
    others = max(searched - holding, 0)
    return log(1 + (others + 0.5) / (holding + 0.5))


def word_scores(matches: Sequence[TermMatch]) -> dict[int, float]:
    """By a passage's id, the sum of the weights of the terms that it holds."""
    scores: dict[int, float] = defaultdict(float)
    for match in matches:
        for passage_id in match.passage_ids:
            scores[passage_id] += match.weight
    return scores


def rank(
    passages: Sequence[Passage],
    searched_ids: range,
    *,
    by_words: ScoresByPassage,
    by_meaning: ScoresByPassage,
    least_share_of_best: float,
) -> list[Passage]:
    """The passages that reach this share of the best score, best first. Of passages with one text, one is kept."""
    scores: dict[int, float] = defaultdict(float)
    for own_scores, weight in ((by_words, WORDS_WEIGHT), (by_meaning, MEANING_WEIGHT)):
        for receiver_id, score in _lent_scores(passages, searched_ids, own_scores):
            scores[receiver_id] += weight * score

    least_score = least_share_of_best * max(scores.values(), default=0)
    if least_score <= 0:
        return []
    strong_ids = [passage_id for passage_id, score in scores.items() if score >= least_score]

    def sort_key(passage_id: int) -> tuple[float, int]:
        length = max(len(passages[passage_id].text), SHORT_PASSAGE)
        score_for_its_room = scores[passage_id] / length**LENGTH_EXPONENT
        return score_for_its_room, passage_id  # of two equal passages, the later comes first

    by_text: dict[str, Passage] = {}
    for passage_id in sorted(strong_ids, key=sort_key, reverse=True):
        by_text.setdefault(passages[passage_id].text, passages[passage_id])
    return list(by_text.values())[:MOST_RANKED]


def _lent_scores(
    passages: Sequence[Passage], searched_ids: range, own_scores: ScoresByPassage
) -> list[tuple[int, float]]:
    """What the best matches give to themselves and to others, as pairs of the receiver's id and a score up to 1."""
    weighted = []
    for passage_id, score in own_scores.items():
        weight = 1 if passages[passage_id].is_by_person_or_model else OUTPUT_WEIGHT
        weighted.append((score * weight, passage_id))
    best_first = heapq.nlargest(MOST_MATCHES, weighted)
    if not best_first:
        return []

    highest_score, _ = best_first[0]
    divisor = highest_score or 1  # all the scores may be 0
    lent = []
    for place, (score, lender_id) in enumerate(best_first):
        shares = {lender_id: 1.0, **_neighbour_shares(passages, searched_ids, lender_id)}
        if place < MOST_EXCHANGES_FOLLOWED:
            other_end_id = passage_id_across_exchange(passages, searched_ids, lender_id)
            if other_end_id is not None and other_end_id not in shares:
                shares[other_end_id] = OTHER_END_SHARE
        for receiver_id, share in shares.items():
            lent.append((receiver_id, share * score / divisor))
    return lent


def _neighbour_shares(passages: Sequence[Passage], searched_ids: range, lender_id: int) -> dict[int, float]:
    """By the id of each passage near the lender, the share of the lender's score that it gets."""
    lender = passages[lender_id]
    shares = {}
    for distance, share in NEIGHBOUR_SHARES.items():
        neighbour_id = lender_id + distance
        if neighbour_id not in searched_ids:
            continue
        # Output lends only to the passages next to it. Otherwise a run of like results would outscore the dialogue.
        if not lender.is_by_person_or_model and abs(distance) > 1:
            continue
        is_in_same_message = passages[neighbour_id].message_index == lender.message_index
        shares[neighbour_id] = share * SAME_MESSAGE_FACTOR if is_in_same_message else share
    return shares


def passage_id_across_exchange(passages: Sequence[Passage], searched_ids: range, passage_id: int) -> int | None:
    """For an answer's passage, the id of the request's last one. For a request's, the id of the final answer's first.

    None if the passage is not dialogue, or if the other end is not found among the searched passages.
    """
    if passages[passage_id].speaker == "assistant":
        return _end_of_request(passages, searched_ids, passage_id)
    if passages[passage_id].speaker == "person":
        return _start_of_final_answer(passages, searched_ids, passage_id)
    return None


def _end_of_request(passages: Sequence[Passage], searched_ids: range, answer_id: int) -> int | None:
    earliest_id = max(answer_id - LONGEST_EXCHANGE + 1, searched_ids.start)
    for passage_id in reversed(range(earliest_id, answer_id)):
        if passages[passage_id].speaker == "person":
            return passage_id
    return None


def _start_of_final_answer(passages: Sequence[Passage], searched_ids: range, request_id: int) -> int | None:
    """The final answer is the last message in which the assistant speaks before the person does again."""
    answer_id = None
    for passage_id in range(request_id + 1, min(request_id + LONGEST_EXCHANGE, searched_ids.stop)):
        passage = passages[passage_id]
        starts_a_message = passage.start == 0
        if starts_a_message and passage.speaker == "person":
            break
        if starts_a_message and passage.speaker == "assistant":
            answer_id = passage_id
    return answer_id
