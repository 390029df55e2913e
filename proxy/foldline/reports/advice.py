"""Says when Foldline is doing nothing or harm, and what to change. Advice goes away once its cause has."""

from collections import defaultdict
from collections.abc import Mapping

from foldline.reports.views import Advice

RECENT = 86_400  # seconds before the latest request, within which a client's habit still counts
ENOUGH_MISSES = 5  # prompts that could have been read from the cache
ENOUGH_FAILURES = 2  # of a summary or a fold, or trimmed histories; a single one may be chance

CLIENT_COMPACTS = Advice(
    code="client_compacts_first",
    problem="The client compacts its own history, so Foldline's folds come too late to matter.",
    remedy=(
        "Turn that off in the client, as `foldline run` does for the agents that it knows, "
        "or set `threshold` below where it compacts."
    ),
)
FOLDS_DO_NOT_HOLD = Advice(
    code="history_rewritten",
    problem="Folds do not hold, because the client rewrites or drops its earlier messages.",
    remedy="Turn off the client's own trimming of its history, or set `strategy: off` for it.",
)
CLIENT_TRIMS = Advice(
    code="client_trims",
    problem="The client drops its oldest messages, so they are lost before Foldline can fold them.",
    remedy="Raise the context size or message limit in the client's own settings, as far as it goes.",
)
CHAIN_RELAYED = Advice(
    code="chain_relayed",
    problem="Foldline could not put together a history that the provider holds, so it was not compacted.",
    remedy="Start a new chain through Foldline with `store` on, or have the client send its whole history.",
)
RELAYED = Advice(
    code="relayed",
    problem="Requests are relayed without compaction, because the provider holds or manages their history.",
    remedy="Have the client send its history itself, without `conversation` or `context_management`.",
)
WINDOW_UNKNOWN = Advice(
    code="window_unknown",
    problem="The model's window is not known, so a fold may come only after the upstream has refused a prompt.",
    remedy="Set `window` for this model, as in `--context-window 128k`.",
)
SUMMARIES_FAIL = Advice(
    code="summaries_failing",
    problem="Summaries keep failing, so notes are written without them.",
    remedy="Look for `side call` in the log, then set `summary_model` to a model that answers, or to `none`.",
)
NO_CACHE_HITS = Advice(
    code="no_cache_hits",
    problem="The provider has never reported a cache hit, so each prompt may be billed in full.",
    remedy="Turn on prompt caching and keep the system prompt unchanged. If there is no cache, lower `threshold`.",
)


def advice_for(stored: Mapping[str, float]) -> list[Advice]:
    """For the sums of one conversation, or of one tenant and model."""
    sums = defaultdict(float, stored)

    def seen_within(seconds: float, sign: str) -> bool:
        """Before the latest request."""
        return sums[f"last:{sign}"] > 0 and sums["last:request"] - sums[f"last:{sign}"] <= seconds

    def recurs(sign: str) -> bool:
        return seen_within(RECENT, sign) and sums[sign] >= ENOUGH_FAILURES

    summaries_fail = (
        sums["last:summary_failed"] > sums["last:summary_ok"]
        and seen_within(RECENT, "summary_failed")
        and sums["summaries_failed"] >= ENOUGH_FAILURES
    )
    conditions = [
        (CLIENT_COMPACTS, seen_within(RECENT, "client_compactions")),
        (CLIENT_TRIMS, recurs("client_trims")),
        (FOLDS_DO_NOT_HOLD, recurs("history_rewritten") and not recurs("client_trims")),  # trimming is the cause
        (CHAIN_RELAYED, seen_within(RECENT, "chain_relayed")),
        (RELAYED, seen_within(RECENT, "relayed")),
        (WINDOW_UNKNOWN, seen_within(0, "window_unknown")),
        (SUMMARIES_FAIL, summaries_fail),
        (NO_CACHE_HITS, sums["cacheable"] >= ENOUGH_MISSES and not sums["cached"]),
    ]
    return [advice for advice, applies in conditions if applies]
