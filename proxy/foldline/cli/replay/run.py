"""One conversation's replay: its window, its prices, the policies to compare, and their outcomes."""

import asyncio
from dataclasses import dataclass
from functools import cache

from foldline.cli import comparing
from foldline.cli.output import progress, say
from foldline.config.policy import Policy
from foldline.config.settings import Price, Settings
from foldline.costs.billing import TYPICAL_PRICE
from foldline.evaluation.recordings import Recording
from foldline.evaluation.replay.bill import Bill
from foldline.evaluation.replay.replay import Outcome, Replay
from foldline.upstream.prices import price_of

WINDOWS = (comparing.USUAL_WINDOW, 200_000, 400_000, 1_000_000)  # for a log that shows only that its prompts fitted


@dataclass(frozen=True, slots=True)
class Replayed:
    name: str
    window: int
    price: Price
    assumed: list[str]  # which of those two the model did not tell
    billed: float | None  # dollars, if the log holds usage
    methods: dict[str, Outcome]


def replayed(
    recording: Recording,
    settings: Settings,
    model: str | None,
    strategies: str | None,
    thresholds: str | None,
    *,
    number: int,
) -> Replayed:
    name = model or recording.model
    bill = Bill.of(recording, recording.conversation(name))
    base, price = comparing.policy_of(settings, name), price_of(settings, name)
    peak = bill.peak if bill and not model else 0
    published = comparing.published_window(name) or recording.client.window or 0
    window = base.window or (published if published > peak else None)
    assumed = [what for what, known in (("window", window), ("price", price)) if not known]
    window, price = window or next((size for size in WINDOWS if size > peak), 2 * peak), price or TYPICAL_PRICE

    @cache
    def price_for(logged_model: str) -> Price:
        return (None if model else price_of(settings, logged_model)) or price

    chosen = strategies or thresholds
    methods = comparing.methods(base, strategies, thresholds) if chosen else _usual_methods(base, billed=bool(bill))
    if bill and bill.crowds(window):
        fixed = f"its system prompt and tools take {bill.fixed:,} tokens"
        say(f"{recording.name}: {fixed}, so the window is applied to the logged messages alone.", stderr=True)
    replay = Replay(recording, bill, name, window, price_for)
    with progress(len(methods) * len(recording.turns()), f"{number}. {recording.name}") as advance:
        outcomes = {
            method: asyncio.run(replay.under(policy.under(Policy(window=window)), advance))
            for method, policy in methods.items()
        }
    billed = next(iter(outcomes.values())).baseline.cost if bill else None
    return Replayed(recording.name, window, price, assumed, billed, outcomes)


def _usual_methods(base: Policy, *, billed: bool) -> dict[str, Policy]:
    """A real bill is compared with the policy as it is set. Without one, the usual strategies are compared."""
    changed = base.given().keys() - {"window"}
    auto = {"auto": base.under(Policy(threshold="auto"))}
    if not billed:
        return comparing.methods(base, None, None) | ({} if changed & {"strategy", "threshold"} else auto)
    return auto if base.threshold == "auto" else {"as set" if changed else "default": base} | auto
