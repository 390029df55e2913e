"""What the person wrote, word for word and in order.

Where it does not all fit, room goes first to the task, the request in hand and standing rules, then to what was typed,
and last to what was pasted. Each quote only ever grows, so nothing that was granted room loses it to something lesser.
"""

from dataclasses import dataclass, field
from itertools import pairwise, takewhile
from math import sqrt

from foldline.compaction.note import texts
from foldline.compaction.note.draft import Draft, one_line
from foldline.compaction.note.pins import without_long_pins
from foldline.compaction.note.rules import rules_in

TYPED = 500  # tokens; a longer message is mostly pasted
FIRST_CLAIM = 0.4  # of the section, for the task and the request in hand; and as much again for rules
TASK_SHARE = 0.45  # the most that those two grow to
PASTE_SHARE = 0.15
ANSWER_SHARE = 0.1
SHORTEST_PASTE = 60  # tokens
ANSWER_LENGTH = 140  # characters
MOST_RULES = 20  # of one message
RULES_REACH = 400_000  # characters that are searched for rules, from each end of the history


@dataclass
class _Quotes:
    draft: Draft
    left: int
    said: list[int]  # the messages that may be quoted
    quotes: dict[int, str] = field(default_factory=dict)
    costs: dict[int, int] = field(default_factory=dict)
    rules: dict[int, list[str]] = field(default_factory=dict)
    answers: dict[int, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        messages = self.draft.messages
        people = [index for index, message in enumerate(messages) if message.role == "user"]
        self._numbers = {index: number for number, index in enumerate(people, 1)}
        self._next = dict(pairwise(people))

    def size(self, index: int) -> int:
        return self.draft.messages[index].tokens

    def put(self, index: int, text: str) -> bool:
        label = texts.SAID if index in self._next else texts.STILL_OPEN
        quote = label.format(number=self._numbers[index], text=text)
        extra = self.draft.cost(quote) - self.costs.get(index, 0)
        if not 0 <= extra <= self.left:
            return False
        self.quotes[index], self.costs[index], self.left = quote, self.costs.get(index, 0) + extra, self.left - extra
        return True

    def text(self, index: int) -> str:
        message = self.draft.messages[index]
        text = without_long_pins(message.text).strip()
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
        found = {rule: index for index in self._searched() for rule in rules_in(self.draft.messages[index].text)}
        order = {rule: n for n, rule in enumerate(found)}
        # A rule that was typed counts before one in a pasted document, and a terse one before a wordy one.
        for rule in sorted(found, key=lambda rule: (self.size(found[rule]) > TYPED, len(rule))):
            if self.left - len(rule) // 4 < floor or len(self.rules.get(index := found[rule], [])) == MOST_RULES:
                continue
            rules = self.rules[index] = sorted([*self.rules.get(index, []), rule], key=order.__getitem__)
            if not (self.size(index) <= SHORTEST_PASTE and self.put(index, self.text(index))):
                self.put(index, texts.GAP.join(("", *rules, "")).strip())

    def _searched(self) -> list[int]:
        searched: set[int] = set()
        for order in (self.said, reversed(self.said)):
            reach = RULES_REACH
            for index in order:
                if (reach := reach - min(len(self.draft.messages[index].text), 8000)) < 0:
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


def task(draft: Draft, tokens: int) -> str:
    """Only what was asked first, and the request in hand if it was too long to stay as a message."""
    quotes = _Quotes(draft, tokens, _said(draft))
    quotes.grow(_foremost(draft, quotes.said), tokens)
    quotes.add_answers(quotes.left)
    return str(quotes)


def body(draft: Draft, tokens: int) -> str:
    quotes = _Quotes(draft, tokens - tokens // 100, said := _said(draft))
    foremost = _foremost(draft, said)
    others = [index for index in reversed(said) if index not in foremost]
    pasted = [index for index in others if quotes.size(index) > TYPED]
    quotes.keep_rules(int(tokens * FIRST_CLAIM))
    quotes.grow(foremost, int(tokens * FIRST_CLAIM))
    # The recent and the short go first. A rule in any language is short.
    worth = {index: (quotes.size(index) + 15) * sqrt(age) for age, index in enumerate(others, 1)}
    for index in sorted(others, key=worth.__getitem__):
        if quotes.size(index) <= min(TYPED, quotes.left + quotes.costs.get(index, 0)):
            quotes.put(index, quotes.text(index))
    quotes.grow(foremost, int(tokens * TASK_SHARE) - sum(quotes.costs.get(index, 0) for index in foremost))
    # An agent's note needs the room for its work. In a chat, a paste is the work.
    for_pastes = int(tokens * PASTE_SHARE) if draft.folded("tool") else quotes.left * 3 // 4
    quotes.grow(pasted[: min(for_pastes, quotes.left) // SHORTEST_PASTE], for_pastes)
    quotes.add_answers(min(max(int(tokens * ANSWER_SHARE), 30), quotes.left))
    return str(quotes)


def _said(draft: Draft) -> list[int]:
    """The folded messages of the person. One that is repeated counts where it was last said, but for the task."""
    folded = [i for i in draft.folded("user") if draft.messages[i].text.strip() and draft.messages[i].command is None]
    places = {draft.messages[index].text: index for index in folded}
    places.update((draft.messages[index].text, index) for index in _opening(draft, folded))
    return sorted(places.values())


def _opening(draft: Draft, said: list[int]) -> list[int]:
    """Agents put the project's instructions and the environment before the task, as messages of their own."""
    first = next((i for i, message in enumerate(draft.messages) if message.role == "user"), 0)
    answer = next((i for i in range(first, len(draft.messages)) if draft.messages[i].role == "assistant"), first + 1)
    opening = list(takewhile(answer.__gt__, said))
    return opening if len(opening) <= 4 else [opening[0], *opening[-3:]]


def _foremost(draft: Draft, said: list[int]) -> list[int]:
    latest = draft.source.conversation.latest("user")
    return sorted({*_opening(draft, said), *(index for index in said[-1:] if index == latest)})
