"""The promise that every folded message and call is in the note, or in a gap that says how many and which."""

import json
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from foldline.compaction import note
from foldline.compaction.note.texts import words_taken_from_history
from tests.compaction.note.notes import did, ran, section, word, written
from tests.histories import assistant, big, user

REQUESTS, ACTS = "user messages, which may overrule those shown", "calls that may have changed something"
STEPS = {
    "request": lambda mark: [assistant("And now?"), user(f"Deal with {mark} for me.")],
    "answer": lambda mark: [assistant(f"I have seen {mark}. {big(60, mark)}")],
    "mail": lambda mark: did("send_mail", json.dumps({"status": "sent"}), to=f"{mark}@example.org", body=big(60)),
    "failure": lambda mark: did("refund", "Error: over the limit", order=mark),
    "command": lambda mark: ran(f"./deploy.sh {mark}"),
    "edit": lambda mark: did("edit", path=f"{mark}.py", old_str="x", new_str="y = 1"),
    "lookup": lambda mark: did("get_account", big(80, "field"), name=mark),
}
CHANGING = ("mail", "failure", "command", "edit")


def gap(text, wording):
    """How many of a kind the note says are missing, and the numbers in which it says they lie."""
    found = re.search(rf"{wording}: (\d+)(?: \(.*?\))?, (?:at|among) ([#\d -]+)", text)
    if not found:
        return 0, set()
    numbers = set()
    for first, last in re.findall(r"#(\d+)(?:-(\d+))?", found[2]):
        numbers.update(range(int(first), int(last or first) + 1))
    return int(found[1]), numbers


@settings(max_examples=120, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.tuples(st.sampled_from(list(STEPS)), st.integers(1, 15)), min_size=1, max_size=8),
    st.sampled_from(
        [
            note.PINS_AND_INSTRUCTIONS,
            note.WITH_FIRST_REQUEST,
            note.WITH_SUMMARY,
            note.WITH_SUMMARY_AND_LEDGER,
            note.FULL,
        ]
    ),
    st.sampled_from([110, 200, 400, 900, 1600, 5000]),
)
def test_everything_folded_is_shown_or_counted_with_its_number(runs, sections, tokens):
    history = [user("Begin with zeroth.")]
    made = [("request", "zeroth", 1)]
    for kind, times in runs:
        for _ in range(times):
            mark = word(len(made))
            history += STEPS[kind](mark)
            made.append((kind, mark, len(history)))
    text = written(history, sections, tokens)

    record = section(text, "dialogue") + section(text, "ledger")  # a bare name does not say what was done
    missing = [(kind, number) for kind, mark, number in made if mark not in record]
    for wording, kinds in ((REQUESTS, ["request"]), (ACTS, CHANGING)):
        numbers = {number for kind, number in missing if kind in kinds}
        count, covered = gap(text, wording)
        assert count == len(numbers) and numbers <= covered

    others = [gap(text, wording) for wording in ("other calls", "other messages", "other messages and calls")]
    covered = set().union(*(numbers for _, numbers in others))
    quoted = {int(number) for number in re.findall(r"\[#(\d+) assistant", text)}
    numbers = {number for kind, number in missing if kind in ("answer", "lookup")} - quoted
    assert numbers <= covered and sum(count for count, _ in others) >= len(numbers)


def test_a_gap_names_the_tools_and_the_exact_numbers_where_there_is_room():
    history = [user("Pay them."), *did("pay", to="Ann"), *did("get_balance"), *did("pay", to="Bo"), user("Thanks.")]
    assert written(history, note.WITH_FIRST_REQUEST).endswith(
        "Not shown above:\n"
        f"- {REQUESTS}: 1, at #8\n"
        f"- {ACTS}: 2 (pay 2), at #2-7\n"
        "- other calls: 1 (get_balance 1), at #4-5\n"
        "- other messages: 1, at #9\n"
        "</past_turns>"
    )


def test_a_note_that_shows_everything_has_no_gap():
    assert "Not shown" not in written([user("Pay Ann."), *did("pay", to="Ann")])


def test_the_persons_words_beside_a_quoted_instruction_are_still_counted_as_left_out():
    rules = "<system-reminder>Contents of /repo/CLAUDE.md: Indent with tabs.</system-reminder>"
    history = [user("Fix it."), assistant(), user(f"{rules}\nNever push to main.")]
    text = written(history, note.PINS_AND_INSTRUCTIONS, agent="claude-code")
    assert "Indent with tabs." in text and "Never push" not in text
    assert re.search(r"user messages.*: 2, at #1-3", text)


def test_the_persons_words_beside_a_report_in_the_ledger_are_still_counted_as_left_out():
    report = "<task-notification>The timeout comes from connect.</task-notification>"
    history = [user("Fix it."), assistant("Waiting."), user(f"Deal with zebra and yak for me.\n{report}")]
    for n in range(60):
        history += [assistant("Done."), user(f"Deal with {word(n)} and {word(n + 100)} for me.")]
    text = written(history, tokens=700, agent="claude")
    assert "The timeout comes from connect." in section(text, "ledger") and "zebra" not in text
    _, numbers = gap(text, REQUESTS)
    assert 3 in numbers


def test_the_counts_of_a_gap_are_not_taken_for_words_of_the_history():
    history = [user()]
    for n in range(60):
        history += did("get_account" if n % 3 else "get_order", "fine", who=word(n))
    text = written(history, tokens=150)
    assert re.search(r"\(get_account \d+, get_order \d+\), at #", text)
    assert not any(taken.isdigit() for taken in words_taken_from_history(text, summary=""))


def test_reports_that_do_not_fit_are_said_to_have_arrived():
    history = [user("Audit the services."), assistant("All eight agents are still running.")]
    for n in range(8):
        history += [user(f"<task-notification>{big(300, word(n))}</task-notification>"), assistant("Noted.")]
    text = written(history, tokens=500, agent="claude")
    missing = {2 * n + 3 for n in range(8) if word(n) not in section(text, "ledger")}
    count, numbers = gap(text, "reports that have arrived from background tasks")
    assert count == len(missing) > 0 and missing <= numbers
