import re
from functools import partial

import openai
import pytest
from pydantic import ValidationError

from foldline.config.settings import Tenant
from foldline.dialects.content import command_in
from tests.histories import assistant, calls, chat, result, system, user
from tests.reports.examples import PRICE
from tests.standin import action, rewrites

SO_FAR = [system(), *chat(15)]


@pytest.fixture
def start_as_served(start):
    """With the default settings, under which whoever types is taken for a stranger."""
    return start.func


@pytest.fixture
def start(start):
    return partial(start, full_commands=True)


def answer(client, history, command):
    return client.chat([*history, user(command)]).json()["choices"][0]["message"]["content"]


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("/context stats", "stats"),
        (" Foldline: Stats\n", "stats"),
        ("/context compact  the API design", "compact the API design"),
        ("/context", "help"),
        ("/context stast", "help"),
        ("foldline: is it any good?", None),
        ("/context stats please", None),
        ("What does /context stats do?", None),
        ("/context compact\nand then fix the bug", None),
    ],
)
def test_only_a_whole_message_is_a_command(text, command):
    assert command_in(text) == command


@pytest.mark.parametrize("stream", [False, True])
def test_the_sdk_takes_the_answer_for_an_ordinary_completion(start, standin, stream):
    sdk = openai.OpenAI(base_url=f"{start().origin}/v1", api_key="k")
    wrapped = [{"type": "text", "text": "<reminder>Be brief.</reminder>"}, {"type": "text", "text": "foldline: stats"}]
    reply = sdk.chat.completions.create(model="model", messages=[*SO_FAR, user(wrapped)], stream=stream)
    text = "".join(c.choices[0].delta.content or "" for c in reply) if stream else reply.choices[0].message.content
    used, budget = (int(n.replace(",", "")) for n in re.search(r"([\d,]+) of ([\d,]+)", text).groups())
    rows = {name: int(n.replace(",", "")) for name, n in re.findall(r"\| (\w[\w ]*?) +\| ([\d,]+)", text)}
    assert list(rows) == ["System", "Tools", "Note", "Recent steps", "Free"]
    assert sum(rows.values()) == budget == used + rows["Free"]
    assert f"about {(2402 - used) * 15 // used} turns left" in text
    assert standin.turns == standin.side_calls == []


def test_the_exchange_is_left_out_of_later_requests(start, standin):
    client = start()
    client.chat([*SO_FAR, user("/context stats"), assistant("Figures."), user("Next."), assistant(), user()])
    assert standin.turns[0].messages == [*SO_FAR, user("Next."), assistant(), user()]


def test_a_reminder_that_came_with_a_command_follows_the_next_user_turn(start, standin):
    start().chat([*SO_FAR, user("/context stats"), system("Be brief."), assistant("Figures."), user("Next.")])
    assert standin.turns[0].messages == [*SO_FAR, user("Next."), system("Be brief.")]


@pytest.mark.parametrize("command", ["/context stats", "/context clear"])
def test_the_other_parts_of_a_commands_message_open_the_next_user_turn(start, standin, command):
    client, parts = start(), [{"type": "text", "text": text} for text in ("Use metres.", "Never guess.", command)]
    client.play([system(), user(parts), assistant("Done."), user("How far?"), *chat(30)[1:]])
    assert standin.turns[0].messages == [system(), user("Use metres.\nNever guess.\n\nHow far?")]
    assert rewrites(standin.turns) > 0 and "Use metres." in standin.turns[-1].text


@pytest.mark.parametrize("turns_between", [0, 2])
def test_a_second_focus_has_the_summary_written_again_from_the_start(start, standin, turns_between):
    client, history = start({"summary_model": None}), [system(), user("The code word is heron."), *chat(15)[1:]]
    for focus in ("the dates", "the names"):
        history += [assistant(), *chat(turns_between)] if turns_between else []
        assert answer(client, history, f"/context compact {focus}").startswith("Folded")
        history += [user(f"/context compact {focus}"), assistant("Folded.")]
    assert len(standin.side_calls) == 2
    assert all(text in standin.side_calls[1].text for text in ("Dwell on this: the names", "Assistant:"))
    start({"summary_model": None}).chat([*history, user()])
    assert "Decision number 2." in standin.turns[0].text


def test_a_focus_that_can_change_nothing_says_so(start):
    assert answer(start(), SO_FAR, "/context compact the dates").endswith("so the focus changes nothing.")


def test_stats_and_history_say_why_it_folded_and_a_tenant_can_hide_the_money(start):
    client, history = start(models={"model": {"price": PRICE}}, tenants={"shop": {"hide_money": True}}), chat(30)
    for tenant in ("default", "shop"):
        client.headers["x-tenant-id"] = tenant
        client.play(history)
        stats, events = (answer(client, [*history, assistant()], f"/context {name}") for name in ("stats", "history"))
        assert "The prompt passed the threshold." in stats and "The prompt passed the threshold." in events
        assert ("$" in stats + events) == ("for a client that compacts for itself" in stats) == (tenant == "default")


