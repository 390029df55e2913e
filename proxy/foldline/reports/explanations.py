"""The sentences that explain the reports. The dashboard, the commands and the chat all take them from here."""

from foldline.costs.billing import dollars
from foldline.reports.views import Figures, Projection

CAUSES = {
    "threshold": "The prompt passed the threshold.",
    "pays": "Reading the old steps again had cost as much as a fold.",
    "cold_cache": "The provider's cache had expired, so the whole prompt had to be written again anyway.",
    "manual": "Someone asked for a fold.",
    "overflow": "The upstream refused the prompt as too long.",
    "tools": "The tool definitions were shortened, or one that was needed came back.",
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
    "chain_relayed": "Part of the history that the provider holds could not be found, so Foldline did not see it.",
    "error": "A step of Foldline's failed and was skipped. The log names it.",
    "reporting": "An earlier request could not be counted. The log says why.",
}


NOTHING_TO_FOLD = "A fold was asked for, but the strategy found nothing that it could make smaller."


def saving(figures: Figures) -> str:
    money = figures.money
    if not figures.requests and not money:
        return "There was no request."
    if not money and figures.failed_requests == figures.requests:
        return "No request was served."
    if not money:
        return "The cost is unknown, since no call had a known price."
    verdict = "the same"
    if money.saved:
        verdict = f"{dollars(abs(money.saved))} {'more' if money.saved < 0 else 'saved'}"
    if money.saved and money.baseline:
        verdict += f" ({abs(money.saved) / money.baseline:.0%})"
    baseline = f"{dollars(money.baseline)} for a client that compacts for itself"
    return f"Paid {dollars(money.paid.total)}, against {baseline}: {verdict}."


def projection(projected: Projection) -> str:
    saved = counted(projected.tokens_saved, "token")
    if projected.saved is not None:
        saved += f" and {dollars(projected.saved)} of {dollars(projected.paid)}"
    return f"In shadow mode, {counted(projected.folds, 'fold')} would have saved {saved}, before any side calls."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
