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
from foldline.evaluation.replay.bill import Bill, with_filler
from foldline.evaluation.replay.replay import Replay, ReplayOutcome
from foldline.upstream.prices import price_of

COMMON_WINDOWS = (comparing.USUAL_WINDOW, 200_000, 400_000, 1_000_000)


@dataclass(frozen=True, slots=True)
class Replayed:
    name: str
    window: int
    price: Price
    assumed: list[str]  # which of "window" and "price" the model did not tell
    billed: float | None  # dollars, if the log holds usage
    behind_proxy: bool  # the log was written behind Foldline or the like, so `billed` is already a compacted bill
    methods: dict[str, ReplayOutcome]


def replayed(
    recording: Recording,
    settings: Settings,
    model: str | None,
    strategies: str | None,
    thresholds: str | None,
    *,
    number: int,
) -> Replayed:
    """`model`, `strategies` and `thresholds` are the flags. `number` labels the progress bar."""
    model_name = model or recording.model
    recording = with_filler(recording, model_name)
    bill = Bill.of(recording, recording.conversation(model_name))
    base = comparing.policy_of(settings, model_name)

    largest_served = bill.peak if bill and not model else 0
    known_window = base.window or _published_window(recording, model_name, largest_served)
    window = known_window or _window_that_holds(largest_served)
    known_price = price_of(settings, model_name)
    price = known_price or TYPICAL_PRICE
    assumed = [what for what, known in (("window", known_window), ("price", known_price)) if not known]

    @cache
    def price_for(logged_model: str) -> Price:
        return price if model else price_of(settings, logged_model) or price

    if strategies or thresholds:
        methods = comparing.methods(base, strategies, thresholds)
    else:
        methods = _usual_methods(base, billed=bill is not None)
    if bill and bill.crowds(window):
        fixed = f"its system prompt and tools take {bill.fixed:,} tokens"
        say(f"{recording.name}: {fixed}, so the window is applied to the logged messages alone.", stderr=True)

    replay = Replay(recording, bill, model_name, window, price_for)
    outcomes = {}
    with progress(len(methods) * len(recording.turns()), f"{number}. {recording.name}") as advance:
        for method, policy in methods.items():
            outcomes[method] = asyncio.run(replay.under(policy.under(Policy(window=window)), advance))

    billed = next(iter(outcomes.values())).baseline.cost if bill else None
    behind_proxy = bool(bill and bill.unrecorded_compactions and recording.client.logs_compactions)
    return Replayed(recording.name, window, price, assumed, billed, behind_proxy, outcomes)


def _published_window(recording: Recording, model: str, largest_served: int) -> int | None:
    """None if the log shows that a larger prompt was served."""
    window = comparing.published_window(model) or recording.client.window
    return window if window and window > largest_served else None


def _window_that_holds(tokens: int) -> int:
    for window in COMMON_WINDOWS:
        if window > tokens:
            return window
    return 2 * tokens


def _usual_methods(base: Policy, *, billed: bool) -> dict[str, Policy]:
    """A real bill is compared with the policy as it is set. Without one, the usual strategies are compared."""
    changed = base.given().keys() - {"window"}
    auto = {"auto": base.under(Policy(threshold="auto"))}
    if not billed:
        usual = comparing.methods(base, None, None)
        return usual if changed & {"strategy", "threshold"} else usual | auto
    if base.threshold == "auto":
        return auto
    name = "as set" if changed else "default"
    return {name: base} | auto
