import random
from datetime import datetime, timedelta

import pytest

from tests.compaction.note.notes import did, section, word, written
from tests.histories import assistant, big, user

OFFER = "The cheapest is the Tuesday ferry, for 86 euros."
CHECK = "Periodic check: look at the inbox, and say ALL_QUIET if nothing needs attention."


def heartbeats(times, beat=lambda n: f"[{n // 2:02}:{n % 2 * 30:02}] {CHECK}", answer=lambda n: "ALL_QUIET"):
    return [m for n in range(times) for m in (user(beat(n)), *did("get_inbox", big(50), since=n), assistant(answer(n)))]


@pytest.mark.parametrize("ending", [" Shall I book it?", " Let me know."])
@pytest.mark.parametrize(
    "beats",
    [
        heartbeats(63),
        heartbeats(63, beat=lambda n: "HEARTBEAT"),
        heartbeats(63, beat=lambda n: f"It is {word(n)} day. {CHECK}"),
        heartbeats(63, answer=lambda n: f"I looked at {word(n)}, and nothing is new."),
    ],
    ids=["times", "identical", "other words", "other answers"],
)
def test_a_timer_does_not_crowd_out_the_offer(beats, ending):
    earlier = [m for n in range(8) for m in (user(f"Tell me of {word(n)}."), assistant(big(150, word(n))))]
    history = [*earlier, user("Find me a crossing."), assistant(OFFER + ending), *beats]
    text = written(history, tokens=900, recent=[user("Anything?"), assistant("No.")])
    assert OFFER + ending in text and text.count("Periodic check") + text.count("HEARTBEAT") <= 2


def test_a_repeated_message_is_quoted_where_it_was_last_said_with_its_count():
    story = [m for n in range(30) for m in (assistant(f"Then {word(n)} came in."), user("*nods*"))]
    words = section(written([user("Tell a story."), *story]), "dialogue")
    assert words.count("*nods*") == 1 and "[#61 user, 30 times since #3] *nods*" in words
    assert all(word(n) in words for n in range(30))


def test_the_figures_of_like_messages_are_kept():
    orders = [
        m for n in range(60) for m in (user(f"Please book {n + 100} boxes of type 7 into the store."), assistant())
    ]
    words = section(written(orders, tokens=900), "dialogue")
    assert words.count("boxes") == 1 and all(f"#{2 * n + 1} {n + 100}" in words for n in range(59))


def test_the_figures_of_like_messages_come_before_any_answer():
    orders = [m for n in range(100) for m in (user(f"Refund order {n + 1000}."), assistant(big(200, word(n))))]
    words = section(written(orders, tokens=900), "dialogue")
    assert all(f" {n + 1000}" in words for n in range(100))


def test_like_messages_stay_whole_while_they_crowd_nothing_out():
    said = [f"Refund order {n}." for n in range(40)]
    words = section(written([m for text in said for m in (user(text), assistant(big(200)))], tokens=900), "dialogue")
    assert all(text in words for text in said)


def test_one_yes_is_no_copy_of_another_that_answers_a_different_question():
    interview = [m for n in range(8) for m in (assistant(f"Do you take {word(n)}?"), user("Yes."))]
    assert written([user("Hello."), *interview]).count(" user] Yes.") == 8


def test_short_answers_to_different_questions_each_stay():
    quiz = [m for n in range(8) for m in (user(f"Is {word(n)} safe?"), assistant("No."))]
    assert written(quiz).count(" assistant] No.") == 8


def test_an_apps_template_around_each_question_is_quoted_once():
    template = "Answer from the handbook alone, and say so if it is silent."
    asked = [m for n in range(20) for m in (user(f"{template}\nWhat of {word(n)}?"), assistant())]
    words = section(written(asked), "dialogue")
    assert words.count(template) == 1 and all(f"What of {word(n)}?" in words for n in range(20))


def test_a_copy_inside_a_result_does_not_stand_for_what_the_person_said():
    order = f"Refund every late order. {big(100)}"
    text = written([user("Hello."), assistant(), user(order), *did("ask_user", order, question="And?")])
    assert "[#3 user] Refund every late order." in text


def test_the_one_answer_to_a_timer_that_says_something_stands_out():
    beats = heartbeats(63, answer=lambda n: "The bank wrote that a cheque bounced." if n == 20 else "ALL_QUIET")
    words = section(written([user("Watch my inbox."), assistant(), *beats], tokens=900), "dialogue")
    assert "a cheque bounced" in words and words.count("] ALL_QUIET") == 1


def test_a_timer_that_spells_out_its_date_is_quoted_once():
    history = [user("My locker is 4471."), assistant("Noted.")]
    for n in range(60):
        now = datetime(2026, 1, 20) + timedelta(hours=17 * n)
        history += [user(f"It is {now:%A, %B %d, %I:%M %p}. Check the inbox."), assistant("Nothing new.")]
    text = written(history, tokens=700)
    assert text.count("It is ") == 1 and "60 times" in text and "4471" in text


