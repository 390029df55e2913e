"""What `replay` prints. Real bills and modelled ones are never added up in one table."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from foldline.cli.comparing import counted, show_causes
from foldline.cli.output import percent, say, table
from foldline.cli.replay.run import Replayed
from foldline.core.money import dollars
from foldline.evaluation.replay.replay import Outcome, overall

BILLED = "billed: the logged usage at API prices, with an estimate for the client's own summaries."
NO_PROXY = "no proxy: a client that compacts when its window is full. With no usage in the log, answers are left out."
KEPT = "user to names: the share still in the prompt just after a fold. Summaries are billed, but hold no fact here."


def figures(results: Sequence[Replayed]) -> dict[str, Any]:
    return {
        "conversations": [asdict(result) | {"price": result.price.model_dump()} for result in results],
        "all": {method: asdict(outcome) for method, outcome in _totals(results).items()},
    }


def show(results: Sequence[Replayed], *, each: bool) -> None:
    groups = {
        BILLED: [result for result in results if result.billed is not None],
        NO_PROXY: [result for result in results if result.billed is None],
    }
    for group in filter(None, groups.values()):
        for result in group if each and len(group) > 1 else ():
            _show_group([result])
        _show_group(group)
    for legend in (*(legend for legend, group in groups.items() if group), KEPT):
        say(legend, "dim")


def _totals(results: Sequence[Replayed]) -> dict[str, Outcome]:
    methods = dict.fromkeys(method for result in results for method in result.methods)
    return {method: overall([r.methods[method] for r in results if method in r.methods]) for method in methods}


def _show_group(results: Sequence[Replayed]) -> None:
    outcomes = _totals(results)
    whole = overall([next(iter(result.methods.values())) for result in results])
    title = results[0].name if len(results) == 1 else counted(len(results), "conversation")
    say(f"{title}: {counted(whole.turns, 'turn')}, {dollars(whole.uncompacted_cost)} uncompacted", "bold")
    say(_conditions(results), "dim")
    own = whole.baseline
    label = "no proxy" if results[0].billed is None else "billed"
    table(
        ("", "cost", "saved", "folds", "peak", "cached", *whole.kept),
        [
            (label, dollars(own.cost), "", f"{own.compactions:,}", f"{own.peak:,}", percent(own.cached))
            + ("",) * len(whole.kept),
            *(_row(method, outcome) for method, outcome in outcomes.items()),
        ],
    )
    _show_remarks(outcomes)
    say()


def _row(method: str, o: Outcome) -> tuple[str, ...]:
    saved = round(1 - o.cost / o.baseline.cost, 2) + 0 if o.baseline.cost else None  # adding 0 turns -0 into 0
    sizes = f"{o.folds:,}", f"{o.peak:,}", percent(o.cached)
    return method, dollars(o.cost), percent(saved), *sizes, *map(percent, o.kept.values())


def _conditions(results: Sequence[Replayed]) -> str:
    assumed = Counter(what for result in results for what in result.assumed)
    if len(results) > 1:
        exceptions = "".join(f" The {what} is assumed for {count:,}." for what, count in assumed.items())
        return f"Each at its own window and prices; --each lists them.{exceptions}"
    size, price = results[0].window, results[0].price
    window, rates = (" (assumed)" if what in assumed else "" for what in ("window", "price"))
    return f"Window {size:,}{window}; ${price.input:g} in and ${price.output:g} out per million{rates}."


def _show_remarks(outcomes: Mapping[str, Outcome]) -> None:
    if not any(outcome.folds for outcome in outcomes.values()):
        say("Nothing is folded. To see what a fold would do, set a smaller --context-window.", "dim")
    for method, outcome in outcomes.items():
        show_causes(method, outcome.causes)
        if outcome.overflows:
            say(f"{method}: {counted(outcome.overflows, 'turn')} did not fit the budget.", "yellow")
        if outcome.degraded:
            say(f"{method}: {counted(outcome.degraded, 'turn')} degraded.", "yellow")
