"""The sums over a range of days, as figures and as CSV."""

import csv
import io
import json
import time
from collections import defaultdict
from datetime import date
from typing import NamedTuple

from foldline.config.settings import Settings
from foldline.core.errors import Refusal
from foldline.reports.advice import advice_for
from foldline.reports.counting.figures import figures_of
from foldline.reports.counting.sums import Sums, add_to, add_up
from foldline.reports.reading.dates import Selection, moment
from foldline.reports.reading.listing import Listing
from foldline.reports.reading.rollout import compare_groups
from foldline.reports.storing import keys
from foldline.reports.storing.batch import TOTALS_LIFETIME
from foldline.reports.views import Advice, Figures, Totals, TotalsRow
from foldline.store.protocol import Store

DAYS_AT_ONCE = 10  # in one read, so that a year's report does not hold the store for long
BYTE_ORDER_MARK = "\ufeff"  # without it, Excel does not read a CSV file as UTF-8

# The CSV's columns, each with the path to its value in `Figures`. New ones go last.
_COLUMNS = {
    **{name: name for name in Figures.model_fields if name not in ("money", "projected")},
    "tokens_saved": "saved_against_baseline",  # as the dashboard and the terminal use the words
    "paid_usd": "money.paid.total",
    "baseline_usd": "money.baseline",
    "saved_usd": "money.saved",
    "uncompacted_usd": "money.uncompacted",
    "net_usd": "money.net",
    "projected_requests": "projected.requests",
    "projected_folds": "projected.folds",
    "projected_tokens_saved": "projected.tokens_saved",
    "projected_saved_usd": "projected.saved",
    "net_tokens": "tokens_saved",
}


class _DayAccount(NamedTuple):
    day: date
    tenant: str
    model: str


class CsvFile(NamedTuple):
    name: str  # it gives the range of days
    text: str


async def read_totals(store: Store, settings: Settings, chosen: Selection) -> Totals:
    days = _kept_days(settings, chosen)
    everyone = await _read(store, settings, days)
    lines = _of_tenant(everyone, chosen.tenant)
    accounts: defaultdict[tuple[str, str], Sums] = defaultdict(dict)
    for line, sums in lines.items():
        add_to(accounts[line.tenant, line.model], sums)

    rows = []
    for (tenant, model), sums in accounts.items():
        rows.append(TotalsRow(tenant=tenant, model=model, figures=figures_of(sums), advice=advice_for(sums)))
    rows.sort(key=lambda row: (-row.figures.requests, row.tenant, row.model))
    advice: dict[str, Advice] = {}
    for row in rows:
        advice |= {one.code: one for one in row.advice}

    overall = add_up(accounts.values())
    comparison = None
    if overall.get("live:in_rollout") or overall.get("shadow:in_rollout"):
        comparison = compare_groups(await Listing(store, settings).latest(chosen))
    return Totals(
        since=moment(days[0]),
        until=moment(min(days[-1] + keys.DAY, time.time())),
        last_day=moment(days[-1]).date(),
        first_day=min((line.day for line in lines), default=None),
        overall=figures_of(overall),
        rows=rows,
        advice=list(advice.values()),
        comparison=comparison,
        tenants=sorted({*settings.tenants, *(line.tenant for line in everyone)}),
    )


async def read_totals_csv(store: Store, settings: Settings, chosen: Selection) -> CsvFile:
    """One row for each day, tenant and model. What is not known is left empty."""
    days = _kept_days(settings, chosen)
    lines = _of_tenant(await _read(store, settings, days), chosen.tenant)
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(("date", "tenant", "model", *_COLUMNS))
    for line, sums in sorted(lines.items()):
        figures = figures_of(sums)
        cells = [_cell(figures, path) for path in _COLUMNS.values()]
        writer.writerow((line.day, _as_text(line.tenant), _as_text(line.model), *cells))
    first_day = min((line.day for line in lines), default=moment(days[0]).date())
    return CsvFile(f"foldline-totals-{first_day}-to-{moment(days[-1]).date()}.csv", BYTE_ORDER_MARK + text.getvalue())


def _kept_days(settings: Settings, chosen: Selection) -> range:
    lifetime = max(TOTALS_LIFETIME, settings.retention)
    days = chosen.days(usually=settings.retention, at_most=lifetime)
    if not days:
        now = time.time()
        raise Refusal(f"There are totals only from {moment(now - lifetime).date()} to {moment(now).date()} (UTC).")
    return days


async def _read(store: Store, settings: Settings, days: range) -> dict[_DayAccount, Sums]:
    # Earlier releases kept totals by periods shorter than a day, for the retention.
    periods = [start for start in keys.periods(time.time(), settings.retention) if keys.day_of(start) in days]
    starts = sorted({*days, *periods})
    lines: defaultdict[_DayAccount, Sums] = defaultdict(dict)
    for first in range(0, len(starts), DAYS_AT_ONCE):
        some = starts[first : first + DAYS_AT_ONCE]
        tables = await store.tables([keys.totals_key(start) for start in some])
        for start, table in zip(some, tables, strict=True):
            day = moment(start).date()
            names = json.loads(f"[{','.join(table)}]")  # far quicker than parsing each
            for (tenant, model, name), amount in zip(names, table.values(), strict=True):
                add_to(lines[_DayAccount(day, tenant, model)], {name: amount})
    return lines


def _of_tenant(lines: dict[_DayAccount, Sums], tenant: str | None) -> dict[_DayAccount, Sums]:
    return {line: sums for line, sums in lines.items() if tenant in (None, line.tenant)}


def _cell(figures: Figures, path: str) -> object:
    value: object = figures
    for name in path.split("."):
        value = getattr(value, name, None)
    return f"{value:.6f}" if isinstance(value, float) else value


def _as_text(name: str) -> str:
    """Callers choose these names. A spreadsheet would take one for a formula or a number unless a letter starts it."""
    return name if name[:1].isalpha() else f"'{name}"
