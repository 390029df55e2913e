"""Recall for a person's new message: how much it gets, and which passages.

No wording marks a message as a question. It gets passages if some of its words are rare in the history. It gets more
of them the more of the message one folded passage accounts for, and fewer if the prompt matches it as well, since it
then only carries on the talk. What is quoted is paid for on every turn until the next fold.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from foldline.agents.speakers import Speakers
from foldline.compaction.recall.passages import Passage, Searchable, absent
from foldline.compaction.recall.quotation import Quotation
from foldline.compaction.recall.ranking import Match, matching, ranked, weight_of
from foldline.compaction.recall.words import terms_of
from foldline.core.budget import Budget
from foldline.core.checkpoint import FRAMING, Checkpoint
from foldline.core.conversation import Conversation

CLOSING = "[End of quotations. The user's message follows.]"
EDGE = 1000  # characters; a request comes before or after a long paste, not inside it
CYCLE_SHARE = 0.4  # of the tokens between one fold and the next, the most that one message gets
LEAST_RARITY = 0.25  # of the weight of a word that one passage holds
IN_THE_PROMPT = 0.7  # how much a match that the model can still see takes from the best one that it cannot
UNKNOWN_WORD = 0.25  # of its weight, for a word that no passage holds: it may be a new topic, or only a synonym
FULL_COVER = 0.5  # the share of a message's weight at which a match has its full strength
WIDEST = 4  # times `recall_tokens`; a larger window does not make a weak match worth more
BY_MEANING = 0.25  # the least strength where there are vectors, since words then cannot tell
WEAKEST = 0.15  # of the best score, for a passage to be quoted
FOR_A_PICTURE = 0.25  # the least strength that brings one back
PICTURE_RANK = 3  # its message must be among so many best matches
CAPTION = 15  # tokens
SMALLEST = 50  # tokens; fewer hold no quotation

_CODE = re.compile(r"```.*?```", re.S)


@dataclass(frozen=True, slots=True)
class Question:
    conversation: Conversation
    checkpoint: Checkpoint
    live: int  # the message that asks
    text: str
    terms: Sequence[str]
    most: int  # tokens, for its quotation
    room: int  # tokens that the prompt can spare

    @classmethod
    def new_in(cls, conversation: Conversation, checkpoint: Checkpoint, budget: Budget, most: int) -> Self | None:
        """None if the request has no new message of a person's that names anything. No other message is read."""
        if not (checkpoint.start or checkpoint.replaced):
            return None
        # A retry can fold what its first try recalled. It then starts a new prefix, and so may recall again.
        settled = 0 if checkpoint.folded_at == len(conversation) else checkpoint.covers
        new = range(len(conversation) - 1, max(conversation.previous_turn(), settled) - 1, -1)
        speakers, messages = Speakers(conversation), conversation.messages
        live = next((i for i in new if messages[i].role == "user" and speakers.wrote(i, "person")), None)
        if live is None or live in checkpoint.inserted or live in checkpoint.replaced:
            return None
        said = speakers.text(live, "person")
        text = _CODE.sub("\n", said if len(said) <= 2 * EDGE else f"{said[:EDGE]}\n{said[-EDGE:]}")
        room = min(int((budget.threshold - budget.target) * CYCLE_SHARE), budget.limit - checkpoint.size(conversation))
        if not (terms := terms_of(text)) or min(most, room) < SMALLEST:
            return None
        return cls(conversation, checkpoint, live, text, terms, most, room)

    @property
    def past(self) -> Conversation:
        return self.conversation.first(self.live)

    def answered(self, index: Searchable, similar: Mapping[int, float]) -> Checkpoint:
        """The checkpoint with its quotation, given an index of `past` and its passages' scores by meaning."""
        checkpoint, among = self.checkpoint, range(len(index.passages))
        match = matching(index, self.terms, among)
        # The same words said before, such as "go on" in a language with no list of filler, are no match.
        scores = {n: score for n, score in match.scores.items() if index.passages[n].text != self.text}
        gone = {n for n in scores if absent(checkpoint, index.passages[n].message)}
        shown = max((score for n, score in scores.items() if n not in gone), default=0)
        by_words = _strength(match, [scores[n] for n in gone], shown, len(among))
        strength = max(by_words, BY_MEANING if similar else 0)
        tokens = min(int(min(self.room, WIDEST * self.most) * strength), self.most)
        best = ranked(index.passages, among, scores, similar, WEAKEST) if tokens >= SMALLEST else []
        quotation = Quotation(self.past, tokens - self.conversation.count(CLOSING) - FRAMING)
        held = "\n".join((checkpoint.note, *checkpoint.inserted.values(), *checkpoint.replaced.values()))
        for passage in best:
            if absent(checkpoint, passage.message) and not _within(passage, held):
                quotation.add(passage)
        if not quotation:
            return checkpoint
        checkpoint = replace(checkpoint, inserted={**checkpoint.inserted, self.live: quotation.text(CLOSING)})
        return self._with_picture(checkpoint, best[:PICTURE_RANK]) if strength >= FOR_A_PICTURE else checkpoint

    def _with_picture(self, checkpoint: Checkpoint, best: Sequence[Passage]) -> Checkpoint:
        """With the picture of one of these passages' messages, if it fits."""
        left = self.room - (checkpoint.size(self.conversation) - self.checkpoint.size(self.conversation)) - CAPTION
        for index in (passage.message for passage in best):
            message = self.conversation.messages[index]
            gone = absent(checkpoint, index) and index not in checkpoint.pictures.values()
            if message.attachments and message.role != "assistant" and gone and message.tokens <= left:
                return replace(checkpoint, pictures={**checkpoint.pictures, self.live: index})
        return checkpoint


def _strength(match: Match, folded: Sequence[float], shown: float, passages: int) -> float:
    """From 0 to 1, given the scores of what is `folded` and the best of what is `shown` in the prompt."""
    best = max(folded, default=0)
    # Words that always come together are no rarer for it, so the passages that are as good as the best count too.
    rarity = min(best, weight_of(folded.count(best), passages)) / weight_of(1, passages)
    if rarity < LEAST_RARITY:
        return 0
    known = zip(match.weights, match.holders, strict=True)
    whole = sum(weight if holders else weight * UNKNOWN_WORD for weight, holders in known)
    cover = max(best - shown * IN_THE_PROMPT, 0) / whole
    return min(rarity, 1) * min(cover / FULL_COVER, 1) ** 2


def _within(passage: Passage, text: str) -> bool:
    return all(line.strip() in text for line in passage.text.splitlines())
