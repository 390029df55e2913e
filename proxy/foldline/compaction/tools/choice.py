"""Chooses the form of each tool, so that all of them together fit an allowance of tokens.

A tool is *whole* (as the client wrote it), *terse* (its first sentence, and its schema without prose) or *listed* (not
declared, and only named in a notice). Room is given out in this order:

1. Whole, whatever that takes: what cannot be shortened, `protected_tools`, and what the latest turn needs whole.
2. At least terse, whatever that takes: what the history calls, `tool_choice` allows or the latest turn asks for, and
   the tool through which the model looks things up.
3. Whole, while that leaves room for many terse ones: those of rule 2, those that the system prompt names, and the few
   that best match the person's request.
4. Terse, the likeliest first: all the others. Matching words misses many of the tools that a task needs, so many terse
   tools serve it better than a few whole ones.

What is left is listed. The choice follows from the request alone, so every replica makes the same one.
"""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from foldline.compaction.recall.lookups.methods import LookupMethod, lookup_method_for
from foldline.compaction.tools import needs
from foldline.compaction.tools.matching import best_of, named_in, with_neighbours
from foldline.compaction.tools.needs import ToolContext
from foldline.core.conversation import Conversation
from foldline.core.tools import ALL_WHOLE, NAMES_PLACE, NOTICE_CLOSING, NOTICE_OPENING, Definition, ToolForm, ToolForms

TERSE_NOTICE = "To save room, most tools are described only by their first sentence. {how}"
TERSE_BY_LOOKUP = "For a tool's full description, {verb} `{call}`."
TERSE_BY_FAILURE = "A tool is described in full once a call to it has failed."
LISTED_NOTICE = f"These further tools exist, but are not declared yet. {{how}}\n{NAMES_PLACE}"
LISTED_BY_LOOKUP = "To declare one, {verb} `{call}`. Prefer that to making do with a worse tool."
LISTED_BY_NAMING = "To use one, write its exact name in your reply, and it is declared from the next message on."

CROWDING_SHARE = 1 / 2  # tools that take more than this share of the limit leave too little for the history
CROWDING_SHARE_OF_REST = 3 / 4  # so do tools that take more than this share of what the system prompt leaves
# Shortened tools get a third of what the system prompt leaves of the budget, which leaves room for some to come back.
# A third of a small budget would not hold a few dozen terse tools, so there they get up to half.
ALLOWED_SHARE = 1 / 3
ALLOWED_SHARE_IF_SMALL = 1 / 2
SMALL_ALLOWANCE = 8000  # tokens; about a hundred terse tools
OUTGROWN = 1.25  # tools that have come back may take this many times the allowance before a fold chooses anew
LEAST_SAVING = 200  # tokens; the notice takes up to half of that
NOTICE_TOKENS = 110  # without the names

KEPT_FOR_TERSE = 1 / 2  # rule 3 leaves up to this share of the allowance for the terse definitions of rule 4
BEST_MATCHES = 5  # tools that may be whole because they match the request
# The best matches get this share of the allowance, or of all the definitions if those are smaller.
BEST_MATCHES_SHARE = 1 / 8
REQUESTS_MATCHED = 3  # the person's latest messages; the last one may only say "go on"
TASK_OVER_GREETING = 1.5  # a message that matches this many times better than all before it is the first real request
BASE_SCORE = 1.0  # every tool starts with this score, so that of two which match nothing, the smaller is declared


class _Wishes(NamedTuple):
    """The tools that each rule is about, the most important first."""

    whole: list[str]  # rule 1
    declared: list[str]  # rule 2
    named: list[str]  # by the system prompt
    best: list[str]  # the few that best match the person's requests
    ranked: list[str]  # all of them
    matched_words: str  # the person's words that swayed the ranking; the choice may not hold once they are edited


def are_crowding(conversation: Conversation, limit: int) -> bool:
    """Whether the whole definitions take too much of a budget of `limit` tokens."""
    most = min(limit * CROWDING_SHARE, (limit - conversation.system) * CROWDING_SHARE_OF_REST)
    return conversation.with_tool_forms(ALL_WHOLE).tools > most


