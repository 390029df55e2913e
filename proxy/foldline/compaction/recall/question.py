"""Recall for a person's new message: how many tokens of old passages go ahead of it, and which.

No wording marks a message as a question. But what is quoted is paid for on every turn until the next fold, so mere talk
must get little. A message's share of the room is its strength, from 0 to 1: how surely it is about something that was
folded. Three signs set a request for an old fact apart from talk in any language, and the strength is their product.

- Rarity: few passages match the message as well as the best one does.
- Cover: that passage accounts for most of the message, even without the words that were only just used.
- Brevity: the message is short. A long one matches something by chance, and tells more than it asks.

A message of any strength may also bring back a name that the prompt has lost, as a turn of a story does when a
character returns. It gets that name's latest mention.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from foldline.agents.speakers import Speakers
from foldline.compaction.recall.companions import Companions, Mentioned, named_subjects
from foldline.compaction.recall.passages import Passage, PassageIndex, absent, has_attachment
from foldline.compaction.recall.quotation import Quotation
from foldline.compaction.recall.ranking import Scores, TermMatch, match_terms, rank, term_weight, word_scores
from foldline.compaction.recall.terms import search_terms, word_count
from foldline.core.budget import Budget
from foldline.core.checkpoint import FRAMING, Checkpoint
from foldline.core.conversation import Conversation
from foldline.core.text import escape_tags, split_sentences

CLOSING = "[End of quotations. The user's message follows.]"

# What is searched for
EDGE_LENGTH = 1000  # characters that are read at each end of a message; a request is not in the middle of a paste
# A message of up to so many characters is read whole for names, since a scene or a text to translate has them anywhere.
READ_FOR_NAMES = 12_000
LONGEST_REQUEST = 200  # characters of a first or last paragraph that is taken for the request beside a paste
# A word that this share of the passages hold, and at least so many, is not scored. It says next to nothing, and scoring
# it would make every turn of a long chat slower than the one before.
EVERYDAY_SHARE = 0.1
FEWEST_EVERYDAY = 1000
_CODE_BLOCK = re.compile(r"```.*?```", re.S)

# How much is quoted
# Recall may take this share of the tokens between two folds, so that one message cannot bring on a fold.
CYCLE_SHARE = 0.4
# The room is at most this many times `recall_tokens`, since a larger window does not make a weak match worth more.
LARGEST_ROOM = 4
SMALLEST_QUOTATION = 50  # tokens; fewer would hold only the opening and closing lines
# A passage needs this share of the best score. It is low, since nobody can ask again for what is missing.
WEAKEST_PASSAGE = 0.1
ASSURED_PASSAGES = 2  # passages that a returning name always brings: its latest mention, and what follows that
# Returning names may take this share of the room. In German every noun looks like a name, and without a bound they
# would bring on the next fold.
RETURNING_NAMES_SHARE = 0.5

# Strength
# A match needs this share of the weight of a word that only one passage holds. Below that, it rests on everyday words.
LEAST_RARITY = 0.25
RECENT_MESSAGES = 4  # a word that was said in these carries on the talk, and asks for nothing old
RECENT_WORD_DISCOUNT = 0.85  # the share of such a word's weight that is taken off the score
UNKNOWN_WORD_SHARE = 0.1  # a word that no passage holds counts at this share of its weight, as it may be only a synonym
# A match that covers this share of a message's weight counts as complete. The rest is the wording of the question,
# which no answer holds.
FULL_COVER = 0.25
BRIEF_SENTENCE = 20  # tokens of a message that is one sentence, as most requests are
BRIEF_SENTENCES = 12  # tokens of a message of several, which is more often talk
TOKENS_PER_WORD = 1.3  # tokens of an English word; a language that takes more to say the same is no less brief
BREVITY_EXPONENT = 2.5  # a message of twice that length keeps about a sixth of its strength
STRENGTH_BY_MEANING = 0.25  # the least where there are vectors, since a match by meaning shares no words

# Pictures
PICTURE_STRENGTH = 0.25  # the least that brings one back, since it costs as much as many passages
PICTURE_RANK = 3  # its message must be among so many best matches
CAPTION_TOKENS = 15  # kept free for the line above a picture that is shown again


@dataclass(frozen=True, slots=True)
class Question:
    """A person's new message that names something."""

    conversation: Conversation
    checkpoint: Checkpoint
    message: int  # its index
    text: str  # the part of it that is searched for
    prose: str  # the part of it whose names are followed
    terms: Sequence[str]
    recall_tokens: int  # the policy's limit on its quotation
    room: int  # tokens that the prompt can spare

    @classmethod
    def new_in(
        cls, conversation: Conversation, checkpoint: Checkpoint, budget: Budget, recall_tokens: int
    ) -> Self | None:
        """The request's question, if it has one, something is left out, and there is room for a quotation."""
        if not (checkpoint.start or checkpoint.replaced):
            return None
        speakers = Speakers(conversation)
        message = _new_message_of_person(speakers, checkpoint)
        if message is None or message in checkpoint.inserted or message in checkpoint.replaced:
            return None
        said = speakers.text(message, "person")
        text = _request_in(said)
        terms = search_terms(text)
        share_of_cycle = int((budget.threshold - budget.target) * CYCLE_SHARE)
        room = min(share_of_cycle, budget.limit - checkpoint.size(conversation))
        if not terms or min(recall_tokens, room) < SMALLEST_QUOTATION:
            return None
        prose = _CODE_BLOCK.sub("\n\n", said) if len(said) <= READ_FOR_NAMES else text
        return cls(conversation, checkpoint, message, text, prose, terms, recall_tokens, room)

    @property
    def past(self) -> Conversation:
        return self.conversation.first(self.message)

    def answered(self, index: PassageIndex, by_meaning: Scores) -> Checkpoint:
        """The checkpoint with a quotation ahead of the message, if one is worth it. `index` is that of `past`."""
        passages = index.passages
        everywhere = range(len(passages))
        matches = match_terms(index, self.terms, everywhere)
        by_words = self._word_scores(passages, matches)
        strength = self._strength(passages, matches, by_words)
        if by_meaning:
            strength = max(strength, STRENGTH_BY_MEANING)
        room = min(self.room, LARGEST_ROOM * self.recall_tokens)
        tokens = min(int(room * strength), self.recall_tokens)

        names = named_subjects(self.prose, index, everywhere)
        companions = Companions(passages, everywhere, self._is_wanted)
        best: list[Passage] = []
        if tokens >= SMALLEST_QUOTATION:
            ranked = rank(passages, everywhere, by_words, by_meaning, WEAKEST_PASSAGE)
            best = companions.added_to(ranked, names, matches)
        assured = best[:1]
        for place, name in enumerate(self._returning(names, passages)):
            mention = companions.latest_mention(name)
            is_the_rarest = place == 0  # it also brings the other side of its exchange, such as its translation
            assured += mention if is_the_rarest else mention[:ASSURED_PASSAGES]

        quotation = self._quotation(assured, best, tokens)
        if quotation is None:
            return self.checkpoint
        checkpoint = replace(self.checkpoint, inserted={**self.checkpoint.inserted, self.message: quotation})
        if strength < PICTURE_STRENGTH:
            return checkpoint
        return self._with_picture(checkpoint, best[:PICTURE_RANK])

    def _word_scores(self, passages: Sequence[Passage], matches: Sequence[TermMatch]) -> Scores:
        everyday = max(len(passages) * EVERYDAY_SHARE, FEWEST_EVERYDAY)
        scores = word_scores([match for match in matches if len(match.holders) < everyday])
        # The same words said before, such as "go on" in a language with no list of filler, are no match.
        return {number: score for number, score in scores.items() if passages[number].text != self.text}

    def _strength(self, passages: Sequence[Passage], matches: Sequence[TermMatch], by_words: Scores) -> float:
        """How surely the message is about something folded, from 0 to 1: its rarity, cover and brevity multiplied."""
        folded = [score for number, score in by_words.items() if absent(self.checkpoint, passages[number].message)]
        best_score = max(folded, default=0)
        # Words that always come together are no rarer for it. So the best match counts for no more than one word
        # would that all the equally good passages hold.
        as_one_word = term_weight(folded.count(best_score), len(passages))
        rarity = min(best_score, as_one_word) / term_weight(1, len(passages))
        if rarity < LEAST_RARITY:
            return 0
        cover = _cover(passages, matches, best_score)
        return min(rarity, 1) * min(cover / FULL_COVER, 1) * self._brevity()

    def _brevity(self) -> float:
        """1 for a brief message, falling towards 0 as the message gets longer."""
        length = min(self.conversation.count(self.text), word_count(self.text) * TOKENS_PER_WORD)
        brief = BRIEF_SENTENCE if len(split_sentences(self.text)) == 1 else BRIEF_SENTENCES
        return math.pow(brief / max(length, brief), BREVITY_EXPONENT)

    def _is_wanted(self, passage: Passage) -> bool:
        return absent(self.checkpoint, passage.message) and passage.text != self.text

    def _returning(self, names: Sequence[Mentioned], passages: Sequence[Passage]) -> list[Mentioned]:
        """The names whose latest mention is folded. There are none once recall has taken much room since the fold."""
        quoted_tokens = sum(self.conversation.count(text) for text in self.checkpoint.inserted.values())
        if quoted_tokens > self.room * RETURNING_NAMES_SHARE:
            return []
        return [name for name in names if absent(self.checkpoint, passages[name.mentions[-1]].message)]

    def _quotation(self, assured: Sequence[Passage], others: Sequence[Passage], tokens: int) -> str | None:
        """The passages that the prompt lacks, in about `tokens`. None if the note already has them all.

        The `assured` ones are quoted even if the note has them, lest their neighbours pass for the answer. They may
        also exceed `tokens`, since a weak match would otherwise get a short, poor passage in their place.
        """
        checkpoint = self.checkpoint
        most = min(self.recall_tokens, self.room)
        quotation = Quotation(self.past, most - self.conversation.count(CLOSING) - FRAMING)
        already_quoted = "\n".join((*checkpoint.inserted.values(), *checkpoint.replaced.values()))
        has_news = False
        for passage in (*assured, *others):
            if not absent(checkpoint, passage.message) or _is_within(passage, already_quoted):
                continue
            is_news = not _is_within(passage, checkpoint.note)
            if passage in assured or quotation.is_empty:
                added = quotation.add(passage)
            else:
                added = is_news and quotation.add(passage, keep_free=most - tokens)
            if added and is_news:
                has_news = True
        quotation.trim()
        return quotation.text(CLOSING) if has_news and not quotation.is_empty else None

    def _with_picture(self, checkpoint: Checkpoint, best: Sequence[Passage]) -> Checkpoint:
        """The checkpoint that also shows the picture of one of these passages' messages again, if one fits."""
        quotation_tokens = checkpoint.size(self.conversation) - self.checkpoint.size(self.conversation)
        tokens_left = self.room - quotation_tokens - CAPTION_TOKENS
        for passage in best:
            message = self.conversation.messages[passage.message]
            gone = absent(checkpoint, passage.message) and passage.message not in checkpoint.pictures.values()
            if has_attachment(message) and gone and message.tokens <= tokens_left:
                return replace(checkpoint, pictures={**checkpoint.pictures, self.message: passage.message})
        return checkpoint


