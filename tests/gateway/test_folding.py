"""What each strategy forwards, and the shapes of history on which compactors are known to fail."""

import json

import pytest

from tests.histories import assistant, big, calls, chat, result, system, tool_loop, user
from tests.standin import action, rewrites, size_of, text_of

TASK = user("Rename the parser, and never push.")
LONG_RUN = [system(), TASK, *tool_loop(20)]
FOLDING = ["smart", "truncate", "sliding_window", "prune_tools", "summarize", "retrieve", "fresh"]


def under(strategy):
    return {"x-compaction-strategy": strategy}


def test_the_headers_say_what_was_done(start, standin):
    client, history = start(), [system(), *chat(50), user("And now?")]
    headers = client.chat(history, max_tokens=500).headers
    (forwarded,) = (seen.messages for seen in standin.turns)
    assert (headers["x-compaction-action"], headers["x-compaction-strategy"]) == ("compacted", "smart")
    assert int(headers["x-compaction-tokens-before"]) == pytest.approx(size_of(history), rel=0.01)
    assert int(headers["x-compaction-tokens-after"]) == pytest.approx(size_of(forwarded), rel=0.02)
    assert (int(headers["x-compaction-budget"]), int(headers["x-compaction-threshold"]) // 10) == (3500, 280)
    assert text_of(forwarded[-1]) == "And now?"
    kept = history[int(headers["x-compaction-kept-from"]) :]
    assert forwarded[1 - len(kept) :] == kept[1:]
    assert len(forwarded) - len(kept) in (1, 2)
    assert headers["server-timing"].startswith("foldline;dur=")
    again = client.chat([*history, assistant(), user()], max_tokens=500).headers
    assert (again["x-compaction-action"], again["x-conversation-id"]) == ("reused", headers["x-conversation-id"])


@pytest.mark.parametrize("strategy", FOLDING)
def test_an_endless_tool_loop_keeps_its_task_and_folds_rarely(start, standin, strategy):
    responses = start().play([system(), TASK, *tool_loop(40)], under(strategy))
    folds = [action(response) for response in responses].count("compacted")
    assert 4 <= rewrites(standin.turns) == folds <= (16 if strategy == "prune_tools" else 11)
    assert standin.overflows == 0
    for seen in standin.turns:
        assert seen.messages[0] == system()
        assert text_of(seen.messages[1]).endswith(TASK["content"])
    assert standin.turns[-1].messages[-1] == result(big(300, "f39"))


def test_truncate_keeps_the_task_and_sliding_window_does_not(start, standin):
    client, history = start(), [TASK, assistant(), *chat(50), user("And now?")]
    client.chat(history, under("truncate"))
    client.chat(history, under("sliding_window"))
    assert [TASK["content"] in seen.text for seen in standin.turns] == [True, False]
    assert all(600 < size_of(seen.messages) <= 900 for seen in standin.turns)


def test_keep_recent_bounds_the_sliding_window(start, standin):
    start({"strategy": "sliding_window", "keep_recent": 3}).chat([*chat(50), user("And now?")])
    assert [message["role"] for message in standin.turns[0].messages] == ["user", "assistant", "user"]


def test_fresh_keeps_only_the_live_step(start, standin):
    start().chat(LONG_RUN, under("fresh"))
    assert standin.turns[0].messages[2:] == LONG_RUN[-2:]


def test_prune_tools_keeps_every_call_and_prunes_protected_results_last(start, standin):
    history = [TASK, calls("plan"), result(big(300, "plan")), *tool_loop(4, tokens=600)]
    start({"strategy": "prune_tools", "protected_tools": "plan", "target": 0.5}).chat(history)
    (forwarded,) = (seen.messages for seen in standin.turns)
    assert [forwarded[n] == history[n] for n in (2, 4, 6, 8, 10)] == [True, False, False, False, True]
    assert forwarded[1::2] == history[1::2]
    assert "Its source is intact; the call can be repeated" in forwarded[4]["content"]


def test_reused_call_ids_pair_within_their_step(start, standin):
    history = [TASK, calls("plan"), result(big(1500, "plan")), calls("read"), result(big(1500)), *tool_loop(1, 50)]
    start({"strategy": "prune_tools", "protected_tools": "plan", "target": 0.6}).chat(history)
    assert [standin.turns[0].messages[n] == history[n] for n in (2, 4)] == [True, False]


@pytest.mark.parametrize("strategy", FOLDING)
def test_new_results_that_overflow_together_share_the_room_and_keep_head_and_tail(start, standin, strategy):
    history = [TASK, calls(*"abcdefghij"), *(result(big(800, f"r{n}"), n) for n in range(10))]
    start().chat(history, under(strategy)).raise_for_status()
    (forwarded,) = (seen.messages for seen in standin.turns)
    assert forwarded[:2] == history[:2]
    for theirs, ours in zip(history[2:], forwarded[2:], strict=True):
        assert (ours["content"][:30], ours["content"][-30:]) == (theirs["content"][:30], theirs["content"][-30:])
        assert 150 < size_of([ours]) < 300


def test_a_new_result_that_fits_stays_whole(start, standin):
    history = [TASK, *tool_loop(6), calls("read"), result(big(1900))]
    assert action(start().chat(history)) == "compacted"
    assert standin.turns[0].messages[-1] == history[-1]


@pytest.mark.parametrize("strategy", FOLDING)
@pytest.mark.parametrize(
    "unread", [[calls("read"), result(big(1200))], [assistant(), user(big(1200))]], ids=["a result", "a paste"]
)
def test_what_the_model_has_yet_to_read_stays_whole_when_a_user_turn_follows_it(start, standin, strategy, unread):
    history = [TASK, *tool_loop(5), *unread, user("What do you make of it?")]
    assert action(start().chat(history, under(strategy))) == "compacted"
    assert big(1200) in text_of(standin.turns[0].messages[-2])


def test_a_document_and_its_question_stay_whole_while_they_fit(start, standin):
    history = [user(big(2500)), user("What do you make of it?")]
    start().chat(history)
    assert standin.turns[0].messages == history


def test_a_call_too_large_to_fit_goes_whole_and_is_never_edited(start, standin):
    start().chat([TASK, calls("write", path="a.py", content=big(6000)), result()]).raise_for_status()
    assert [message["role"] for message in standin.turns[0].messages] == ["user"]


@pytest.mark.parametrize("strategy", FOLDING)
def test_a_system_message_in_mid_history_is_quoted_and_the_note_is_user_text(start, standin, strategy):
    history = [system(), *chat(2), system("Answer in Danish."), *chat(50), user("And now?")]
    start().chat(history, under(strategy))
    (forwarded,) = (seen.messages for seen in standin.turns)
    roles = [message["role"] for message in forwarded]
    assert roles == ["system", *["user", "assistant"] * (len(roles) // 2 - 1), "user"]
    assert "Answer in Danish." in forwarded[1]["content"]


def test_a_system_message_that_repeats_the_leading_one_is_not_quoted(start, standin):
    rules = system(big(200, "rule"))
    start().chat([rules, *chat(2), rules, *chat(50), user()])
    assert standin.turns[0].text.count("rule 0 ") == 1


def test_old_images_are_evicted_and_the_live_one_is_kept(start, standin):
    def shown(n):
        return user([{"type": "image_url", "image_url": {"url": f"https://example.com/{n}.png"}}])

    start().chat([*(m for n in range(46) for m in (shown(n), assistant(f"Seen {n}."))), shown(46)])
    assert shown(46)["content"][0] in standin.turns[0].messages[-1]["content"]
    assert standin.turns[0].raw.count(b".png") <= 2


def test_what_must_stay_goes_once_as_the_smallest_request_and_the_upstream_decides(start, standin):
    history = [system(big(5000)), *chat(3), user("And now?")]
    response = start({"strategy": "summarize", "summary_model": "model"}).chat(history)
    assert (response.status_code, response.json()["error"]["code"]) == (400, "context_length_exceeded")
    smallest = [history[0], user("[6 earlier messages (#2-7) were left out.]\n\nAnd now?")]
    assert [seen.messages for seen in standin.turns] == [smallest]
    assert standin.side_calls == []


def test_an_estimate_never_refuses_a_request_that_works(start, standin):
    standin.window = 6000
    assert start().chat([user(big(5000))]).status_code == 200


def test_a_fold_that_gains_too_little_is_skipped_while_the_prompt_fits(start):
    history = [user("Hi."), assistant(big(100)), user(), *tool_loop(1, 2500)]
    assert action(start({"strategy": "sliding_window"}).chat(history)) == "none"
    assert action(start({"strategy": "sliding_window", "compression_min_gain_pct": 0}).chat(history)) == "compacted"


def test_force_folds_once_below_the_threshold_even_without_auto_compact(start, standin):
    client, history = start({"auto_compact": False}), [*chat(15), user()]
    force = {"x-compaction-force": "true"}
    assert [action(client.chat(history, headers)) for headers in (None, force, force)] == [
        "none",
        "compacted",
        "reused",
    ]
    assert size_of(standin.turns[1].messages) < size_of(history) / 2
    assert standin.turns[1].raw == standin.turns[2].raw


def test_shadow_mode_forwards_the_original_and_reports_the_fold(start, standin):
    standin.window = 100_000
    response = start({"shadow": True}).chat(LONG_RUN)
    assert (action(response), standin.turns[0].messages) == ("shadow", LONG_RUN)
    after, before = (int(response.headers[f"x-compaction-tokens-{when}"]) for when in ("after", "before"))
    assert after < 2400 < before


def test_a_preview_is_what_would_be_forwarded_and_changes_nothing(start, standin):
    client = start()
    preview = client.chat(LONG_RUN, path="/foldline/preview")
    assert (action(preview), standin.turns, client.events) == ("compacted", [], [])
    assert action(client.chat(LONG_RUN)) == "compacted"
    assert preview.content == standin.turns[0].raw
    assert client.get("/foldline/preview").status_code == 404


def test_a_million_token_window_folds_at_the_cap(start, standin):
    standin.window = standin.listed = 1_000_000
    headers = start().chat([system(), TASK, *tool_loop(75, tokens=3000)]).headers
    assert (headers["x-compaction-action"], headers["x-compaction-threshold"]) == ("compacted", "200000")
    assert int(headers["x-compaction-tokens-after"]) <= 75_000


def test_half_an_emoji_passes_and_none_is_made(start, standin):
    client = start()
    client.chat([user("Half: \ud83d"), *tool_loop(20), calls("read"), result("\ud83d")]).raise_for_status()
    assert standin.turns[0].messages[-1]["content"] == "\ud83d"
    client.chat([TASK, calls("read"), result("😀" * 9000)]).raise_for_status()
    assert "😀" in json.dumps(standin.turns[1].body, ensure_ascii=False).encode().decode()


@pytest.mark.parametrize(
    "broken", ["gateway.planning.folding.compact", "dialects.chat.read_item", "dialects.chat.write"]
)
def test_after_a_bug_the_original_is_forwarded_and_it_shows(start, standin, monkeypatch, caplog, broken):
    monkeypatch.setattr(f"foldline.{broken}", lambda *_, **__: 1 / 0)
    standin.window, client = 100_000, start()
    response = client.chat(LONG_RUN)
    assert (response.status_code, standin.turns[0].messages) == (200, LONG_RUN)
    assert (action(response), response.headers["x-compaction-degraded"]) == ("bypassed", "error")
    assert "compaction failed" in caplog.text
    assert 'reason="error",tenant="default"} 1.0' in client.get("/metrics").text


def test_the_clients_opening_stays_ahead_of_the_note_on_another_replica(start, standin):
    rules = f"<system-reminder>\nContents of /repo/CLAUDE.md:\n\n{big(200, 'rule')}\n</system-reminder>"
    first = user([{"type": "text", "text": rules}, {"type": "text", "text": "Tidy it."}])
    history = [system(), first, *tool_loop(30)]
    start().chat(history)
    start().chat([*history, *tool_loop(1, 9)])
    folded, later = (seen.messages for seen in standin.turns)
    assert folded[1]["content"].startswith(f"{rules}\n\n<past_turns>") and folded[1]["content"].endswith("Tidy it.")
    assert later[: len(folded)] == folded
