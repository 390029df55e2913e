"""Finds the shortened tools that the latest turn needs, and brings them back whole. The rules:

1. A listed tool comes back when the model calls it, when the model, the person, a system message or a look-up names
   it, or when the person's message or a look-up describes it.
2. A terse tool becomes whole when a call to it has failed, or a look-up names it.
3. A tool that `tool_choice` demands comes back at once.
4. Nothing inside a result brings a tool back. A web page could otherwise empty the provider's cache on every turn.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from foldline.agents.calls.results import opens_with_failure
from foldline.agents.speakers import Speakers
from foldline.compaction.recall.lookups.calls import Lookup, lookups_in
from foldline.compaction.recall.lookups.methods import LookupMethod
from foldline.compaction.tools.matching import ToolIndex, best_of, named_in
from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Conversation, Message
from foldline.core.tools import Definitions, ToolForms

NOW_DECLARED = "[Now declared in full, and ready to call: {names}]"

MOST_NAMED = 8  # tools that one text brings back; a text that names more is reciting the list
MOST_DESCRIBED = 3  # this many of the tools that best match a text may come back because it describes them
LONGEST_REQUEST = 4000  # characters of a person's message that are matched; more is pasted material
LONGEST_BARE_LOOKUP = 500  # characters of a result that holds one look-up and what a client wraps it in
OPENING_OF_A_RESULT = 200  # characters, in which a result says that the call was refused

# How frameworks, validators and web APIs refuse a call, most often for its arguments.
_REFUSES_A_CALL = re.compile(
    r"\b(?:invalid|missing|unexpected|unknown)[ _](?:\w+ )?(?:argument|param|input|field|value|type)"
    r"|\bvalidation[ _]?(?:error|failed)|\b(?:is|field) required|\bis a required|\b(?:did|does) not match .{0,20}schema"
    r"|\bmcp error|\ban error occurred|\bbad request|\bunprocessable"
    r'|"(?:status_?)?(?:code|status)": ?(?:400|422)\b|"text": ?"error\b',
    re.IGNORECASE,
)


@dataclass(frozen=True)
class ToolContext:
    """A history, and what the rest of its request says about its tools."""

    conversation: Conversation
    system_prompt: str = ""
    demanded: Sequence[str] = ()  # the tools that `tool_choice` forces or allows
    protected: Sequence[str] = ()  # the policy's `protected_tools`
    lookup_method: LookupMethod | None = None

    @property
    def definitions(self) -> Definitions:
        return self.conversation.definitions

    @cached_property
    def speakers(self) -> Speakers:
        return Speakers(self.conversation)

    @cached_property
    def index(self) -> ToolIndex:
        return ToolIndex(self.definitions.by_name.values())

    @cached_property
    def latest_turn(self) -> range:
        """The model's latest answer, and the messages after it."""
        return range(self.conversation.previous_turn(), len(self.conversation))

    @cached_property
    def new_request(self) -> str:
        """What the person has said since the model's latest answer."""
        return "\n".join(filter(None, map(self.said_by_the_person, self.latest_turn)))

    @cached_property
    def lookups(self) -> list[Lookup]:
        """Those of the model's latest answer."""
        return list(lookups_in(self.conversation, self.latest_turn.start)) if self.lookup_method else []

    def said_by_the_person(self, index: int) -> str:
        if self.conversation.messages[index].role != "user":
            return ""
        text = self.speakers.text(index, "person")
        if len(text) <= LONGEST_REQUEST:
            return text
        each_end = LONGEST_REQUEST // 2  # the request may stand before what was pasted, or after it
        return f"{text[:each_end]}\n{text[-each_end:]}"


def needed_tools(context: ToolContext, forms: ToolForms) -> list[str]:
    """The shortened tools that have to come back now."""
    needed = []
    for name in (*context.demanded, *called_tools(context.conversation), *asked_for(context, forms)):
        if context.definitions.form_of(name, forms) == "listed":
            needed.append(name)
    for name in wanted_whole(context):
        if context.definitions.form_of(name, forms) != "whole":
            needed.append(name)
    return list(dict.fromkeys(needed))


def may_be_added(context: ToolContext, forms: ToolForms, needed: Sequence[str]) -> bool:
    """Whether it would be valid to declare these tools only after the history's last message.

    It is not for a terse tool, which is declared already, nor for one that an earlier call or `tool_choice` names.
    """
    if forms.refuses_additions or any(forms.form_of(name) != "listed" for name in needed):
        return False
    return set(needed).isdisjoint((*context.demanded, *called_tools(context.conversation)))