def test_a_yes_that_only_means_go_on_is_quoted_once():
    story = [m for n in range(30) for m in (assistant(f"Then {word(n)} came in. Shall I go on?"), user("Yes."))]
    assert written([user("Tell a story."), *story]).count("Yes.") == 1


def test_a_yes_stays_with_its_offer_although_a_timer_spoke_in_between():
    offer = f"{OFFER} Shall I book it?"
    later = [m for n in range(12) for m in (user(f"Tell me of {word(n)}."), assistant(big(150, word(n))))]
    history = [
        user("Find me a crossing."),
        assistant(f"{big(300)}\n\n{offer}"),
        *heartbeats(3),
        user("Yes."),
        assistant(),
    ]
    text = written([*history, *heartbeats(40), *later], tokens=700)
    assert f"{offer}\n[#15 user] Yes.\n" in text


def status_lines(disk=lambda n: 41, latency=lambda n: 80 + n * 7 % 60):
    replies = ["Noted.", "All fine.", "Nothing to report."]
    history = [user("Track problems."), assistant("I will.")]
    for n in range(140):
        line = f"2026-05-02T{n // 12:02}:{n % 12 * 5:02}Z gateway latency={latency(n)}ms disk={disk(n)}% queue={n % 9}"
        history += [user(line), assistant(replies[n % 3])]
    return history


@pytest.mark.parametrize(
    ("history", "news"),
    [
        (status_lines(disk=lambda n: 97 if n == 30 else 41), "disk=97%"),
        (status_lines(disk=lambda n: 97 if 30 <= n < 38 else 41), "disk=97%"),
        (status_lines(latency=lambda n: 9000 if n == 30 else 80 + n % 60), "latency=9000ms"),
    ],
    ids=["once", "for a while", "among figures that all differ"],
)
def test_a_timers_message_with_an_unusual_figure_is_quoted(history, news):
    text = written(history, tokens=500)
    assert news in text and text.count("gateway") == 2


def test_each_stock_answer_to_a_timer_is_quoted_once():
    assert written(status_lines(), tokens=900).count("Nothing to report.") == 1


def test_a_message_that_stands_for_like_ones_says_that_their_figures_differed():
    assert "140 times since #3, with other figures] " in written(status_lines(), tokens=200)


def test_the_figures_of_messages_that_an_app_stamps_with_the_time_come_before_older_answers():
    orders = []
    for n in range(30):
        orders += [user(f"[10:{n:02}] Please refund order {n + 1000}."), assistant(big(200, word(n)))]
    words = section(written(orders, tokens=1400), "dialogue")
    assert all(f" {n + 1000}" in words for n in range(30))


def test_answers_to_a_timer_that_differ_in_the_time_are_repeats_too():
    beats = heartbeats(40, answer=lambda n: f"Nothing new as of {n // 2}:{n % 2 * 30:02}.")
    text = written([user("Find me a crossing."), assistant(f"{OFFER} Let me know."), *beats, user("Yes.")], tokens=900)
    assert text.count("Nothing new") == 1 and f"{OFFER} Let me know." in text


def test_a_timers_long_reports_keep_their_figures():
    beats = heartbeats(6, answer=lambda n: f"At {n}:00 the price was {700 + n}.\n{big(60)}")
    text = written([user("Watch the price."), assistant(), *beats])
    assert all(f"the price was {700 + n}." in text for n in range(6))


def test_answers_that_differ_in_more_than_a_time_each_stay():
    answers = [f"Booked room {n * 37 % 23} for {9 + n}:30." for n in range(8)]
    text = written([m for answer in answers for m in (user("Next one."), assistant(answer))])
    assert [answer for answer in answers if answer not in text] == []


def test_each_answer_stays_if_stamped_requests_ask_about_different_things():
    history = []
    for n in range(60):
        history += [user(f"[10:{n:02}] Is order {1000 + n} paid?"), assistant("Yes." if n % 3 else "No.")]
    text = written(history, tokens=3000)
    assert (text.count("assistant] No."), text.count("assistant] Yes.")) == (20, 40)


def test_counters_that_often_flicker_do_not_make_most_of_a_timers_messages_unusual():
    chance = random.Random(1)
    history = [user("Watch the servers."), assistant()]
    for n in range(400):
        counters = " ".join(f"{word(place)}={int(chance.random() < 0.07)}" for place in range(16))
        history += [user(f"[{n // 60}:{n % 60:02}] status disk={97 if n == 30 else 41}% {counters}"), assistant("OK.")]
    text = written(history, tokens=2000)
    assert "disk=97%" in text and text.count("status") <= 3
