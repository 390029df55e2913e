"""What tool definitions cost. A token of input costs a dollar, and a tenth of that from the cache."""

import pytest

from foldline.core.conversation import Call, Message
from foldline.core.usage import Usage
from foldline.reports.counting.tools import CALLED, ToolCounter, toolset_of
from foldline.reports.events import SentTool
from foldline.reports.reader import Reports
from foldline.reports.reading.dates import Selection
from tests.reports.examples import reading, record, settings, subject, summed, turn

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


async def test_definitions_of_a_model_without_a_price_have_tokens_but_no_dollars(store, reader):
    await record(store, turn(subject(model="home-made"), tools=TOOLS, usage=Usage(100)))
    report = (await reader.conversation("c1")).tools
    assert (report.tokens, report.paid, report.never_called_paid) == (40, None, None)


def calling(*names):
    """A history in which each answer calls the next of these tools."""
    history = reading()
    for name in names:
        call = Message("assistant", "", 10, calls=(Call("id", name, "{}"),))
        history = history.extended([call, Message("tool", "ok", 90, call_id="id", continues_step=True)])
    return history


async def test_a_tool_whose_name_is_not_valid_unicode_is_reported(store, reader):
    await record(store, turn(tools=(SentTool("cut\ud83d", 10),), conversation=calling("cut\ud83d")))
    [tool] = (await reader.conversation("c1")).tools.tools
    assert (tool.name, tool.called) == ("cut?", True)


def tool_sums(counter, event):
    return counter.sums(event, toolset_of(TOOLS), summed(event))


def test_every_call_of_a_new_history_is_reported_and_then_only_the_latest():
    counter = ToolCounter()

    def reported(*names):
        sums = tool_sums(counter, turn(conversation=calling(*names)))
        return [name.removeprefix(CALLED) for name in sums if name.startswith(CALLED)]

    assert reported("deploy", "read") == ['"deploy"', '"read"']
    assert reported("deploy", "read", "email") == ['"email"']


@pytest.mark.parametrize(
    ("usage", "dollars"),
    [
        (Usage(100, cache_write=100), 40 * 1.25),
        (Usage(100, cache_read=30), 30 * 0.1 + 10),
        (Usage(100, cache_read=100), 40 * 0.1),
        (Usage(25), 25),
    ],
    ids=["written", "partly read", "all of the prompt read", "the upstream counts fewer"],
)
def test_definitions_cost_what_the_upstream_billed_for_the_first_tokens(usage, dollars):
    assert tool_sums(ToolCounter(), turn(usage=usage))["dollars"] == pytest.approx(dollars)


def test_without_usage_definitions_cost_their_share_of_the_estimate_and_at_most_all_of_it():
    half_cached = turn(conversation=reading("a"), before=200, after=200)
    assert tool_sums(ToolCounter(), half_cached)["dollars"] == pytest.approx((100 * 0.1 + 100) * 40 / 200)
    assert tool_sums(ToolCounter(), turn(before=25, after=25))["dollars"] == pytest.approx(25)


def test_without_usage_definitions_in_shadow_mode_are_a_share_of_the_prompt_that_was_really_sent():
    shadowed = turn(action="shadow", before=1000, after=100)
    assert tool_sums(ToolCounter(), shadowed)["dollars"] == pytest.approx(40)
