"""The planner's steps for tool definitions. `compaction/tools/` chooses their forms, and this module says when:

1. Under `fold_tools: crowded`, they are first shortened at a fold, if they crowd the budget. Under `always`, at once.
2. Each later fold may choose anew. So may a request whose client has changed its tools, since that loses the cache.
3. So may the first real request after a greeting, by which the tools were chosen blindly.
4. Otherwise, a tool changes only when it is needed.

Shortened tools leave more room, so a situation's sizes and budget are always for the forms of its checkpoint.
"""

from dataclasses import replace

from foldline.compaction.recall.lookups.methods import LookupMethod
from foldline.compaction.thresholds import budget_for, request_budget
from foldline.compaction.tools import choice, needs
from foldline.compaction.tools.needs import ToolContext
from foldline.core.budget import Budget, Limits
from foldline.core.checkpoint import Checkpoint
from foldline.core.tools import ALL_WHOLE, ToolForms
from foldline.costs.rates import Rates
from foldline.dialects import content
from foldline.dialects.tools import definitions, shortened
from foldline.gateway.planning.values import Situation
from foldline.gateway.request import ClientRequest

BETA_HEADER = "anthropic-beta"


def between_folds(situation: Situation, checkpoint: Checkpoint, method: LookupMethod | None) -> Checkpoint:
    """The checkpoint with the forms that this turn calls for, whether or not it folds."""
    request, forms = situation.request, checkpoint.tools
    if request.policy.fold_tools == "off":
        return replace(checkpoint, tools=ALL_WHOLE)

    context = _context(request, method)
    has_other_tools = forms.chosen_from != request.conversation.definitions.digest
    if has_other_tools or (forms.listed and choice.task_follows_a_greeting(context)):
        chosen = _chosen(situation, context, forms)
        if chosen != forms:
            return replace(checkpoint, tools=chosen)
    needed = needs.needed_tools(context, forms)
    if not needed:
        return checkpoint
    in_history = shortened.can_add_in_history(request.parsed) and needs.may_be_added(context, forms, needed)
    checkpoint = needs.with_found_tools_announced(context, checkpoint, before=forms)
    return replace(checkpoint, tools=needs.brought_back(context, forms, needed, in_history=in_history))


def at_a_fold(situation: Situation, checkpoint: Checkpoint, method: LookupMethod | None) -> Checkpoint:
    """The checkpoint with the forms that the tools are to have after this fold."""
    request = situation.request
    if request.policy.fold_tools == "off" or not request.conversation.definitions.can_shorten_any:
        return checkpoint
    return replace(checkpoint, tools=_chosen(situation, _context(request, method), checkpoint.tools))


def are_due_at_once(request: ClientRequest) -> bool:
    return request.policy.fold_tools == "always" and request.conversation.definitions.can_shorten_any


def changes_the_prefix(before: ToolForms, after: ToolForms) -> bool:
    """Whether the `tools` field changes. Nothing of the prompt is then in the provider's cache."""
    return (before.terse, before.listed, before.notice) != (after.terse, after.listed, after.notice)


def _chosen(situation: Situation, context: ToolContext, previous: ToolForms) -> ToolForms:
    limit = situation.budget.limit
    if are_due_at_once(situation.request) or choice.crowd_out_the_history(context.conversation, limit):
        return choice.choose_forms(context, previous, limit)
    return ALL_WHOLE


def _context(request: ClientRequest, method: LookupMethod | None) -> ToolContext:
    fields, conversation = request.parsed.fields, request.conversation
    return ToolContext(
        conversation,
        system_prompt="\n".join(content.system_texts(request.parsed)),
        in_tool_choice=definitions.names_in_tool_choice(fields),
        never_shortened=request.policy.protected_tools,
        lookup_method=method,
    )


# Sizes and headers under given forms


def situation_under(situation: Situation, forms: ToolForms, *, same_limit: bool = False) -> Situation:
    """With `same_limit`, the budget's limit stays, since the upstream's refusal has set it."""
    if forms == situation.request.conversation.tool_forms:
        return situation
    request, limits = request_under(situation.request, forms), situation.limits
    if same_limit:
        limits_from_refusal = Limits(input=limits.upstream_tokens(situation.budget.limit), ratio=limits.ratio)
        budget = budget_for(request.policy, limits_from_refusal, request.conversation.fixed, None)
    else:
        budget = budget_under(request, forms, limits, situation.rates)
    return replace(situation, request=request, budget=budget)


def budget_under(request: ClientRequest, forms: ToolForms, limits: Limits, rates: Rates) -> Budget:
    conversation = request.conversation.with_tool_forms(forms)
    return request_budget(conversation, request.policy, limits, request.parsed.output_limit, rates.price_steps)


def request_under(request: ClientRequest, forms: ToolForms) -> ClientRequest:
    """The request with its tools counted in these forms, and with the header that the upstream needs for them."""
    conversation = request.conversation.with_tool_forms(forms)
    if conversation is request.conversation:
        return request
    route, beta = request.route, request.dialect.TOOL_ADDITION_BETA
    clients_betas = route.headers.get(BETA_HEADER, "")
    if forms.added and request.mode.rewrites and beta not in clients_betas:
        betas = f"{clients_betas},{beta}" if clients_betas else beta
        route = replace(route, headers={**route.headers, BETA_HEADER: betas})
    return replace(request, parsed=replace(request.parsed, conversation=conversation), route=route)
