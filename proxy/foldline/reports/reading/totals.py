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
from foldline.reports.advice import advice_for
from foldline.reports.counting.figures import comparison_of, figures_of
from foldline.reports.counting.sums import Sums, add_to, add_up
from foldline.reports.storing import tables
from foldline.reports.views import Figures, Totals, TotalsRow
from foldline.store.protocol import Store

# The CSV's columns, each with the path to its value in `Figures`.
_COLUMNS = {
    **{name: name for name in Figures.model_fields if name not in ("money", "projected")},
    "paid_usd": "money.paid.total",
    **{f"{name}_usd": f"money.{name}" for name in ("baseline", "saved", "uncompacted", "net")},
    **{f"projected_{name}": f"projected.{name}" for name in ("requests", "folds", "tokens_saved")},
    "projected_saved_usd": "projected.saved",
}


class Selection(NamedTuple):
    """None stands for any. Both dates are included."""

    tenant: str | None = None
    since: date | None = None
    until: date | None = None

    def holds(self, line: "_Line") -> bool:
        return self.tenant in (None, line.tenant) and (self.since or date.min) <= line.day <= (self.until or date.max)


class _Line(NamedTuple):
    day: date
    tenant: str
    model: str


async def totals(store: Store, settings: Settings, chosen: Selection) -> Totals:
    now, lines = time.time(), await _read(store, settings, chosen)
    accounts: defaultdict[tuple[str, str], Sums] = defaultdict(dict)
    for line, sums in lines.items():
        if chosen.holds(line):
            add_to(accounts[line.tenant, line.model], sums)
    rows = [
        TotalsRow(tenant=whose, model=model, figures=figures_of(sums), advice=advice_for(sums))
        for (whose, model), sums in accounts.items()
    ]
    rows.sort(key=lambda row: (-row.figures.requests, row.tenant, row.model))
    overall = add_up(accounts.values())
    oldest, latest = moment(tables.periods(now, settings.retention)[0]), moment(now)
    past = chosen.until and chosen.until < latest.date()
    return Totals(
        since=max(oldest, _midnight(chosen.since)) if chosen.since else oldest,
        until=_midnight(chosen.until) + timedelta(days=1) if chosen.until and past else latest,
        overall=figures_of(overall),
        rows=rows,
        advice=list({advice.code: advice for row in rows for advice in row.advice}.values()),
        comparison=comparison_of(overall),
        tenants=sorted({*settings.tenants, *(line.tenant for line in lines)}),
    )


async def totals_csv(store: Store, settings: Settings, chosen: Selection) -> str:
    """One row for each day, tenant and model. What is not known is left empty."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(("date", "tenant", "model", *_COLUMNS))
    for line, sums in sorted((await _read(store, settings, chosen)).items()):
        if chosen.holds(line):
            figures = figures_of(sums)
            cells = (_cell(figures, path) for path in _COLUMNS.values())
            writer.writerow((line.day, _as_text(line.tenant), _as_text(line.model), *cells))
    return text.getvalue()


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


async def _read(store: Store, settings: Settings, chosen: Selection) -> dict[_Line, Sums]:
    """All that is kept, so that every tenant can be named whatever the dates."""
    if chosen.since and chosen.until and chosen.since > chosen.until:
        raise Refusal(f"since: {chosen.since} is after until, {chosen.until}.")
    periods = tables.periods(time.time(), settings.retention)
    first, last = moment(periods[0]).date(), moment(periods[-1]).date()
    if (chosen.until or last) < first or (chosen.since or first) > last:
        raise Refusal(f"There are totals only from {first} to {last} (UTC), since they are kept for the `retention`.")
    lines: defaultdict[_Line, Sums] = defaultdict(dict)
    for period, table in zip(periods, await store.tables([*map(tables.totals_key, periods)]), strict=True):
        day = moment(period).date()
        for (tenant, model, name), amount in zip(json.loads(f"[{','.join(table)}]"), table.values(), strict=True):
            add_to(lines[_Line(day, tenant, model)], {name: amount})
    return lines


def _midnight(day: date) -> datetime:
    return datetime(day.year, day.month, day.day, tzinfo=UTC)


def _cell(figures: Figures, path: str) -> object:
    value: object = figures
    for name in path.split("."):
        value = getattr(value, name, None)
    return f"{value:.6f}" if isinstance(value, float) else value


def _as_text(name: str) -> str:
    """Callers choose these names. A spreadsheet would take one for a formula or a number unless a letter starts it."""
    return name if name[:1].isalpha() else f"'{name}"
