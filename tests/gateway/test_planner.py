"""The planner by itself: what goes in, and what must come out. No store, provider or clock takes part."""

from dataclasses import replace
from functools import partial

import pytest

from foldline.compaction.summary.forms import WORK
from foldline.core.budget import Limits
from foldline.core.checkpoint import BLANK_CHECKPOINT, Summary
from foldline.gateway.planning.planner import is_untouched, plan, plan_for
from foldline.gateway.planning.values import (
    Answers,
    CheckForRewriting,
    DelegateReading,
    MatchByMeaning,
    Plan,
    Writes,
    WriteSummary,
)
from tests.gateway.situations import DUE, NEAR_A_FOLD, NOT_REWRITTEN, NOW, SHORT, TOO_LONG, WINDOW, situation
from tests.histories import assistant, big, calls, chat, result, system, user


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
        (partial(situation, SHORT, checkpoint=replace(BLANK_CHECKPOINT, start=2, folded_at=5)), False),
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


def test_a_fold_that_only_prunes_marks_the_messages_before_the_first_pruned_result():
    planned = plan(situation(DUE, policy={"strategy": "prune_tools"}), NOT_REWRITTEN)
    assert (planned.checkpoint.start, sorted(planned.checkpoint.replaced)[:2]) == (0, [2, 4])
    assert planned.writes.folded_length_to_mark == 2


def test_the_next_turn_reuses_the_fold_and_writes_nothing():
    folded = plan(situation(DUE), NOT_REWRITTEN).checkpoint
    planned = plan(situation([*DUE, calls("read"), result()], checkpoint=folded), Answers())
    assert (planned.checkpoint, planned.writes, planned.cause) == (folded, Writes(), None)


def test_by_default_a_new_large_result_stays_whole_after_a_fold_too():
    folded = plan(situation(DUE), NOT_REWRITTEN).checkpoint
    log = [calls("bash", command="make"), result("Retrying the connection to the mirror.\n" * 150)]
    planned = plan(situation([*DUE, *log], policy={"intake_cap": 500}, checkpoint=folded), Answers())
    assert planned.checkpoint == folded


def test_a_command_to_fold_a_history_with_nothing_to_gain_changes_nothing():
    planned = plan(situation([user(), assistant(), user("/context compact")]), Answers())
    assert (planned.checkpoint, planned.writes, planned.cause) == (BLANK_CHECKPOINT, Writes(), None)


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


def test_a_preview_of_a_rewritten_history_leaves_no_mark():
    planned = plan(situation(DUE, preview=True), Answers(folded_length_if_rewritten=6))
    assert (planned.degraded, planned.writes) == (("history_rewritten",), Writes())


def test_after_a_refused_rewrite_a_history_is_left_alone_while_it_fits():
    refused = replace(BLANK_CHECKPOINT, refused=True, covers=2)
    fitting = plan(situation(DUE, checkpoint=refused), NOT_REWRITTEN)
    assert (fitting.checkpoint, fitting.degraded) == (refused, ("rewrite_refused",))
    folded = plan(situation(TOO_LONG, checkpoint=refused), NOT_REWRITTEN).checkpoint
    assert (bool(folded.note), folded.refused) == (True, False)


def test_a_fold_that_someone_asks_for_is_tried_even_after_a_refused_rewrite():
    refused = replace(BLANK_CHECKPOINT, refused=True, covers=2)
    planned = plan(situation(DUE, checkpoint=refused, fold_requested=True), Answers())
    assert (planned.cause, planned.checkpoint.refused, planned.degraded) == ("manual", False, ())


def test_a_forced_fold_covers_the_whole_request_that_forced_it():
    given = situation(NEAR_A_FOLD, {"x-compaction-force": "true"})
    checkpoint = plan(given, Answers()).checkpoint
    assert checkpoint.forced_at == checkpoint.covers == len(given.request.conversation)


def test_a_fold_that_cannot_fit_is_not_stored():
    planned = plan(situation([system(big(WINDOW + 500)), *chat(9), user()]), NOT_REWRITTEN)
    assert planned.writes.checkpoint is None


def test_without_auto_compact_a_forced_fold_is_stored_even_if_it_cannot_fit():
    """Foldline refuses nothing under that policy, so the fold is forwarded, and the next turn has to extend it."""
    history = [system(big(WINDOW + 500)), *chat(9), user()]
    planned = plan(situation(history, {"x-compaction-force": "true"}, policy={"auto_compact": False}), Answers())
    assert planned.writes.checkpoint.note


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
        (Limits(WINDOW), None, "after the answer"),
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


@pytest.mark.parametrize(
    "policy", [{"intake_cap": 4000}, {"intake": "slim"}, {"summary_model": "none"}, {"shadow": True}], ids=str
)
def test_a_result_that_no_model_is_to_read_is_slimmed_at_once(policy):
    delegating = {"intake": "delegate", "intake_cap": 500, "summary_model": "model"}
    log = "Retrying the connection to the mirror.\n" * 300
    history = [user("Build it."), calls("bash", command="make"), result(log)]
    planned = plan(situation(history, policy=delegating | policy), Answers())
    assert (type(planned), list(planned.checkpoint.replaced)) == (Plan, [2])


@pytest.mark.parametrize("recall", [True, False])
def test_a_fold_has_its_passages_embedded_only_if_they_may_be_recalled(recall):
    given = situation(DUE, policy={"embedding_model": "embedder", "recall": recall})
    assert plan(given, NOT_REWRITTEN).embeds_passages == recall


@pytest.mark.parametrize("mode", ["preview", "shadow"])
def test_a_request_that_may_make_no_side_call_recalls_by_words_and_embeds_nothing(mode):
    history = [system(), *chat(2), user(), assistant("The locker code is 4417."), *chat(10, 400)]
    asked = [*history, user("What is the locker code?")]
    by_meaning = {"strategy": "retrieve", "embedding_model": "embedder"}
    assert type(plan(situation(asked, policy=by_meaning), NOT_REWRITTEN)) is MatchByMeaning

    given = situation(asked, preview=mode == "preview", policy=by_meaning | {"shadow": mode == "shadow"})
    planned = plan(given, NOT_REWRITTEN)
    assert planned.checkpoint.inserted
    assert not planned.embeds_passages


def test_the_time_of_a_turn_is_kept_only_under_auto_and_only_for_a_lasting_id():
    auto = {"threshold": "auto"}
    assert plan(situation([user(), assistant(), user()], policy=auto), Answers()).writes.turn_time == NOW
    assert plan(situation([user()], policy=auto), Answers()).writes.turn_time is None
    assert plan(situation([user(), assistant(), user()]), Answers()).writes.turn_time is None


def test_a_command_does_not_count_as_a_turn_that_keeps_the_cache_warm():
    given = situation([user(), assistant(), user("/context stats")], policy={"threshold": "auto"})
    assert plan(given, Answers()).writes.turn_time is None


def test_a_checkpoint_that_equals_the_stored_one_is_not_written_again():
    folded = plan(situation(DUE), NOT_REWRITTEN).checkpoint
    planned = plan_for(situation(DUE, checkpoint=folded), Answers(), checkpoint=replace(folded))
    assert folded.start > 0
    assert planned.writes == Writes()
