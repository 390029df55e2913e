"""Quotes of a person's messages within a number of tokens. A quote only ever grows, so what got room first keeps it."""

from bisect import bisect
from dataclasses import dataclass, field
from itertools import pairwise

from foldline.agents.calls import Action
from foldline.agents.user_text import REMINDER, SURROUNDINGS, without
from foldline.compaction.note import texts
from foldline.compaction.note.draft import Draft, one_line
from foldline.compaction.note.labels import call_label
from foldline.compaction.note.pins import without_long_pins
from foldline.compaction.note.rules import EDGE, rules_in

TYPED = 500  # tokens; a longer message is mostly pasted
SHORT = 60  # a message that is quoted whole for the sake of a rule in it
ANSWER_LENGTH = 140  # characters
CALL_LENGTH = 100
MOST_RULES = 20  # of one message
RULES_REACH = 400_000  # characters that are searched for rules, from each end of the history


@dataclass
class Quotes:
    draft: Draft
    left: int
    said: list[int]  # the messages that may be quoted
    replies: dict[int, Action] = field(default_factory=dict)  # those of them that are results
    quotes: dict[int, str] = field(default_factory=dict)
    costs: dict[int, int] = field(default_factory=dict)
    rules: dict[int, list[str]] = field(default_factory=dict)
    answers: dict[int, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        messages = self.draft.messages
        self._requests = [index for index, message in enumerate(messages) if message.role == "user"]
        self._next = dict(pairwise(self._requests))
        self._typed: dict[int, str] = {}
        self._drop(SURROUNDINGS, self.said)

    def size(self, index: int) -> int:
        return self.draft.cost(self._typed[index]) if index in self._typed else self.draft.messages[index].tokens

    def drop_reminders(self, indices: list[int]) -> None:
        """Agents add long reminders to what was typed, which would make it look like a paste."""
        self._drop(REMINDER, [index for index in indices if self.size(index) > TYPED])

    def _drop(self, tag: str, indices: list[int]) -> None:
        for index in indices:
            if tag in (text := self._typed.get(index, self.draft.messages[index].text)):
                self._typed[index] = without(tag, text, texts.GAP)

    def put(self, index: int, text: str) -> bool:
        call = call_label(self.replies[index], CALL_LENGTH) if index in self.replies else ""
        label = texts.REPLIED if call else texts.SAID if index in self._next else texts.STILL_OPEN
        quote = label.format(number=bisect(self._requests, index), call=call, text=text)
        extra = self.draft.cost(quote) - self.costs.get(index, 0)
        if not (text and 0 <= extra <= self.left):
            return False
        self.quotes[index], self.costs[index], self.left = quote, self.costs.get(index, 0) + extra, self.left - extra
        return True

    def text(self, index: int) -> str:
        message = self.draft.messages[index]
        text = self._typed.get(index, message.text)
        text = (text if index in self.replies else without_long_pins(text)).strip()
        return f"{text} {texts.ATTACHED}".strip() if message.attachments else text

    def grow(self, indices: list[int], tokens: int) -> None:
        """Gives these messages up to `tokens` more, evenly: the short ones whole, and the long ones clipped."""
        for n, index in enumerate(sorted(indices, key=self.size)):
            before, text = self.left, self.text(index)
            room = self.costs.get(index, 0) + min(tokens, self.left) // (len(indices) - n)
            if not (self.size(index) <= room + 10 and self.put(index, text)):
                rules = self.rules.get(index, [])
                room -= self.draft.cost(texts.STILL_OPEN) + sum(self.draft.cost(rule) + 3 for rule in rules)
                head, gap, tail = (clipped := self.draft.clip(text, room)).partition(texts.GAP)
                if head and tail:
                    self.put(index, gap.join((head, *(rule for rule in rules if rule not in clipped), tail)))
                elif head:
                    self.put(index, clipped)
            tokens -= before - self.left

    def keep_rules(self, tokens: int) -> None:
        floor = self.left - tokens
        found = {rule: index for index in self._searched() for rule in rules_in(self.text(index))}
        order = {rule: n for n, rule in enumerate(found)}
        # A rule that was typed counts before one in a pasted document, and a terse one before a wordy one.
        for rule in sorted(found, key=lambda rule: (self.size(found[rule]) > TYPED, len(rule))):
            if self.left - len(rule) // 4 < floor or len(self.rules.get(index := found[rule], [])) == MOST_RULES:
                continue
            rules = self.rules[index] = sorted([*self.rules.get(index, []), rule], key=order.__getitem__)
            if not (self.size(index) <= SHORT and self.put(index, self.text(index))):
                self.put(index, texts.GAP.join(("", *rules, "")).strip())

    def _searched(self) -> list[int]:
        searched: set[int] = set()
        for order in (self.said, reversed(self.said)):
            reach = RULES_REACH
            for index in order:
                if (reach := reach - min(len(self.draft.messages[index].text), 2 * EDGE)) < 0:
                    break
                searched.add(index)
        return sorted(searched)

    def add_answers(self, tokens: int) -> None:
        """How each request ended, so that finished work is not taken for an order."""
        for index in sorted(self.quotes.keys() & self._next.keys(), reverse=True):
            last = self.draft.messages[self._next[index] - 1]
            if last.role == "assistant" and last.text.strip() and self.draft.absent(self._next[index] - 1):
                answer = texts.ANSWERED.format(text=one_line(last.text, ANSWER_LENGTH))
                if (tokens := tokens - self.draft.cost(answer)) < 0:
                    return
                self.answers[index] = answer

    def __str__(self) -> str:
        lines = (line for index in sorted(self.quotes) for line in (self.quotes[index], self.answers.get(index)))
        return "\n".join(filter(None, lines))
