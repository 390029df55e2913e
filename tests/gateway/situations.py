"""Builds what the planner is given, so that it can be tested with no store, provider or clock."""

import json
from functools import partial

from foldline.compaction.thresholds import request_budget
from foldline.config.settings import Settings
from foldline.core.budget import Limits
from foldline.dialects import chat as dialect
from foldline.dialects.parsing.reader import Reader
from foldline.gateway.access.admission import admit
from foldline.gateway.access.callers import Callers
from foldline.gateway.access.routing import Router
from foldline.gateway.planning.values import (
    Answers,
    Situation,
    StoredState,
)
from foldline.gateway.rates import ModelRates
from foldline.gateway.recall.index_cache import Indexes
from foldline.gateway.request import Incoming
from foldline.upstream.transport import Simulated
from tests.histories import chat, system, tool_loop, user

WINDOW, NOW = 4000, 1_000_000.0
SHORT = [system(), *chat(3), user("And now?")]
NEAR_A_FOLD = [system(), user("Read them."), *tool_loop(7)]
DUE = [system(), user("Read them."), *tool_loop(9)]  # past the threshold, and within the window
TOO_LONG = [system(), user("Read them."), *tool_loop(20)]
OTHER_UPSTREAM = {"other": {"url": "http://127.0.0.1:9/other/v1", "models": ["small"]}}
NOT_REWRITTEN = Answers(folded_length_if_rewritten=0)


def situation(messages, headers=None, *, preview=False, limits=None, policy=None, fields=None, **stored):
    """`fields` are further ones of the request's body, and `stored` those of the `StoredState`."""
    context = {"summary_model": "none", **(policy or {})}
    settings = Settings(upstream="http://127.0.0.1:9/v1", upstreams=OTHER_UPSTREAM, context=context)
    body = json.dumps({"model": "model", "max_tokens": 100, "messages": messages, **(fields or {})}).encode()
    incoming, callers = Incoming(dialect, body, headers or {}), Callers(settings)
    parsed = Reader(settings.limits, 0).read(dialect, body)
    router = Router(settings, Simulated(None))
    request = admit(incoming, callers.identify(incoming.headers), parsed, callers, router, preview=preview)
    limits = limits or Limits(WINDOW)
    budget = request_budget(request.conversation, request.policy, limits, parsed.output_limit)
    rates = ModelRates(settings).of(request, limits)
    return Situation(request, StoredState(**stored), limits, budget, rates, NOW, partial(Indexes().following, "me"))
