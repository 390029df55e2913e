"""When the planner shortens the tools, and whether it then folds the history too."""

from dataclasses import replace

import pytest

from foldline.core.budget import Budget
from foldline.gateway.planning.planner import is_untouched, plan, plan_fold
from foldline.gateway.planning.values import Answers, Writes
from tests.gateway.situations import NOT_REWRITTEN, SHORT, situation
from tests.histories import assistant, system, tool_loop, user
from tests.tool_catalogue import catalogue

CROWDING = {"tools": catalogue(14)}  # about 2,400 tokens when whole, and 800 when terse
ALWAYS = {"fold_tools": "always"}


def reading(files, headers=None, **given):
    return situation([system(), user("Read them."), *tool_loop(files)], headers, fields=CROWDING, **given)


@pytest.mark.parametrize(("files", "folds_history"), [(5, False), (7, True)])
def test_the_history_stays_whole_if_shorter_tools_bring_the_prompt_below_the_threshold(files, folds_history):
    given = reading(files)
    planned = plan(given, NOT_REWRITTEN)
    assert (planned.cause, planned.size_before_fold) == ("threshold", given.request.conversation.tokens)
    assert planned.checkpoint.tools.terse
    assert bool(planned.checkpoint.note) == folds_history


def test_a_fold_that_someone_asks_for_folds_the_history_although_shorter_tools_have_made_room():
    checkpoint = plan(reading(5, {"x-compaction-force": "true"}), Answers()).checkpoint
    assert checkpoint.tools.terse
    assert checkpoint.note


@pytest.mark.parametrize(("files", "folds_history"), [(2, False), (5, True)])
def test_after_an_overflow_shorter_tools_are_enough_only_if_the_prompt_is_then_below_what_was_refused(
    files, folds_history
):
    """The model's window would hold either history beside the shorter tools. The refusal says otherwise."""
    refused = replace(reading(files), budget=Budget(limit=2500, threshold=2450, target=2400))
    planned = plan_fold(refused, Answers(), "overflow")
    assert planned.cause == "overflow"
    assert bool(planned.checkpoint.note) == folds_history
    assert planned.checkpoint.size(refused.request.conversation) <= 2500


def test_under_off_a_fold_leaves_even_crowding_tools_whole():
    checkpoint = plan(reading(5, policy={"fold_tools": "off"}), NOT_REWRITTEN).checkpoint
    assert checkpoint.note
    assert not checkpoint.tools


def test_shortening_the_tools_at_once_is_reported_as_a_fold_and_the_next_turn_is_not():
    given = situation(SHORT, fields=CROWDING, policy=ALWAYS)
    first = plan(given, Answers())
    assert (first.cause, first.size_before_fold, first.degraded) == ("tools", given.request.conversation.tokens, ())

    going_on = situation([*SHORT, assistant(), user()], fields=CROWDING, policy=ALWAYS, checkpoint=first.checkpoint)
    second = plan(going_on, Answers())
    assert (second.cause, second.writes) == (None, Writes())


def test_the_first_request_after_a_greeting_keeps_the_cache_if_every_tool_is_declared():
    greeting = [system(), user("Hi!")]
    greeted = plan(situation(greeting, fields=CROWDING, policy=ALWAYS), Answers()).checkpoint
    assert ("cancel_parcel" in greeted.tools.terse, greeted.tools.listed) == (True, ())
    asked = [*greeting, assistant("Hello."), user("Cancel my parcel, please.")]
    assert plan(situation(asked, fields=CROWDING, policy=ALWAYS, checkpoint=greeted), Answers()).checkpoint == greeted


@pytest.mark.parametrize(("last_message", "covers"), [("Cancel my parcel.", 3), ("Thanks.", 2)])
def test_tools_that_were_chosen_by_the_last_message_serve_only_a_history_that_has_it(last_message, covers):
    given = situation([user("Hi!"), assistant("Hello."), user(last_message)], fields=CROWDING, policy=ALWAYS)
    assert plan(given, Answers()).writes.checkpoint.covers == covers


def test_always_leaves_a_request_without_tools_untouched():
    assert is_untouched(situation(SHORT, policy=ALWAYS))
    assert not is_untouched(situation(SHORT, fields=CROWDING, policy=ALWAYS))


def test_a_command_that_comes_without_the_tools_keeps_their_forms_for_the_next_turn():
    history = [system(), user("Read them."), *tool_loop(5)]
    shortened = plan(situation(history, fields=CROWDING), NOT_REWRITTEN).checkpoint
    commanded = situation([*history, assistant(), user("/context compact")], checkpoint=shortened)
    checkpoint = plan(commanded, Answers()).checkpoint
    assert checkpoint.note
    assert checkpoint.tools == shortened.tools


def test_a_listed_tool_comes_back_for_a_client_that_rewrites_its_history():
    task, many = [system(), user("Cancel my parcel.")], {"tools": catalogue(100)}
    policy = {"threshold": 0.1}
    chosen = plan(situation(task, fields=many, policy=policy), NOT_REWRITTEN).checkpoint
    assert "export_contract" in chosen.tools.listed

    history = [*task, *tool_loop(3), assistant(), user("Now run export_contract.")]
    given = situation(history, fields=many, policy=policy, checkpoint=chosen)
    planned = plan(given, Answers(folded_length_if_rewritten=3))
    assert planned.checkpoint.tools.form_of("export_contract") == "whole"
    assert (planned.cause, planned.checkpoint.note, planned.writes.folded_length_to_mark) == ("tools", "", 3)
