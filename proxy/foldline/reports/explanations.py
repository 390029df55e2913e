"""The sentences that explain the reports. The dashboard, the commands and the chat all take them from here."""

from foldline.core.money import dollars
from foldline.reports.views import Figures, Projection

CAUSES = {
    "threshold": "The prompt passed the threshold.",
    "pays": "Reading the old steps again had cost as much as a fold.",
    "cold_cache": "The provider's cache had expired, so the whole prompt had to be written again anyway.",
    "manual": "Someone asked for a fold.",
    "overflow": "The upstream refused the prompt as too long.",
}

DEGRADED = {
    "store": "The store could not be reached, so replicas may have folded differently.",
    "summary": "The summary was not ready, so the note was written without it.",
    "delegate": "A large result could not be read by a second model, so it was clipped.",
    "embeddings": "Embeddings were not available, so recall searched by words alone.",
    "window_unknown": "The model's window is not known, so a fold may come too late.",
    "truncated": "The upstream cut the prompt short without saying so.",
    "history_rewritten": "The client rewrote messages that had been folded, so the fold could not hold.",
    "rewrite_refused": "The upstream refused the compacted request, so the client's own was sent.",
    "error": "A step of Foldline's failed and was skipped. The log names it.",
    "reporting": "An earlier request could not be counted. The log says why.",
}


def saving(figures: Figures) -> str:
    if not (money := figures.money):
        return "The cost is unknown, since no call had a known price." if figures.requests else "There was no request."
    share = f" ({abs(money.saved) / money.baseline:.0%})" if money.baseline else ""
    verdict = f"{dollars(abs(money.saved))} {'more' if money.saved < 0 else 'saved'}{share}"
    baseline = f"{dollars(money.baseline)} for a client that compacts for itself"
    return f"Paid {dollars(money.paid.total)}, against {baseline}: {verdict if money.saved else 'the same'}."


def projection(projected: Projection) -> str:
    money = "" if projected.saved is None else f" and {dollars(projected.saved)} of {dollars(projected.paid)}"
    folds = f"{projected.folds:,} {'fold' if projected.folds == 1 else 'folds'}"
    return f"In shadow mode, {folds} would have saved {projected.tokens_saved:,} tokens{money}, before any side calls."