def brought_back(context: ToolContext, forms: ToolForms, needed: Sequence[str], *, in_history: bool) -> ToolForms:
    """The forms with these tools whole. With `in_history`, they are declared there, and `tools` stays as it is."""
    words = {*forms.matched_words.split(), *context.index.words_that_match(context.new_request)}
    forms = replace(forms, matched_words=" ".join(sorted(words)))
    if in_history:
        answers_so_far = len(context.conversation.answer_starts())  # the tools are declared after this many answers
        added = dict.fromkeys(needed, answers_so_far)
        return replace(forms, added={**forms.added, **added})
    return declared_whole(forms, needed)


def declared_whole(forms: ToolForms, names: Sequence[str] = ()) -> ToolForms:
    """The forms with these tools whole in `tools`. That loses the cache, so the added ones move there too."""
    whole = {*names, *forms.added}
    return replace(
        forms,
        terse=tuple(name for name in forms.terse if name not in whole),
        listed=tuple(name for name in forms.listed if name not in whole),
        added={},
    )


def called_tools(conversation: Conversation) -> list[str]:
    """The tools that the history calls or refers to, the latest first. Some providers insist that they be declared."""
    names = []
    for message in reversed(conversation.messages):
        for call in message.calls:
            names.append(call.name)
        names += message.loads  # the deferred tools that the message makes available
    return list(dict.fromkeys(names))


def asked_for(context: ToolContext, forms: ToolForms) -> list[str]:
    """The tools that the latest turn names or describes, by rule 1."""
    names = context.definitions.by_name
    found = []
    for index in context.latest_turn:
        message = context.conversation.messages[index]
        is_a_result = message.call_id is not None  # a screenshot or a list of tools has the assistant's role
        if message.role in ("assistant", "system") and not is_a_result:
            found += named_in(message.text, names)[:MOST_NAMED]
    if context.new_request:
        found += named_in(context.new_request, names)[:MOST_NAMED]
    if forms.listed:  # a description brings back only listed tools, so without any the index is not built
        found += _described_by(context, context.new_request)
        for lookup in context.lookups:
            found += _found_by(context, lookup)
    return found


def wanted_whole(context: ToolContext) -> list[str]:
    """The tools for which the terse form is not enough, by rules 2 and 3."""
    conversation = context.conversation
    names = list(context.demanded) if len(context.demanded) == 1 else []
    for index in context.latest_turn:
        result = conversation.messages[index]
        call = conversation.call_of(index)
        if call and _reports_a_failure(result):
            names.append(call.name)
    for lookup in context.lookups:
        names += named_in(lookup.query, context.definitions.by_name)[:MOST_NAMED]
    return names


def _reports_a_failure(result: Message) -> bool:
    """It errs towards yes. That makes one tool whole, while a missed failure leaves the model guessing at arguments."""
    if result.failed or opens_with_failure(result.text):
        return True
    return bool(_REFUSES_A_CALL.search(result.text[:OPENING_OF_A_RESULT]))


def with_found_tools_announced(context: ToolContext, checkpoint: Checkpoint, before: ToolForms) -> Checkpoint:
    """The checkpoint in which each look-up's answer names the tools that the look-up has brought back.

    `before` holds the forms that the tools had when the model made the look-ups.
    """
    replaced = dict(checkpoint.replaced)
    for lookup in context.lookups:
        found = [name for name in _found_by(context, lookup) if context.definitions.form_of(name, before) != "whole"]
        if not found:
            continue
        announcement = NOW_DECLARED.format(names=" ".join(found))
        result = context.conversation.messages[lookup.result_index].text
        is_only_for_tools = set(lookup.query.replace(",", " ").split()) <= set(found)
        is_alone = sum(other.result_index == lookup.result_index for other in context.lookups) == 1
        if is_only_for_tools and is_alone and len(result) <= LONGEST_BARE_LOOKUP:
            replaced[lookup.result_index] = (
                announcement  # what the history says about the tool's name would only be noise
            )
        else:
            replaced[lookup.result_index] = f"{replaced.get(lookup.result_index, result)}\n{announcement}"
    return replace(checkpoint, replaced=replaced)


def _found_by(context: ToolContext, lookup: Lookup) -> list[str]:
    named = named_in(lookup.query, context.definitions.by_name)[:MOST_NAMED]
    return named or _described_by(context, lookup.query)


def _described_by(context: ToolContext, text: str) -> list[str]:
    if not text:
        return []
    best = best_of(context.index.scores(text), MOST_DESCRIBED)
    return [name for name in best if context.index.is_described_by(name, text)]
