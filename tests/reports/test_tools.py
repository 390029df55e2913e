"""What tool definitions cost. A token of input costs a dollar, and a tenth of that from the cache."""

import pytest

from foldline.core.usage import Usage
from foldline.reports.events import SentTool
from foldline.reports.reader import Reports
from foldline.reports.reading.dates import Selection
from tests.reports.examples import reading, record, settings, subject, turn

pytestmark = pytest.mark.usefixtures("patient")

TOOLS = SentTool("read", 10), SentTool("deploy", 30)
TENANTS = {"tenants": {"shop": {}}}


@pytest.fixture
def store(shared_store, opened):
    return opened(shared_store.url)


@pytest.fixture
def reader(store):
    return Reports(store, settings(**TENANTS))


async def test_definitions_are_priced_as_the_start_of_the_prompt(store, reader):
    cold = turn(tools=TOOLS, usage=Usage(100))
    warm = turn(tools=TOOLS, usage=Usage(200, cache_read=100), conversation=reading("a"))
    await record(store, cold, warm, turn(tools=TOOLS, status=500))
    report = (await reader.conversation("c1")).tools
    assert (report.tokens, report.paid) == (80, pytest.approx(40 + 4))
    assert (report.never_called_tokens, report.never_called_paid) == (60, pytest.approx(33))
    assert [tuple(dict(tool).values()) for tool in report.tools] == [("deploy", 2, 60, False), ("read", 2, 20, True)]


async def test_a_tool_is_unused_for_a_tenant_only_if_none_of_its_conversations_called_it(store, reader):
    idle, busy = subject("idle", tenant="shop"), subject("busy", tenant="shop")
    events = turn(idle, tools=TOOLS), turn(busy, tools=TOOLS, conversation=reading("a")), turn(tools=TOOLS)
    await record(store, *events, **TENANTS)
    assert (await reader.conversation("idle")).tools.never_called_tokens == 40
    assert [(one.tenant, one.never_called_tokens) for one in await reader.tools()] == [("default", 40), ("shop", 60)]
    assert [one.tenant for one in await reader.tools(Selection("shop"))] == ["shop"]


async def test_a_turn_names_the_definitions_that_were_shortened(store, reader):
    shortened = SentTool("read", 10), SentTool("deploy", 8, "terse"), SentTool("email", 2, "listed")
    await record(store, turn(tools=TOOLS), turn(tools=shortened))
    first, second = await reader.turn("c1", "1"), await reader.turn("c1", "2")
    assert (first.terse_tools, second.terse_tools, second.listed_tools) == ([], ["deploy"], ["email"])
    assert (await reader.conversation("c1")).tools.tokens == 40 + 20
