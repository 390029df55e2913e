"""What tool definitions cost and which were never called, from the sums that `counting.tools` describes."""

import json
from collections import Counter

from foldline.config.settings import DEFAULT_TENANT, Settings
from foldline.reports.counting.sums import Sums, add_up
from foldline.reports.counting.tools import CALLED, SET
from foldline.reports.reading.dates import Selection
from foldline.reports.storing import keys
from foldline.reports.views import TenantTools, ToolReport, ToolRow
from foldline.store.protocol import Store

MOST_TOOLSETS = 200  # that a report reads, the most used first; a client may change its definitions on every request


async def tool_report(store: Store, sums: Sums) -> ToolReport | None:
    uses = Counter({name.removeprefix(SET): round(count) for name, count in sums.items() if name.startswith(SET)})
    if not uses:
        return None
    most_used = uses.most_common(MOST_TOOLSETS)
    toolsets = await store.tables([keys.toolset_key(name) for name, _ in most_used])
    requests: Counter[str] = Counter()
    tokens: Counter[str] = Counter()
    for (_, count), toolset in zip(most_used, toolsets, strict=True):
        for row, size in toolset.items():
            tool, _form = json.loads(row)
            requests[tool] += count
            tokens[tool] += count * round(size)

    called = {json.loads(name.removeprefix(CALLED)) for name in sums if name.startswith(CALLED)}
    rows = [
        ToolRow(name=tool, requests=requests[tool], tokens=size, called=tool in called)
        for tool, size in tokens.most_common()
    ]
    never_called = sum(row.tokens for row in rows if not row.called)
    paid = sums.get("dollars")
    return ToolReport(
        tokens=tokens.total(),
        paid=paid,
        never_called_tokens=never_called,
        never_called_paid=None if paid is None else paid * never_called / max(tokens.total(), 1),
        tools=rows,
    )


async def tools_by_tenant(store: Store, settings: Settings, chosen: Selection) -> list[TenantTools]:
    reports = []
    for tenant in [chosen.tenant] if chosen.tenant else sorted({DEFAULT_TENANT, *settings.tenants}):
        retention = settings.retention_of(tenant)
        days = chosen.days(usually=retention, at_most=retention)
        sums = add_up(await store.tables([keys.tenant_tools_key(tenant, day) for day in days]))
        report = await tool_report(store, sums)
        if report:
            reports.append(TenantTools(tenant=tenant, **dict(report)))
    return reports


async def tools_by_form(store: Store, toolset: str | None) -> dict[str, list[str]]:
    """The names of one request's tools, by the form in which their definitions were sent."""
    forms: dict[str, list[str]] = {"whole": [], "terse": [], "listed": []}
    if toolset:
        [rows] = await store.tables([keys.toolset_key(toolset)])
        for tool, form in sorted(map(json.loads, rows)):
            forms[form].append(tool)
    return forms
