"""Recall for a person's new message: which old passages are quoted ahead of it, and in how many tokens.

The planner calls `Question.new_in`, opens a search index of the history before the message, and then calls
`checkpoint_with_recall`. Only a message that has not been forwarded yet gets a quotation, so the cache is never lost.

A passage is *lost* if its message is folded, or is sent only in a shorter form. Lost passages come back in two ways.

- The best matches of the message's words. They get tokens in proportion to the message's *strength*, from 0 to 1, which
  says how surely it asks about something lost. `strength.py` works that out.
- The latest mention of a *returning name*, whatever the strength. That is a name in the message whose latest mention
  is lost, as when a character returns to a story. A *name* here is a proper noun, told by its capital, such as "Orla".

The best match brings its *companions*, without which it would mislead: the answer to it or the request that it answers,
and the latest mention of each name that the message asks about. They rank right behind it.

The best match also has *subjects*: the names in its matching sentences, and the words there that the message or the
other side of the match's exchange has too. The latest mention of such a subject is quoted however few tokens the
message has earned, since it may correct the match, as "Harwood has moved" corrects "Harwood is at 14 Alder Road".

Most of what a person says to an agent *carries on the work in hand*, as "now delete the custom theme" does. Its words
are all over the old calls and results, but also in the prompt. Such a message gets the person's and the model's own
words, and a passage of a call or a result only if that is among the best few.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from foldline.agents.speakers import Speakers
from foldline.compaction.recall.companions import (
    MOST_NAMES_FOLLOWED,
    Companions,
    MentionedWord,
    names_with_their_mentions,
)
from foldline.compaction.recall.passages import Passage, PassageIndex, has_attachment
from foldline.compaction.recall.quotation import Quotation
from foldline.compaction.recall.ranking import ScoresByPassage, TermMatch, match_terms, rank, word_scores
from foldline.compaction.recall.strength import brevity, match_strength
from foldline.compaction.recall.subjects import subjects_mentioned_later
from foldline.compaction.recall.terms import search_terms
from foldline.compaction.summary.forms import WORK, form_for
from foldline.core.budget import Budget
from foldline.core.checkpoint import MESSAGE_FRAMING_TOKENS, Checkpoint
from foldline.core.conversation import Conversation
from foldline.core.text import both_ends, escape_prompt_tags, is_question

CLOSING_LINE = "[End of quotations. The user's message follows.]"

# What is searched for
EDGE_LENGTH = 1000  # characters that are read at each end of a message; a request is not in the middle of a paste
LONGEST_REQUEST_PARAGRAPH = 200  # characters of a first or last paragraph that is taken for the request beside a paste
# A message of up to so many characters is read whole for names, since a scene or a text to translate has them anywhere.
LONGEST_READ_FOR_NAMES = 12_000
# A word that this share of the passages hold, and at least so many, is not scored. It says next to nothing, and scoring
# it would make every turn of a long chat slower than the one before.
EVERYDAY_WORD_SHARE = 0.1
EVERYDAY_WORD_FEWEST_PASSAGES = 1000
_CODE_BLOCK = re.compile(r"```.*?```", re.S)  # Markdown's, between two fences

# How much is quoted
# Recall may take this share of the tokens between two folds, so that one message cannot bring on a fold.
SHARE_OF_TOKENS_BETWEEN_FOLDS = 0.4
# A message earns its strength times the room, in tokens. In that product the room counts as at most this many times the
# policy's `recall_tokens`, since a larger window does not make a weak match worth more. So even with the most room, it
# takes a strength of 1/4 to earn all of `recall_tokens`.
LARGEST_ROOM_FACTOR = 4
SMALLEST_QUOTATION = 50  # tokens; fewer would hold only the opening and closing lines
# A passage needs this share of the best score. It is low, since recall runs once for a message, whereas a model can
# repeat a look-up in other words.
LEAST_SHARE_OF_BEST_SCORE = 0.1
LEAST_STRENGTH_WITH_VECTORS = 0.25  # strength is worked out from shared words, and a match by meaning may share none
PASSAGES_PER_MENTION = 2  # the latest mention of a name or a subject, and what follows that
# Returning names are ignored once the quotations since the fold take this share of the room. In German every noun looks
# like a name, and without a bound they would bring on the next fold.
RETURNING_NAMES_SHARE = 0.5

# A message that carries on the work in hand
# A message counts as one if a passage in the prompt reaches this share of the best lost passage's score. On recorded
# coding runs, half of the person's messages count so. Of questions about earlier work, which should not, one in seven
# still counts.
NEARLY_AS_GOOD_A_MATCH = 0.85
BEST_PASSAGES_OF_ANY_KIND = 3  # such a message gets so many passages even if they are calls or results

# Pictures
LEAST_STRENGTH_FOR_A_PICTURE = 0.25  # a picture costs as much as many passages
MATCHES_CHECKED_FOR_A_PICTURE = 3  # the picture's message must be among so many best passages


@dataclass(frozen=True, slots=True)
class Question:
    """A person's new message that has words to search for. It need not be worded as a question."""

    conversation: Conversation
    checkpoint: Checkpoint
    message_index: int
    search_text: str  # the part of the message that is searched for
    terms: Sequence[str]  # the search terms of `search_text`
    text_for_names: str  # the part of the message in which names are looked for
    room: int  # tokens that the prompt can spare, for a quotation and a picture together
    recall_tokens: int  # the policy's limit on one quotation

    @classmethod
    def new_in(
        cls, conversation: Conversation, checkpoint: Checkpoint, budget: Budget, recall_tokens: int
    ) -> Self | None:
        """None if nothing is lost, if the request has no new question, or if there is no room for a quotation."""
        has_folded = checkpoint.start > 0
        if not has_folded and not checkpoint.replaced:
            return None
        speakers = Speakers(conversation)
        index = _new_message_of_person(speakers, checkpoint)
        if index is None:
            return None
        is_already_edited = index in checkpoint.inserted or index in checkpoint.replaced
        if is_already_edited:
            return None

        persons_text = speakers.text(index, "person")
        search_text = _request_in(persons_text)
        terms = search_terms(search_text)
        room = _room_for_recall(conversation, checkpoint, budget)
        if not terms or min(recall_tokens, room) < SMALLEST_QUOTATION:
            return None
        is_read_whole = len(persons_text) <= LONGEST_READ_FOR_NAMES
        text_for_names = _without_code_blocks(persons_text) if is_read_whole else search_text
        return cls(conversation, checkpoint, index, search_text, terms, text_for_names, room, recall_tokens)

    @property
    def past(self) -> Conversation:
        """The history before the message."""
        return self.conversation.first_messages(self.message_index)

    def checkpoint_with_recall(self, search_index: PassageIndex, by_meaning: ScoresByPassage) -> Checkpoint:
        """The checkpoint with a quotation ahead of the message, or unchanged if nothing is worth quoting.

        `search_index` is that of `past`. `by_meaning` is empty without an embedding model.
        """
        passages = search_index.passages
        all_ids = range(len(passages))  # look-ups share the functions below, and may search only some messages
        matches = match_terms(search_index, self.terms, all_ids)
        by_words = self._word_scores(passages, matches)
        lost_scores, scores_in_prompt = self._scores_lost_and_in_prompt(passages, by_words)
        strength = match_strength(matches, lost_scores, passages)
        if strength:
            strength *= self._brevity()
        if by_meaning:
            strength = max(strength, LEAST_STRENGTH_WITH_VECTORS)
        room_that_counts = min(self.room, LARGEST_ROOM_FACTOR * self.recall_tokens)
        earned_tokens = min(int(room_that_counts * strength), self.recall_tokens)

        names = names_with_their_mentions(self.text_for_names, search_index, all_ids)
        companions = Companions(passages, all_ids, self._is_worth_quoting)
        best_first: list[Passage] = []
        if earned_tokens >= SMALLEST_QUOTATION:
            ranked = rank(
                passages,
                all_ids,
                by_words=by_words,
                by_meaning=by_meaning,
                least_share_of_best=LEAST_SHARE_OF_BEST_SCORE,
            )
            best_first = companions.merged_into(ranked, names, matches)
            if _carries_on_the_work(lost_scores, scores_in_prompt):
                best_first = _best_few_and_dialogue(best_first)
        subjects = []
        if best_first and best_first[0].is_by_person_or_model:
            exchange_ids = companions.ids_of_exchange(best_first[0], names, matches)
            subjects = subjects_mentioned_later(exchange_ids, self.terms, search_index)
        latest_news, earlier_news = self._news_of(subjects, companions)
        essential = best_first[:1] + latest_news + self._passages_of_returning_names(names, companions)

        quotation = self._quotation(essential, earlier_news + best_first, earned_tokens)
        if quotation is None:
            return self.checkpoint
        with_quotation = replace(self.checkpoint, inserted={**self.checkpoint.inserted, self.message_index: quotation})
        if strength < LEAST_STRENGTH_FOR_A_PICTURE:
            return with_quotation
        return self._with_picture(with_quotation, best_first[:MATCHES_CHECKED_FOR_A_PICTURE])

    def _brevity(self) -> float:
        """From 0 to 1. A question counts as brief if the conversation is mostly calls, results and code."""
        by_length = brevity(self.search_text, self.conversation.count(self.search_text))
        is_a_long_question = by_length < 1 and is_question(self.search_text)
        if is_a_long_question and form_for(self.conversation, checkpoint_start=0) is WORK:  # this reads many messages
            return 1
        return by_length

    def _is_lost(self, passage: Passage) -> bool:
        return self.checkpoint.is_folded_or_replaced(passage.message_index)

    def _repeats_the_question(self, passage: Passage) -> bool:
        """An earlier copy of the message, as of a repeated "go on", matches perfectly and tells nothing."""
        return passage.text == self.search_text

    def _is_worth_quoting(self, passage: Passage) -> bool:
        return self._is_lost(passage) and not self._repeats_the_question(passage)

    def _word_scores(self, passages: Sequence[Passage], matches: Sequence[TermMatch]) -> ScoresByPassage:
        """The passages' scores by their ids, without everyday words and without earlier copies of the question."""
        everyday_from = max(len(passages) * EVERYDAY_WORD_SHARE, EVERYDAY_WORD_FEWEST_PASSAGES)
        rarer_matches = [match for match in matches if len(match.passage_ids) < everyday_from]
        scores = {}
        for passage_id, score in word_scores(rarer_matches).items():
            if not self._repeats_the_question(passages[passage_id]):
                scores[passage_id] = score
        return scores

    def _scores_lost_and_in_prompt(
        self, passages: Sequence[Passage], by_words: ScoresByPassage
    ) -> tuple[list[float], list[float]]:
        lost_scores = []
        scores_in_prompt = []
        for passage_id, score in by_words.items():
            if self._is_lost(passages[passage_id]):
                lost_scores.append(score)
            else:
                scores_in_prompt.append(score)
        return lost_scores, scores_in_prompt

    def _news_of(
        self, subjects: Sequence[MentionedWord], companions: Companions
    ) -> tuple[list[Passage], list[Passage]]:
        """The passages around each subject's latest lost mention, in two lists.

        The first is for subjects that have not come up since. The second is for those that the prompt mentions again,
        which matter less, since the talk is probably still about them.
        """
        latest_news: list[Passage] = []
        earlier_news: list[Passage] = []
        for subject in subjects:
            passages = companions.around_latest_mention(subject)[:PASSAGES_PER_MENTION]
            if self._is_lost(companions.passages[subject.mention_ids[-1]]):
                latest_news += passages
            else:
                earlier_news += passages
        return latest_news, earlier_news

    def _passages_of_returning_names(self, names: Sequence[MentionedWord], companions: Companions) -> list[Passage]:
        """The passages around each returning name's latest mention. `names` has the rarest first."""
        quoted_since_fold = sum(self.conversation.count(text) for text in self.checkpoint.inserted.values())
        if quoted_since_fold > self.room * RETURNING_NAMES_SHARE:
            return []
        returning = []
        for name in names:
            latest_mention = companions.passages[name.mention_ids[-1]]
            if self._is_lost(latest_mention):
                returning.append(name)
        if not returning:
            return []

        # Only the rarest name brings all its passages. The last ones are from the other side of the mention's exchange,
        # such as the model's translation of the sentence in which the person used the name.
        rarest, *others = returning[:MOST_NAMES_FOLLOWED]
        passages = companions.around_latest_mention(rarest)
        for name in others:
            passages += companions.around_latest_mention(name)[:PASSAGES_PER_MENTION]
        return passages

    def _quotation(self, essential: Sequence[Passage], others: Sequence[Passage], earned_tokens: int) -> str | None:
        """The text that quotes the lost ones among these passages. None if it would add nothing to the note.

        The `others` are quoted only within `earned_tokens`, and only if the note lacks them. The `essential` passages
        are exempt from both rules: without them, a poorer passage would pass for the answer. While nothing has been
        quoted, as when no essential passage fits, the next of the `others` counts as essential.
        """
        checkpoint = self.checkpoint
        most_tokens = min(self.recall_tokens, self.room)
        unearned_tokens = most_tokens - earned_tokens  # the `others` must leave these unused
        closing_and_framing = self.conversation.count(CLOSING_LINE) + MESSAGE_FRAMING_TOKENS
        quotation = Quotation(self.past, most_tokens - closing_and_framing)
        earlier_quotations = checkpoint.inserted.values()
        shortened_results = checkpoint.replaced.values()
        already_in_prompt = "\n".join((*earlier_quotations, *shortened_results))

        adds_to_the_note = False
        for passage in (*essential, *others):
            if not self._is_lost(passage) or _is_quoted_in(already_in_prompt, passage):
                continue
            is_in_note = _is_quoted_in(checkpoint.note, passage)
            if passage in essential or quotation.is_empty:
                was_added = quotation.add(passage)
            elif is_in_note:
                was_added = False
            else:
                was_added = quotation.add(passage, keep_free=unearned_tokens)
            if was_added and not is_in_note:
                adds_to_the_note = True
        quotation.trim_to_fit()  # the passages were counted one by one, and may take a few tokens more when joined
        if quotation.is_empty or not adds_to_the_note:
            return None
        return quotation.text(CLOSING_LINE)

    def _with_picture(self, with_quotation: Checkpoint, best_first: Sequence[Passage]) -> Checkpoint:
        """The checkpoint that also shows a lost picture from one of these passages' messages, if one fits."""
        most_tokens = self.checkpoint.size(self.conversation) + self.room
        # By the index of a person's message, the index of the message whose pictures are shown again ahead of it.
        pictures = with_quotation.pictures
        for passage in best_first:
            message = self.conversation.messages[passage.message_index]
            is_out_of_sight = self._is_lost(passage) and passage.message_index not in pictures.values()
            if not (has_attachment(message) and message.has_picture and is_out_of_sight):
                continue
            with_picture = replace(with_quotation, pictures={**pictures, self.message_index: passage.message_index})
            if with_picture.size(self.conversation) <= most_tokens:
                return with_picture
        return with_quotation


