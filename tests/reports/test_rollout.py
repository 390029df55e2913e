"""The comparison of a rollout's two groups. A token of input costs a dollar."""

import pytest

from foldline.core.usage import Usage
from foldline.reports.reader import Reports
from foldline.reports.reading.rollout import FEWEST
from tests.reports.examples import record, settings, side_call, store_in, subject, turn

pytestmark = pytest.mark.usefixtures("patient")


@pytest.fixture
async def compared(tmp_path):
    store = store_in(tmp_path)

    async def compared(*events):
        await record(store, *events)
        return (await Reports(store, settings()).totals()).comparison

    yield compared
    await store.close()


def live(id, cost, tenant="default", **fields):
    return turn(subject(id, tenant=tenant), **{"usage": Usage(cost), "rollout": 0.5} | fields)


def shadowed(id, cost, **fields):
    return live(id, cost, action="shadow", **fields)


def groups(live_costs, shadow_costs, tenant="default"):
    events = [live(f"{tenant} live {n}", cost, tenant) for n, cost in enumerate(live_costs)]
    return events + [shadowed(f"{tenant} shadow {n}", cost, tenant=tenant) for n, cost in enumerate(shadow_costs)]


async def test_shadow_mode_beside_full_compaction_is_no_rollout(compared):
    assert await compared(live("a", 10, rollout=1), shadowed("b", 50, rollout=0)) is None


async def test_a_request_in_shadow_mode_under_a_policy_that_compacts_all_is_no_rollout(compared):
    assert await compared(live("a", 10, rollout=1), shadowed("b", 50, rollout=1)) is None


async def test_each_group_has_its_own_figures_and_side_calls_count_against_compacting(compared):
    compacted = [live("a", 10, seconds=seconds) for seconds in (1, 1, 4)]
    failed = live("a", 0, status=500, usage=None, seconds=99)
    both = await compared(*compacted, failed, side_call(subject("a"), usage=Usage(6)), shadowed("b", 50, seconds=4))
    assert (both.live.cost_per_turn, both.live.cost_per_conversation, both.live.turns_per_conversation) == (12, 36, 4)
    assert (both.live.error_rate, both.live.seconds_per_turn) == (0.25, 2)
    assert (both.shadow.cost_per_turn, both.shadow.error_rate, both.shadow.seconds_per_turn) == (50, 0, 4)


async def test_a_conversation_counts_only_if_it_was_in_one_group_throughout(compared):
    before_the_rollout = shadowed("began earlier", 1, rollout=0), shadowed("began earlier", 1)
    as_it_grew = shadowed("moved", 1), live("moved", 1)
    both = await compared(
        *before_the_rollout, *as_it_grew, shadowed("ended earlier", 1, rollout=0), *groups([10], [50])
    )
    assert (both.live.cost_per_turn, both.shadow.cost_per_turn, both.left_out) == (10, 50, 2)


async def test_a_dear_tenant_that_fell_mostly_into_one_group_does_not_decide_the_verdict(compared):
    dear = groups([800] * 9, [1000], "dear")
    cheap = groups([8], [10] * 9, "cheap")
    both = await compared(*dear, *cheap, *groups([5000], [], "only compacted"))
    assert (both.cost_change, both.left_out) == (pytest.approx(-0.2), 1)


@pytest.mark.parametrize(
    ("live_costs", "shadow_costs", "verdict"),
    [
        ([80] * (FEWEST - 1), [100] * FEWEST, "Too few to tell: 9 compacted conversations and 10 shadowed"),
        ([80] * FEWEST, [100] * FEWEST, "A compacted turn cost 20% less, give or take 0%."),
        ([110, 130] * 5, [100] * FEWEST, "A compacted turn cost 20% more, give or take 7%."),
        ([10, 150] * 5, [100] * FEWEST, "Too few to tell: a compacted turn cost 20% less, give or take 49%."),
    ],
)
async def test_a_verdict_needs_enough_conversations_and_a_difference_beyond_chance(
    compared, live_costs, shadow_costs, verdict
):
    assert (await compared(*groups(live_costs, shadow_costs))).verdict.startswith(verdict)