def _new_message_of_person(speakers: Speakers, checkpoint: Checkpoint) -> int | None:
    """The index of the person's latest message, unless it has been forwarded before."""
    conversation = speakers.conversation
    first_new = conversation.previous_turn()
    # A retry may fold away what its first try recalled. The fold starts a new prefix, so it may then recall again.
    just_folded = checkpoint.folded_at == len(conversation)
    if not just_folded:
        first_new = max(first_new, checkpoint.covers)
    for index in reversed(range(first_new, len(conversation))):
        if conversation.messages[index].role == "user" and speakers.wrote(index, "person"):
            return index
    return None


def _request_in(message: str) -> str:
    """What to search for. A request comes before or after a long paste, and often as a paragraph of its own."""
    if len(message) > 2 * EDGE_LENGTH:
        message = f"{message[:EDGE_LENGTH]}\n{message[-EDGE_LENGTH:]}"
    text = _CODE_BLOCK.sub("\n\n", message).strip()
    if len(text) <= EDGE_LENGTH:
        return text
    paragraphs = text.split("\n\n")
    short_ends = [paragraph for paragraph in (paragraphs[0], paragraphs[-1]) if len(paragraph) <= LONGEST_REQUEST]
    request = "\n".join(short_ends)
    return request if search_terms(request) else text


def _cover(passages: Sequence[Passage], matches: Sequence[TermMatch], best_score: float) -> float:
    """The share of the message's weight that the best passage accounts for."""
    message_weight = 0.0
    recent_weight = 0.0
    for match in matches:
        message_weight += match.weight if match.holders else match.weight * UNKNOWN_WORD_SHARE
        if _was_just_said(passages, match):
            recent_weight += match.weight
    return max(best_score - recent_weight * RECENT_WORD_DISCOUNT, 0) / message_weight


def _was_just_said(passages: Sequence[Passage], match: TermMatch) -> bool:
    """Whether the person or the assistant used the term in the last few messages."""
    for number in reversed(match.holders):
        if passages[number].message <= passages[-1].message - RECENT_MESSAGES:
            break
        if passages[number].speaker:
            return True
    return False


def _is_within(passage: Passage, text: str) -> bool:
    """Whether `text` quotes the passage. Lines are compared one by one, since each may stand behind a margin."""
    return all(line.strip() in text for line in escape_tags(passage.text).splitlines())
