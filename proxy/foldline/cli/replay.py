"""`foldline replay`: what compaction would have cost and kept on recorded conversations."""

import asyncio
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated

import typer

from foldline.cli import comparing
from foldline.cli.options import AsJson, Options, with_options
from foldline.cli.output import dollars, percent, print_json, progress, say, table
from foldline.config.policy import Policy
from foldline.config.settings import Price
from foldline.upstream.prices import price_of

if TYPE_CHECKING:
    from foldline.evaluation.recordings import Recording
    from foldline.evaluation.replay.replay import Outcome


@dataclass(frozen=True, slots=True)
class _Replayed:
    name: str
    window: int
    price: Price
    assumed: list[str]  # which of those two the model did not tell
    methods: dict[str, "Outcome"]


@with_options
def replay(
    options: Options,
    files: comparing.Files,
    strategies: comparing.Strategies = None,
    thresholds: comparing.Thresholds = None,
    model: Annotated[str | None, typer.Option(help="Whose window and prices. Default: each file's own.")] = None,
    as_json: AsJson = False,
) -> None:
    """Compare strategies on recorded conversations, with no model and no network."""
    from foldline.evaluation.replay.replay import overall
    from foldline.evaluation.replay.simulation import TYPICAL_PRICE

    settings, shelf, results = options.settings(), comparing.Shelf(files), list[_Replayed]()
    comparing.quieten()
    for recording in shelf:
        name = model or recording.model
        base, price = comparing.policy_of(settings, name), price_of(settings, name)
        window = base.window or comparing.published_window(name)
        assumed = [what for what, known in (("window", window), ("price", price)) if not known]
        window, price = window or comparing.USUAL_WINDOW, price or TYPICAL_PRICE
        methods = comparing.methods(base.under(Policy(window=window)), strategies, thresholds)
        results.append(_Replayed(recording.name, window, price, assumed, _replay(recording, name, methods, price)))
        if not as_json:
            _show(results[-1])
    names = dict.fromkeys(method for result in results for method in result.methods)
    totals = {name: overall([r.methods[name] for r in results if name in r.methods]) for name in names}
    if as_json:
        each = [asdict(result) | {"price": result.price.model_dump()} for result in results]
        print_json({"conversations": each, "all": {name: asdict(outcome) for name, outcome in totals.items()}})
    elif results:
        if len(results) > 1:
            say(f"All {len(results)} conversations", "bold")
            _table(totals)
        say("bill: the cost against the same turns uncompacted, both cached.", "dim")
        say("user to names: the share still in the prompt just after a fold.", "dim")
        say("Summaries are placeholders here: they are billed, and hold no fact.", "dim")
    shelf.finish()


def _replay(recording: "Recording", model: str, methods: dict[str, Policy], price: Price) -> dict[str, "Outcome"]:
    from foldline.evaluation.probes.facts import Facts
    from foldline.evaluation.replay import replay

    facts = Facts(recording.conversation(model))
    with progress(len(methods) * len(recording.turns()), recording.name) as advance:
        return {
            name: asyncio.run(replay.replay(recording, facts, model, policy, price, advance))
            for name, policy in methods.items()
        }


def _show(result: _Replayed) -> None:
    first, price = next(iter(result.methods.values())), result.price
    window, rates = ((" (assumed)" if what in result.assumed else "") for what in ("window", "price"))
    say(
        f"{result.name}: {first.turns:,} turn{'s' * (first.turns != 1)}, {dollars(first.uncompacted_cost)} uncompacted",
        "bold",
    )
    say(f"Window {result.window:,}{window}; ${price.input:g} in and ${price.output:g} out per million{rates}.", "dim")
    if not any(outcome.folds for outcome in result.methods.values()):
        say("It is never folded. To see what a fold would do, set a smaller --context-window.", "dim")
    _table(result.methods)


def _table(outcomes: dict[str, "Outcome"]) -> None:
    def row(name: str, o: "Outcome") -> tuple[str, ...]:
        figures = str(o.folds), f"{o.peak:,}", percent(o.cached), dollars(o.cost), percent(o.bill)
        return name, *figures, *map(percent, o.kept.values())

    kinds = next(iter(outcomes.values())).kept
    table(("", "folds", "peak", "cached", "cost", "bill", *kinds), (row(*item) for item in outcomes.items()))
    for name, outcome in outcomes.items():
        if outcome.overflows:
            say(f"{name}: {outcome.overflows:,} turns did not fit the budget.", "yellow")
        if outcome.degraded:
            say(f"{name}: {outcome.degraded:,} turns were degraded.", "yellow")
    say()
