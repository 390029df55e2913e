"""The sums over a range of dates, as figures and as CSV. Dates are in UTC."""

import csv
import io
import json
import time
from collections import defaultdict
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from foldline.config.settings import Settings
from foldline.core.errors import Refusal
from foldline.reports import tables
from foldline.reports.advice import advice_for
from foldline.reports.figures import comparison_of, figures_of
from foldline.reports.sums import Sums, add_to, add_up
from foldline.reports.views import Figures, Totals, TotalsRow
from foldline.store.protocol import Store

_COUNTS = [name for name in Figures.model_fields if name not in ("money", "projected")]
_MONEY = ("baseline", "saved", "uncompacted", "net")
_PROJECTED = ("requests", "folds", "tokens_saved", "saved")


class Dates(NamedTuple):
    """Both ends are included."""

    since: date | None = None
    until: date | None = None

    def __contains__(self, day: object) -> bool:
        return isinstance(day, date) and (self.since or day) <= day <= (self.until or day)


class _Line(NamedTuple):
    day: date
    tenant: str
    model: str


async def totals(store: Store, settings: Settings, tenant: str | None, dates: Dates) -> Totals:
    now, lines = time.time(), await _read(store, settings, dates)
    accounts: defaultdict[tuple[str, str], Sums] = defaultdict(dict)
    for line, sums in lines.items():
        if line.day in dates and tenant in (None, line.tenant):
            add_to(accounts[line.tenant, line.model], sums)
    rows = [
        TotalsRow(tenant=whose, model=model, figures=figures_of(sums), advice=advice_for(sums))
        for (whose, model), sums in accounts.items()
    ]
    rows.sort(key=lambda row: (-row.figures.requests, row.tenant, row.model))
    overall = add_up(accounts.values())
    oldest, latest = moment(tables.periods(now, settings.retention)[0]), moment(now)
    past = dates.until and dates.until < latest.date()
    return Totals(
        since=max(oldest, _midnight(dates.since)) if dates.since else oldest,
        until=_midnight(dates.until) + timedelta(days=1) if dates.until and past else latest,
        overall=figures_of(overall),
        rows=rows,
        advice=list({advice.code: advice for row in rows for advice in row.advice}.values()),
        comparison=comparison_of(overall),
        tenants=sorted({*settings.tenants, *(line.tenant for line in lines)}),
    )


async def totals_csv(store: Store, settings: Settings, tenant: str | None, dates: Dates) -> str:
    """One row for each day, tenant and model. What is not known is left empty."""
    text = io.StringIO()
    writer = csv.writer(text)
    money_headings = (f"{name}_usd" for name in ("paid", *_MONEY))
    projected_headings = (f"projected_{name}{'_usd' * (name == 'saved')}" for name in _PROJECTED)
    writer.writerow(("date", "tenant", "model", *_COUNTS, *money_headings, *projected_headings))
    for line, sums in sorted((await _read(store, settings, dates)).items()):
        if line.day in dates and tenant in (None, line.tenant):
            figures = figures_of(sums)
            numbers = (
                *(getattr(figures, name) for name in _COUNTS),
                figures.money.paid.total if figures.money else None,
                *(getattr(figures.money, name, None) for name in _MONEY),
                *(getattr(figures.projected, name, None) for name in _PROJECTED),
            )
            cells = (f"{number:.6f}" if isinstance(number, float) else number for number in numbers)
            writer.writerow((line.day, _as_text(line.tenant), _as_text(line.model), *cells))
    return text.getvalue()


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


async def _read(store: Store, settings: Settings, dates: Dates) -> dict[_Line, Sums]:
    """All that is kept, so that every tenant can be named whatever the dates."""
    if dates.since and dates.until and dates.since > dates.until:
        raise Refusal(f"since: {dates.since} is after until, {dates.until}.")
    periods = tables.periods(time.time(), settings.retention)
    lines: defaultdict[_Line, Sums] = defaultdict(dict)
    for period, table in zip(periods, await store.tables([*map(tables.totals_key, periods)]), strict=True):
        day = moment(period).date()
        for (tenant, model, name), amount in zip(json.loads(f"[{','.join(table)}]"), table.values(), strict=True):
            add_to(lines[_Line(day, tenant, model)], {name: amount})
    return lines


def _midnight(day: date) -> datetime:
    return datetime(day.year, day.month, day.day, tzinfo=UTC)


def _as_text(name: str) -> str:
    """Callers choose these names. A spreadsheet would take one for a formula or a number unless a letter starts it."""
    return name if name[:1].isalpha() else f"'{name}"
