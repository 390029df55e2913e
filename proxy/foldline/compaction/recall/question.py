"""Recall for a person's new message: how much it gets, and which passages.

No wording marks a message as a question. How much it gets follows from the `strength` of its match.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from foldline.agents.speakers import Speakers
from foldline.compaction.recall.passages import Passage, Searchable, absent
from foldline.compaction.recall.quotation import Quotation
from foldline.compaction.recall.ranking import matching, ranked
from foldline.compaction.recall.strength import strength_of
from foldline.compaction.recall.words import terms_of
from foldline.core.budget import Budget
from foldline.core.checkpoint import FRAMING, Checkpoint
from foldline.core.conversation import Conversation
from foldline.core.text import escape_tags

CLOSING = "[End of quotations. The user's message follows.]"
EDGE = 1000  # characters at each end of a message that are read
SHORT_PARAGRAPH = 200
CYCLE_SHARE = 0.4  # of the tokens between one fold and the next, the most that one message gets
WIDEST = 4  # times `recall_tokens`; a larger window does not make a weak match worth more
BY_MEANING = 0.25  # the least strength where there are vectors, since words then cannot tell
WEAKEST = 0.1  # of the best score, for a passage to be quoted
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
        text = _request_in(speakers.text(live, "person"))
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
        folded = [score for n, score in scores.items() if absent(checkpoint, index.passages[n].message)]
        by_words = strength_of(match, folded, index.passages, self.conversation.count(self.text))
        strength = max(by_words, BY_MEANING if similar else 0)
        tokens = min(int(min(self.room, WIDEST * self.most) * strength), self.most)
        best = ranked(index.passages, among, scores, similar, WEAKEST) if tokens >= SMALLEST else []
        most = min(self.most, self.room)
        quotation = Quotation(self.past, most - self.conversation.count(CLOSING) - FRAMING)
        quoted = "\n".join((*checkpoint.inserted.values(), *checkpoint.replaced.values()))
        adds_to_note = False
        for passage in (p for p in best if absent(checkpoint, p.message) and not _within(p, quoted)):
            # The best passage leads even if the note has it, or its neighbours would pass for the answer.
            if (new := not _within(passage, checkpoint.note)) or not quotation:
                # It needs only to fit. A weak match must not get a short, poor one in its place.
                adds_to_note |= quotation.add(passage, spare=most - tokens if quotation else 0) and new
        if not adds_to_note:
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


def _request_in(said: str) -> str:
    """What to search for. A request comes before or after a long paste, not inside it, and often as a paragraph."""
    text = _CODE.sub("\n\n", said if len(said) <= 2 * EDGE else f"{said[:EDGE]}\n{said[-EDGE:]}").strip()
    paragraphs = text.split("\n\n")
    ends = [paragraph for paragraph in (paragraphs[0], paragraphs[-1]) if len(paragraph) <= SHORT_PARAGRAPH]
    return "\n".join(ends) if len(text) > EDGE and terms_of(" ".join(ends)) else text


def _within(passage: Passage, text: str) -> bool:
    return all(line.strip() in text for line in escape_tags(passage.text).splitlines())
