"""The planner by itself: what goes in, and what must come out. No store, provider or clock takes part."""

import json
from dataclasses import replace
from functools import partial

import pytest

from foldline.compaction.summary.forms import WORK
from foldline.compaction.thresholds import request_budget
from foldline.config.settings import Settings
from foldline.core.budget import Limits
from foldline.core.checkpoint import BLANK_CHECKPOINT, Summary
from foldline.dialects import chat as dialect
from foldline.dialects.parsing.reader import Reader
from foldline.gateway.access.admission import admit
from foldline.gateway.access.callers import Callers
from foldline.gateway.access.routing import Router
from foldline.gateway.planning.planner import is_untouched, plan, plan_for
from foldline.gateway.planning.values import (
    Answers,
    CheckForRewriting,
    DelegateReading,
    Situation,
    StoredState,
    Writes,
    WriteSummary,
)
from foldline.gateway.rates import ModelRates
from foldline.gateway.recall.index_cache import Indexes
from foldline.gateway.request import Incoming
from foldline.upstream.transport import Simulated
from tests.histories import assistant, big, calls, chat, result, system, tool_loop, user

WINDOW, NOW = 4000, 1_000_000.0
SHORT = [system(), *chat(3), user("And now?")]
NEAR_A_FOLD = [system(), user("Read them."), *tool_loop(7)]
DUE = [system(), user("Read them."), *tool_loop(9)]  # past the threshold, and within the window
TOO_LONG = [system(), user("Read them."), *tool_loop(20)]
NOT_REWRITTEN = Answers(folded_length_if_rewritten=0)


def situation(messages, headers=None, *, preview=False, limits=None, policy=None, **stored):
    settings = Settings(upstream="http://127.0.0.1:9/v1", context={"summary_model": "none", **(policy or {})})
    body = json.dumps({"model": "model", "max_tokens": 100, "messages": messages}).encode()
    incoming, callers = Incoming(dialect, body, headers or {}), Callers(settings)
    parsed = Reader(settings.limits, 0).read(dialect, body)
    router = Router(settings, Simulated(None))
    request = admit(incoming, callers.identify(incoming.headers), parsed, callers, router, preview=preview)
    limits = limits or Limits(WINDOW)
    budget = request_budget(request.conversation, request.policy, limits, parsed.output_limit)
    rates = ModelRates(settings).of(request, limits)
    return Situation(request, StoredState(**stored), limits, budget, rates, NOW, partial(Indexes().following, "me"))


def test_a_short_history_needs_nothing_and_writes_nothing():
    planned = plan(situation(SHORT), Answers())
    assert (planned.checkpoint, planned.writes, planned.cause) == (BLANK_CHECKPOINT, Writes(), None)


@pytest.mark.parametrize(
    ("given", "untouched"),
    [
        (partial(situation, SHORT), True),
        (partial(situation, DUE), False),
        (partial(situation, SHORT, fold_requested=True), False),
        (partial(situation, SHORT, policy={"intake": "slim"}), False),
        (partial(situation, SHORT, checkpoint=replace(BLANK_CHECKPOINT, refused=True)), False),
    ],
)
def test_only_a_request_to_which_no_step_applies_is_known_to_be_untouched(given, untouched):
    assert is_untouched(given()) == untouched


def test_the_same_situation_gives_the_same_plan():
    assert plan(situation(TOO_LONG), NOT_REWRITTEN) == plan(situation(TOO_LONG), NOT_REWRITTEN)


def test_a_fold_is_written_with_its_span_and_its_mark():
    given = situation(DUE)
    planned = plan(given, NOT_REWRITTEN)
    checkpoint = planned.checkpoint
    assert (planned.cause, planned.size_before_fold) == ("threshold", given.request.conversation.tokens)
    assert (planned.writes.checkpoint, planned.writes.portable.checkpoint) == (checkpoint, checkpoint)
    assert planned.writes.folded_length_to_mark == checkpoint.start > 0
    assert checkpoint.covers == len(given.request.conversation) - 1


def test_the_next_turn_reuses_the_fold_and_writes_nothing():
    folded = plan(situation(DUE), NOT_REWRITTEN).checkpoint
    planned = plan(situation([*DUE, calls("read"), result()], checkpoint=folded), Answers())
    assert (planned.checkpoint, planned.writes, planned.cause) == (folded, Writes(), None)


def test_a_preview_folds_and_writes_nothing():
    planned = plan(situation(DUE, preview=True, policy={"threshold": "auto"}), NOT_REWRITTEN)
    assert planned.checkpoint.note
    assert planned.writes == Writes()


def test_a_shadow_stores_the_size_of_its_note_and_none_of_its_text():
    real = plan(situation(DUE), NOT_REWRITTEN).writes.checkpoint
    shadow = plan(situation(DUE, policy={"shadow": True}), NOT_REWRITTEN).writes.checkpoint
    assert "holds nothing" in real.note
    assert shadow.note
    assert "holds nothing" not in shadow.note


def test_a_fold_asks_first_whether_the_last_one_held_unless_that_is_known():
    assert plan(situation(DUE), Answers()) == CheckForRewriting()
    assert plan(situation(DUE, follows_directly=True), Answers()).cause == "threshold"
    assert plan(situation(DUE, fold_requested=True), Answers()).cause == "manual"


def test_a_history_that_the_client_rewrites_is_folded_only_if_it_does_not_fit():
    fitting = plan(situation(DUE), Answers(folded_length_if_rewritten=6))
    assert (fitting.checkpoint, fitting.degraded) == (BLANK_CHECKPOINT, ("history_rewritten",))
    assert fitting.writes.folded_length_to_mark == 6
    assert plan(situation(TOO_LONG), Answers(folded_length_if_rewritten=6)).cause == "threshold"


