"""Finding, in what the prompt no longer holds, the passages that a user's question is about.

Only a user message that is new in this request is added to, so what has been forwarded never changes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from foldline.compaction.recall.passages import Passage
from foldline.compaction.recall.question import Question, question_in
from foldline.compaction.recall.quotation import quote
from foldline.compaction.recall.ranking import ranked
from foldline.core.budget import Budget
from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Conversation

CYCLE_SHARE = 0.4  # of the tokens between one fold and the next, the most that one message gets
LEAST_SHARE = 0.25  # of the allowance, for a message that mostly tells and asks only in passing
SMALLEST = 50  # tokens; fewer hold no quotation


@dataclass(frozen=True, slots=True)
class Lookup:
    conversation: Conversation
    checkpoint: Checkpoint
    live: int  # the message that asks
    question: Question
    tokens: int

    @classmethod
    def due(cls, conversation: Conversation, checkpoint: Checkpoint, budget: Budget, most: int) -> Self | None:
        """The lookup that this request calls for, if any. It reads nothing but the live message."""
        if not (checkpoint.start or checkpoint.replaced):
            return None
        # A retry can fold what its first try recalled. It then starts a new prefix, and so may recall again.
        settled = 0 if checkpoint.folded_at == len(conversation) else checkpoint.covers
        new = range(len(conversation) - 1, max(conversation.previous_turn(), settled) - 1, -1)
        live = next((index for index in new if conversation.messages[index].role == "user"), None)
        if live is None or live in checkpoint.inserted or conversation.messages[live].command is not None:
            return None
        if not (question := question_in(conversation.messages[live].text)):
            return None
        wanted = min(most * max(question.share, LEAST_SHARE), (budget.threshold - budget.target) * CYCLE_SHARE)
        tokens = min(int(wanted), budget.limit - checkpoint.size(conversation))
        return cls(conversation, checkpoint, live, question, tokens) if tokens >= SMALLEST else None

    @property
    def past(self) -> Conversation:
        return self.conversation.first(self.live)

    def answered(
        self, passages: Sequence[Passage], lexical: Mapping[int, float], similar: Mapping[int, float]
    ) -> Checkpoint:
        """The checkpoint with its quotation, given the passages of `past` and their scores by words and meaning."""
        order = ranked(lexical, similar, passages)
        text = quote(self.conversation, self.checkpoint, ((n, passages[n]) for n in order), self.tokens)
        if not text:
            return self.checkpoint
        return replace(self.checkpoint, inserted={**self.checkpoint.inserted, self.live: text})