def states_the_task(context: ToolContext) -> bool:
    """Whether the person has only now said what they want, after a greeting that told nothing about the tools."""
    if not context.new_request:
        return False
    requests = _latest_requests(context, REQUESTS_MATCHED + 1)
    if not 1 < len(requests) <= REQUESTS_MATCHED:
        return False  # it is the first message, or the conversation is past its opening
    newest, *earlier = [max(context.index.scores(request).values()) for request in requests]
    return newest > TASK_OVER_GREETING * max(earlier)


def choose(context: ToolContext, previous: ToolForms, limit: int) -> ToolForms:
    """The forms for a budget of `limit` tokens. A change loses the cache, so `previous` stays while it will do."""
    conversation, definitions = context.conversation, context.definitions
    if not definitions.digest:
        return ALL_WHOLE
    whole_tokens = conversation.with_tool_forms(ALL_WHOLE).tools
    framing = whole_tokens - definitions.tokens()  # the output schema, and what the provider adds
    allowance = _allowance(limit - conversation.system)

    wishes = _wishes(context, previous)
    forms = _Allotment(context, allowance - framing - NOTICE_TOKENS).give_out(wishes)
    terse = tuple(name for name, form in forms.items() if form == "terse")
    listed = tuple(name for name, form in forms.items() if form == "listed")
    chosen = ToolForms(
        chosen_from=definitions.digest,
        terse=terse,
        listed=listed,
        notice=_notice(context.lookup_method, has_listed=bool(listed)),
        refuses_additions=previous.refuses_additions,
        matched_words=wishes.matched_words,
    )
    chosen_tokens = conversation.with_tool_forms(chosen).tools
    if _will_do(context, previous, chosen, wishes, most=max(allowance * OUTGROWN, chosen_tokens)):
        # Tools that were declared inside the history move into the `tools` field.
        return needs.declared_whole(previous) if previous.added else previous
    if whole_tokens - chosen_tokens < LEAST_SAVING:
        return ToolForms(chosen_from=definitions.digest)
    return chosen


def _allowance(room: int) -> int:
    if_small = min(room * ALLOWED_SHARE_IF_SMALL, SMALL_ALLOWANCE)
    return int(max(room * ALLOWED_SHARE, if_small))


def _will_do(context: ToolContext, previous: ToolForms, chosen: ToolForms, wishes: _Wishes, most: float) -> bool:
    """Whether the previous forms are small enough, and lack nothing important that the chosen ones have."""
    if previous.chosen_from != chosen.chosen_from or context.conversation.with_tool_forms(previous).tools > most:
        return False
    for name in (*wishes.whole, *wishes.declared):
        if chosen.form_of(name) == "whole" and previous.form_of(name) != "whole":
            return False
    for name in (*wishes.declared, *wishes.best):
        if chosen.form_of(name) != "listed" and previous.form_of(name) == "listed":
            return False
    return True


def _wishes(context: ToolContext, previous: ToolForms) -> _Wishes:
    conversation, by_name = context.conversation, context.definitions.by_name

    def known(*names: str) -> list[str]:
        return [name for name in dict.fromkeys(names) if name in by_name]

    cannot_shorten = [name for name, definition in by_name.items() if not definition.can_shorten]
    whole = known(*cannot_shorten, *context.protected, *needs.wanted_whole(context))
    asked_for = needs.asked_for(context, previous)
    declared = known(*asked_for, *needs.called_tools(conversation), *context.demanded, *_lookup_tool(context))

    requests = _latest_requests(context, REQUESTS_MATCHED)
    scores = dict.fromkeys(by_name, 0.0)
    for age, request in enumerate(requests):
        for name, score in context.index.scores(request).items():
            scores[name] += score / (age + 1)
    return _Wishes(
        whole=whole,
        declared=declared,
        named=named_in(context.system_prompt, by_name),
        best=best_of(scores, BEST_MATCHES),
        ranked=_by_worth(by_name.values(), with_neighbours(list(scores.values()))),
        matched_words=" ".join(context.index.words_that_match("\n".join(requests))),
    )


