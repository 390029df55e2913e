from dataclasses import replace

import pytest

from foldline.core.checkpoint import Checkpoint
from foldline.core.tools import Definition, Definitions, ToolForms
from foldline.costs.baselines import own_turn
from foldline.reports.counting.rereading import RereadTokens
from foldline.reports.counting.sizes import sizes_of
from tests.reports.examples import fold, reading, turn

HISTORY = reading(*"abcdefghi")  # 1,000 tokens. The model's latest answer is message 17, after 900 of them.


def sizes_without_rereading(event):
    return sizes_of(event, RereadTokens())


def test_sizes_are_in_the_upstreams_tokens():
    sizes = sizes_without_rereading(turn(conversation=replace(HISTORY, system_tokens=200), before=2400, after=2400))
    assert (sizes.previous, sizes.appended, sizes.fixed) == (2200, 200, 400)


def test_the_fixed_part_is_in_the_upstreams_tokens_under_a_checkpoint_too():
    folded = {"conversation": replace(HISTORY, system_tokens=200), "checkpoint": Checkpoint(start=5, folded_at=19)}
    assert sizes_without_rereading(fold(before=2400, **folded)).fixed == 400


def test_a_request_that_was_served_as_it_came_would_not_have_been_compacted_by_its_client():
    assert sizes_without_rereading(turn(conversation=HISTORY, before=1000, after=1000, budget=500)).own.tokens == 1000


@pytest.mark.parametrize(("folded_at", "refolded"), [(17, False), (18, True)])
def test_a_fold_is_new_to_the_cache_until_the_model_has_answered_under_it(folded_at, refolded):
    checkpoint = Checkpoint(start=5, folded_at=folded_at)
    assert sizes_without_rereading(turn(conversation=HISTORY, checkpoint=checkpoint)).refolded == refolded


def test_a_client_without_foldline_sends_its_tools_whole():
    definitions = Definitions({"deploy": Definition("deploy", 500, 100, can_shorten=True)}, "digest")
    history = replace(HISTORY, tool_tokens=500, definitions=definitions)
    checkpoint = Checkpoint(tools=ToolForms("digest", terse=("deploy",)))
    sizes = sizes_without_rereading(
        fold(conversation=history, checkpoint=checkpoint, before=1500, after=1100, budget=1200)
    )
    assert (sizes.fixed, sizes.own) == (100, own_turn(1500, previous=1400, fixed=500, limit=1200))


@pytest.mark.parametrize(("read_again", "taken_alone"), [(5, True), (75, True), (76, False), (95, False)])
def test_a_turn_is_left_out_of_the_baseline_only_if_most_of_what_it_adds_was_read_again(read_again, taken_alone):
    event = turn(conversation=HISTORY, before=1000, after=1000)
    assert (sizes_of(event, RereadTokens(now=read_again, a_turn_ago=0)).own.tokens > 0) == taken_alone
