"""Chooses the form of each tool, so that all of them together fit an *allowance* of tokens.

The request's `tools` field has the whole and the terse tools, and Foldline adds the tools' notice to the prompt. The
allowance is given out in this order:

1. Whole, whatever that takes: what cannot be shortened, `protected_tools`, and what the latest turn needs whole, such
   as a tool whose call has just failed.
2. At least terse, whatever that takes: what the history calls, `tool_choice` allows or the latest turn names or
   describes, and the tool through which the model looks things up.
3. Whole, while that leaves room for many terse ones: those of rule 2, those that the system prompt names, and the few
   that best match the person's request.
4. Terse, the likeliest first: all the others. Matching words misses many of the tools that a task needs, so many terse
   tools serve it better than a few whole ones.

What is left is listed. Between choices, a shortened tool *comes back* whole when a turn needs it; see `needs.py`.
A choice follows from the request and the previous choice alone, so every replica makes the same one.
`gateway/planning/tools.py` decides when a choice is made. Throughout, `limit` is the budget's limit in tokens.
"""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from foldline.compaction.recall.lookups.methods import LookupMethod, lookup_method_for
from foldline.compaction.tools import needs
from foldline.compaction.tools.matching import best_scoring, raised_by_neighbours, tools_named_in
from foldline.compaction.tools.needs import ToolContext
from foldline.core.conversation import Conversation
from foldline.core.tools import (
    ALL_WHOLE,
    NAMES_PLACEHOLDER,
    NOTICE_CLOSING,
    NOTICE_OPENING,
    Definition,
    ToolForm,
    ToolForms,
)

# The notice. `{how}` is a `…_BY_LOOKUP` sentence if the model can make look-ups, and else the sentence after that.
TERSE_NOTICE = "To save room, most tools are described only by their first sentence. {how}"
TERSE_BY_LOOKUP = "For a tool's full description, {verb} `{call}`."
TERSE_BY_FAILURE = "A tool is described in full once a call to it has failed."
LISTED_NOTICE = "These further tools exist, but are not declared yet. {how}"
LISTED_BY_LOOKUP = "To declare one, {verb} `{call}`. Prefer that to making do with a worse tool."
LISTED_BY_NAMING = "To use one, write its exact name in your reply, and it is declared from the next message on."
NOTICE_TOKENS = 110  # without the names of the listed tools

CROWDING_SHARE = 1 / 2  # tools that take more than this share of the limit leave too little for the history
CROWDING_SHARE_OF_REST = 3 / 4  # so do tools that take more than this share of what the system prompt leaves

# The allowance is a third of the room, which is the limit less the system prompt. If that is less than
# `SMALL_ALLOWANCE`, it may hold too few terse tools, so it is raised to that size, but not beyond half of the room.
ALLOWANCE_SHARE = 1 / 3
ALLOWANCE_SHARE_IF_SMALL = 1 / 2
SMALL_ALLOWANCE = 8000  # tokens; about a hundred terse tools
# Tools that come back whole add to the total. A fold chooses anew once that is over this many times the allowance.
MOST_GROWTH_FACTOR = 1.25
LEAST_SAVING = 200  # tokens; to save fewer, no tool is shortened, since the notice alone takes up to half of that

SHARE_KEPT_FOR_TERSE = 1 / 2  # rule 3 leaves up to this share of the allowance for the terse definitions of rule 4
MOST_BEST_MATCHES = 5  # tools that may be whole because they match the request
# Making those whole may take this share of the allowance, or of all the whole definitions if they are smaller.
BEST_MATCHES_SHARE = 1 / 8
REQUESTS_MATCHED = 3  # the person's latest messages that are matched with the tools; the last may only say "go on"
FIRST_TASK_FACTOR = 1.5  # a message that matches this many times better than all before it is the first real request
BASE_SCORE = 1.0  # every tool starts with this score, so that of two which match nothing, the smaller is declared


