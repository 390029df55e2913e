"""When the planner orders a summary, how much of the history that reads, and what it may cost."""

from dataclasses import replace

import pytest

from foldline.core.budget import Limits
from foldline.core.checkpoint import Checkpoint, Summary
from foldline.costs.rates import Rates
from foldline.gateway.planning.planner import plan
from foldline.gateway.planning.values import Answers, WriteSummary
from tests.gateway.situations import DUE, NEAR_A_FOLD, NOT_REWRITTEN, NOW, TOO_LONG, WINDOW, situation
from tests.histories import assistant, big, calls, chat, result, system, tool_loop, turns, user

DEFAULT, CONFIGURED = {"summary_model": None}, {"summary_model": "model"}
SUMMARIZE = CONFIGURED | {"strategy": "summarize"}
STORY = [system(), *chat(18, 150), user()]  # near a fold


def ordered(given):
    """The summary that is to start in the background, on a turn that does not fold."""
    planned = plan(given, NOT_REWRITTEN)
    assert planned.cause is None
    return planned.background_summary


def talk(exchanges, said, answered):
    """Of so many tokens a message, and ending with the person's."""
    history = []
    for n in range(exchanges):
        history += [user(big(said, f"q{n}")), assistant(big(answered, f"a{n}"))]
    return [*history, user()]


# When a summary starts


@pytest.mark.parametrize("prompt_tokens", [10, 1500])
@pytest.mark.parametrize(("step_tokens", "earliest", "latest"), [(20, 0.9, 0.95), (600, 0.6, 0.9)])
def test_a_summary_starts_late_on_the_way_to_a_fold_and_sooner_where_turns_are_large(
    prompt_tokens, step_tokens, earliest, latest
):
    """The way starts at the end of the system prompt, however long that is."""
    history = [system(big(prompt_tokens)), user("Read them."), *tool_loop(100, step_tokens)]
    for messages in turns(history):
        given = situation(messages, limits=Limits(WINDOW + prompt_tokens), policy=CONFIGURED)
        if ordered(given):
            break
    conversation = given.request.conversation
    share_of_the_way = (conversation.tokens - conversation.fixed) / (given.budget.threshold - conversation.fixed)
    assert earliest <= share_of_the_way < latest


@pytest.mark.parametrize(
    "policy",
    [{"strategy": "summarize"}, {"strategy": "truncate"}, {"auto_compact": False}, {"shadow": True}],
    ids=str,
)
def test_no_summary_is_written_ahead_where_no_fold_would_use_it(policy):
    assert ordered(situation(NEAR_A_FOLD, policy=CONFIGURED | policy)) is None


def test_a_command_starts_no_summary_in_the_background():
    given = situation([*NEAR_A_FOLD, assistant(), user("/context stats")], policy=CONFIGURED)
    assert ordered(with_full_commands(given)) is None


def test_no_summary_is_written_beside_a_system_prompt_that_leaves_no_room_for_a_note():
    assert ordered(situation([system(big(WINDOW + 500)), user(), assistant(), user()], policy=CONFIGURED)) is None


def test_a_summary_that_has_read_all_that_is_settled_is_not_written_again():
    has_read_most = Summary("So far.", len(STORY) - 5)
    folded = Checkpoint(folded_at=len(STORY) - 3, summary=has_read_most)
    assert ordered(situation(STORY, policy=CONFIGURED, checkpoint=folded, summary=has_read_most))
    assert not ordered(situation(STORY, policy=CONFIGURED, checkpoint=folded, summary=has_read_most, edit_depth=4))


@pytest.mark.parametrize(("edit_depth", "unread"), [(0, 0), (2, 2), (3, 4), (10, 0), (100, 0)])
def test_a_summary_stops_at_the_step_that_the_client_will_edit_unless_that_is_most_of_the_prompt(edit_depth, unread):
    given = situation(NEAR_A_FOLD, policy=CONFIGURED, edit_depth=edit_depth)
    assert ordered(given).through == len(given.request.conversation) - unread


def test_a_summary_from_another_upstream_does_not_wait_for_the_local_server():
    local = Limits(WINDOW, local=True, one_slot=True)
    given = situation(STORY, limits=local, policy={"summary_model": "small", "summary_upstream": "other"})
    assert ordered(given).timing == "at once"


def test_a_summary_that_came_too_late_for_the_last_fold_does_not_stand_in_for_the_next():
    late = Summary("So far.", 2)
    given = situation(NEAR_A_FOLD, policy=CONFIGURED, checkpoint=Checkpoint(folded_at=5), summary=late)
    assert ordered(given).anchor == late


# What a summary may cost


def agents_summary(pause=60, one_slot=False, only_appended=True):
    """At prices that would let any summary pay. The earlier turns are too short for a cold cache to cause a fold."""
    history = [system(), user("Read them."), *tool_loop(3, 200), calls("read"), result(big(1500))]
    given = situation(
        history,
        limits=Limits(WINDOW, one_slot=one_slot),
        policy=DEFAULT | {"threshold": "auto"},
        only_appended=only_appended,
        previous_turn_at=NOW - pause,
    )
    return ordered(replace(given, rates=Rates(read=0, write=0, output=0, lifetime=3600)))


def test_an_agents_summary_is_bought_only_while_the_provider_has_the_prompt_in_its_cache():
    assert agents_summary().only_from_cache
    assert agents_summary(pause=3601) is None
    assert agents_summary(only_appended=False) is None