def _latest_requests(context: ToolContext, most: int) -> list[str]:
    """Newest first."""
    indices = context.speakers.requests_before(len(context.conversation))
    return [context.said_by_the_person(index) for index in islice(indices, most)]


def _by_worth(definitions: Iterable[Definition], scores: list[float]) -> list[str]:
    """The names, by how much match each token of a terse definition buys."""
    worth = {}
    for definition, score in zip(definitions, scores, strict=True):
        worth[definition.name] = (BASE_SCORE + score) / max(definition.terse_tokens, 1)
    return sorted(worth, key=lambda name: -worth[name])


def _lookup_tool(context: ToolContext) -> list[str]:
    """The name of the tool through which the notice tells the model to look things up, as a list of one.

    The list is empty if no tool's name shows that it serves for that. A tool that only its calls show to be a shell is
    declared anyway, since the history calls it.
    """
    no_history = context.conversation.first(0)
    for name in context.definitions.by_name:
        if context.lookup_method and lookup_method_for([name], no_history) == context.lookup_method:
            return [name]
    return []


class _Allotment:
    """Gives out an allowance of tokens. Every tool starts as listed, and is promoted to a fuller form."""

    def __init__(self, context: ToolContext, allowance: int) -> None:
        self._definitions = context.definitions.by_name
        self._count = context.conversation.count
        self._allowance = allowance
        self._forms: dict[str, ToolForm] = dict.fromkeys(self._definitions, "listed")
        self._used = sum(self._tokens(name, "listed") for name in self._definitions)

    def give_out(self, wishes: _Wishes) -> dict[str, ToolForm]:
        self._promote(wishes.whole, "whole")
        self._promote(wishes.declared, "terse")
        self._promote(wishes.ranked[:1], "terse")  # providers refuse `tool_choice` beside an empty `tools`
        self._promote([*wishes.named, *wishes.best], "terse", up_to=self._allowance)

        self._promote([*wishes.declared, *wishes.named], "whole", up_to=self._ceiling_for_whole())
        all_whole = sum(definition.tokens for definition in self._definitions.values())
        for_best = min(self._allowance, all_whole) * BEST_MATCHES_SHARE
        self._promote(wishes.best, "whole", up_to=min(self._used + for_best, self._ceiling_for_whole()))

        self._promote(wishes.ranked, "terse", up_to=self._allowance)
        return self._forms

    def _ceiling_for_whole(self) -> float:
        """The tokens up to which rule 3 may go. It keeps back what the listed tools need to be terse, or a share."""
        listed = [name for name, form in self._forms.items() if form == "listed"]
        needed = sum(self._tokens(name, "terse") - self._tokens(name, "listed") for name in listed)
        return self._allowance - min(needed, self._allowance * KEPT_FOR_TERSE)

    def _promote(self, names: Iterable[str], wanted: ToolForm, up_to: float | None = None) -> None:
        """Gives each tool at least the `wanted` form, unless that would take the total beyond `up_to`."""
        for name in names:
            definition, present = self._definitions[name], self._forms[name]
            form = "whole" if definition.terse_tokens >= definition.tokens else wanted
            if present in (form, "whole"):
                continue
            used = self._used - self._tokens(name, present) + self._tokens(name, form)
            if up_to is None or used <= up_to:
                self._forms[name] = form
                self._used = used

    def _tokens(self, name: str, form: ToolForm) -> int:
        if form == "listed":
            return self._count(f" {name}")
        definition = self._definitions[name]
        return definition.terse_tokens if form == "terse" else definition.tokens


def _notice(method: LookupMethod | None, *, has_listed: bool) -> str:
    for_terse, for_listed = TERSE_BY_FAILURE, LISTED_BY_NAMING
    if method:
        for_terse = TERSE_BY_LOOKUP.format(verb=method.verb, call=method.call("TOOL_NAME"))
        for_listed = LISTED_BY_LOOKUP.format(verb=method.verb, call=method.call("TOOL_NAME"))
    text = TERSE_NOTICE.format(how=for_terse)
    if has_listed:
        text += "\n" + LISTED_NOTICE.format(how=for_listed, names=NAMES_PLACE)
    return NOTICE_OPENING + text + NOTICE_CLOSING
