"""What the model is working from outlasts a fold: pastes, what it had to read again, and the answer replied to."""

import pytest

from foldline.dialects.table import DIALECTS
from tests.agents.examples import APPROVAL, BAN, reminder, text
from tests.compaction.folding import at_once, at_the_end, prompts
from tests.histories import assistant, big, calls, chat, result, tool_loop, user

every_api = pytest.mark.parametrize("dialect", DIALECTS, ids=lambda dialect: dialect.NAME)

WORK = tool_loop(30)
INTERVIEW = big(1200, "answer")
PASTED = [user(f"Here is the interview with the harbour master.\n\n{INTERVIEW}"), assistant(big(60, "gist"))]


@every_api
@pytest.mark.parametrize("before", [[], chat(3)], ids=["at the start", "later"])
def test_several_pastes_stay_whole_while_the_request_is_worked_on(dialect, before):
    notes = [big(700, f"note{n}") for n in range(3)]
    pasted = [message for note in notes for message in (user(note), assistant("I have it."))]
    prompt = at_once([*before, *pasted, user("Merge them."), *WORK], dialect=dialect)
    places = [prompt.text.index(words) for words in (*notes, "Merge them.")]
    assert prompt.checkpoint.start and places == sorted(places)


def test_a_paste_outlasts_a_few_follow_ups():
    assert INTERVIEW in at_once([*chat(3), *PASTED, *chat(2, 20), user("Write it up."), *WORK]).text


@pytest.mark.parametrize(("request_", "stays"), [("Quote from the interview.", True), ("Fix the build.", False)])
def test_an_old_paste_comes_back_only_if_the_request_names_it(request_, stays):
    assert (INTERVIEW in at_once([*PASTED, *chat(30), user(request_), *WORK]).text) == stays


def test_a_ban_that_came_with_a_paste_is_followed_by_its_end():
    pasted = user([text(reminder(BAN)), text(PASTED[0]["content"])])
    approved = [calls("ExitPlanMode", plan="Write it."), result(APPROVAL), assistant()]
    prompt = at_once([*chat(3), pasted, *approved, user("Quote the interview."), *WORK], agent="claude")
    assert APPROVAL in prompt.after_the_note.partition(INTERVIEW)[2]


def test_passages_that_were_already_translated_are_not_in_hand():
    passages = [m for n in range(9) for m in (user(big(600, f"de{n}")), assistant(big(600, f"en{n}")))]
    assert at_once([*passages, user(big(600, "last"))]).checkpoint.kept == ()


def test_pastes_leave_half_of_the_room_to_the_note_and_the_work():
    pasted = [m for n in range(12) for m in (user(big(900, f"note{n}")), assistant(big(30, n)))]
    prompt = at_once([*pasted, user("Merge them."), *WORK])
    assert big(900, "note11") in prompt.text and prompt.size < prompt.budget.limit * 0.8


def read(name):
    return [calls("read_file", path=name), result(big(1200, name))]


@pytest.mark.parametrize("strategy", ["smart", "truncate", "prune_tools"])
def test_an_agent_that_needs_four_files_together_gets_them_in_a_small_window(strategy):
    names = ["a.md", "b.md", "c.md", "d.md"]
    history = [user("Compare the four parts."), *tool_loop(6)]
    missing = names

    def requests():
        while missing and len(history) < 100:
            history.extend([*read(missing[0]), *tool_loop(len(history))[-4:]])  # and two other files in between
            yield list(history)

    for prompt in prompts(requests(), window=9000, strategy=strategy):
        missing = [name for name in names if big(1200, name) not in prompt.text]
    assert not missing


@every_api
@pytest.mark.parametrize(
    ("then", "stays"),
    [
        ([], True),
        ([calls("edit_file", path="a.md", old="a.md 3 ", new="none"), result()], False),
        ([assistant(), user("Now something else.")], False),
    ],
    ids=["unchanged", "edited", "next task"],
)
def test_what_was_read_again_stays_while_it_is_true_and_its_request_is_open(dialect, then, stays):
    work = tool_loop(45)
    history = [user("Apply the rules."), *read("a.md"), *work[:40], *read("a.md"), *then, *work[40:]]
    assert (big(1200, "a.md") in at_the_end(history, dialect=dialect).text) == stays


def test_a_file_that_is_read_twice_with_no_fold_in_between_is_not_held():
    assert big(1200, "a.md") not in at_once([user("Apply them."), *read("a.md"), *read("a.md"), *WORK]).text


OPTIONS = "There are three ways.\n" + "\n".join(f"{n}. {big(70, f'way{n}')}" for n in (1, 2, 3)) + "\nWhich?"
CREATED = [
    user("File a ticket for the broken export."),
    calls("mcp__tracker__create_issue", title="The export is broken", body=big(150, "detail")),
    result('{"url": "https://tracker.example/i", "team": "Billing", "state": "open", "id": "BIL-4821"}'),
    assistant("I have filed it."),
]


@every_api
@pytest.mark.parametrize("steps", [0, 3, 12])
@pytest.mark.parametrize("replied", [False, True], ids=["before the reply", "with the reply"])
def test_an_early_fold_that_was_asked_for_keeps_the_options_and_a_new_id(dialect, steps, replied):
    history = [*CREATED, user("How could we fix it?"), *tool_loop(steps), assistant(OPTIONS), user("option 2 please")]
    prompt = at_once(history if replied else history[:-1], window=200_000, dialect=dialect, asked=True)
    assert OPTIONS in prompt.text and "BIL-4821" in prompt.text


def test_the_answer_that_a_short_reply_refers_to_stays_a_real_message_in_a_fresh_start():
    history = [*chat(70), user("How could we fix it?"), assistant(OPTIONS), user("option 2 please")]
    assert OPTIONS in at_once(history, strategy="fresh").after_the_note