def test_after_a_refused_rewrite_a_history_is_left_alone_while_it_fits():
    refused = replace(BLANK_CHECKPOINT, refused=True, covers=2)
    fitting = plan(situation(DUE, checkpoint=refused), NOT_REWRITTEN)
    assert (fitting.checkpoint, fitting.degraded) == (refused, ("rewrite_refused",))
    folded = plan(situation(TOO_LONG, checkpoint=refused), NOT_REWRITTEN).checkpoint
    assert (bool(folded.note), folded.refused) == (True, False)


def test_a_forced_fold_covers_the_whole_request_that_forced_it():
    given = situation(NEAR_A_FOLD, {"x-compaction-force": "true"})
    checkpoint = plan(given, Answers()).checkpoint
    assert checkpoint.forced_at == checkpoint.covers == len(given.request.conversation)


def test_a_fold_that_cannot_fit_is_not_stored():
    planned = plan(situation([system(big(WINDOW + 500)), *chat(9), user()]), NOT_REWRITTEN)
    assert planned.writes.checkpoint is None


def test_summarize_waits_for_a_summary_of_all_but_the_newest_step():
    given = situation(DUE, policy={"strategy": "summarize", "summary_model": "model"})
    need = plan(given, NOT_REWRITTEN)
    assert need == WriteSummary(len(given.request.conversation) - 2, Summary(), BLANK_CHECKPOINT, WORK)

    written = plan(given, NOT_REWRITTEN._replace(summary=Summary("All went well.", need.through)))
    assert ("All went well." in written.checkpoint.note, written.degraded) == (True, ())
    failed = plan(given, NOT_REWRITTEN._replace(summary=Summary()))
    assert (failed.cause, failed.degraded) == ("threshold", ("summary",))


def test_a_background_summary_is_ordered_once_as_a_fold_comes_near():
    with_summaries = partial(situation, policy={"summary_model": "model"})
    given = with_summaries(NEAR_A_FOLD)
    length = len(given.request.conversation)
    assert plan(given, Answers()).background_summary == WriteSummary(length, Summary(), BLANK_CHECKPOINT, WORK)

    for other in (
        with_summaries(SHORT),
        with_summaries(NEAR_A_FOLD, summary_under_way=True),
        with_summaries(NEAR_A_FOLD, summary=Summary("So far.", length - 2)),
        with_summaries(NEAR_A_FOLD, preview=True),
        with_summaries([system(), user(big(2400))]),
    ):
        assert plan(other, Answers()).background_summary is None


@pytest.mark.parametrize(
    ("limits", "model", "timing"),
    [
        (Limits(WINDOW, local=True), None, "between turns"),
        (Limits(WINDOW, local=True), "model", "after the answer"),
        (Limits(WINDOW, local=True, one_slot=True), "model", "between turns"),
    ],
)
def test_a_summary_waits_for_a_local_server_unless_it_is_configured_and_has_a_free_slot(limits, model, timing):
    given = situation([system(), *chat(18, 150), user()], limits=limits, policy={"summary_model": model})
    assert plan(given, Answers()).background_summary.timing == timing


@pytest.mark.parametrize(("summary_mode", "is_written"), [("anchored", True), ("regenerate", False)])
def test_an_addition_to_a_summary_of_talk_is_priced_at_its_own_length(summary_mode, is_written):
    """Long messages with short answers are cheap turns, beside which a whole summary would add too much."""
    diary = [m for day in range(7) for m in (user(big(330, f"day{day}")), assistant(big(30, f"reply{day}")))]
    folded = replace(BLANK_CHECKPOINT, start=2, folded_at=5, covers=5, summary=Summary("So far.", 4))
    policy = {"summary_model": None, "summary_mode": summary_mode}
    given = situation([*diary, user(big(330))], policy=policy, checkpoint=folded, summary=folded.summary)
    assert bool(plan(given, Answers()).background_summary) == is_written


def test_a_fold_does_not_wait_for_a_summary_that_is_late_and_says_so():
    planned = plan(situation(DUE, policy={"summary_model": "model"}, summary_under_way=True), NOT_REWRITTEN)
    assert (planned.cause, planned.degraded) == ("threshold", ("summary",))


def test_a_large_result_is_delegated_and_is_slimmed_if_no_report_comes():
    policy = {"intake": "delegate", "intake_cap": 500, "summary_model": "model"}
    given = situation([user("Read it."), calls("fetch"), result(big(1500))], policy=policy)
    need = plan(given, Answers())
    assert (type(need), need.results) == (DelegateReading, [2])
    reported = plan(given, Answers(reports={2: "A report."}))
    assert (reported.checkpoint.replaced, reported.degraded) == ({2: "A report."}, ())
    failed = plan(given, Answers(reports={2: None}))
    assert (failed.checkpoint.replaced, failed.degraded) == (need.checkpoint.replaced, ("delegate",))


def test_the_time_of_a_turn_is_kept_only_under_auto_and_only_for_a_lasting_id():
    auto = {"threshold": "auto"}
    assert plan(situation([user(), assistant(), user()], policy=auto), Answers()).writes.turn_time == NOW
    assert plan(situation([user()], policy=auto), Answers()).writes.turn_time is None
    assert plan(situation([user(), assistant(), user()]), Answers()).writes.turn_time is None


def test_a_checkpoint_that_equals_the_stored_one_is_not_written_again():
    folded = plan(situation(DUE), NOT_REWRITTEN).checkpoint
    planned = plan_for(situation(DUE, checkpoint=folded), Answers(), checkpoint=replace(folded))
    assert folded.start > 0
    assert planned.writes == Writes()
