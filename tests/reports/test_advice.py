from dataclasses import replace
from typing import get_args

import pytest

from foldline.compaction.trigger import Cause
from foldline.core.conversation import Conversation, Message
from foldline.core.usage import Usage
from foldline.reports.advice import advice_for
from foldline.reports.counting.accounts import Accounts
from foldline.reports.counting.sums import add_up
from foldline.reports.events import Degraded
from foldline.reports.explanations import CAUSES, DEGRADED
from tests.histories import read, user
from tests.reports.examples import reading, settings, side_call, summed, turn

LONG = reading(*map(str, range(60)))


def advised(*events):
    return [advice.code for advice in advice_for(summed(*(e._replace(time=n) for n, e in enumerate(events, 1))))]


def long_turn(**fields):
    return turn(conversation=LONG, before=LONG.tokens, after=LONG.tokens, threshold=10_000, **fields)


def opening_with(tokens, tools=0):
    return turn(
        conversation=Conversation(len, tool_tokens=tools).extended([Message("user", "new", tokens)]), threshold=10_000
    )


def test_a_healthy_conversation_gets_no_advice():
    assert not advised(*[long_turn(usage=Usage(6100, 0, 6000))] * 9, side_call())


def test_a_client_that_replaces_its_history_by_a_summary_compacts_first():
    assert advised(long_turn(), opening_with(500)) == ["client_compacts_first"]


@pytest.mark.parametrize(
    "following",
    [opening_with(10), opening_with(500, tools=70), turn(conversation=reading("a"), threshold=10_000)],
    ids=["a new chat", "a sub-agent", "an edit"],
)
def test_a_shorter_history_is_not_always_a_compaction(following):
    assert not advised(long_turn(), following)


def test_a_history_must_have_been_long_and_have_halved():
    assert not advised(long_turn(), opening_with(4000))
    assert not advised(long_turn()._replace(threshold=100_000), opening_with(500)._replace(threshold=100_000))


@pytest.mark.parametrize(
    ("earlier", "summary", "is_a_compaction"),
    [
        (2500, 500, False),
        (2501, 500, True),
        (6000, 3000, False),
        (6000, 2999, True),
        (6000, 99, False),
        (6000, 100, True),
    ],
)
def test_where_a_shorter_history_starts_to_count_as_a_compaction(earlier, summary, is_a_compaction):
    history = Conversation(len).extended([Message("user", "old", earlier)])
    assert bool(advised(turn(conversation=history, threshold=10_000), opening_with(summary))) == is_a_compaction


def test_a_history_is_long_by_the_room_that_the_system_prompt_leaves_it():
    def behind_a_long_system_prompt(event):
        return event._replace(conversation=replace(event.conversation, system_tokens=90_000), threshold=100_000)

    events = map(behind_a_long_system_prompt, [long_turn(), opening_with(500)])
    assert advised(*events) == ["client_compacts_first"]


def test_a_known_agents_summary_counts_once_even_if_the_history_before_it_was_not_seen():
    summary = user("This session is being continued from a previous conversation that ran out of context.")
    continued = turn(conversation=replace(read([summary]), agent="claude"))
    assert summed(continued, continued)["client_compactions"] == 1


def test_a_compaction_that_someone_typed_brings_no_advice():
    accounts = Accounts(settings(clients_compact_by_hand=True))
    assert not advice_for(add_up(map(accounts.sums, [long_turn(), opening_with(500)])))


@pytest.mark.parametrize("idle", [{"action": "shadow"}, {"strategy": "off"}])
def test_a_client_has_to_compact_where_foldline_does_not(idle):
    assert not advised(long_turn(**idle), opening_with(500)._replace(**idle))


def test_a_history_that_is_rewritten_more_than_once_is_named():
    rewritten = turn(degraded=("history_rewritten",))
    assert (advised(rewritten, turn()), advised(rewritten, rewritten, turn())) == ([], ["history_rewritten"])


@pytest.mark.parametrize(
    ("event", "code"),
    [(turn(action="bypassed"), "relayed"), (turn(action="bypassed", degraded=("chain_relayed",)), "chain_relayed")],
)
def test_a_relayed_request_brings_advice_for_a_day(event, code):
    def advised_after(seconds):
        return [advice.code for advice in advice_for(summed(event._replace(time=1), turn(time=1 + seconds)))]

    assert (advised_after(86_400), advised_after(86_401)) == ([code], [])


def test_a_request_that_was_relayed_after_a_bug_is_not_blamed_on_the_client():
    assert not advised(turn(action="bypassed", degraded=("error",)))


@pytest.mark.parametrize(
    ("trouble", "code", "cure"),
    [
        ([turn(degraded=("window_unknown",))], "window_unknown", turn()),
        ([side_call(outcome="failed"), side_call(outcome="rejected")], "summaries_failing", side_call()),
        ([long_turn(usage=Usage(6100))] * 5, "no_cache_hits", long_turn(usage=Usage(6100, 0, 6000))),
    ],
)
def test_advice_comes_with_enough_evidence_and_goes_with_its_cause(trouble, code, cure):
    assert (advised(*trouble[1:]), advised(*trouble), advised(*trouble, cure)) == ([], [code], [])


@pytest.mark.parametrize("kind", ["delegate", "embedding"])
def test_other_side_calls_say_nothing_about_summaries(kind):
    assert not advised(*[side_call(kind=kind, outcome="failed")] * 2)
    assert advised(*[side_call(outcome="failed")] * 2, side_call(kind=kind)) == ["summaries_failing"]


@pytest.mark.parametrize(("sent_before", "advice"), [(4095, []), (4096, ["no_cache_hits"])])
def test_a_cache_hit_is_expected_from_the_size_that_every_provider_caches(sent_before, advice):
    history = replace(reading("a"), system_tokens=sent_before - 100)
    missed = turn(conversation=history, before=history.tokens, after=history.tokens, usage=Usage(history.tokens))
    assert advised(*[missed] * 5) == advice


def test_a_fold_in_shadow_mode_is_no_excuse_for_a_cache_miss():
    assert advised(*[long_turn(action="shadow", usage=Usage(6100), cause="threshold")] * 5) == ["no_cache_hits"]


def test_prompts_too_short_to_cache_are_not_blamed_on_the_provider():
    assert not advised(*[turn(conversation=reading("a"), usage=Usage(100))] * 9)


def test_a_prompt_that_is_new_or_just_folded_is_not_expected_in_the_cache():
    first = turn(conversation=reading(), before=6100, after=6100, usage=Usage(6100))
    assert not advised(*[first] * 9)
    assert not advised(*[long_turn(usage=Usage(6100), cause="threshold")] * 9)


def test_every_cause_and_every_degraded_reason_has_its_sentence():
    assert set(get_args(Cause)) <= set(CAUSES)
    assert set(get_args(Degraded)) <= set(DEGRADED)
