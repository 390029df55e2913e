"""Turning the prompt that was decided on into a request. One rule covers chains, folds, branches and commands:

If the prompt starts with what the upstream holds, the request names that and sends the rest. Otherwise it sends the
whole prompt, and its answer starts a new chain. Where the rest is just what the client sent, its own bytes go.
"""

from typing import NamedTuple

from foldline.config.settings import RequestLimits
from foldline.dialects.responses import stored
from foldline.gateway.chains.values import Chain, Prefix
from foldline.gateway.decision import Decision


class Outgoing(NamedTuple):
    body: bytes
    prompt: Prefix | None = None  # all the items that the model is to read; None if they are not known
    names_parent: bool = False
    relies_on_upstream: bool = False  # Foldline knows the history, and leaves it to the upstream to supply


def outgoing(decision: Decision, chain: Chain, limits: RequestLimits, *, upstream_holds: bool) -> Outgoing:
    """For a request whose history was assembled. `upstream_holds` says that `chain.held` can be named."""
    held = chain.held if upstream_holds else None
    may_go_as_sent = held is not None and chain.client_body_is_valid
    if not decision.request.mode.rewrites:
        return _as_sent(chain)
    if may_go_as_sent and decision.bypassed:
        return _as_sent(chain)._replace(relies_on_upstream=True)

    if not chain.parent:
        is_unchanged = decision.body is decision.request.incoming.body
        if is_unchanged and may_go_as_sent:
            return _as_sent(chain)._replace(relies_on_upstream=True)
        return Outgoing(decision.body)

    decided = stored.split(decision.body, limits)
    if held is None or held.items is None or not held.items.is_start_of(decided.items):
        return Outgoing(decision.body, Prefix().extended(decided.items))
    rest = decided._replace(items=decided.items[held.items.length :])
    is_what_the_client_sent = tuple(rest.items) == chain.own_items and rest.fields == decision.request.parsed.fields
    body = chain.client_body if may_go_as_sent and is_what_the_client_sent else rest.encoded(held.response_id)
    return Outgoing(body, held.items.extended(rest.items), names_parent=True, relies_on_upstream=True)


def _as_sent(chain: Chain) -> Outgoing:
    before: Prefix | None = Prefix()
    if chain.parent:
        before = chain.held.items if chain.held else None
    prompt = None if before is None else before.extended(chain.own_items)
    return Outgoing(chain.client_body, prompt, names_parent=bool(chain.parent))
