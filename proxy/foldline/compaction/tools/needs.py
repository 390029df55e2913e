"""Finds the shortened tools that the latest turn needs, and brings them back whole.

`gateway/planning/tools.py` does that on every request. A shortened tool is terse or listed. Here the *latest turn* is
the model's latest answer and all that has arrived since. The rules:

1. A listed tool comes back when the model calls it, when the model, the person, a system message or a look-up names
   it, or when the person's message or a look-up describes it, as "the weather" describes `get_weather`.
2. A terse tool becomes whole when a call to it has failed, or a look-up names it.
3. A listed tool comes back when `tool_choice` forces or allows it. A terse tool becomes whole when
   `tool_choice` names that tool alone.
4. Nothing inside a result brings a tool back. A web page could otherwise empty the provider's cache on every turn.

A tool comes back in the request's `tools` field, which loses that cache. Where the API lets a tool be declared inside
the history, it is *added* there instead, after the last message, and the cache is kept.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from foldline.agents.calls.results import opens_with_failure
from foldline.agents.speakers import Speakers
from foldline.compaction.recall.lookups.calls import Lookup, lookups_in
from foldline.compaction.recall.lookups.methods import LookupMethod
from foldline.compaction.tools.matching import ToolIndex, best_scoring, tools_named_in
from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Conversation, Message
from foldline.core.text import both_ends
from foldline.core.tools import Definitions, ToolForms

NOW_DECLARED = "[Now declared in full, and ready to call: {names}]"

# Only the first so many tools that one text names come back, so that a text which recites the whole list of tools
# does not undo the saving.
MOST_NAMED = 8
MOST_DESCRIBED = 3  # this many of the tools that best match a text may come back because it describes them
LONGEST_REQUEST = 4000  # characters of a person's message that are matched; more is pasted material
LONGEST_BARE_LOOKUP = 500  # characters; a longer result is taken to hold other output beside the look-up's own line
SEARCHED_FOR_A_REFUSAL = 200  # characters at the start of a result, in which it would say that the call was refused

# How frameworks, validators and web APIs refuse a call, most often for its arguments: `Missing required parameter`,
# `1 validation error`, `'id' is a required property`, `MCP error -32602` or `{"status": 422}`.
_REFUSES_A_CALL = re.compile(
    r"\b(?:invalid|missing|unexpected|unknown)[ _](?:\w+ )?(?:argument|param|input|field|value|type)"
    r"|\bvalidation[ _]?(?:error|failed)|\b(?:is|field) required|\bis a required|\b(?:did|does) not match .{0,20}schema"
    r"|\bmcp error|\ban error occurred|\bbad request|\bunprocessable"
    r'|"(?:status_?)?(?:code|status)": ?(?:400|422)\b|"text": ?"error\b',
    re.IGNORECASE,
)


@dataclass(frozen=True)
class ToolContext:
    """A history, and what the rest of its request says about its tools. `choice.py` chooses their forms from it too."""

    conversation: Conversation
    system_prompt: str = ""
    in_tool_choice: Sequence[str] = ()  # the tools that `tool_choice` forces or allows
    never_shortened: Sequence[str] = ()  # the policy's `protected_tools`, which `choice.py` leaves whole
    lookup_method: LookupMethod | None = None  # how the model can make a look-up; None if it cannot

    @property
    def definitions(self) -> Definitions:
        return self.conversation.definitions

    @cached_property
    def speakers(self) -> Speakers:
        return Speakers(self.conversation)

    @cached_property
    def tool_index(self) -> ToolIndex:
        """Scores the tools against a text. It is built only when it is first needed."""
        return ToolIndex(self.definitions.by_name.values())

    @cached_property
    def latest_turn(self) -> range:
        """The indices of the model's latest answer, and of the messages after it."""
        return range(self.conversation.previous_request_length(), len(self.conversation))

    @cached_property
    def new_request(self) -> str:
        """What the person has said since the model's latest answer. Empty if they have said nothing."""
        texts = [self.said_by_the_person(index) for index in self.latest_turn]
        return "\n".join(text for text in texts if text)

    @cached_property
    def lookups(self) -> list[Lookup]:
        """The look-ups that the model made in its latest answer."""
        if self.lookup_method is None:
            return []
        return list(lookups_in(self.conversation, self.latest_turn.start))

    def said_by_the_person(self, index: int) -> str:
        """The person's words in the user message at `index`, without the middle of a long paste. Empty if none."""
        if self.conversation.messages[index].role != "user":
            return ""
        text = self.speakers.text(index, "person")
        each_end = LONGEST_REQUEST // 2  # the request may stand before what was pasted, or after it
        return both_ends(text, each_end, gap="\n")


# Which tools are needed


def needed_tools(context: ToolContext, forms: ToolForms) -> list[str]:
    """The names of the tools that are shortened under `forms`, and have to come back now.

    `forms` may be from an earlier request. `forwarded_form` gives "whole" for a tool that this request lacks or that
    cannot be shortened, so such a tool is never among them.
    """
    needed = []
    for name in (*context.in_tool_choice, *called_tools(context.conversation), *tools_asked_for(context, forms)):
        if context.definitions.forwarded_form(name, forms) == "listed":
            needed.append(name)
    for name in tools_needed_whole(context):
        if context.definitions.forwarded_form(name, forms) != "whole":
            needed.append(name)
    return list(dict.fromkeys(needed))


def called_tools(conversation: Conversation) -> list[str]:
    """The tools that the history calls or refers to, the latest first. Some providers insist that they be declared."""
    names = []
    for message in reversed(conversation.messages):
        for call in message.calls:
            names.append(call.name)
        names += message.loaded_tools  # the tools that it makes available, as the result of a search for tools does
    return list(dict.fromkeys(names))