class _Priorities(NamedTuple):
    """The names of the tools that each of the module's rules is about, the most important first."""

    must_be_whole: list[str]  # rule 1
    must_be_declared: list[str]  # rule 2
    named_by_system_prompt: list[str]  # rule 3
    best_matches: list[str]  # rule 3
    likeliest_first: list[str]  # rule 4; it has all the tools


def crowd_out_the_history(conversation: Conversation, limit: int) -> bool:
    """Whether the tools, if they are whole, leave too little of the limit for the history."""
    most_tokens = min(limit * CROWDING_SHARE, _left_by_system_prompt(conversation, limit) * CROWDING_SHARE_OF_REST)
    return _tokens_of_tools(conversation, ALL_WHOLE) > most_tokens


def task_follows_a_greeting(context: ToolContext) -> bool:
    """Whether the person has only now said what they want, after a greeting that told nothing about the tools.

    That is so if their second or third message has just arrived, and matches some tool far better than any before it.
    """
    if not context.new_request:
        return False
    requests = _latest_requests(context, most=REQUESTS_MATCHED + 1)
    is_the_first_message = len(requests) <= 1
    is_past_the_first_few = len(requests) > REQUESTS_MATCHED
    if is_the_first_message or is_past_the_first_few:
        return False
    best_scores = [max(context.tool_index.scores(request).values()) for request in requests]
    newest_score, *earlier_scores = best_scores
    return newest_score > FIRST_TASK_FACTOR * max(earlier_scores)


def choose_forms(context: ToolContext, previous: ToolForms, limit: int) -> ToolForms:
    """The forms for the request's tools. A change loses the provider's cache, so `previous` stays while it will do."""
    conversation, definitions = context.conversation, context.definitions
    if not definitions.can_shorten_any:
        return ALL_WHOLE
    whole_tokens = _tokens_of_tools(conversation, ALL_WHOLE)
    overhead = whole_tokens - definitions.tokens()  # the output schema, and the provider's words around the tools
    allowance = _allowance(conversation, limit)

    requests = _latest_requests(context, most=REQUESTS_MATCHED)
    priorities = _priorities(context, previous, requests)
    form_by_name = _Allotment(context, allowance - overhead - NOTICE_TOKENS).give_out(priorities)
    terse = tuple(name for name, form in form_by_name.items() if form == "terse")
    listed = tuple(name for name, form in form_by_name.items() if form == "listed")
    # The person's words that swayed this choice. If an edit of the history removes them, the choice is not kept.
    matched_words = context.tool_index.words_that_match("\n".join(requests))
    chosen = ToolForms(
        chosen_from=definitions.digest,
        terse=terse,
        listed=listed,
        notice=_notice(context.lookup_method, has_listed=bool(listed)),
        refuses_additions=previous.refuses_additions,  # the upstream takes tools only in the `tools` field
        matched_words=" ".join(matched_words),
    )
    chosen_tokens = _tokens_of_tools(conversation, chosen)

    most_tokens_of_previous = max(allowance * MOST_GROWTH_FACTOR, chosen_tokens)
    if _previous_will_do(conversation, previous, chosen, priorities, most_tokens_of_previous):
        # Some APIs let a listed tool come back by being declared among the messages, which keeps the cache.
        declared_inside_the_history = previous.added
        if declared_inside_the_history:  # such tools now move into the `tools` field
            return needs.declared_whole(previous)
        return previous
    if whole_tokens - chosen_tokens < LEAST_SAVING:
        return ToolForms(chosen_from=definitions.digest)  # all are whole, but the choice counts as made
    return chosen


def _tokens_of_tools(conversation: Conversation, forms: ToolForms) -> int:
    """The tokens of the request's tools in these forms, with the notice and the overhead."""
    return conversation.with_tool_forms(forms).tool_tokens


def _left_by_system_prompt(conversation: Conversation, limit: int) -> int:
    return limit - conversation.system_tokens


