"""Prometheus metrics. Every label's values are bounded, whatever callers send.

With several workers, PROMETHEUS_MULTIPROC_DIR is set before this is imported, and any worker answers for all.
"""

import os
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, disable_created_metrics, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from foldline.core.errors import Refusal
from foldline.reports.counting.accounts import Account
from foldline.reports.counting.sums import PAID, Sums
from foldline.reports.events import Event, SideCall, Turn

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
LATENCY_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)

# By the name of the sum that each one counts.
_SUMS = {
    "received": ("received_tokens", "Tokens in the clients' requests that were served."),
    "forwarded": ("forwarded_tokens", "Tokens in those requests as they were forwarded."),
    "side_tokens": ("side_call_tokens", "Tokens in Foldline's own calls and their answers."),
    "baseline_tokens": ("baseline_tokens", "Tokens that a client which compacts for itself would have used."),
    "baseline": ("baseline_dollars", "What a client which compacts for itself would have paid."),
    "shadow_folds": ("projected_folds", "Folds that requests in shadow mode would have had."),
    "shadow_saved": ("projected_saved_tokens", "Tokens that requests in shadow mode would have saved."),
    "shadow:paid": ("shadow_paid_dollars", "What requests in shadow mode cost."),
    "projected": ("projected_dollars", "What requests in shadow mode would have cost if compacted."),
    "lookups": ("lookups", "Times that the model asked for something which had been left out."),
    "client_compactions": ("client_compactions", "Times that a client compacted its own history."),
    "prompt": ("prompt_tokens", "Prompt tokens that the upstream reported."),
    "cached": ("cached_tokens", "Prompt tokens that the upstream read from its cache."),
    "recovered": ("overflows_recovered", "Requests served after the upstream had reported an overflow."),
    "past_overflow": ("requests_past_overflow", "Requests served although the client's own was over the budget."),
    "rework": ("rework_calls", "Tool calls repeated after their result was folded away."),
    "uncompacted": ("uncompacted_dollars", "What the clients' own requests would have cost in an endless window."),
    "unpriced": ("unpriced_calls", "Calls whose cost is unknown, and is left out of the dollars."),
    "estimated": ("estimated_requests", "Answers that came with no usage, whose cost is an estimate."),
}


class Metrics:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry = CollectorRegistry()
        requests = self._counter("requests", "Requests to the compacted routes.", "action", "status")
        self._folds = self._counter("folds", "Folds.", "strategy", "cause")
        self._side_calls = self._counter("side_calls", "Calls that Foldline made itself.", "kind", "outcome")
        self._degraded = self._counter("degraded_requests", "Requests served without some part.", "reason")
        self._paid = self._counter("paid_dollars", "What the upstream charged, at known prices.", "kind")
        self._sums = {name: self._counter(*described) for name, described in _SUMS.items()}
        self._bugs = Counter(
            "foldline_bugs_total", "Steps that failed and were skipped.", ["step"], registry=self._registry
        )
        self._refusals = Counter(
            "foldline_refusals_total",
            "Requests refused before compaction, or in relaying.",
            ["code"],
            registry=self._registry,
        )
        self.settings_refused = Gauge(
            "foldline_settings_refused",
            "1 if the latest reload failed, so that older settings are in force.",
            multiprocess_mode="mostrecent",
            registry=self._registry,
        )
        latency = Histogram(
            "foldline_added_latency_seconds",
            "From a request's last byte until it was forwarded.",
            ["action"],
            buckets=LATENCY_BUCKETS,
            registry=self._registry,
        )
        # Looking a series up costs more than counting in it.
        self._requests, self._latency, self._series = (
            cache(requests.labels),
            cache(latency.labels),
            cache(self._open_series),
        )

    def count(self, event: Event, account: Account, sums: Sums) -> None:
        series = self._series(*account)
        for name, amount in sums.items():
            if name in series and amount > 0:
                series[name].inc(amount)
        if isinstance(event, SideCall):
            self._side_calls.labels(*account, event.kind, event.outcome).inc()
        else:
            self._count_turn(event, account)

    def count_bug(self, step: str) -> None:
        self._bugs.labels(step).inc()

    def count_refusal(self, refusal: Refusal) -> None:
        self._refusals.labels(refusal.code or "invalid_request").inc()

    def render(self) -> tuple[bytes, str]:
        registry = self._registry
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
            registry = CollectorRegistry()
            MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        return generate_latest(registry), CONTENT_TYPE

    def _count_turn(self, turn: Turn, account: Account) -> None:
        action = turn.action if turn.command is None else "command"
        self._requests(*account, action, f"{turn.status // 100}xx").inc()
        if turn.command is None:
            self._latency(action).observe(turn.added_seconds)
        if turn.folded:
            self._folds.labels(*account, turn.strategy, turn.cause).inc()
        for reason in set(turn.degraded):
            self._degraded.labels(*account, reason).inc()

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"foldline_{name}_total", meaning, ["tenant", "model", *labels], registry=self._registry)

    def _open_series(self, tenant: str, model: str) -> dict[str, Counter]:
        """They all start at zero, so that `increase` sees the first rare event."""
        paid = {f"paid_{kind}": self._paid.labels(tenant, model, kind) for kind in PAID}
        return paid | {name: counter.labels(tenant, model) for name, counter in self._sums.items()}
