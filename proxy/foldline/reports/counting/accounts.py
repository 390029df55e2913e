"""What an event adds to the sums. It is worked out once, for the metrics and the reports alike."""

from foldline.config.settings import DEFAULT_TENANT, LONGEST_NAME, Settings
from foldline.core.usage import Usage
from foldline.costs.cache import ALWAYS_CACHED_PREFIX
from foldline.reports.counting.client_compaction import ClientCompactions
from foldline.reports.counting.money import Pricer
from foldline.reports.counting.rereading import RereadCounter
from foldline.reports.counting.rework import Rework
from foldline.reports.counting.sizes import Sizes, sizes_of
from foldline.reports.counting.sums import Sums, paid_in
from foldline.reports.events import Event, SideCall, Turn, is_failure
from foldline.reports.storing.rows import storable

Account = tuple[str, str]  # a tenant and a model

MOST_ACCOUNTS = 200  # each is a set of Prometheus series, and callers choose the models' names
OTHER = "other"  # in place of a name that has no account
REFUSALS = (400, 401, 403, 404, 422)  # the statuses with which an upstream may answer a model that it does not know
# The reasons for a degraded request that an operator can do something about, and so gets advice on.
ADVISED_REASONS = ("window_unknown", "history_rewritten", "chain_relayed")


class Accounts:
    def __init__(self, settings: Settings) -> None:
        self._open: dict[Account, Account] = {}  # from the names as they came to those that are stored
        self._pricer = Pricer(settings)
        self._rework = Rework()
        self._rereads = RereadCounter()
        self._client_compactions = ClientCompactions()
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        self._tenants = {DEFAULT_TENANT, *settings.tenants}
        self._clients_compact_by_hand = settings.clients_compact_by_hand
        self._pricer.configure(settings)

    def of(self, event: Event) -> Account:
        """The tenant and model to count the event under."""
        tenant = event.subject.tenant
        model = event.subject.model[:LONGEST_NAME]
        if (tenant, model) in self._open:
            return self._open[tenant, model]
        # A name that no upstream has accepted takes no place from one that works.
        unproven = isinstance(event, Turn) and (event.command is not None or event.status in REFUSALS)
        if unproven or len(self._open) >= MOST_ACCOUNTS:
            return (tenant if tenant in self._tenants else OTHER), OTHER
        self._open[tenant, model] = storable(tenant), storable(model)
        return self._open[tenant, model]

    def sums(self, event: Event) -> Sums:
        """It remembers a turn in order to judge the next, so it must be called once for each."""
        if isinstance(event, SideCall):
            return _without_zeros(self._of_side_call(event))
        return self.sums_of_turn(event, self.sizes(event))

    def sizes(self, turn: Turn) -> Sizes:
        """This too must be called once for each turn."""
        return sizes_of(turn, self._rereads.count(turn))

    def sums_of_turn(self, turn: Turn, sizes: Sizes) -> Sums:
        if turn.command is not None:
            return _without_zeros({"folds": turn.folded})
        rework = self._rework.count(turn)
        sums = _counts(turn, rework)
        for sign in self._signs(turn):
            sums[sign] = 1
            sums[f"last:{sign}"] = turn.time
        if turn.served:
            sums |= _tokens(turn, sizes)
        if turn.usage:
            sums |= _caching(turn, sizes, turn.usage)
        if turn.usage or turn.served:
            sums |= self._pricer.of_turn(turn, sizes)
        if turn.shadow or turn.rollout < 1:
            sums |= _of_its_group(turn, rework, sums)
        return _without_zeros(sums)

    def _of_side_call(self, call: SideCall) -> Sums:
        sums: Sums = {"side_calls": 1}
        if call.kind == "summary" and call.outcome == "ok":
            sums["last:summary_ok"] = call.time
        elif call.kind == "summary":
            sums["summaries_failed"] = 1
            sums["last:summary_failed"] = call.time
        if not call.usage:
            sums["unpriced"] = call.outcome != "failed"
            return sums
        tokens = call.usage.input + call.usage.output
        sums["side_tokens"] = tokens
        sums["tokens_saved"] = -tokens
        return sums | self._pricer.of_side_call(call, call.usage)

    def _signs(self, turn: Turn) -> list[str]:
        """What this turn shows of the troubles that `advice` looks for."""
        signs: list[str] = [reason for reason in turn.degraded if reason in ADVISED_REASONS]
        if turn.action == "bypassed" and not turn.degraded:
            signs.append("relayed")
        if not self._clients_compact_by_hand and self._client_compactions.just_happened(turn):
            signs.append("client_compactions")
        return signs


def _without_zeros(sums: Sums) -> Sums:
    return {name: amount + 0 for name, amount in sums.items() if amount}  # adding 0 turns True into 1


def _counts(turn: Turn, rework: int) -> Sums:
    sums: Sums = {
        "requests": 1,
        "last:request": turn.time,
        "failed": is_failure(turn.status),
        "degraded": bool(turn.degraded),
        "lookups": len(turn.lookups) if turn.served else 0,  # a request that failed comes again
    }
    if turn.shadow:  # the model saw every result, so no call was repeated for want of one
        sums["shadow_folds"] = turn.cause is not None
    else:
        sums["folds"] = turn.cause is not None
        sums["rework"] = rework
    return sums


def _tokens(turn: Turn, sizes: Sizes) -> Sums:
    return {
        "received": turn.before,
        "forwarded": sizes.sent,
        "baseline_tokens": sizes.own.tokens,
        "tokens_saved": sizes.own.tokens - sizes.sent,
        "shadow_saved": sizes.sent - turn.after,
        "recovered": turn.action == "recovered",
        "past_overflow": turn.budget is not None and sizes.sent <= turn.budget < turn.before,
    }


def _caching(turn: Turn, sizes: Sizes, usage: Usage) -> Sums:
    prefix_unchanged = turn.shadow or not sizes.refolded
    cacheable = prefix_unchanged and sizes.sent - sizes.appended >= ALWAYS_CACHED_PREFIX
    return {"prompt": usage.input, "cached": usage.cache_read, "cacheable": cacheable}


def _of_its_group(turn: Turn, rework: int, sums: Sums) -> Sums:
    """What a projection and a rollout's comparison need, under the name of the turn's group."""
    group = "shadow" if turn.shadow else "live"
    return {
        f"{group}:requests": 1,
        f"{group}:in_rollout": 0 < turn.rollout < 1,
        f"{group}:failed": sums["failed"],
        f"{group}:rework": rework,  # in shadow mode, this is how often the model repeats such calls anyway
        f"{group}:priced": sums.get("priced", 0),
        f"{group}:paid": paid_in(sums),
        f"{group}:served": turn.served,
        f"{group}:seconds": turn.seconds if turn.served else 0,
    }
