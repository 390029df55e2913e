"""From sums to the figures that people read."""

from collections import defaultdict
from collections.abc import Mapping

from foldline.reports.counting.sums import PAID
from foldline.reports.views import Figures, Money, Paid, Projection


def figures_of(stored: Mapping[str, float]) -> Figures:
    sums = defaultdict(float, stored)

    def count(name: str) -> int:
        return round(sums[name])

    return Figures(
        requests=count("requests"),
        failed_requests=count("failed"),
        tokens_received=count("received"),
        tokens_forwarded=count("forwarded"),
        side_call_tokens=count("side_tokens"),
        tokens_saved=count("received") - count("forwarded") - count("side_tokens"),
        saved_against_baseline=count("tokens_saved"),
        shadow_tokens_saved=count("shadow_saved"),
        tokens_cached=count("cached"),
        cache_hit_rate=min(count("cached") / count("prompt"), 1) if count("prompt") else None,
        folds=count("folds"),
        lookups=count("lookups"),
        overflows_recovered=count("recovered"),
        degraded_requests=count("degraded"),
        side_calls=count("side_calls"),
        requests_past_overflow=count("past_overflow"),
        rework_calls=count("rework"),
        money=_money(sums) if count("priced") else None,
        projected=_projection(sums) if count("shadow:requests") else None,
    )


def _money(sums: Mapping[str, float]) -> Money:
    paid = {kind: sums[f"paid_{kind}"] for kind in PAID}
    total = sum(paid.values())
    return Money(
        paid=Paid(**paid, total=total),
        baseline=_tidy(total + sums["saved"]),
        saved=_tidy(sums["saved"]),
        uncompacted=sums["uncompacted"],
        net=_tidy(sums["uncompacted"] - total),
        estimated_requests=round(sums["estimated"]),
        unpriced_calls=round(sums["unpriced"]),
    )


def _projection(sums: Mapping[str, float]) -> Projection:
    priced = sums["shadow:priced"] > 0
    return Projection(
        requests=round(sums["shadow:requests"]),
        folds=round(sums["shadow_folds"]),
        tokens_saved=round(sums["shadow_saved"]),
        paid=sums["shadow:paid"] if priced else None,
        saved=_tidy(sums["shadow:paid"] - sums["projected"]) if priced else None,
    )


def _tidy(dollars: float) -> float:
    """Sums of floats differ in their last bits, which must not read as a loss."""
    return round(dollars, 9) + 0.0  # adding 0.0 turns -0.0 into 0.0