def _new_message_of_person(speakers: Speakers, checkpoint: Checkpoint) -> int | None:
    """The index of the person's latest message. None if that message has been forwarded before."""
    conversation = speakers.conversation
    first_new = conversation.previous_request_length()
    # A retried request has been forwarded too. If its first try stored a checkpoint, that covers its messages, and
    # otherwise the first try recalled nothing. But if the retry has folded, the fold may have dropped what the first
    # try recalled, and the cache is lost anyway. So that retry recalls again.
    has_just_folded = checkpoint.folded_at == len(conversation)
    if not has_just_folded:
        first_new = max(first_new, checkpoint.covers)
    for index in reversed(range(first_new, len(conversation))):
        if conversation.messages[index].role == "user" and speakers.wrote(index, "person"):
            return index
    return None


def _carries_on_the_work(lost_scores: Sequence[float], scores_in_prompt: Sequence[float]) -> bool:
    """Whether something that is still in the prompt matches the message nearly as well as anything lost does."""
    best_lost = max(lost_scores, default=0)
    best_in_prompt = max(scores_in_prompt, default=0)
    return best_lost > 0 and best_in_prompt >= best_lost * NEARLY_AS_GOOD_A_MATCH


def _best_few_and_dialogue(best_first: Sequence[Passage]) -> list[Passage]:
    """Leaves out the passages of calls and results, unless they are among the very best."""
    very_best, others = best_first[:BEST_PASSAGES_OF_ANY_KIND], best_first[BEST_PASSAGES_OF_ANY_KIND:]
    return [*very_best, *(passage for passage in others if passage.is_by_person_or_model)]


