"""What an event adds to the sums. It is worked out once, for the metrics and the reports alike."""

from foldline.config.settings import DEFAULT_TENANT, LONGEST_NAME, Settings
from foldline.core.conversation import Conversation
from foldline.core.usage import Usage
from foldline.reports.counting.client_compaction import ClientCompactions
from foldline.reports.counting.money import Pricer
from foldline.reports.counting.rework import Rework
from foldline.reports.counting.sizes import Sizes, sizes_of
from foldline.reports.counting.sums import Sums, paid_in
from foldline.reports.events import Event, SideCall, Turn, is_failure
from foldline.reports.storing.tables import storable

Account = tuple[str, str]  # a tenant and a model

MOST_ACCOUNTS = 200
OTHER = "other"
ALWAYS_CACHEABLE = 4096  # tokens; every provider with a cache takes a prefix of this length


class Accounts:
    def __init__(self, settings: Settings) -> None:
        self._pricer = Pricer(settings)
        self.configure(settings)
        self._open: dict[Account, Account] = {}
        self._rework, self._client_compactions = Rework(), ClientCompactions()

    def configure(self, settings: Settings) -> None:
        self._tenants = {DEFAULT_TENANT, *settings.tenants}
        self._pricer.configure(settings)

    def of(self, event: Event) -> Account:
        """The tenant and model to count it under. Callers choose these, so only so many get an account of their own."""
        names = event.subject.tenant, event.subject.model[:LONGEST_NAME]
        if account := self._open.get(names):
            return account
        # A name that the upstream refuses takes no place from one that works.
        refused = isinstance(event, Turn) and (event.command is not None or event.status in (400, 401, 403, 404, 422))
        if refused or len(self._open) >= MOST_ACCOUNTS:
            return names[0] if names[0] in self._tenants else OTHER, OTHER
        return self._open.setdefault(names, (storable(names[0]), storable(names[1])))

    def sums(self, event: Event) -> Sums:
        if isinstance(event, SideCall):
            sums = self._side_call(event)
        elif event.command is not None:
            sums = {"folds": event.folded}
        else:
            sums = self._turn(event)
        return {name: amount + 0 for name, amount in sums.items() if amount}  # adding 0 turns True into 1

    def _side_call(self, call: SideCall) -> Sums:
        sums: Sums = {"side_calls": 1}
        if call.kind == "summary" and call.outcome == "ok":
            sums["last:summary_ok"] = call.time
        elif call.kind == "summary":
            sums |= {"summaries_failed": 1, "last:summary_failed": call.time}
        if not call.usage:
            return sums | {"unpriced": call.outcome != "failed"}
        tokens = call.usage.input + call.usage.output
        sums |= {"side_tokens": tokens, "tokens_saved": -tokens}
        return sums | self._pricer.of_side_call(call, call.usage)

    def _turn(self, turn: Turn) -> Sums:
        sizes, rework = sizes_of(turn), self._rework.count(turn)
        sums = _counts(turn, rework) | self._signs(turn)
        if turn.served:
            sums |= _tokens(turn, sizes)
        if turn.usage:
            sums |= _caching(turn, sizes, turn.usage)
        if turn.usage or turn.served:
            sums |= self._pricer.of_turn(turn, sizes)
        return sums | _of_its_group(turn, sizes, rework, sums)

    def _signs(self, turn: Turn) -> Sums:
        """What advice is drawn from: how often each was seen, and when last."""
        signs: list[str] = [reason for reason in turn.degraded if reason in ("window_unknown", "history_rewritten")]
        if self._client_compactions.just_happened(turn):
            signs.append("client_compactions")
        return dict.fromkeys(signs, 1) | {f"last:{sign}": turn.time for sign in ("request", *signs)}


def _counts(turn: Turn, rework: int) -> Sums:
    return {
        "requests": 1,
        "failed": is_failure(turn.status),
        "degraded": bool(turn.degraded),
        "shadow_folds" if turn.shadow else "folds": turn.cause is not None,
        "rework": 0 if turn.shadow else rework,
        "lookups": len(turn.lookups) if turn.served else 0,  # a request that failed comes again
    }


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
    sent_before = sizes.sent - (turn.before - sizes.previous)
    cacheable = sent_before >= ALWAYS_CACHEABLE and (turn.shadow or not sizes.refolded)
    return {"prompt": usage.input, "cached": usage.cache_read, "cacheable": cacheable}


def _of_its_group(turn: Turn, sizes: Sizes, rework: int, sums: Sums) -> Sums:
    """What a rollout compares, under the name of the turn's group."""
    compared = {
        "requests": 1,
        "failed": sums["failed"],
        "rework": rework,  # in shadow mode the model saw the result, so this is how often it repeats calls anyway
        "priced": sums.get("priced", 0),
        "paid": paid_in(sums),
        "served": turn.served,
        "seconds": turn.seconds if turn.served else 0,
        "conversations": turn.served and _is_second_request(turn.conversation, sizes.answer),
    }
    return {f"{'shadow' if turn.shadow else 'live'}:{name}": amount for name, amount in compared.items()}


def _is_second_request(conversation: Conversation | None, answer: int) -> bool:
    """A conversation is counted here, since without a label its id is known only from its second request on."""
    if not (conversation and answer):
        return False
    return next(n for n, message in enumerate(conversation.messages) if n and message.role == "assistant") == answer
