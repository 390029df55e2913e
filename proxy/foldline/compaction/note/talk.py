"""The folded dialogue as quotations, and how they belong together: which answers which, and which is referred to."""

from functools import cached_property
from itertools import groupby, pairwise
from statistics import median

from foldline.agents.calls.purposes import ends_the_turn
from foldline.compaction.note import texts, worth
from foldline.compaction.note.draft import Draft, freshness
from foldline.compaction.note.pins import without_long_pins
from foldline.compaction.note.quotes import Passage, Quote

TYPED = 500  # tokens; a longer message is mostly pasted
REACH = 150_000  # characters of the person's messages that are weighed, and as many of the assistant's
LABEL_TOKENS = 7


class Talk:
    def __init__(self, draft: Draft) -> None:
        self._draft, by_person = draft, _quotes(draft)
        self.quotes = list(by_person)
        self.said = [quote for quote in self.quotes if by_person[quote]]
        self._told = [quote for quote in self.quotes if not by_person[quote]]
        self._before = {b: a for a, b in pairwise(self.quotes) if by_person[b] and not by_person[a]}
        self._replies = {a: b for a, b in pairwise(self.quotes) if by_person[a] and not by_person[b]}

        first_answer = next((i for i, message in enumerate(draft.messages) if message.role == "assistant"), 0)
        self.opening = [quote for quote in self.said[:3] if quote.index < first_answer]
        self.live = [quote for quote in self.said if quote.index == draft.speakers.live]
        self._sizes = {quote: draft.cost(quote.text[: TYPED * 10]) for quote in self.said}
        self.typed = [quote for quote in self.said if self._sizes[quote] <= TYPED]
        self.pasted = [quote for quote in self.said if self._sizes[quote] > TYPED]

        # What the assistant says on its way to a call is a remark. An answer ends its turn.
        self._acting = {
            a.index for a in draft.actions if draft.messages[a.result].role == "tool" and not ends_the_turn(a.tool)
        }
        self.answers = [quote for quote in self._told if quote.index not in self._acting]
        self.request_of: dict[Quote, Quote] = {}  # for each of the assistant's quotes, the person's latest before it
        for before, quote in pairwise(self.quotes):
            if not by_person[quote] and (request := before if by_person[before] else self.request_of.get(before)):
                self.request_of[quote] = request

    @cached_property
    def typed_tokens(self) -> int:
        """All that the person typed, with the questions that it answers."""
        questions = filter(None, map(self.question, self.typed[-1000:]))
        asked = sum(self._draft.cost(question.text) + LABEL_TOKENS for question in questions)
        return asked + sum(self._sizes[quote] + LABEL_TOKENS for quote in self.typed)

    @cached_property
    def best_said(self) -> list[Passage]:
        """The person's sentences, best first. A message that got far less of a reply than usual is an order."""
        sizes = {quote: worth.size(reply.text) for quote, reply in self._replies.items() if self._sizes[quote] <= TYPED}
        brief = min(worth.SHORT, median(sizes.values() or [0]) / 3)
        acknowledged = {q for q in sizes if sizes[q] <= brief and self._replies[q].index not in self._acting}
        return [p._replace(needs=self.question(p.quote)) for p in worth.of_typed(self.said, acknowledged)]

    @cached_property
    def best_written(self) -> list[Passage]:
        """Of pastes, answers and remarks, best first. What was asked for or replied to counts most."""
        weights, reach, age = dict.fromkeys(self.pasted, 0.8), REACH, 0
        replied_to = set(self._before.values())
        foremost = {
            *self.answers,
            *replied_to,
            *(b for a, b in self._replies.items() if any(map(worth.asks, a.sentences))),
        }
        for quote in reversed(self._told):
            weights[quote] = freshness(age) ** 0.15 * (1 if quote in foremost else 0.7)
            age += quote in replied_to
            if (reach := reach - min(len(quote.text), 2 * quote.reach)) < 0:
                break
        return worth.of_written(weights)

    @cached_property
    def referred(self) -> list[Quote]:
        """The answer that shares the most rare words with the live request, and the one just before that request."""
        if (live := self._draft.speakers.live) is None:
            return []
        wanted = worth.stems(self._draft.speakers.text(live, "person")[:1000])
        shared = {quote: wanted & worth.stems(quote.text[:3000]) for quote in self.answers[-30:] if quote.index < live}
        spread = worth.Rarity(shared.values()).spread
        rare = {quote: sum(spread[word] <= 2 for word in words) for quote, words in reversed(shared.items())}
        closest = sorted((quote for quote in rare if rare[quote] >= 2), key=lambda quote: -rare[quote])[:1]
        previous = next((i for i in range(live, -1, -1) if self._draft.messages[i].role == "assistant"), None)
        return [*closest, *(quote for quote in self._told if quote.index == previous)]

    def question(self, quote: Quote) -> Passage | None:
        """What a short message answers: the questions that end the message before it, or else its last sentence."""
        if (size := worth.size(quote.text)) > worth.SHORT or not (before := self._before.get(quote)):
            return None
        last = range(len(before.sentences))[-6:]
        asked = tuple(n for n in last if worth.asks(before.sentences[n]))
        if not asked and size <= worth.SHORT // 8 and worth.size(before.sentences[-1]) <= worth.SHORT:
            asked = (last[-1],)
        return Passage(before, asked) if asked else None


def _quotes(draft: Draft) -> dict[Quote, bool]:
    """Each with whether the person said it. A long text that is repeated is quoted where it was said last."""
    last = {part.text: part.index for part in draft.spoken if len(part.text) > 2 * worth.SHORT}
    people = sum(part.author == "person" for part in draft.spoken)
    quotes = {}
    for (index, author, name, origin), parts in groupby(draft.spoken, lambda p: (p.index, p.author, p.name, p.origin)):
        text = "\n".join(part.text for part in parts if last.get(part.text, index) == index).strip()
        who, reach = f"assistant {name}", REACH // 20
        if author == "person":
            if draft.messages[index].attachments and not origin:
                text = f"{texts.ATTACHED} {text}".strip()
            who, reach, text = f"user {name}", max(REACH // people // 2, 2 * worth.SHORT), without_long_pins(text)
            if len(text) <= TYPED * 5 and people < 500:
                reach = len(text)
            if index == draft.speakers.live:
                who, reach = texts.LIVE.format(who=who.strip()), REACH // 2
        if text:
            quotes[Quote(index, draft.label(index, who.strip(), origin), text, reach)] = author == "person"
    return quotes