def _room_for_recall(conversation: Conversation, checkpoint: Checkpoint, budget: Budget) -> int:
    tokens_between_folds = budget.threshold - budget.target
    tokens_below_limit = budget.limit - checkpoint.size(conversation)
    return min(int(tokens_between_folds * SHARE_OF_TOKENS_BETWEEN_FOLDS), tokens_below_limit)


def _request_in(persons_text: str) -> str:
    """What to search for. A request comes before or after a long paste, and often as a paragraph of its own."""
    edges = both_ends(persons_text, EDGE_LENGTH, gap="\n")
    text = _without_code_blocks(edges).strip()
    if len(text) <= EDGE_LENGTH:
        return text
    paragraphs = text.split("\n\n")
    first_and_last = (paragraphs[0], paragraphs[-1])
    request = "\n".join(paragraph for paragraph in first_and_last if len(paragraph) <= LONGEST_REQUEST_PARAGRAPH)
    return request if search_terms(request) else text


def _without_code_blocks(text: str) -> str:
    return _CODE_BLOCK.sub("\n\n", text)


def _is_quoted_in(text: str, passage: Passage) -> bool:
    """Quoting escapes tags and may put `> ` before each line, so the passage's lines are looked for one by one."""
    return all(line.strip() in text for line in escape_prompt_tags(passage.text).splitlines())
