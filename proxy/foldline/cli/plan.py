"""`foldline plan`: does compacting pay?"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from pydantic import ValidationError

from foldline.cli.comparing import policy_of, published_window, show_causes
from foldline.cli.options import AsJson
from foldline.cli.output import print_json, say, table, write
from foldline.config.loading import load_settings
from foldline.config.settings import Price
from foldline.config.values import reason
from foldline.core.errors import InputError
from foldline.costs.billing import TYPICAL_PRICE, dollars
from foldline.upstream.prices import price_of

if TYPE_CHECKING:
    from foldline.evaluation.plan.courses import Course
    from foldline.evaluation.plan.plan import Forecast, PlannedSummary


def _workload_option(text: str, default: str, metavar: str = "TOKENS") -> Any:
    return typer.Option(help=f"{text} Default: {default}.", metavar=metavar)


def _price_option(text: str, default: str) -> Any:
    return typer.Option(help=f"{text} Default: {default}.", min=0, max=10**6, metavar="NUMBER")


def plan(
    model: Annotated[str | None, typer.Option(help="Take the window and the prices from this model.")] = None,
    window: Annotated[str | None, _workload_option("The model's window.", "200k")] = None,
    fixed: Annotated[str | None, _workload_option("The system prompt and the tools.", "6000")] = None,
    per_turn: Annotated[str | None, _workload_option("What each turn adds.", "3500")] = None,
    reserve: Annotated[str | None, _workload_option("Kept free for the answer.", "8000")] = None,
    turns: Annotated[int | None, _workload_option("The conversation's expected length.", "200", "TURNS")] = None,
    compact_at: Annotated[int | None, _workload_option("Fold after this turn.", "as the default does", "TURN")] = None,
    keep_turns: Annotated[int | None, _workload_option("Turns kept whole.", "as the default does", "TURNS")] = None,
    summary: Annotated[str | None, _workload_option("The summary's length.", "2000")] = None,
    instruction: Annotated[str | None, _workload_option("The request for a summary.", "500")] = None,
    reread: Annotated[str | None, _workload_option("Read again after a fold; 0 for a chat.", "5900")] = None,
    price_in: Annotated[float | None, _price_option("Dollars per million input tokens.", "3")] = None,
    price_out: Annotated[float | None, _price_option("Dollars per million output tokens.", "15")] = None,
    cache_read: Annotated[float | None, _price_option("A cache read, as a multiple of input.", "0.1")] = None,
    cache_write: Annotated[float | None, _price_option("A cache write, as a multiple of input.", "1.25")] = None,
    config: Annotated[Path | None, typer.Option(help="Settings that hold the model's window or price.")] = None,
    chart: Annotated[Path | None, typer.Option(help="Draw size and cost by turn into this SVG file.")] = None,
    as_json: AsJson = False,
) -> None:
    """Work out whether compacting pays for a workload, and at which threshold."""
    from foldline.evaluation.plan.plan import forecast
    from foldline.evaluation.plan.workload import Workload

    if chart and chart.suffix.lower() != ".svg":
        raise InputError("--chart: the chart is an SVG file, so its name must end in .svg")
    known_window: str | int | None = window
    known_price = TYPICAL_PRICE
    if model:
        settings = load_settings(config)
        known_window = window or policy_of(settings, model).window or published_window(model)
        if not known_window:
            raise InputError(f"the window of {model!r} is unknown; give --window")
        listed = price_of(settings, model)
        if not listed and (price_in is None or price_out is None):
            raise InputError(f"the price of {model!r} is unknown; give --price-in and --price-out")
        known_price = listed or TYPICAL_PRICE

    given = {
        "window": known_window,
        "fixed": fixed,
        "per_turn": per_turn,
        "reserve": reserve,
        "turns": turns,
        "compact_at": compact_at,
        "keep_turns": keep_turns,
        "summary": summary,
        "instruction": instruction,
        "reread": reread,
    }
    try:
        workload = Workload.model_validate(given)
        price = _priced(known_price, price_in, price_out, cache_read, cache_write)
    except ValidationError as error:
        flag = "--" if error.errors()[0]["loc"] else ""
        raise InputError(flag + reason(error).replace("_", "-")) from error

    result = forecast(workload, price)
    if chart:
        write(chart, _chart(result))
    if as_json:
        print_json(_figures(result))
    else:
        _show_one_fold(result)
        _show_advice(result)


def _priced(known: Price, input: float | None, output: float | None, read: float | None, write: float | None) -> Price:
    """The known price, with what the flags say in every tier."""
    input_price = known.input if input is None else input

    def cache_price(multiple: float | None, known_price: float | None) -> float:
        if multiple is None:
            multiple = 1 if known_price is None or not known.input else known_price / known.input
        return round(input_price * multiple, 9)  # without the noise of floating point, since it is shown

    return Price(
        input=input_price,
        output=known.output if output is None else output,
        cache_read=cache_price(read, known.cache_read),
        cache_write=cache_price(write, known.cache_write),
        above={start: _priced(tier, input, output, read, write) for start, tier in known.above.items()},
    )


def _figures(plan: "Forecast") -> dict[str, Any]:
    def totals(course: "Course") -> dict[str, Any]:
        return {"folds": course.folds, "peak": max(course.sizes), "cost": course.spent[-1]}

    return {
        "workload": plan.workload.model_dump() | {"compact_at": plan.workload.fold_after},
        "price": plan.price.model_dump(exclude_none=True),
        "one_fold": asdict(plan.fold),
        "uncompacted": totals(plan.uncompacted),
        "cheapest": {"threshold": plan.cheapest.threshold, "target": plan.workload.folded, **totals(plan.cheapest)},
        "no_proxy": totals(plan.no_proxy),
        **{name: totals(course) | {"causes": course.causes} for name, course in plan.policies.items()},
        "pays_from": plan.pays_from,
    }


def _show_one_fold(plan: "Forecast") -> None:
    shape, price, fold = plan.workload, plan.price, plan.fold
    say(f"A window of {shape.window:,} tokens: {shape.fixed:,} fixed, {shape.per_turn:,} more each turn.")
    rates = f"${price.input:g} in, ${price.output:g} out, ${price.cache_read:g} to read the cache"
    say(f"Per million tokens: {rates}, ${price.cache_write:g} to write it.")
    for start, tier in sorted(price.above.items()):
        say(f"Above {start:,} tokens: ${tier.input:g} in, ${tier.output:g} out.")
    say(f"\nOne fold, after turn {shape.fold_after}", "bold")
    compared = [
        ("Last turn that fits", fold.last_turn_without, fold.last_turn_with),
        (f"Tokens at turn {fold.first}", fold.size_before, fold.size_after),
    ]
    has_turns_to_compare = fold.first <= fold.last
    if has_turns_to_compare:
        compared.append((f"Input tokens, turns {fold.first} to {fold.last}", fold.tokens_without, fold.tokens_with))
    rows = [(name, f"{without:,}", f"{folded:,}", f"{folded - without:+,}") for name, without, folded in compared]
    table(("", "without", "with", "change"), rows)
    if has_turns_to_compare:
        say(f"\nThat saves {dollars(fold.saved_uncached)} with no cache, and {dollars(fold.saved_cached)} with one.")
    say(f"The new prefix costs {dollars(fold.prefix_write)} to write.\n")
    calls = [_summary_row("Uncached", fold.uncached_call), _summary_row("Foldline's, cached", fold.cached_call)]
    table(("Summary call", "reads", "writes", "costs", "with prefix", "repaid after"), calls)


def _summary_row(name: str, call: "PlannedSummary") -> tuple[str, ...]:
    repaid = f"{call.repaid_after} turns, at turn {call.repaid_at}" if call.repaid_after else "never"
    return name, f"{call.input:,}", f"{call.output:,}", dollars(call.cost), dollars(call.cost_with_prefix), repaid


def _show_advice(plan: "Forecast") -> None:
    shape, best = plan.workload, plan.cheapest
    say(f"\nAll {shape.turns:,} turns, folding as often as needed", "bold")
    uncompacted = "Uncompacted, in an endless window" if shape.turns > shape.last_turn else "Uncompacted"
    courses = {uncompacted: plan.uncompacted}
    if plan.no_proxy.folds:
        courses["No proxy: the client compacts when full"] = plan.no_proxy
    for name, course in plan.policies.items():
        courses[f"Foldline, {name}"] = course
    if best.folds:
        courses[f"Summaries at {best.threshold:,}"] = best
    rows = []
    for name, course in courses.items():
        rows.append((name, str(course.folds), f"{max(course.sizes):,}", dollars(course.spent[-1])))
    table(("", "folds", "peak", "cost"), rows)
    if shape.reread:
        say(f"After each fold, up to {shape.reread:,} tokens are read again. For a chat, give --reread 0.")
    for name, course in plan.policies.items():
        show_causes(name, course.causes)
    say()
    if plan.policies["auto"].spent[-1] < min(best.spent[-1], plan.policies["default"].spent[-1]):
        say("Cheapest: --context-threshold auto, which keeps less after a fold than the default target.")
    if best.folds:
        say(f"Cheapest with summaries: --context-threshold {best.threshold} --context-target {shape.folded}")
        say("A higher threshold costs more, and keeps more in the model's view.")
    if plan.pays_from:
        say(f"With summaries, no threshold makes a conversation of fewer than {plan.pays_from} turns cheaper.")
    else:
        say(f"With summaries, no threshold makes a conversation cheaper while it fits: {shape.last_turn:,} turns.")


def _chart(plan: "Forecast") -> str:
    from foldline.evaluation.charts import RED, TEMPLATES, Chart, ChartLine

    shape = plan.workload
    courses = {"uncompacted": plan.uncompacted, f"folded at {plan.cheapest.threshold:,}": plan.cheapest}
    sizes, costs = [], []
    for colour, (name, course) in enumerate(courses.items()):
        sizes.append(ChartLine(name, list(enumerate(course.sizes, 1)), colour))
        costs.append(ChartLine(name, list(enumerate(course.spent, 1)), colour))
    budget = ChartLine("the most that fits", [(0, shape.budget), (shape.turns, shape.budget)], RED, dashed=True)
    charts = (
        Chart("Tokens in the prompt", "turn", [*sizes, budget], lambda tokens: f"{tokens / 1000:,g}k"),
        Chart("Spent so far, with caching and summary calls", "turn", costs, lambda spent: f"${spent:,g}"),
    )
    return TEMPLATES.get_template("plan.svg").render(charts=charts).lstrip()