def _allowance(conversation: Conversation, limit: int) -> int:
    room = _left_by_system_prompt(conversation, limit)
    allowance_if_small = min(room * ALLOWANCE_SHARE_IF_SMALL, SMALL_ALLOWANCE)
    return int(max(room * ALLOWANCE_SHARE, allowance_if_small))


def _previous_will_do(
    conversation: Conversation, previous: ToolForms, chosen: ToolForms, priorities: _Priorities, most_tokens: float
) -> bool:
    """Whether the previous forms are small enough, and lack nothing important that the newly chosen ones have."""
    is_for_other_tools = previous.chosen_from != chosen.chosen_from
    if is_for_other_tools or _tokens_of_tools(conversation, previous) > most_tokens:
        return False
    for name in (*priorities.must_be_whole, *priorities.must_be_declared):
        is_newly_whole = chosen.form_of(name) == "whole" and previous.form_of(name) != "whole"
        if is_newly_whole:
            return False
    for name in (*priorities.must_be_declared, *priorities.best_matches):
        is_newly_declared = chosen.form_of(name) != "listed" and previous.form_of(name) == "listed"
        if is_newly_declared:
            return False
    return True


def _priorities(context: ToolContext, previous: ToolForms, requests: list[str]) -> _Priorities:
    """`requests` are the texts of the person's latest messages, newest first."""
    by_name = context.definitions.by_name

    def existing(names: list[str]) -> list[str]:
        """Each name once, if the request has such a tool. The policy and the history may name others."""
        return [name for name in dict.fromkeys(names) if name in by_name]

    must_be_whole = [name for name, definition in by_name.items() if not definition.can_shorten]
    must_be_whole += context.never_shortened
    must_be_whole += needs.tools_needed_whole(context)

    must_be_declared = needs.tools_asked_for(context, previous)
    must_be_declared += needs.called_tools(context.conversation)
    must_be_declared += context.in_tool_choice
    lookup_tool = _lookup_tool(context)
    if lookup_tool is not None:
        must_be_declared.append(lookup_tool)

    scores = dict.fromkeys(by_name, 0.0)
    for place, request in enumerate(requests, 1):  # the newest counts in full, the next by half, the third by a third
        for name, score in context.tool_index.scores(request).items():
            scores[name] += score / place
    # A server's tools stand together in the client's list, and a task that needs one often needs the next.
    scores_with_neighbours = raised_by_neighbours(scores)
    return _Priorities(
        must_be_whole=existing(must_be_whole),
        must_be_declared=existing(must_be_declared),
        named_by_system_prompt=tools_named_in(context.system_prompt, by_name),
        best_matches=best_scoring(scores, MOST_BEST_MATCHES),
        likeliest_first=_by_score_per_token(by_name.values(), scores_with_neighbours),
    )


def _latest_requests(context: ToolContext, most: int) -> list[str]:
    """The texts of the person's latest messages, newest first."""
    newest_first = context.speakers.requests_back_from(len(context.conversation))
    return [context.said_by_the_person(index) for index in islice(newest_first, most)]


def _by_score_per_token(definitions: Iterable[Definition], scores: dict[str, float]) -> list[str]:
    """The tools' names, by the score that each token of a terse definition buys, highest first."""
    per_token = {}
    for definition in definitions:
        per_token[definition.name] = (BASE_SCORE + scores[definition.name]) / max(definition.terse_tokens, 1)
    return sorted(per_token, key=lambda name: -per_token[name])


def _lookup_tool(context: ToolContext) -> str | None:
    """The name of the tool through which the notice tells the model to look things up, such as `bash`.

    None if no tool can be recognised as that by its name alone. Foldline may still have recognised a shell by the calls
    to it, but a tool that the history calls is declared anyway.
    """
    if context.lookup_method is None:
        return None
    no_history = context.conversation.first_messages(0)
    for name in context.definitions.by_name:
        if lookup_method_for([name], no_history) == context.lookup_method:
            return name
    return None