def test_an_agents_summary_never_takes_a_servers_only_slot_however_cheap_it_is():
    assert agents_summary(one_slot=True) is None


@pytest.mark.parametrize(("summarised", "is_written"), [(0, True), (16, False)])
def test_talk_gets_a_new_summary_only_once_enough_has_been_said_since_the_last(summarised, is_written):
    summary = Summary("So far.", summarised)
    folded = Checkpoint(start=16, note=big(2500), folded_at=17, covers=17, summary=summary)
    given = situation([*chat(10, 150), user()], policy=DEFAULT, checkpoint=folded, summary=summary)
    assert bool(ordered(replace(given, rates=Rates(read=0, output=0)))) == is_written


@pytest.mark.parametrize(("said", "answered", "from_a_transcript"), [(10, 270, True), (200, 100, False)])
def test_after_a_change_of_system_prompt_talk_is_summarised_from_the_cache_if_a_transcript_costs_too_much(
    said, answered, from_a_transcript
):
    """Long answers make the turns dear, and beside those a call that misses the cache adds little."""
    given = situation(talk(9, said, answered), policy=DEFAULT, system_prompt_has_changed=True)
    assert ordered(given).without_system_prompt == from_a_transcript


@pytest.mark.parametrize(("exchanges", "is_written"), [(2, False), (4, True)])
def test_without_a_cache_a_summary_of_talk_costs_a_whole_prompt_and_so_needs_several_turns_before_it(
    exchanges, is_written
):
    tokens = 1300 // exchanges
    given = situation(talk(exchanges, tokens, tokens), policy=DEFAULT)
    assert bool(ordered(replace(given, rates=Rates(read=1, write=1, output=1)))) == is_written


def test_without_a_cache_a_summary_of_talk_is_priced_by_the_whole_prompt_however_little_of_that_is_new():
    summary = Summary("So far.", 2)
    folded = Checkpoint(start=2, note=big(1400), folded_at=3, covers=3, summary=summary)
    given = situation(talk(3, 300, 300), policy=DEFAULT, checkpoint=folded, summary=summary)
    assert ordered(replace(given, rates=Rates(read=0.1, write=1, output=1)))
    assert not ordered(replace(given, rates=Rates(read=1, write=1, output=1)))


# The summary that a fold waits for


def with_full_commands(given):
    request = given.request
    return replace(given, request=replace(request, mode=request.mode._replace(may_make_side_calls=True)))


def test_a_fold_keeps_the_earlier_summary_if_the_one_that_it_waited_for_has_failed():
    given = situation(DUE, policy=SUMMARIZE, summary=Summary("The parser is renamed.", 5))
    planned = plan(given, NOT_REWRITTEN._replace(summary=Summary()))
    assert "The parser is renamed." in planned.checkpoint.note
    assert planned.degraded == ("summary",)


def test_a_client_that_rewrites_its_history_is_folded_without_waiting_for_a_summary():
    planned = plan(situation(TOO_LONG, policy=SUMMARIZE), Answers(folded_length_if_rewritten=6))
    assert (planned.cause, planned.degraded) == ("threshold", ("history_rewritten",))


def test_a_fold_waits_for_no_summary_if_the_stored_one_has_read_all_that_it_would():
    given = situation(DUE, policy=SUMMARIZE)
    through = plan(given, NOT_REWRITTEN).through
    planned = plan(situation(DUE, policy=SUMMARIZE, summary=Summary("All went well.", through)), NOT_REWRITTEN)
    assert ("All went well." in planned.checkpoint.note, planned.degraded) == (True, ())


def test_a_request_that_will_be_refused_waits_for_no_summary_and_reports_none_as_missing():
    given = situation([system(big(WINDOW + 500)), *chat(9), user()], policy=SUMMARIZE, summary_under_way=True)
    planned = plan(given, NOT_REWRITTEN)
    assert (planned.cause, planned.degraded) == ("threshold", ())


def test_summarize_waits_for_nothing_where_summaries_are_turned_off():
    planned = plan(situation(DUE, policy=SUMMARIZE | {"summary_model": "none"}), NOT_REWRITTEN)
    assert (planned.cause, planned.degraded) == ("threshold", ())


def test_a_preview_neither_waits_for_a_summary_nor_reports_one_as_late():
    planned = plan(situation(DUE, policy=SUMMARIZE, preview=True, summary_under_way=True), NOT_REWRITTEN)
    assert (planned.cause, planned.degraded) == ("threshold", ())


def test_a_summary_that_has_come_is_not_reported_as_late_while_its_lease_lasts():
    given = situation(DUE, policy=CONFIGURED, summary=Summary("So far.", 15), summary_under_way=True)
    assert plan(given, NOT_REWRITTEN).degraded == ()


def test_a_fold_that_someone_asks_for_gets_its_summary_whoever_has_the_lease():
    need = plan(situation(DUE, {"x-compaction-force": "true"}, policy=SUMMARIZE), Answers())
    assert (type(need), need.needs_lease) == (WriteSummary, False)


def test_the_summary_for_a_typed_command_reads_the_newest_step_too():
    given = with_full_commands(situation([*DUE, assistant(), user("/context compact")], policy=CONFIGURED))
    assert plan(given, Answers()).through == len(given.request.conversation)
