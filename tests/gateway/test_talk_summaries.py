"""Summaries of stories and long talk, which are written by default."""

import asyncio
import threading

import pytest
from aiohttp import web

from foldline.compaction.summary import forms, merging
from foldline.core.tokens import counter
from foldline.gateway.side.traffic import Traffic
from tests.histories import assistant, big, chat, read, system, tool_loop, turns, user
from tests.programs import until
from tests.standin import END, action, always, chunk, completion, opened, text_of, up_to

DEFAULT = {"summary_model": None}
STORY = [system("You are the narrator."), *chat(40, tokens=150)]
NEAR, PAST = up_to(2300, STORY), up_to(2700, STORY)
RETOLD = "## People\n- Orla keeps the lighthouse.\n## Open threads\n- Who rang the bell?"
SCENE = "The door gives way, and cold air comes up the stairs with a smell of salt and tar. " * 3
CODE = "```js\n" + "const total = items.map((item) => item.price_cents / 100);\n" * 20 + "```"


def as_llama_cpp(standin, slots=1):
    async def describe(request, _):
        if request.path == "/props":
            return web.json_response({"default_generation_settings": {"n_ctx": 4000}, "total_slots": slots})
        return web.json_response({"data": [{"id": "model", "owned_by": "llamacpp"}]})

    standin.on_other = describe


def settle(client):
    """Gives a summary that is free to start every chance to: two more requests go through the same event loop."""
    for _ in range(2):
        client.get("/v1/models")


def has_summary(client):
    return "Orla keeps" in client.chat(PAST, path="/foldline/preview").text


@pytest.mark.parametrize(
    ("history", "form"),
    [
        (STORY, forms.TALK),
        ([user("*nods* [quietly] Go on."), assistant("# Chapter 2\n\n**Orla** climbed the stairs.")], forms.TALK),
        ([user("続けて。"), assistant("旅館の女将は、静かに障子を閉めた。" * 20)], forms.TALK),
        ([user("I open the door."), assistant(f"{SCENE}\n| HP | 12/20 |\n| MP | 3/10 |\n| Gold | 41 |")], forms.TALK),
        ([user("I open the door."), assistant(f"{SCENE}\n<status>\nhp=12/20\nmp=3/10\n</status>")], forms.TALK),
        ([user("_I knock._"), assistant('_She looks up._ "Come in."\n' * 10)], forms.TALK),
        ([*tool_loop(1), *chat(20)], forms.TALK),
        ([user("Tidy the archive."), *tool_loop(10)], forms.WORK),
        ([user("Add up the prices."), assistant(f"This does it.\n{CODE}")], forms.WORK),
        ([user("Tidy the imports."), assistant("```py\n" + "from os import path\n" * 200 + "```")], forms.WORK),
    ],
)
def test_the_form_follows_what_the_turns_are_mostly_made_of(history, form):
    assert forms.form_for(read(history), 0) is form


def test_new_events_are_added_and_open_threads_are_replaced():
    so_far = "## Events\n- The bell rang.\n## Open threads\n- Who rang it?"
    answer = "**Events**\n- Orla confessed.\n**Open threads**: Will she be tried?"
    merged = merging.with_answer_added(so_far, answer, 500, counter(""))
    assert merged == "## Events\n- The bell rang.\n- Orla confessed.\n## Open threads\nWill she be tried?"


def test_a_heading_may_have_turkish_capitals():
    answer = "## İntent\n- Bilet almak.\n## DECİSİONS\n- Tren."
    assert merging.with_answer_added("", answer, 500, counter("")) == "## Intent\n- Bilet almak.\n## Decisions\n- Tren."


def test_a_story_is_summarised_by_default_from_the_cache_under_headings_for_talk(start, standin):
    standin.on_side_call, client = always(completion, RETOLD), start(DEFAULT)
    client.play(NEAR)
    until(lambda: has_summary(client))
    assert action(client.chat(PAST)) == "compacted"
    assert RETOLD in standin.turns[-1].text
    (call,) = standin.side_calls
    assert call.messages[:-1] in [turn.messages[:-1] for turn in standin.turns]
    assert "## Open threads" in text_of(call.messages[-1])
    assert "File modifications" not in call.text


@pytest.mark.parametrize(("local", "summaries"), [(False, 0), (True, 1)])
def test_a_summary_that_would_add_much_to_the_bill_is_written_only_on_a_local_server(start, standin, local, summaries):
    if local:
        as_llama_cpp(standin)
    client = start(DEFAULT)
    client.play([user(big(1000, "page")), assistant("Read."), user(big(1000, "leaf"))])
    settle(client)
    until(lambda: len(standin.side_calls) == summaries)