def tools_asked_for(context: ToolContext, forms: ToolForms) -> list[str]:
    """The tools that the latest turn names or describes, by rule 1."""
    found = []
    for index in context.latest_turn:
        message = context.conversation.messages[index]
        # Rule 4. The role alone does not tell, since the Responses dialect gives the assistant's role to a result that
        # no stub can replace, such as a screenshot or a list of tools.
        is_a_result = message.call_id is not None
        if message.role in ("assistant", "system") and not is_a_result:
            found += _named_by(context, message.text)
    if context.new_request:
        found += _named_by(context, context.new_request)
    if forms.listed:  # a description brings back only listed tools, so without any the tool index is not built
        found += _described_by(context, context.new_request)
        for lookup in context.lookups:
            found += _found_by(context, lookup)
    return found


def tools_needed_whole(context: ToolContext) -> list[str]:
    """The tools for which the terse form is not enough, by rules 2 and 3."""
    conversation = context.conversation
    names: list[str] = []
    allows_only_one_tool = len(context.in_tool_choice) == 1
    if allows_only_one_tool:
        names += context.in_tool_choice
    for index in context.latest_turn:
        answered_call = conversation.call_of(index)  # None unless the message is a result
        if answered_call and _reports_a_failure(conversation.messages[index]):
            names.append(answered_call.name)
    for lookup in context.lookups:
        names += _named_by(context, lookup.query)
    return names


def _reports_a_failure(result: Message) -> bool:
    """It errs towards yes. That makes one tool whole, while a missed failure leaves the model guessing at arguments."""
    if result.failed or opens_with_failure(result.text):
        return True
    return bool(_REFUSES_A_CALL.search(result.text[:SEARCHED_FOR_A_REFUSAL]))


def _found_by(context: ToolContext, lookup: Lookup) -> list[str]:
    return _named_by(context, lookup.query) or _described_by(context, lookup.query)


def _named_by(context: ToolContext, text: str) -> list[str]:
    return tools_named_in(text, context.definitions.by_name)[:MOST_NAMED]


def _described_by(context: ToolContext, text: str) -> list[str]:
    if not text:
        return []
    best_matches = best_scoring(context.tool_index.scores(text), MOST_DESCRIBED)
    return [name for name in best_matches if context.tool_index.main_words_of_name_are_in(name, text)]


# Bringing them back


def may_be_added(context: ToolContext, forms: ToolForms, needed: Sequence[str]) -> bool:
    """Whether it would be valid to declare all the `needed` tools inside the history, after its last message."""
    if forms.refuses_additions:  # the upstream has refused that before
        return False
    must_be_declared_earlier = {*context.in_tool_choice, *called_tools(context.conversation)}
    for name in needed:
        is_declared_already = forms.form_of(name) != "listed"
        if is_declared_already or name in must_be_declared_earlier:
            return False
    return True


def brought_back(context: ToolContext, forms: ToolForms, needed: Sequence[str], *, in_history: bool) -> ToolForms:
    """The forms with the `needed` tools whole: added inside the history if `in_history`, and else in `tools`."""
    # `matched_words` are the person's words that helped to choose the forms. If the person edits those words away, the
    # forms are not carried over to the edited history, since a prompt must hold only what follows from its own history.
    # The new request has now helped to choose the forms too.
    words = {*forms.matched_words.split(), *context.tool_index.words_that_match(context.new_request)}
    forms = replace(forms, matched_words=" ".join(sorted(words)))
    if not in_history:
        return declared_whole(forms, needed)
    # An added tool's place in the history is stored as the count of the model's answers before it. Unlike an index,
    # that count holds if a client moves its own messages.
    answers_so_far = len(context.conversation.answer_starts())
    added = dict(forms.added)
    for name in needed:
        added[name] = answers_so_far
    return replace(forms, added=added)


def declared_whole(forms: ToolForms, names: Sequence[str] = ()) -> ToolForms:
    """The forms with these tools whole in the `tools` field, and with no tool left inside the history.

    A change to that field loses the cache anyway, so the tools that were added inside the history move there too.
    """
    whole = {*names, *forms.added}
    return replace(
        forms,
        terse=tuple(name for name in forms.terse if name not in whole),
        listed=tuple(name for name in forms.listed if name not in whole),
        added={},
    )


def with_found_tools_announced(context: ToolContext, checkpoint: Checkpoint, before: ToolForms) -> Checkpoint:
    """The checkpoint in which each look-up's result names the tools that the look-up has brought back.

    `before` holds the forms that the tools had when the model made the look-ups. The passages that each look-up found
    in the history are already in the checkpoint's `replaced`.
    """
    replaced = dict(checkpoint.replaced)
    for lookup in context.lookups:
        found = []
        for name in _found_by(context, lookup):
            if context.definitions.forwarded_form(name, before) != "whole":
                found.append(name)
        if not found:
            continue
        announcement = NOW_DECLARED.format(names=" ".join(found))
        index = lookup.result_index
        if _is_only_for_tools(context, lookup, found):
            replaced[index] = announcement  # what the history says about the tools' names would only be noise
        else:
            result_text = replaced.get(index, context.conversation.messages[index].text)
            replaced[index] = f"{result_text}\n{announcement}"
    return replace(checkpoint, replaced=replaced)


def _is_only_for_tools(context: ToolContext, lookup: Lookup, found: Sequence[str]) -> bool:
    """Whether the query is just the names of the `found` tools, and the look-up's result holds nothing else."""
    query_words = set(lookup.query.replace(",", " ").split())
    lookups_in_result = [other for other in context.lookups if other.result_index == lookup.result_index]
    result_text = context.conversation.messages[lookup.result_index].text
    return query_words.issubset(found) and len(lookups_in_result) == 1 and len(result_text) <= LONGEST_BARE_LOOKUP
