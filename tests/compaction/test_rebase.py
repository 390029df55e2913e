"""A checkpoint is carried over to a history whose end the client has changed, and never to another branch."""

from dataclasses import replace

import pytest

from foldline.compaction.rebase import FARTHEST_MOVE, carry_over, make_portable, quotes_last_message
from foldline.core.checkpoint import Checkpoint, Summary
from tests.histories import assistant, calls, read, result, system, user

FOLDED = [user("Open the harbour."), assistant("It is open.")]
RECENT = [
    user("Log in."),
    calls("login", password="kestrel"),
    result("Welcome, warden."),
    assistant("In."),
    user("Go."),
]
HISTORY = [*FOLDED, *RECENT]
RESULT, QUESTION = 4, 6
FOLD = Checkpoint(covers=6, generation=3, start=2, note="The harbour is open.", folded_at=len(HISTORY))
EDITING = replace(FOLD, replaced={RESULT: "[stub]"}, inserted={QUESTION: "[recalled]"}, pictures={QUESTION: 0})


def carried(checkpoint, history):
    return carry_over(read(history), make_portable(read(HISTORY), checkpoint))


def changed(index, message):
    return [*HISTORY[:index], message, *HISTORY[index + 1 :]]


def with_notes(count):
    return [*HISTORY[:3], *[system("Lore.")] * count, *HISTORY[3:]]


def test_it_covers_the_previous_request_and_starts_a_new_generation():
    assert carried(FOLD, [*HISTORY, assistant(), user()]) == replace(FOLD, covers=7, generation=0)


def test_its_edits_and_its_fold_point_move_with_their_messages():
    moved = carried(EDITING, [*with_notes(2), assistant(), user()])
    assert (moved.replaced, moved.inserted, moved.pictures) == ({6: "[stub]"}, {8: "[recalled]"}, {8: 0})
    assert moved.folded_at == 9


def test_an_edit_is_looked_for_only_near_its_old_place():
    assert carried(EDITING, with_notes(FARTHEST_MOVE)).replaced == {RESULT + FARTHEST_MOVE: "[stub]"}
    assert carried(EDITING, with_notes(FARTHEST_MOVE + 1)).replaced == {}


def test_a_checkpoint_that_has_never_folded_stays_so():
    assert carried(Checkpoint(covers=6, replaced={RESULT: "[slim]"}), with_notes(1)).folded_at == 0


def test_a_changed_result_loses_its_stub_and_the_passages_recalled_after_it():
    moved = carried(EDITING, changed(RESULT, result("Denied.")))
    assert (moved.replaced, moved.inserted, moved.pictures) == ({}, {}, {})


def test_a_changed_question_loses_only_its_passages():
    moved = carried(EDITING, changed(QUESTION, user("Stop.")))
    assert (moved.replaced, moved.inserted) == ({RESULT: "[stub]"}, {})


@pytest.mark.parametrize(
    "branch",
    [
        FOLDED,
        HISTORY[:5],
        changed(3, calls("logout", password="kestrel")),
        changed(3, calls("login", password="osprey")),
    ],
    ids=["only the folded messages", "fewer answers", "another tool", "other arguments under the same id"],
)
def test_another_branch_gets_nothing(branch):
    assert carried(FOLD, branch) is None


def test_a_message_that_the_note_quotes_may_change_only_while_its_words_are_in_the_history():
    quoting = replace(FOLD, note="The login said: warden.")
    assert carried(quoting, changed(RESULT, result("[10:05] Welcome, warden."))) is not None
    assert carried(quoting, changed(RESULT, result("Welcome, guest."))) is None
    assert carried(FOLD, changed(RESULT, result("Welcome, guest."))) is not None


@pytest.mark.parametrize(
    ("note", "passing"),
    [
        ("[#34 user] Open it.", "Sent at minute 34."),
        ("- other messages: 17, at #3-35", "Scene 17 of 35."),
        ("History left out to save room.", "Lore: the room is dark."),
        ("They vowed.", "Lore: he vowed."),
    ],
    ids=["a number", "a count", "fixed wording", "the summary"],
)
def test_a_passing_text_may_share_a_word_that_the_note_did_not_take_from_it(note, passing):
    fold = replace(FOLD, note=note, summary=Summary("They vowed.", through=2))
    assert carry_over(read(HISTORY), make_portable(read(changed(QUESTION, user(passing))), fold)) is not None


@pytest.mark.parametrize("reading", [{"summary": Summary("They logged in.", through=6)}, {"forced_at": 6}], ids=str)
def test_a_message_that_a_summary_has_read_or_a_forced_fold_came_with_may_not_change(reading):
    assert carried(replace(FOLD, **reading), changed(5, assistant("Inside."))) is None
    assert carried(replace(FOLD, **reading), changed(6, user("Stop."))) is not None


def test_a_note_depends_on_the_last_message_only_for_a_word_that_no_other_has():
    history = read([*HISTORY[:-1], user("Go to the harbour, berth Z9.")])
    assert quotes_last_message(history, replace(FOLD, note="Names: Z9"))
    assert not quotes_last_message(history, FOLD)
    assert not quotes_last_message(history, replace(FOLD, note="Names: Z9", folded_at=5))