class _Allotment:
    """Gives out an allowance of tokens. Every tool starts as listed, and is promoted to a fuller form."""

    def __init__(self, context: ToolContext, allowance: int) -> None:
        self._definitions = context.definitions.by_name
        self._count = context.conversation.count
        self._allowance = allowance
        self._forms: dict[str, ToolForm] = dict.fromkeys(self._definitions, "listed")
        self._used_tokens = sum(self._tokens(name, "listed") for name in self._definitions)

    def give_out(self, priorities: _Priorities) -> dict[str, ToolForm]:
        """The form of each tool, by its name."""
        named, best_matches = priorities.named_by_system_prompt, priorities.best_matches

        # Rules 1 and 2. At least one tool is always declared, since providers refuse `tool_choice` with no `tools`.
        self._promote(priorities.must_be_whole, "whole")
        self._promote(priorities.must_be_declared, "terse")
        self._promote(priorities.likeliest_first[:1], "terse")

        # Rule 3. Its tools become terse first, so that a large whole one cannot leave another of them listed.
        self._promote([*named, *best_matches], "terse", up_to=self._allowance)
        self._promote([*priorities.must_be_declared, *named], "whole", up_to=self._ceiling_for_whole())
        tokens_if_all_whole = sum(definition.tokens for definition in self._definitions.values())
        for_best_matches = min(self._allowance, tokens_if_all_whole) * BEST_MATCHES_SHARE
        self._promote(best_matches, "whole", up_to=min(self._used_tokens + for_best_matches, self._ceiling_for_whole()))

        # Rule 4.
        self._promote(priorities.likeliest_first, "terse", up_to=self._allowance)
        return self._forms

    def _ceiling_for_whole(self) -> float:
        """The total of tokens up to which rule 3 may go. The rest is kept for making the listed tools terse."""
        to_make_all_terse = 0
        for name, form in self._forms.items():
            if form == "listed":
                to_make_all_terse += self._tokens(name, "terse") - self._tokens(name, "listed")
        return self._allowance - min(to_make_all_terse, self._allowance * SHARE_KEPT_FOR_TERSE)

    def _promote(self, names: Iterable[str], wanted: ToolForm, up_to: float | None = None) -> None:
        """Gives each tool at least the `wanted` form, unless that would take the total of tokens beyond `up_to`."""
        for name in names:
            definition, present_form = self._definitions[name], self._forms[name]
            terse_saves_nothing = definition.terse_tokens >= definition.tokens
            new_form = "whole" if terse_saves_nothing else wanted
            if present_form in (new_form, "whole"):
                continue
            new_total = self._used_tokens - self._tokens(name, present_form) + self._tokens(name, new_form)
            if up_to is None or new_total <= up_to:
                self._forms[name] = new_form
                self._used_tokens = new_total

    def _tokens(self, name: str, form: ToolForm) -> int:
        if form == "listed":
            return self._count(f" {name}")  # as it stands in the notice
        definition = self._definitions[name]
        return definition.terse_tokens if form == "terse" else definition.tokens


def _notice(method: LookupMethod | None, *, has_listed: bool) -> str:
    """The notice as it is stored, with a placeholder for the names of the listed tools."""
    if method:
        call = method.call_text("TOOL_NAME")
        how_for_terse = TERSE_BY_LOOKUP.format(verb=method.verb, call=call)
        how_for_listed = LISTED_BY_LOOKUP.format(verb=method.verb, call=call)
    else:
        how_for_terse = TERSE_BY_FAILURE
        how_for_listed = LISTED_BY_NAMING
    lines = [TERSE_NOTICE.format(how=how_for_terse)]
    if has_listed:
        lines += [LISTED_NOTICE.format(how=how_for_listed), NAMES_PLACEHOLDER]
    return NOTICE_OPENING + "\n".join(lines) + NOTICE_CLOSING
