"""What `replay` prints. Conversations with different kinds of baseline are never added up in one table."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from foldline.cli.comparing import counted, show_causes
from foldline.cli.output import percent, say, table
from foldline.cli.replay.run import Replayed
from foldline.costs.billing import dollars
from foldline.evaluation.replay.replay import ReplayOutcome, overall

# Each kind of baseline by the label of its row, in the order of the tables.
BASELINES = {
    "billed": "the logged usage at API prices, with an estimate for the client's own summaries.",
    "billed behind a proxy": (
        "the prompts shrink with no compaction in the log, as they do behind Foldline. "
        "This bill is already a compacted one, so it shows no saving against the agent alone."
    ),
    "no proxy": "a client that compacts when its window is full. With no usage in the log, answers are left out.",
}
KEPT = "user to names: the share still in the prompt just after a fold. Summaries are billed, but hold no fact here."


def figures(results: Sequence[Replayed]) -> dict[str, Any]:
    return {
        "conversations": [asdict(result) | {"price": result.price.model_dump()} for result in results],
        "all": {method: asdict(outcome) for method, outcome in _totals(results).items()},
    }


def show(results: Sequence[Replayed], *, each: bool) -> None:
    groups = defaultdict[str, list[Replayed]](list)
    for result in results:
        groups[_baseline_label(result)].append(result)
    labels = [label for label in BASELINES if label in groups]

    for label in labels:
        if each and len(groups[label]) > 1:
            for result in groups[label]:
                _show_group([result])
        _show_group(groups[label])
    for label in labels:
        say(f"{label}: {BASELINES[label]}", "dim")
    say(KEPT, "dim")


def _baseline_label(result: Replayed) -> str:
    if result.billed is None:
        return "no proxy"
    return "billed behind a proxy" if result.behind_proxy else "billed"


def _totals(results: Sequence[Replayed]) -> dict[str, ReplayOutcome]:
    by_method = defaultdict[str, list[ReplayOutcome]](list)
    for result in results:
        for method, outcome in result.methods.items():
            by_method[method].append(outcome)
    return {method: overall(outcomes) for method, outcomes in by_method.items()}


def _show_group(results: Sequence[Replayed]) -> None:
    outcomes = _totals(results)
    # The turns and the baselines are the same under every method, so any one method gives them.
    whole = overall([next(iter(result.methods.values())) for result in results])
    title = results[0].name if len(results) == 1 else counted(len(results), "conversation")
    say(f"{title}: {counted(whole.turns, 'turn')}, {dollars(whole.uncompacted_cost)} uncompacted", "bold")
    say(_conditions(results), "dim")

    alone = whole.baseline
    baseline_row = [_baseline_label(results[0]), dollars(alone.cost), ""]
    baseline_row += [f"{alone.compactions:,}", f"{alone.peak:,}", percent(alone.cached)]
    baseline_row += [""] * len(whole.kept)
    rows = [_row(method, outcome) for method, outcome in outcomes.items()]
    table(("", "cost", "saved", "folds", "peak", "cached", *whole.kept), [baseline_row, *rows])
    _show_remarks(outcomes)
    say()


def _row(method: str, outcome: ReplayOutcome) -> list[str]:
    saved = None
    if outcome.baseline.cost:
        saved = round(1 - outcome.cost / outcome.baseline.cost, 2) + 0  # adding 0 turns -0 into 0
    row = [method, dollars(outcome.cost), percent(saved)]
    row += [f"{outcome.folds:,}", f"{outcome.peak:,}", percent(outcome.cached)]
    return row + [percent(share) for share in outcome.kept.values()]


def _conditions(results: Sequence[Replayed]) -> str:
    assumed = Counter[str]()
    for result in results:
        assumed.update(result.assumed)
    if len(results) > 1:
        exceptions = "".join(f" The {what} is assumed for {count:,}." for what, count in assumed.items())
        return f"Each at its own window and prices; --each lists them.{exceptions}"

    price = results[0].price
    window = f"Window {results[0].window:,}"
    prices = f"${price.input:g} in and ${price.output:g} out per million"
    if "window" in assumed:
        window += " (assumed)"
    if "price" in assumed:
        prices += " (assumed)"
    return f"{window}; {prices}."


def _show_remarks(outcomes: Mapping[str, ReplayOutcome]) -> None:
    if not any(outcome.folds for outcome in outcomes.values()):
        say("Nothing is folded. To see what a fold would do, set a smaller --context-window.", "dim")
    for method, outcome in outcomes.items():
        show_causes(method, outcome.causes)
        if outcome.rereading_cost:
            say(f"{method}: the cost includes {dollars(outcome.rereading_cost)} for what an agent typically rereads.")
        if outcome.overflows:
            say(f"{method}: {counted(outcome.overflows, 'turn')} did not fit the budget.", "yellow")
        if outcome.degraded:
            say(f"{method}: {counted(outcome.degraded, 'turn')} degraded.", "yellow")