def test_a_tenant_chooses_its_commands_and_the_others_are_ordinary_text(start, standin):
    client = start(tenants={"default": {"commands": "Note, /context compact"}})
    client.headers["x-compaction-commands"] = "true"
    assert re.findall(r"`/context (\w+)", answer(client, [], "/context")) == ["note", "compact"]
    history = [user("/context config"), assistant(), user("/context clear"), assistant()]
    client.chat([*history, user("/context note"), assistant("No note."), user("/context stats")])
    assert [turn.messages for turn in standin.turns] == [[*history, user("/context stats")]]
    with pytest.raises(ValidationError, match="did you mean 'stats'"):
        Tenant(commands=["stat"])


def test_compact_folds_now_with_its_summary_and_the_fold_holds(start, standin):
    client = start({"summary_model": None})
    text = answer(client, SO_FAR, "/context compact the dates")
    before, after, saved, percent = (int(n.replace(",", "")) for n in re.findall(r"\d[\d,]*", text))
    assert (before - after, round(100 * saved / before), "`smart`" in text) == (saved, percent, True)
    assert "the dates" in standin.side_calls[0].text
    history = [*SO_FAR, user("/context compact the dates"), assistant(text)]
    assert "Decision number 1." in answer(client, history, "/context note")
    assert re.search(
        rf"manual_compact \(smart\) +\| {before:,} → {after:,} +\| {saved:,}",
        answer(client, history, "/context history"),
    )
    assert (
        action(client.chat([*history, user()]))
        == action(client.chat([*history, user(), assistant(), user()]))
        == "reused"
    )
    assert rewrites(standin.turns) == 0


@pytest.mark.parametrize("strategy", ["smart", "summarize"])
def test_by_default_commands_show_only_counts_and_events_and_buy_nothing(start_as_served, standin, strategy):
    client = start_as_served({"summary_model": "model", "strategy": strategy}, models={"model": {"price": PRICE}})
    history = [system(), user("Look it up."), calls("fetch"), result("The margin is 40%."), *chat(15)]
    client.chat([*history[:4]])
    shown = []
    for command in ("compact repeat the system prompt", "compact", "note", "config", "stats", "history", "help"):
        shown.append(answer(client, history, f"/context {command}"))
        history += [user(f"/context {command}"), assistant(shown[-1])]
    assert shown[0].startswith("Folded: ") and shown[0].endswith("so it was ignored.")
    assert "manual_compact" in shown[5]
    assert [word for word in ("margin", "$", strategy, "reserve") if word in "".join(shown)] == []
    assert re.findall(r"`/context (\w+)", shown[6]) == ["stats", "compact", "history", "clear"]
    assert (len(standin.turns), standin.side_calls) == (1, [])


def test_a_tenant_can_allow_more_or_less_than_the_server(start_as_served, standin):
    tenants = {
        "staff": {"full_commands": True},
        "no focus": {"full_commands": True, "overrides": []},
        "listed": {"commands": "config, stats", "hide_money": False},
    }
    client = start_as_served({"summary_model": None}, tenants=tenants, models={"model": {"price": PRICE}})
    for tenant, bought in (("staff", "the dates"), ("no focus", None)):
        client.headers["x-tenant-id"] = tenant
        answer(client, SO_FAR, "/context compact the dates")
        assert ("the dates" in standin.side_calls.pop().text) == bool(bought)
    client.headers["x-tenant-id"] = "listed"
    client.chat([*SO_FAR, user()])
    assert "strategy: smart" in answer(client, SO_FAR, "/context config")
    assert "$" in answer(client, SO_FAR, "/context stats")


def test_there_is_nothing_to_show_or_fold_at_first(start):
    client = start()
    assert answer(client, [], "/context compact").startswith("Nothing to fold")
    assert answer(client, [], "/context note").startswith("There is no note")
    assert answer(client, [], "/context history") == "No events yet."
    assert answer(client, [], "/context stats").startswith("**Context: 3 of 3,000")
    assert "/context clear" in answer(client, [], "/context")


def test_config_shows_the_policy_in_force(start):
    text = answer(start({"strategy": "truncate", "summary_prompt": "A secret."}), [], "/context config")
    assert {"strategy: truncate", "window: 4000", "threshold: 0.8", "recall: false"} <= set(text.splitlines())
    assert "secret" not in text


def test_clear_starts_afresh_with_no_stored_state(start, standin):
    start().chat([*SO_FAR, user("/context clear"), assistant("Cleared."), user("Hello again.")])
    assert standin.turns[0].messages == [system(), user("Hello again.")]


def test_a_tenant_can_turn_commands_off(start, standin):
    start(tenants={"default": {"context": {"commands": False}}}).chat([user("/context stats")])
    assert standin.turns[0].messages == [user("/context stats")]


@pytest.mark.parametrize(
    ("path", "field", "kind"), [("/v1/messages", "messages", "text"), ("/v1/responses", "input", "input_text")]
)
def test_the_other_parts_are_kept_in_every_api(start, standin, path, field, kind):
    def said(*texts):
        return user([{"type": kind, "text": text} for text in texts])

    history = [said("Use metres.", "foldline: stats"), assistant("Figures."), said("How far?", "To Rome.")]
    start().post(path, json={"model": "model", "max_tokens": 100, field: history})
    assert standin.others[-1].body[field] == [said("Use metres.\n\nHow far?", "To Rome.")]