def test_talk_that_is_hardly_longer_than_its_summary_gets_none(start, standin):
    cheap_output = {"model": {"price": {"input": 1, "output": 0.1, "cache_read": 0.1}}}
    client = start(DEFAULT | {"target": 2390}, models=cheap_output)
    client.play([*chat(10, tokens=80), user(), assistant(big(600)), user()])
    settle(client)
    assert not standin.side_calls


def test_an_agent_on_a_server_with_one_slot_gets_none(start, standin):
    as_llama_cpp(standin)
    client = start(DEFAULT)
    client.play([user("Tidy the archive."), *tool_loop(20, tokens=150)])
    settle(client)
    assert not standin.side_calls


@pytest.mark.parametrize("slots", [None, 1, 4], ids=["hosted", "one slot", "several slots"])
def test_the_summary_waits_for_the_end_of_a_streamed_answer(start, standin, slots):
    if slots:
        as_llama_cpp(standin, slots)
    client, finish = start(DEFAULT), threading.Event()

    async def slow_stream(request, _):
        stream = await opened(request)
        await stream.write(chunk("The lamp"))
        await asyncio.to_thread(finish.wait, 60)
        await stream.write(END)
        return stream

    standin.on_turn = slow_stream
    body = {"model": "model", "seed": 1, "stream": True, "messages": NEAR}
    with client.stream("POST", "/v1/chat/completions", json=body) as response:
        settle(client)
        assert not standin.side_calls
        finish.set()
        response.read()
    until(lambda: standin.side_calls)


@pytest.mark.parametrize("interruption", [NEAR, [user("Give this chat a title.")]], ids=["its own", "another's"])
def test_on_one_slot_the_summary_gives_way_to_a_turn_and_then_starts_again(start, standin, interruption):
    as_llama_cpp(standin)
    slot = asyncio.Lock()

    async def take_the_slot(_, seen):
        async with slot:
            if "seed" in seen.body:
                return None
            if len(standin.side_calls) == 1:
                await asyncio.Event().wait()  # only a hang-up frees the slot
            return completion(RETOLD)

    standin.on_turn = standin.on_side_call = take_the_slot
    client = start(DEFAULT | {"compression_max_attempts": 1})
    client.chat(NEAR[:-2])
    until(slot.locked)
    client.chat(interruption).raise_for_status()
    until(lambda: has_summary(client))
    assert len(standin.side_calls) == 2


async def test_a_call_that_finds_no_pause_by_its_deadline_is_given_up():
    traffic, started = Traffic(), []

    async def call():
        started.append(True)

    traffic.begin_turn()
    assert await traffic.between_turns(call, asyncio.get_running_loop().time() + 0.01) is None
    assert not started


def test_a_summary_that_the_note_holds_is_not_sent_a_second_time(start, standin):
    standin.on_side_call, client = always(completion, RETOLD), start(DEFAULT)
    client.chat(NEAR)
    until(lambda: has_summary(client))
    for messages in turns(STORY)[len(turns(NEAR)) :]:
        client.chat(messages)
    second = until(lambda: standin.side_calls[1:])[0]
    assert len(second.messages) > 1
    assert second.text.count("Orla keeps") == 1


@pytest.mark.parametrize("local", [True, False])
def test_a_story_keeps_its_summary_under_a_front_end_that_adds_lore_to_the_system_prompt(start, standin, local):
    if local:
        as_llama_cpp(standin)
    standin.on_side_call, client = always(completion, RETOLD), start(DEFAULT)
    for number, messages in enumerate(turns(NEAR)):
        client.chat([system("You are the narrator. The bell is cursed."), *messages[1:]] if number == 5 else messages)
    in_a_new_scene = [system("You are the narrator. The cellar floods at night."), *PAST[1:]]
    until(lambda: "Orla keeps" in client.chat(in_a_new_scene, path="/foldline/preview").text)
    assert not any("narrator" in call.text for call in standin.side_calls)


def with_an_authors_note(messages):
    return [*messages[:-4], system("[Keep the storm raging.]"), *messages[-4:]] if len(messages) > 5 else messages


def with_a_clock(messages):
    return [*messages[:-1], user(f"[10:{len(messages):02}] {messages[-1]['content']}")]


@pytest.mark.parametrize("decorated", [with_an_authors_note, with_a_clock])
def test_a_client_that_changes_its_latest_messages_pays_for_one_summary_and_gets_it(start, standin, decorated):
    standin.on_side_call, client = always(completion, RETOLD), start(DEFAULT)
    for messages in turns(NEAR):
        client.chat(decorated(messages))
    until(lambda: "Orla keeps" in client.chat(decorated(PAST), path="/foldline/preview").text)
    for messages in turns(STORY)[len(turns(NEAR)) : len(turns(PAST)) + 2]:
        client.chat(decorated(messages))
    assert RETOLD in standin.turns[-1].text
    (call,) = standin.side_calls
    assert call.messages[:-1] == NEAR[: len(call.messages) - 1]
    assert len(call.messages) >= len(NEAR) - 8
