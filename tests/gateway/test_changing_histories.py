"""Clients that do not only append: a fold outlives a change near the end, and where none can hold, none is made."""

from itertools import pairwise

import pytest

from tests.billing import CHANGING_THE_END, appending, play, sliding, with_authors_note
from tests.histories import assistant, big, calls, chat, result, system, tool_loop, turns, user
from tests.programs import until
from tests.standin import action

pytestmark = pytest.mark.usefixtures("patient")

CHAT = turns([system(), *(m for n in range(70) for m in (user(big(150, f"q{n}")), assistant(big(150, f"a{n}"))))])
RUN = turns([system(), user("Rename the parser."), *tool_loop(70, tokens=300)])


def sent_by(client, requests):
    return [client(messages, n) for n, messages in enumerate(requests)]


@pytest.mark.parametrize("client", CHANGING_THE_END)
@pytest.mark.parametrize("requests", [CHAT, RUN], ids=["chat", "agent"])
def test_a_change_near_the_end_does_not_lose_the_fold(client, requests):
    run = play(sent_by(client, requests), window=14_000)
    assert 1 <= len(run.causes) <= len(play(requests, window=14_000).causes) + 1
    for n, (before, after) in enumerate(pairwise(run.provider.prompts), 1):
        assert n in run.causes or n < min(run.causes) or after[:2] == before[:2]


@pytest.mark.parametrize("client", [appending, *CHANGING_THE_END, sliding])
@pytest.mark.parametrize("policy", [{}, {"threshold": 0.4}, {"threshold": "auto"}], ids=str)
@pytest.mark.parametrize("requests", [CHAT, RUN], ids=["chat", "agent"])
def test_no_client_pays_more_than_it_would_alone_beyond_the_price_of_one_fold(client, policy, requests):
    run = play(sent_by(client, requests), window=26_000, **policy)
    one_fold = 1.25 * max((run.turns[n].after for n in run.causes), default=0)
    assert run.provider.bill <= run.alone + one_fold


def test_a_client_that_slides_its_own_window_is_left_alone_while_it_fits():
    requests = sent_by(sliding, CHAT)
    run = play(requests, window=26_000, threshold=0.4)
    assert run.provider.prompts[-20:] == requests[-20:]
    assert {turn.degraded for turn in run.turns[-20:]} == {("history_rewritten",)}


def test_such_a_client_is_still_folded_where_it_would_overflow():
    run = play(sent_by(sliding, CHAT), window=8000)
    assert all(turn.after <= turn.budget for turn in run.turns)


def test_stepping_aside_shows_in_a_header_and_a_metric(start, wait_for_jobs):
    client = start({"threshold": 1500})
    history = [system(), *chat(40, tokens=100)]
    for n in range(1, 9, 2):
        response = client.chat([history[0], *history[n : n + 35]])
        wait_for_jobs()
    assert (action(response), response.headers["x-compaction-degraded"]) == ("none", "history_rewritten")
    assert 'reason="history_rewritten"' in client.get("/metrics").text


@pytest.mark.parametrize("naming", ["label", "user"])
def test_conversations_that_take_the_same_steps_are_not_taken_for_one_that_was_rewritten(start, naming):
    client = start({"threshold": 1500})
    for name, steps in (("ann", 7), ("bob", 8)):
        label, fields = ({"x-conversation-id": name}, {}) if naming == "label" else ({}, {"user": name})
        response = client.chat([user(f"I am {name}."), *tool_loop(steps)], label, **fields)
        assert (action(response), response.headers.get("x-compaction-degraded")) == ("compacted", None)
        until(lambda name=name: any(name in (event.subject.label, event.subject.user) for event in client.events))


def test_another_branch_does_not_get_a_note_about_what_it_never_did():
    start = [system(), user("Tidy up."), *tool_loop(32, tokens=300)]
    ours = [*start, calls("write", path="only_ours.py", content="x = 1"), result(), assistant("Written."), user()]
    theirs = [*start, calls("read", path="other.py"), result(), assistant("Read."), user()]
    run = play([ours, theirs], window=12_000)
    assert list(run.causes) == [0, 1]
    assert "only_ours.py" not in run.text()


def test_a_slimmed_result_stays_slimmed_when_a_note_moves_past_it():
    builds = [m for n in range(8) for m in (calls("bash", command=f"make part{n}"), result(big(3000, f"log{n}")))]
    requests = sent_by(with_authors_note, turns([system(), user("Build it."), *builds]))
    run = play(requests, window=100_000, intake="slim", intake_cap=500)
    first_results = {next(m["content"] for m in p if m["role"] == "tool") for p in run.provider.prompts[1:]}
    assert len(first_results) == 1
    assert run.turns[-1].after < run.turns[-1].before / 3
